"""Chromium, for the tests, benchmarks and pictures of the pages."""

import contextlib

from playwright.sync_api import sync_playwright

from tests.support import program

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@contextlib.contextmanager
def chromium():
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)
