"""The life of a HeLa cell, as functions of time. Lengths are in micrometres.

Cells are rows of a `CELL` array. A cell is born at its mother's anaphase onset and lasts until
its own, or until its remains have faded.
"""

import numpy as np

PHASES = (
    *("interphase", "prophase", "prometaphase", "metaphase"),
    *("anaphase", "telophase", "apoptosis"),
)
MINUTE_S = 60.0
HOUR_S = 3600.0

NUCLEUS_DIAMETER_UM = 14.2  # Half-way through the cycle.
CYCLE_S = 20 * HOUR_S
PROPHASE_S = 12 * MINUTE_S
PROMETAPHASE_S = 16 * MINUTE_S
METAPHASE_S = 18 * MINUTE_S
ANAPHASE_S = 8 * MINUTE_S
TELOPHASE_END_S = 30 * MINUTE_S
DYING_S = 5 * HOUR_S

SISTER_DISTANCE_UM = 19.0
_PARTING_TIME_CONSTANT_S = 4.5 * MINUTE_S  # Sisters part at about 4 um/min at first.
_SWELLING_TIME_CONSTANT_S = 22 * MINUTE_S
_ANAPHASE_SEMI_AXES_UM = np.array([4.8, 2.3])
_CHROMATIN_AT_BIRTH = 0.68
ROUNDED_CELL_RADIUS_UM = 11.5
_ROUNDED_HEIGHT_UM = 3.5
_HEIGHT_STEP_UM = 0.5  # Cells of one height are painted together.
_TURN_PERIOD_S = 7 * HOUR_S

CELL = np.dtype(
    [
        ("id", np.int64),
        ("parent", np.int64),
        ("born_s", float),
        ("prophase_s", float),  # When each phase starts: never, for a cell that dies.
        ("prometaphase_s", float),
        ("metaphase_s", float),
        ("fate_s", float),  # Anaphase onset, or the start of apoptosis.
        ("dies", bool),
        ("cycle_s", float),
        ("expression", float),  # Brightness of the marker, 1 being typical.
        ("size", float),  # Area, 1 being typical.
        ("elongation", float),
        ("birth_angle", float),  # Of the long axis, which starts across the mother's spindle.
        ("turn", float),
        ("travel_um", float),  # Along the mother's spindle; sisters have opposite signs.
        ("karyotype", np.int64),  # Inherited, so that sisters' chromosomes mirror the plate's.
        ("look", float, 6),  # Uniform random numbers that choose texture and outline.
        ("anchor_um", float, 2),  # Place, apart from the travel, at the culture's last step
        ("next_anchor_um", float, 2),  # and at its next.
        ("velocity_um_s", float, 2),
    ]
)


def ramp(value: np.ndarray, start: np.ndarray | float, stop: np.ndarray | float) -> np.ndarray:
    """0 up to `start`, 1 from `stop`, and a smooth rise between them."""
    rise = np.clip((value - start) / (stop - start), 0.0, 1.0)
    return rise * rise * (3 - 2 * rise)


def end_s(cells: np.ndarray) -> np.ndarray:
    return cells["fate_s"] + DYING_S * cells["dies"]


def phase_index(cells: np.ndarray, time_s: float) -> np.ndarray:
    """Each cell's index into `PHASES`."""
    age_s = time_s - cells["born_s"]
    reached = {
        "apoptosis": cells["dies"] & (time_s >= cells["fate_s"]),
        "anaphase": age_s < ANAPHASE_S,
        "telophase": age_s < TELOPHASE_END_S,
        "metaphase": time_s >= cells["metaphase_s"],
        "prometaphase": time_s >= cells["prometaphase_s"],
        "prophase": time_s >= cells["prophase_s"],
    }
    return np.select(list(reached.values()), [PHASES.index(phase) for phase in reached])


def chromatin(cells: np.ndarray, time_s: float) -> np.ndarray:
    """The amount of chromatin, 1 being typical. It doubles between birth and prophase."""
    growing_s = np.minimum(time_s, cells["fate_s"]) - cells["born_s"] - TELOPHASE_END_S
    growth_s = np.minimum(cells["cycle_s"], cells["prophase_s"] - cells["born_s"]) - TELOPHASE_END_S
    return cells["size"] * _CHROMATIN_AT_BIRTH * (1 + np.clip(growing_s / growth_s, 0, 1))


def semi_axes_um(cells: np.ndarray, time_s: float) -> np.ndarray:
    """`(N, 2)` long and short semi-axes of the nucleus, which swells from the anaphase mass."""
    radius_um = NUCLEUS_DIAMETER_UM / 2 * np.sqrt(chromatin(cells, time_s))
    grown_um = radius_um[:, None] * cells["elongation"][:, None] ** np.array([0.5, -0.5])
    newborn_um = np.sqrt(cells["size"])[:, None] * _ANAPHASE_SEMI_AXES_UM
    swelling_s = np.maximum(time_s - cells["born_s"] - ANAPHASE_S, 0)
    return grown_um + (newborn_um - grown_um) * np.exp(
        -swelling_s[:, None] / _SWELLING_TIME_CONSTANT_S
    )


def angle(cells: np.ndarray, time_s: np.ndarray | float) -> np.ndarray:
    """The direction of the nucleus's long axis, along which its spindle will form."""
    age_s = time_s - cells["born_s"]
    return cells["birth_angle"] + cells["turn"] * (1 - np.cos(2 * np.pi * age_s / _TURN_PERIOD_S))


def travelled_um(cells: np.ndarray, time_s: float) -> np.ndarray:
    """`(N, 2)` way that the mother's spindle has carried each cell's chromatin."""
    age_s = np.maximum(time_s - cells["born_s"], 0)
    way_um = cells["travel_um"] * -np.expm1(-age_s / _PARTING_TIME_CONSTANT_S)
    across = cells["birth_angle"]
    return np.column_stack([-way_um * np.sin(across), way_um * np.cos(across)])


def rounding(cells: np.ndarray, time_s: float) -> np.ndarray:
    """How far each cell has rounded up for its own mitosis, from 0 to 1."""
    return ramp(time_s - cells["prophase_s"], 0, PROPHASE_S + PROMETAPHASE_S / 2)


def height_um(cells: np.ndarray, time_s: float) -> np.ndarray:
    """How far each cell's chromatin lies above that of a flat cell."""
    still_round = 1 - ramp(time_s - cells["born_s"], TELOPHASE_END_S, 2 * TELOPHASE_END_S)
    lift_um = _ROUNDED_HEIGHT_UM * cells["size"] * np.maximum(rounding(cells, time_s), still_round)
    return np.round(lift_um / _HEIGHT_STEP_UM) * _HEIGHT_STEP_UM


def room_um(cells: np.ndarray, time_s: float) -> np.ndarray:
    """The radius within which no other cell's room may lie."""
    flat_um = 1.06 * semi_axes_um(cells, time_s)[:, 0] + 0.4
    return flat_um + np.maximum(ROUNDED_CELL_RADIUS_UM - flat_um, 0) * rounding(cells, time_s)
