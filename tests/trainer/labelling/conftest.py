import pytest

from cellcue.io.readers.options import ReadOptions
from cellcue_trainer.labelling.opening import open_pool
from cellcue_trainer.labelling.sources import SourceSettings
from tests.trainer.labelling.specimen import write_movie


@pytest.fixture
def movie(tmp_path):
    return write_movie(tmp_path / "work" / "movie.tif")


@pytest.fixture
def opened(movie):
    """A new project, and the pool of both of the movie's channels."""
    settings = SourceSettings(24.0, ReadOptions(channels=("1", "2")))
    with open_pool(movie.with_name("cells.labels"), [movie], settings) as project_and_pool:
        yield project_and_pool
