"""The page that `teach` writes beside its bundle."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cellcue.pages import write_page
from cellcue.pages.strips import StripPicture, strip_in_movie
from cellcue_trainer.teaching.course import Taught
from cellcue_trainer.teaching.footage import Footage
from cellcue_trainer.teaching.material import EventMark
from cellcue_trainer.teaching.pupil import HIT_TICKS

_MOST_STRIPS = 24


def write_report(taught: Taught, path: Path) -> None:
    held_out = taught.held_out
    places = {"missed": held_out.missed, "refused": held_out.refused, "unmarked": held_out.unmarked}
    write_page(
        path,
        __package__,
        "teaching.html",
        taught=taught,
        event=taught.bundle.default_events[0],
        view=taught.footage.view,
        held_out=held_out,
        hit_ticks=HIT_TICKS,
        strips={kind: list(_strips(taught.footage, some)) for kind, some in places.items()},
    )


def summary(taught: Taught) -> list[str]:
    held_out, (height, width) = taught.held_out, taught.frame_shape
    return [
        f"Accuracy      recall {held_out.recall:.2f} on held-out marks, "
        f"precision about {held_out.precision:.2f}",
        f"Events        about {held_out.event_count:.0f} in the frames used, "
        f"of which {len(taught.labels.events)} are marked",
        f"Diameter      {taught.footage.view.diameter_px:g} px",
        f"Cost          {taught.frame_ms:.1f} ms for a frame of {width} x {height} px here",
    ]


def _strips(footage: Footage, places: np.ndarray) -> Iterator[tuple[EventMark, StripPicture]]:
    """Evenly from first to last, so that a sample of triggers runs from sure to doubtful."""
    for row in np.linspace(0, len(places) - 1, min(len(places), _MOST_STRIPS)).round():
        place = places[int(row)]
        yield footage.mark_at(place), _strip(footage, place)


def _strip(footage: Footage, place: np.ndarray) -> StripPicture:
    mark, source = footage.mark_at(place), footage.sources[int(place[0])]
    movie, stride = source.movie, source.stride
    marked = movie.read_frame(mark.seq)
    return strip_in_movie(
        (mark.x_px, mark.y_px),
        footage.view.diameter_in(marked),
        movie.times_s[::stride],
        mark.seq // stride,
        lambda index: (movie.frame(index * stride) or marked).planes[0],
    )
