"""`line`: one line of text for each trigger, from a template, and no reply."""

import math
import re
import string
from collections.abc import Callable, Mapping
from typing import Any

from cellcue_bridge.cue import Cue, Outcome
from cellcue_bridge.dialects.base import Dialect

DEFAULT_TEMPLATE = "{rule} {position} {seq} {x_px} {y_px}\n"
FIELD_TYPES = {
    **dict.fromkeys(("rule", "position", "evidence"), str),
    **dict.fromkeys(("id", "seq", "track", "pin"), int),
    **dict.fromkeys(("time_s", "x_px", "y_px", "x_um", "y_um", "confidence", "pulse_ms"), float),
}
_PLAIN = frozenset((string.ascii_letters + string.digits + "_.-").encode())
_TYPED_ESCAPES = {r"\n": "\n", r"\r": "\r", r"\t": "\t"}


class Template:
    """A line with `{field}` or `{field:format}` in it. Raises ValueError if it is malformed."""

    def __init__(self, text: str = DEFAULT_TEMPLATE) -> None:
        # A shell, or single quotes in TOML, leave the backslash in.
        line = re.sub(r"\\[nrt]", lambda match: _TYPED_ESCAPES[match[0]], text)
        if not line.endswith(("\n", "\r")):
            line += "\n"
        try:
            self._parts = list(string.Formatter().parse(line))
            for _, name, spec, conversion in self._parts:
                if name is None:
                    continue
                if name not in FIELD_TYPES or conversion:
                    raise ValueError(f"{{{name}}} must be one of {', '.join(FIELD_TYPES)}")
                format(FIELD_TYPES[name](), spec or "")
        except ValueError as error:
            raise ValueError(f"template {text!r}: {error}") from error
        self.fields = frozenset(name for _, name, _, _ in self._parts if name)

    def fill(self, values: Mapping[str, Any]) -> bytes:
        pieces = []
        for index, (literal, name, spec, _) in enumerate(self._parts):
            pieces.append(literal)
            if name:
                value = values[name]
                if isinstance(value, str):
                    value = _escape(value, separator=self._parts[index + 1][0][:1])
                pieces.append(format(value, spec or ""))
        return "".join(pieces).encode()


def _escape(text: str, separator: str) -> str:
    """Percent-encode whatever could end a field or a line, or start a command."""
    plain = _PLAIN if separator.isalnum() else _PLAIN - set(separator.encode())
    encoded = text.encode(errors="replace") or b"\0"
    return "".join(chr(byte) if byte in plain else f"%{byte:02X}" for byte in encoded)


class LineDialect(Dialect):
    baud = 115_200

    def __init__(
        self,
        write: Callable[[bytes], bool],
        report: Callable[[int, Outcome, str], None],
        template: str | None = None,
    ) -> None:
        super().__init__(write, report)
        self._template = Template(template or DEFAULT_TEMPLATE)

    @classmethod
    def check_pulse(cls, pin: int | None, pulse_ms: float) -> None:
        """The receiver decides what a pin and a pulse are."""

    def opened(self, now_s: float) -> None:
        self.problem = None

    def receive(self, data: bytes, now_s: float) -> None:
        """Whatever the receiver says is ignored."""

    def start(self, cue: Cue, now_s: float) -> None:
        self.cue = cue
        values = {**cue.fields, "id": cue.id, "pin": cue.pin, "pulse_ms": cue.pulse_ms}
        if missing := sorted(name for name in self._template.fields if values.get(name) is None):
            self._finish("refused", f"the template needs {missing[0]}, which this trigger lacks")
        elif self._write(self._template.fill(values)):
            self._finish("sent")
        else:
            self._finish("unknown", "the port failed while the line was being written")

    def advance(self, now_s: float) -> float:
        return math.inf
