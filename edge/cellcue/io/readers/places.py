"""Where in a recording one file of a folder belongs."""

import datetime
import re
from dataclasses import dataclass

from cellcue.errors import CellcueError

# A date and time, or days, hours and minutes since the start.
CLOCK = r"(?<!\d)(?:20\d\d(?:[-_ .Tdhmy]{0,2}\d\d){4,5}(?!\d)m?|\d+d\d\dh\d\dm)"
CHANNEL_WORD = re.compile(
    r"dapi|hoechst|h2b|dna|[bcgry]fp|cherry|fitc|tritc|cy\d|alexa|tubulin|nuc|phase|bright|trans"
    r"|\d{3}nm|(?<![a-z])(?:bf|dic|red|green|blue)(?![a-z])",
    re.IGNORECASE,
)


@dataclass
class Place:
    """`time` is in seconds if `is_clock`, and otherwise only orders and spaces the frames.

    `guessed_time` is True if it is a bare number, which could as well count slices.
    `dye` is the name of a channel that has a number too.
    """

    position: str = ""
    time: int = 0
    channel: str = ""
    z: int = 0
    dye: str = ""
    is_clock: bool = False
    guessed_time: bool = False

    @property
    def key(self) -> tuple[str, int, str, int]:
        return self.position.casefold(), self.time, self.channel.casefold(), self.z


def clock_seconds(text: str) -> int:
    """A reading of `CLOCK`, in seconds from any fixed moment."""
    if elapsed := re.fullmatch(r"(\d+)d(\d\d)h(\d\d)m", text, re.IGNORECASE):
        days, hours, minutes = map(int, elapsed.groups())
        return ((days * 24 + hours) * 60 + minutes) * 60
    try:
        moment = datetime.datetime.strptime(re.sub(r"\D", "", text).ljust(14, "0"), "%Y%m%d%H%M%S")
    except ValueError:
        raise unclear(f"{text} is no date and time") from None
    return int(moment.replace(tzinfo=datetime.UTC).timestamp())


def unclear(cause: str) -> CellcueError:
    return CellcueError(
        f"{cause}. Say how the files are named with a template such as "
        "--names '{position}_t{time}_{channel}' ({z} and * may be used too)."
    )
