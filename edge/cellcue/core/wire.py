"""A frame as a message: a msgpack map, the pixels, and perhaps a label image."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import msgpack
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cellcue.core import limits
from cellcue.core.frame import FollowedCell, Frame
from cellcue.errors import CellcueError

WIRE_VERSION = 1
MAX_HEADER_BYTES = 2**20
DTYPES = {
    name: np.dtype(name).newbyteorder("<") for name in ("uint8", "uint16", "int16", "float32")
}
LABEL_DTYPES = {
    name: np.dtype(name).newbyteorder("<") for name in ("uint8", "uint16", "int32", "uint32")
}

_Name = Annotated[str, Field(max_length=limits.MAX_POSITION_NAME_LENGTH)]
_Count = Annotated[int, Field(ge=0, lt=2**63)]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class _Follow(_Strict):
    position: _Name
    track: Annotated[int, Field(ge=1, lt=2**31)]
    diameter_px: Annotated[float, Field(ge=limits.MIN_DIAMETER_PX, le=limits.MAX_DIAMETER_PX)]


class _Header(_Strict):
    position: Annotated[_Name, Field(min_length=1)]
    seq: _Count
    time_s: float
    shape: Annotated[list[Annotated[int, Field(ge=1)]], Field(min_length=2, max_length=4)]
    dtype: Literal["uint8", "uint16", "int16", "float32"]
    run: _Name | int | None = None
    channels: Annotated[list[_Name], Field(max_length=limits.MAX_CHANNELS)] | None = None
    pixel_size_um: Annotated[float, Field(ge=0)] | None = None
    stage_um: Annotated[list[float], Field(min_length=2, max_length=3)] | None = None
    z_um: Annotated[list[float], Field(min_length=1, max_length=limits.MAX_SLICES)] | None = None
    rules: list[_Name] | None = None
    pulse_on_request: bool | None = None
    follow: _Follow | None = None
    following: Annotated[list[_Name], Field(max_length=limits.MAX_FOLLOWED_CELLS)] | None = None
    label_dtype: Literal["uint8", "uint16", "int32", "uint32"] | None = None


class BadMessage(CellcueError):
    """A message that is no frame. `position` and `seq` are None where they could not be read."""

    def __init__(self, reason: str, header: Mapping[str, Any] | None = None) -> None:
        super().__init__(reason)
        position, seq = (header.get("position"), header.get("seq")) if header else (None, None)
        self.position = position if isinstance(position, str) else None
        self.seq = seq if type(seq) is int else None


class PulseRequest(NamedTuple):
    """A one-part message that asks for the pulse of the trigger whose id is `pulse`.

    `deadline_s` is on the daemon's clock. Without one, it only asks what that clock reads.
    """

    pulse: int
    deadline_s: float | None = None

    def encode(self) -> bytes:
        return msgpack.packb({"v": WIRE_VERSION, **self._asdict()})

    @classmethod
    def decode(cls, parts: Sequence[Any]) -> "PulseRequest | None":
        """None for a message of another kind."""
        if len(parts) != 1 or "pulse" not in (values := _unpack_header(parts[0])):
            return None
        pulse, deadline_s = values["pulse"], values.get("deadline_s")
        is_time = isinstance(deadline_s, int | float) and math.isfinite(deadline_s)
        if values.get("v") != WIRE_VERSION or type(pulse) is not int:
            raise BadMessage(f"a request needs v = {WIRE_VERSION}, and a trigger's id as pulse")
        if deadline_s is not None and not is_time:
            raise BadMessage("deadline_s must be a number")
        return cls(pulse, deadline_s)


def frame_header(frame: Frame) -> dict[str, Any]:
    """The first part of a frame's message, in plain Python values."""
    optional = {
        "run": None if frame.run is None else str(frame.run),
        "channels": None if frame.channels is None else list(frame.channels),
        "pixel_size_um": None if frame.pixel_size_um is None else float(frame.pixel_size_um),
        "stage_um": None if frame.stage_um is None else [float(um) for um in frame.stage_um],
        "z_um": None if frame.z_um is None else [float(um) for um in frame.z_um],
        "rules": None if frame.rules is None else list(frame.rules),
        "pulse_on_request": frame.pulse_on_request or None,
        "follow": frame.follow and dataclasses.asdict(frame.follow),
        "following": None if frame.following is None else list(frame.following),
        "label_dtype": None if frame.labels is None else _label_dtype(frame.labels),
    }
    # A stack goes with four axes, which a daemon that knows no stacks cannot take for channels.
    pixels = frame.stack if frame.stack.shape[1] > 1 else frame.pixels
    return {
        "v": WIRE_VERSION,
        "position": str(frame.position),
        "seq": int(frame.seq),
        "time_s": float(frame.time_s),
        "shape": list(pixels.shape),
        "dtype": frame.pixels.dtype.name if frame.pixels.dtype.name in DTYPES else "float32",
    } | {key: value for key, value in optional.items() if value is not None}


def _label_dtype(labels: np.ndarray) -> str:
    return labels.dtype.name if labels.dtype.name in LABEL_DTYPES else "int32"


def encode_frame(frame: Frame) -> tuple[bytes | memoryview, ...]:
    """The parts of `frame`'s message. Pixels of a dtype that the wire lacks go as float32."""
    header = frame_header(frame)
    pixels = np.ascontiguousarray(frame.pixels, DTYPES[header["dtype"]])
    if frame.labels is None:
        return msgpack.packb(header), pixels.data
    if (
        fault := frame.labels_fault
    ):  # The daemon could not tell, as labels have no shape of their own.
        raise CellcueError(f"Frame {frame.seq} of {frame.position!r}: {fault}.")
    labels = np.ascontiguousarray(frame.labels, LABEL_DTYPES[header["label_dtype"]])
    return msgpack.packb(header), pixels.data, labels.data


def decode_frame(parts: Sequence[Any]) -> Frame:
    """The frame in a message's buffers, whose pixels it shares, or else `BadMessage`."""
    header = _unpack_header(parts[0])
    if len(parts) != 2 + (header.get("label_dtype") is not None):
        raise BadMessage(
            "a message has 2 parts, the header and the pixels, and with label_dtype a third, the "
            f"labels; but this has {len(parts)}",
            header,
        )
    return build_frame(header, *parts[1:])


def build_frame(values: Mapping[str, Any], pixel_buffer: Any, label_buffer: Any = None) -> Frame:
    """The frame that an unpacked header describes, or else `BadMessage`."""
    header = _check_header(values)
    dtype = DTYPES[header.dtype]
    expected_bytes = math.prod(header.shape) * dtype.itemsize
    if fault := _size_fault(header, expected_bytes, memoryview(pixel_buffer).nbytes):
        raise BadMessage(fault, values)
    pixels = np.frombuffer(pixel_buffer, dtype).reshape(header.shape)
    # Unaligned or writable pixels are other types to numba, which would compile again mid-run.
    pixels = pixels if pixels.flags.aligned else pixels.copy()
    pixels.flags.writeable = False
    frame = Frame(
        position=header.position,
        seq=header.seq,
        time_s=header.time_s,
        pixels=pixels,
        run=None if header.run is None else str(header.run),
        channels=tuple(header.channels) if header.channels else None,
        # Micro-Manager reports 0 for a pixel size that it does not know.
        pixel_size_um=header.pixel_size_um or None,
        stage_um=(header.stage_um[0], header.stage_um[1]) if header.stage_um else None,
        z_um=None if header.z_um is None else tuple(header.z_um),
        rules=None if header.rules is None else tuple(header.rules),
        pulse_on_request=bool(header.pulse_on_request),
        follow=None if header.follow is None else FollowedCell(**dict(header.follow)),
        following=None if header.following is None else tuple(header.following),
        labels=None if label_buffer is None else _labels(header, label_buffer, values),
    )
    if fault := frame.axes_fault:
        raise BadMessage(fault, values)
    return frame


def _labels(header: _Header, buffer: Any, values: Mapping[str, Any]) -> np.ndarray:
    dtype, shape = LABEL_DTYPES[header.label_dtype or "int32"], header.shape[-2:]
    expected_bytes, sent_bytes = math.prod(shape) * dtype.itemsize, memoryview(buffer).nbytes
    if sent_bytes != expected_bytes:
        raise BadMessage(
            f"labels of shape {shape} and {dtype.name} need {expected_bytes} bytes, "
            f"but {sent_bytes} came",
            values,
        )
    return np.frombuffer(buffer, dtype).reshape(shape)


def _unpack_header(part: Any) -> dict[str, Any]:
    if len(part) > MAX_HEADER_BYTES:
        raise BadMessage(
            f"the header has {len(part)} bytes, over the limit of {MAX_HEADER_BYTES}: "
            "the pixels belong in the second part"
        )
    try:
        # Keys that we do not know are ignored, whatever they hold.
        header = msgpack.unpackb(part, strict_map_key=False)
    except (ValueError, TypeError) as error:
        raise BadMessage(f"the header is not valid msgpack ({type(error).__name__})") from error
    if not isinstance(header, dict):
        raise BadMessage(f"the header must be a msgpack map, not {type(header).__name__}")
    return header


def _check_header(values: Mapping[str, Any]) -> _Header:
    version = values.get("v")
    if type(version) is not int or version != WIRE_VERSION:
        sent = version if type(version) is int else "missing or not an integer"
        raise BadMessage(f"v is {sent}, but this daemon speaks version {WIRE_VERSION}", values)
    try:
        return _Header.model_validate(values)
    except ValidationError as error:
        faults = {fault["loc"][0]: fault["msg"] for fault in reversed(error.errors())}
        reason = "; ".join(f"{key}: {message}" for key, message in reversed(faults.items()))
        raise BadMessage(reason, values) from error


def _size_fault(header: _Header, expected_bytes: int, sent_bytes: int) -> str | None:
    shape = header.shape
    starts_with_channels = len(shape) == 4 or (len(shape) == 3 and len(header.z_um or ()) < 2)
    if starts_with_channels and shape[0] > limits.MAX_CHANNELS:
        return (
            f"shape {shape} is [C, H, W], with over the limit of {limits.MAX_CHANNELS} channels; "
            "a z-stack needs z_um"
        )
    if max(shape) > limits.MAX_FRAME_SIDE_PX:
        return f"shape {shape} is over the limit of {limits.MAX_FRAME_SIDE_PX} px a side"
    if expected_bytes > limits.MAX_FRAME_BYTES:
        return f"shape {shape} is over the limit of {limits.MAX_FRAME_BYTES // 2**20} MiB a frame"
    if sent_bytes != expected_bytes:
        return (
            f"shape {shape} of {header.dtype} needs {expected_bytes} bytes of pixels, "
            f"but {sent_bytes} came"
        )
    return None
