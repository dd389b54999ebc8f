"""The live page in Chromium, on a real daemon whose controller is unplugged."""

import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from cellcue.core.frame import FollowedCell
from cellcue.demo.daemon_process import DaemonProcess
from tests.service.support import PATIENCE_S, fired, movie, play

MARKUP = '<img src=x onerror="throw 1">&amp;'


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """The daemon, the process of `watch`, its address, and the results of two positions."""
    with DaemonProcess("--serial", tmp_path_factory.mktemp("watch") / "unplugged") as daemon:
        with daemon.client() as client:
            first = play(client, movie("A1"))
            last = play(client, movie(MARKUP, seed=2) + movie(MARKUP)[:1])[:-1]
        command = [sys.executable, "-m", "cellcue", "watch", "--control", daemon.control]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
            try:
                yield daemon, watch, watch.stdout.readline().split()[1], first, last
            finally:
                watch.kill()


def shows(page, selector, text):
    expect(page.locator(selector)).to_contain_text(text, timeout=PATIENCE_S * 1000)


def test_a_page_opened_mid_run_shows_all_that_has_happened(page, running):
    _, _, url, first, last = running
    page.goto(url)
    shows(page, "#state", "Armed")
    shows(page, "#controller", "Link down")
    shows(page, "#problems", "unplugged")
    shows(page, "#heading", f"{MARKUP}, frame 9")
    shows(page, "#age", "ago")
    shows(page, "#drops", "1 lost")
    shows(page, "#problems", "Frames were dropped in the last minute")
    shows(page, "#latency", " ms")
    count = len(fired(first + last))
    shows(page, "#fired", f"0 of {count}delivered; {count} expired")
    row = page.locator("#positions tbody tr", has_text="A1").locator("td").all_inner_texts()
    assert row[:5] == ["A1", "10", "0", "0", str(len(fired(first)))]

    labels = last[-1]["cells"]["label"]
    strokes = page.eval_on_selector_all(
        "#cells circle", "all => all.map(c => c.getAttribute('stroke'))"
    )
    assert len(set(zip(labels, strokes, strict=True))) == len(set(strokes)) == len(set(labels))
    shows(page, "#triggers figure >> nth=0", MARKUP)
    page.uncheck("#held")
    expect(page.locator("#triggers img:visible")).to_have_count(count)
    page.wait_for_function("[...document.images].every(image => image.naturalWidth > 0)")


def test_a_trigger_is_enlarged_at_its_place_and_a_choice_of_position_lasts(page, running):
    _, _, url, first, _ = running
    trigger = fired(first)[0]
    page.goto(url)
    figure = page.locator("#triggers figure", has_text=f"Trigger {trigger['id']}:")
    figure.click()
    shows(page, "#heading", "A1, frame 9")
    shows(page, "#chosen .strip", "+5 min")
    large, small = (page.locator("#chosen img"), figure.locator("img"))
    assert large.bounding_box()["width"] > 1.5 * small.bounding_box()["width"]
    box = page.locator("#places .chosen rect")
    middle_px = float(box.get_attribute("x")) + float(box.get_attribute("width")) / 2
    assert middle_px == pytest.approx(trigger["x_px"])

    page.select_option("#position", "A1")
    page.reload()
    shows(page, "#heading", "A1, frame 9")
    assert page.input_value("#position") == "A1"
    assert page.locator("#position option").count() == 3
    assert MARKUP not in page.inner_text("#triggers")


def test_a_connected_link_that_delivers_nothing_is_not_called_up(page, running):
    def as_if_connected(route):
        view = route.fetch().json()
        view["status"]["link"]["connected"] = True
        route.fulfill(json=view)

    page.route("**/view?*", as_if_connected)
    page.goto(running[2])
    shows(page, "#controller", "Last one failed")
    shows(page, "#problems", "ended as expired")
    page.unroute_all(behavior="ignoreErrors")


def test_a_followed_cell_and_a_flawed_frame_are_shown(page, running):
    daemon, _, url, first, _ = running
    cells, frames = first[0]["cells"], movie("B1")
    shift_px = round(79.5 - cells["y_px"][0]), round(79.5 - cells["x_px"][0])
    centred = np.roll(frames[0].pixels, shift_px, axis=(0, 1))
    follow = FollowedCell("A1", cells["track"][0], first[0]["diameter_px"])
    page.goto(url)
    with daemon.client() as client:
        play(client, [replace(frames[0], position="A1 cell", pixels=centred, follow=follow)])
        shows(page, "#followed tbody", f"A1 cellA1{follow.track}1")
        expect(page.locator("#places .followed")).to_have_count(1, timeout=PATIENCE_S * 1000)
        play(client, [*frames[:9], replace(frames[9], pixels=frames[9].pixels * 0)])
    shows(page, "#flaw", "This frame is flawed")
    shows(page, "#positions tbody", "B1101")


def test_nothing_old_looks_live(page, running):
    daemon, watch, url, *_ = running
    page.goto(url)
    shows(page, "#heading", "frame 9")
    watch.send_signal(signal.SIGSTOP)
    age = page.inner_text("#age")
    shows(page, "#problems", "cellcue watch does not answer")
    assert page.inner_text("#age") != age
    watch.send_signal(signal.SIGCONT)
    daemon.commands().disarm()
    shows(page, "#state", "Disarmed")
    daemon.stop()
    shows(page, "#problems", "No daemon answers")
    daemon.start()
    shows(page, "#heading", "No frame yet")
    assert page.locator("#triggers figure, #positions td, #field:visible").count() == 0
