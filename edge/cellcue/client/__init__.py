"""What runs on the microscope PC: `Client` sends frames to a daemon and receives its results."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cellcue.client.sender import Client, Frame

__all__ = ["Client", "Frame"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `cellcue status` does not wait for numpy.
    if name not in __all__:
        raise AttributeError(name)
    from cellcue.client import sender

    return getattr(sender, name)
