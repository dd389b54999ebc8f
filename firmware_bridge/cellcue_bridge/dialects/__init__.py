"""The dialects, by the names that users give them."""

from cellcue_bridge.dialects.base import Dialect
from cellcue_bridge.dialects.line import LineDialect
from cellcue_bridge.dialects.mm_arduino import MicroManagerArduinoDialect
from cellcue_bridge.dialects.native import NativeDialect
from cellcue_bridge.dialects.triggerscope import TriggerscopeDialect

DIALECTS: dict[str, type[Dialect]] = {
    "native": NativeDialect,
    "line": LineDialect,
    "mm-arduino": MicroManagerArduinoDialect,
    "triggerscope": TriggerscopeDialect,
}


def find_dialect(name: str) -> type[Dialect]:
    try:
        return DIALECTS[name.strip().lower().replace("_", "-")]
    except KeyError:
        raise ValueError(f"unknown dialect {name!r}: choose from {', '.join(DIALECTS)}") from None
