"""Headless Chromium, for the tests and the benchmark."""

import shutil
from contextlib import contextmanager

PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


def chromium_path():
    return next(filter(None, map(shutil.which, PROGRAMS)), None)


@contextmanager
def chromium():
    """It fails if Playwright or the browser is missing, so that no run passes without them."""
    from playwright.sync_api import sync_playwright

    path = chromium_path()
    assert path, f"none of {', '.join(PROGRAMS)} is on PATH; .ci/install-servers installs one"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()
