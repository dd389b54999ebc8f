"""Stated limits on input, each well above real use. Past one comes a quick refusal."""

MAX_FRAME_SIDE_PX = 16_384
MAX_FRAME_BYTES = 512 * 2**20
MAX_CHANNELS = 16
MAX_SLICES = 1024
MAX_FOLLOWED_CELLS = 256
MAX_POSITIONS = 20_000
MAX_POSITION_NAME_LENGTH = 200
MAX_OBJECTS_PER_FRAME = 50_000
MAX_BUNDLE_BYTES = 256 * 2**20
MIN_DIAMETER_PX = 6.0
MAX_DIAMETER_PX = 1000.0
# Far above any camera's range, and far below where a kernel's powers would overflow.
MAX_PIXEL_VALUE = 1e12
