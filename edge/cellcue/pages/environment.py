"""The one template environment. It escapes everything, so users' text stays text."""

import functools
from pathlib import Path
from typing import Any

import jinja2

from cellcue.core.wording import counted, noun_for
from cellcue.io.files import atomic_path


@functools.cache
def environment(package: str) -> jinja2.Environment:
    """The templates in the `templates` folder of `package`, which may use the shared ones."""
    loaders = [jinja2.PackageLoader(name) for name in (package, "cellcue.pages")]
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["percent"] = lambda share, digits=0: f"{share:.{digits}%}"
    templates.filters["duration"] = duration
    templates.filters["counted"] = counted
    templates.filters["noun"] = noun_for
    return templates


def render(package: str, template: str, /, **values: Any) -> str:
    return environment(package).get_template(template).render(values)


def write_page(path: Path, package: str, template: str, /, **values: Any) -> None:
    """Written piece by piece, so a value may be an iterator over more than fits in memory."""
    pieces = environment(package).get_template(template).generate(values)
    with (
        atomic_path(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="replace") as file,
    ):
        file.writelines(pieces)


def time_unit(seconds: float) -> tuple[str, float]:
    """The unit in which a span of `seconds` reads best, and its length in seconds."""
    if abs(seconds) < 120:
        return "s", 1.0
    return ("min", 60.0) if abs(seconds) < 2 * 3600 else ("h", 3600.0)


def duration(seconds: float, digits: int = 3) -> str:
    """Such as `7 s`, `30 min` or `45.5 h`."""
    unit, unit_s = time_unit(seconds)
    return f"{float(f'{seconds / unit_s:.{digits}g}'):g} {unit}"
