"""Draws labelling.png: `python -m docs.images.draw_labelling`. Needs the program chromium."""

import tempfile
from pathlib import Path

from cellcue.replay import ReadOptions
from cellcue_trainer.labelling.command import serve_session
from cellcue_trainer.labelling.opening import open_pool
from cellcue_trainer.labelling.session import Session
from cellcue_trainer.labelling.sources import SourceSettings
from tests.browser import chromium
from tests.trainer.labelling.specimen import CLASSES, write_movie
from tests.trainer.labelling.test_page import answer_truly, settle, shows, visit

with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
    movie = write_movie(Path(scratch) / "movie.tif")
    settings = SourceSettings(24.0, ReadOptions(channels=("1",)))
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    with (
        open_pool(movie.with_name("cells.labels"), [movie], settings) as (project, pool),
        serve_session(Session(project, pool, seed=0)) as served,
    ):
        for name in CLASSES:
            project.add_class(name)
        visit(page, served.url)
        answer_truly(page, pool, 66)
        page.click("#classes li:nth-child(2) .more")
        settle(page)
        shows(page, "#progress", "first 60")
        page.screenshot(path=Path(__file__).with_name("labelling.png"))
