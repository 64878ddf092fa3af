from itertools import count

import pytest

from tests.exploring.browser import chromium


@pytest.fixture(scope="session")
def shared_tab():
    """One tab for all the tests, and what it has complained of or asked for."""
    with chromium() as browser:
        tab, faults = browser.new_page(offline=True), []
        tab.set_default_timeout(20_000)
        tab.on("console", lambda message: faults.append(message.text))
        tab.on("pageerror", faults.append)
        tab.on("request", lambda asked: asked.is_navigation_request() or faults.append(asked.url))
        yield tab, faults


@pytest.fixture
def visit(shared_tab, tmp_path):
    """Opens some HTML from a file. The test fails on any message in the console, or any request."""
    (tab, faults), numbers = shared_tab, count()
    faults.clear()

    def visit(html, address="", width=1280):
        path = tmp_path / f"page-{next(numbers)}.html"
        path.write_text(html, "utf-8")
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto(f"{path.as_uri()}#{address}")
        return tab

    yield visit
    assert not faults
