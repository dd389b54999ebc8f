from tests.replay.conftest import movie

__all__ = ["movie"]
