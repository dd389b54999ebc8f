import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from cellcue.core.frame import FollowedCell, Frame
from cellcue.core.wire import DTYPES, BadMessage, decode_frame, encode_frame
from tests.core.fuzzing import VALID, fuzz, parse
from tests.service.support import header

finite = st.floats(allow_nan=False, allow_infinity=False)
frames = st.builds(
    Frame,
    position=st.text(min_size=1, max_size=200),
    seq=st.integers(0, 2**63 - 1),
    time_s=finite,
    pixels=arrays.arrays(
        st.sampled_from(list(DTYPES.values())), arrays.array_shapes(min_dims=2, max_dims=3)
    ),
    run=st.none() | st.text(max_size=20),
    channels=st.none() | st.lists(st.text(max_size=9), min_size=16, max_size=16).map(tuple),
    pixel_size_um=st.none() | st.floats(0.01, 100),
    stage_um=st.none() | st.tuples(finite, finite),
)
anything = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text()
    | st.binary(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=6,
)


@given(frames)
def test_a_frame_survives_the_wire(frame):
    back = decode_frame(encode_frame(frame))
    assert vars(back) | {"pixels": None} == vars(frame) | {"pixels": None}
    np.testing.assert_array_equal(back.pixels, frame.pixels, strict=True)


@given(st.dictionaries(st.sampled_from(list(VALID)), anything, max_size=2))
def test_any_header_is_a_frame_or_a_rejection(changes):
    assert parse([msgpack.packb(VALID | changes), bytes(32)]) in ("accepted", "rejected")


@given(st.lists(st.binary(), min_size=1, max_size=3))
def test_random_bytes_are_rejected(parts):
    assert parse(parts) == "rejected"


def test_mangled_messages_are_frames_or_rejections():
    assert min(fuzz(3000)[verdict] for verdict in ("accepted", "rejected")) > 100


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"v": 2}, "v is 2"),
        ({"v": True}, "v is missing"),
        ({"seq": ...}, "seq: Field required"),
        ({"seq": -1}, "seq"),
        ({"position": 7}, "position"),
        ({"position": "x" * 201}, "200 characters"),
        ({"time_s": float("nan")}, "time_s"),
        ({"shape": [0, 4]}, "shape"),
        ({"shape": [1024, 1024, 3]}, "channels"),
        ({"shape": [16385, 1]}, "px a side"),
        ({"shape": [16, 16384, 16384]}, "MiB"),
        ({"stage_um": [1.0]}, "stage_um"),
    ],
)
def test_a_rejection_names_its_cause(changes, cause):
    with pytest.raises(BadMessage, match=cause):
        decode_frame([header(**changes), bytes(32)])


def test_a_rejection_says_which_frame_it_was():
    with pytest.raises(BadMessage) as rejection:
        decode_frame([header(seq=5), b""])
    assert (rejection.value.position, rejection.value.seq) == ("A1", 5)


def test_what_senders_really_write_is_understood():
    extras = {"time_s": 3, "run": 7, "pixel_size_um": 0.0, "stage_um": [1, 2, 3], "wells": {1: "A"}}
    frame = decode_frame([header(channels=None, **extras), bytes(32)])
    assert (frame.time_s, frame.run, frame.pixel_size_um, frame.stage_um) == (3, "7", None, (1, 2))


@pytest.mark.parametrize("dtype", [">u2", "float64", "int32"])
def test_other_layouts_are_converted_before_sending(dtype):
    pixels = np.arange(24).astype(dtype).reshape(4, 6).T
    frame = decode_frame(encode_frame(Frame("A1", np.int64(1), np.float32(2), pixels)))
    np.testing.assert_array_equal(frame.pixels, pixels)


def test_pixels_are_shared_unless_they_are_unaligned():
    buffer = np.zeros(40, np.uint8)
    assert np.shares_memory(decode_frame([header(), buffer[:32]]).pixels, buffer)
    assert decode_frame([header(), buffer[1:33]]).pixels.flags.aligned


def test_a_stack_goes_with_four_axes_and_keeps_its_follow():
    pixels = np.arange(20 * 4 * 6, dtype=np.uint16).reshape(20, 4, 6)
    steering = {"rules": ("onset",), "pulse_on_request": True, "following": ("cell7",)}
    steering |= {"follow": FollowedCell("A1", 7, 22.0), "z_um": tuple(map(float, range(20)))}
    parts = encode_frame(Frame("cell7", 0, 0.0, pixels, **steering))
    assert msgpack.unpackb(parts[0])["shape"] == [1, 20, 4, 6]
    frame = decode_frame(parts)
    assert {name: getattr(frame, name) for name in steering} == steering
    np.testing.assert_array_equal(frame.planes, pixels[-1:])


@pytest.mark.parametrize(
    ("shape", "fields"),
    [((5, 4, 6), {"channels": ("H2B",)}), ((1, 5, 4, 6), {}), ((5, 4, 6), {"z_um": (0, 1)})],
)
def test_a_stack_that_does_not_give_its_heights_is_refused(shape, fields):
    with pytest.raises(BadMessage, match="give z_um"):
        decode_frame(encode_frame(Frame("A1", 0, 0.0, np.zeros(shape, np.uint8), **fields)))
