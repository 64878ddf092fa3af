"""The page with sliders: its size, the time to write it, and the time to redraw it."""

import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np

import bayesroc as br
from tests.exploring.browser import chromium, chromium_path

from .printing import MISSING, Table, prints
from .running import SEED, is_installed, left_out
from .speed import FLOOR, LARGE_ROWS, PAYOFF, SMALL_ROWS, in_seconds, sample

MOST_UNBINNED = 2000  # rows, which then have the most thresholds
# The rows, what differs from the default, and the keywords of `fit` and of `explore`.
PAGES = (
    (SMALL_ROWS, "", {}, {}),
    (LARGE_ROWS, "", {}, {}),
    (MOST_UNBINNED, "a threshold at every score", {}, {}),
    (SMALL_ROWS, "the Beta-binomial alone", {"model": "beta-binomial"}, {}),
    (SMALL_ROWS, "a floor on precision", {}, {"constraints": FLOOR}),
    (LARGE_ROWS, "a floor on precision", {}, {"constraints": FLOOR}),
)
MOVES, QUICK_MOVES = 40, 5
# Moves a slider, and waits until the frame has been painted.
MOVE = """position => new Promise(done => {
    const slider = document.getElementById("cost_fn-slider");
    slider.value = position;
    slider.dispatchEvent(new Event("input"));
    requestAnimationFrame(() => setTimeout(done));
})"""

PAGE = Table("rows", "with", "size", "fit and `decide`", "fit and `explore`", "redraw")


def cpu_seconds(function, *arguments, **keywords):
    start = time.process_time()
    function(*arguments, **keywords)
    return time.process_time() - start


def redraw_milliseconds(tab, moves):
    """The CPU time of the page's thread for each move: script, layout and paint."""
    tools = tab.context.new_cdp_session(tab)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})
    totals = []
    for position in np.linspace(-1, 1, moves + 1):
        metrics = tools.send("Performance.getMetrics")["metrics"]
        totals += [metric["value"] for metric in metrics if metric["name"] == "TaskDuration"]
        tab.evaluate(MOVE, position)
    return 1000 * np.diff(totals)


def measured(rows, detail, fitting, limits, path, browser, moves):
    cases = sample(rows)

    def fit():
        return br.fit(*cases, rng=SEED, **fitting)

    deciding = cpu_seconds(lambda: str(br.decide(fit(), PAYOFF, **limits)))
    exploring = cpu_seconds(lambda: br.explore(fit(), PAYOFF, path, 1.0, **limits))
    redraw = MISSING
    if browser:
        with browser.new_page() as tab:
            tab.goto(path.as_uri())
            times = redraw_milliseconds(tab, moves)
        redraw = f"{np.median(times):.0f} ms ({np.max(times):.0f})"
    size = f"{path.stat().st_size / 1000:.0f} kB"
    return f"{rows:,}", detail or MISSING, size, in_seconds(deciding), in_seconds(exploring), redraw


@prints(PAGE)
def explore(run):
    """The page with sliders: its size, CPU seconds to write it, and time to redraw it."""
    has_browser = is_installed("playwright") and chromium_path()
    br.explore(warm := br.fit(*sample(100), draws=10), PAYOFF)  # so that no row pays for imports
    str(br.decide(warm, PAYOFF))
    with (
        tempfile.TemporaryDirectory() as folder,
        chromium() if has_browser else nullcontext() as browser,
    ):
        path = Path(folder, "page.html")
        pages, moves = run.choose((PAGES, MOVES), (PAGES[:1], QUICK_MOVES))
        yield PAGE.filled([measured(*page, path, browser, moves) for page in pages])
    if not has_browser:
        yield left_out("the redraws", "Playwright and Chromium")
