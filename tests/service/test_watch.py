import subprocess
import sys

from playwright.sync_api import expect

from cellcue.demo.daemon_process import DaemonProcess
from tests.service.support import PATIENCE_S, fired, movie, play

MARKUP = '<img src=x onerror="throw 1">&amp;'


def test_the_page_follows_a_daemon(page, tmp_path):
    def shows(selector, text):
        expect(page.locator(selector)).to_contain_text(text, timeout=PATIENCE_S * 1000)

    with DaemonProcess("--serial", tmp_path / "unplugged") as daemon, daemon.client() as client:
        command = [sys.executable, "-m", "cellcue", "watch", "--control", daemon.control]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
            try:
                page.goto(watch.stdout.readline().split()[1])
                shows("#state", "Armed")
                shows("#controller", "Link down")
                shows("#problems", "unplugged")

                first = play(client, movie("A1"))
                last = play(client, movie(MARKUP, seed=2) + movie(MARKUP)[:1])[:-1]
                shows("#heading", f"{MARKUP}, frame 9")
                shows("#drops", "1dropped")
                shows("#latency", " ms")
                labels = last[-1]["cells"]["label"]
                strokes = page.eval_on_selector_all(
                    "#cells circle", "all => all.map(c => c.getAttribute('stroke'))"
                )
                assert (
                    len(set(zip(labels, strokes, strict=True)))
                    == len(set(strokes))
                    == len(set(labels))
                )
                shows("#triggers figure >> nth=0", MARKUP)
                page.uncheck("#held")
                expect(page.locator("#triggers img:visible")).to_have_count(
                    len(fired(first + last))
                )
                page.wait_for_function(
                    "[...document.images].every(image => image.naturalWidth > 0)"
                )

                page.select_option("#position", "A1")
                shows("#heading", "A1, frame 9")
                daemon.commands().disarm()
                shows("#state", "Disarmed")
                shows("#triggers", "expired")
                daemon.stop()
                shows("#problems", "No daemon answers")
            finally:
                watch.terminate()
