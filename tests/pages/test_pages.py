import base64

import imagecodecs
import numpy as np
import pytest

from cellcue.pages import pictures
from cellcue.pages.charts import line_chart, round_ticks
from cellcue.pages.environment import duration, environment
from cellcue.pages.palette import class_colours


def test_users_text_stays_text():
    template = environment("cellcue.pages").from_string(
        '{% from "parts.html" import stat %}{{ stat(1, name) }}'
    )
    assert "&lt;script&gt;" in template.render(name="<script>")


def test_phases_keep_their_colours_and_classes_are_distinct():
    many = class_colours(["Metaphase", *(f"class {k}" for k in range(17))])
    assert many["Metaphase"] == class_colours(["other", "metaphase"])["metaphase"]
    assert len(set(many.values())) == 18


@pytest.mark.parametrize(("seconds", "text"), [(7, "7 s"), (1800, "30 min"), (163_800, "45.5 h")])
def test_durations_read_naturally(seconds, text):
    assert duration(seconds) == text


def test_contrast_ignores_an_offset_a_hot_pixel_and_nan():
    ramp = np.tile(np.arange(100, dtype=np.float32), (100, 1))
    spoilt = ramp + 32768
    spoilt[0, :2] = 65535, np.nan
    assert np.abs(pictures.stretch(spoilt)[1:].astype(int) - pictures.stretch(ramp)[1:]).max() <= 1
    assert not pictures.stretch(np.full((4, 4), 7)).any()


def test_a_crop_stays_centred_at_the_edge():
    plane = np.ones((20, 30), np.uint8)
    plane[1, 28] = 9
    assert np.argwhere(pictures.crop(plane, 28, 1, 11) == 9).tolist() == [[5, 5]]
    assert pictures.crop(plane, -50, 90, 11).shape == (11, 11)


def test_an_outline_keeps_its_colour_through_a_data_uri():
    masks = np.zeros((9, 9), np.int32)
    masks[2:7, 2:7] = 2
    outlined = pictures.outline(np.zeros((9, 9), np.uint8), masks, ["#00ff00", "#ff8000"])
    decoded = imagecodecs.png_decode(base64.b64decode(pictures.data_uri(outlined).split(",")[1]))
    assert decoded[2, 4].tolist() == [255, 128, 0]
    assert decoded.any(axis=2).sum() == 16


def test_a_long_chart_stays_small_and_within_its_axes():
    x = np.arange(100_000)
    chart = line_chart(x, {"a": np.where(x < 500, np.nan, x % 977)}, {"a": "#000"}, "x", "y")
    points = np.array([p.split() for p in chart.lines[0].path[1:-2].split("L")], float)
    assert len(points) <= 600
    assert chart.top <= points[:, 1].min() and points[:, 1].max() <= chart.bottom
    assert round_ticks(0, 363) == [0, 100, 200, 300, 400]
