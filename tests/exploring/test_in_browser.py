"""The page in headless Chromium, against `decide`, `audit`, `rates` and `tipping_points`."""

import re
from dataclasses import replace
from functools import cache
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest

import bayesroc as br
from tests.exploring.pages import COSTS, KINDS, LEVELS, decided, fitted, marks_between, page_of
from tests.helpers import binormal, codes

pytestmark = pytest.mark.browser

BOXES = ("cost_fn", "cost_fp", "prevalence", "cases", "threshold", "tp", "fn", "fp", "tn")
NUMBER = re.compile(r"\d[\d,]*\.?\d*")


def text(tab, name):
    return tab.evaluate("id => document.getElementById(id).innerText", name)


def numbers(tab, name):
    return [float(found.replace(",", "")) for found in NUMBER.findall(text(tab, name))]


def boxes(tab):
    return tab.evaluate("ids => Object.fromEntries(ids.map(id => [id, window[id].value]))", BOXES)


def put(tab, name, value):
    """Like `fill`, but several times as quick, and for sliders too."""
    script = """([id, value]) => {
        window[id].value = value;
        window[id].dispatchEvent(new Event("input"));
    }"""
    tab.evaluate(script, [name, str(value)])


def go(tab, address):
    script = """address => new Promise(done => {
        addEventListener("hashchange", () => done(), {once: true});
        location.hash = address;
    })"""
    tab.evaluate(script, address)


def as_threshold(kind, words):
    words, sign = words.strip("“”"), 1 if KINDS[kind][1].get("higher_is_positive", True) else -1
    named = {"flag nobody": sign * np.inf, "flag everybody": -sign * np.inf}
    if kind == "levels":
        named |= {level: position for position, level in enumerate(LEVELS)}
    return named[words] if words in named else float(words)


def check_answer(tab, kind, prevalence=None):
    """The pick and interval are those of `decide` at its payoffs, or the next on the page."""
    shown = boxes(tab)
    payoff = br.Payoff(**{name: float(shown[name].replace(",", "")) for name in BOXES[-4:]})
    decision, scores = decided(kind, payoff, prevalence), KINDS[kind][0][1]
    best = as_threshold(kind, text(tab, "best-threshold"))
    flagged = br.Policy(thresholds=best, **rule_of(decision.policy)).predict(scores)
    differing = np.count_nonzero(flagged != decision.predict(scores))
    is_exact = "leaves out some thresholds" not in text(tab, "python-call")
    assert differing <= (0 if is_exact else 2)
    words = tab.locator("#best-interval strong").all_text_contents()
    ends = [as_threshold(kind, end) for end in words] or [best, best]
    for end, wanted in zip(ends, decision.threshold_interval, strict=True):
        assert marks_between(page_of(kind), end, wanted) <= 1
    is_beyond = "beyond what the data can tell" in text(tab, "glance")
    assert is_beyond == ("prior-decides" in codes(decision))
    assert not re.search("NaN|undefined|null|Infinity|∞", tab.inner_text("body"))
    return decision


def rule_of(policy):
    return {"higher_is_positive": policy.higher_is_positive, "levels": policy.levels}


def check_rule(tab, kind, decision):
    with tab.expect_download() as download:
        tab.dispatch_event("#download", "click")
    downloaded = br.Policy.from_json(download.value.path().read_text("utf-8"))
    shown = float(tab.get_attribute("#best-threshold", "data-value"))
    assert downloaded == replace(decision.policy, thresholds=shown)
    names = {"posterior": fitted(kind)}
    exec(text(tab, "python-call"), names)
    assert names["policy"] == downloaded
    assert names["decision"].policy == decision.policy


@pytest.mark.parametrize("kind", KINDS)
def test_each_control_gives_the_answer_and_the_rule_of_decide(visit, kind):
    tab = visit(page_of(kind).html)
    picks = {check_answer(tab, kind).threshold}
    assert text(tab, "python-call").endswith("policy = decision.policy")
    moves = [("cost_fn-slider", -0.6), ("cost_fp-slider", -0.95), ("cost_fn", 70), ("tp", 200)]
    moves += [("fn", -1000), ("tn", 300), ("fp", -150), ("cost_fp", 1e9), ("cost_fp", 0.001)]
    for name, value in [*moves, ("cost_fp", 1500)]:
        put(tab, name, value)
        picks.add((decision := check_answer(tab, kind)).threshold)
    check_rule(tab, kind, decision)
    put(tab, "prevalence", 50)
    check_answer(tab, kind, 0.5)
    put(tab, "prevalence-slider", 1 if kind == "floored" else -0.4)
    check_rule(tab, kind, check_answer(tab, kind, float(boxes(tab)["prevalence"]) / 100))
    assert len(picks) > 2
    assert KINDS[kind][2] or {-np.inf, np.inf} <= picks


@pytest.mark.parametrize("kind", ["plain", "lower is positive"])
@pytest.mark.parametrize(("eer", "words"), [(1e4, "flag nobody"), (1e-4, "flag everybody")])
def test_a_trivial_rule_is_named_and_ships(visit, kind, eer, words):
    tab = visit(page_of(kind).html, f"eer={eer}&threshold=0.3")
    assert tab.inner_text(".rule") == words
    check_rule(tab, kind, check_answer(tab, kind))


@cache
def bank_page(posterior):
    return br.explore(posterior, COSTS, None, 0.5, cases_per_month=20_000)


@pytest.mark.parametrize("prevalence", [None, 0.05])
def test_the_other_figures_are_those_of_python(visit, bank_posterior, prevalence):
    tab = visit(bank_page(bank_posterior).html, f"prevalence={prevalence}" if prevalence else "")
    posterior = bank_posterior.at_prevalence(prevalence) if prevalence else bank_posterior
    audit = br.audit(posterior, 0.5, COSTS)
    assert numbers(tab, "own-cost") == [
        0.5,
        float(f"{20_000 * audit.gain_from_switching.value:.2g}"),
    ]
    # The page reads these costs off its own tables, and shows two digits.
    suits, _, least, most = numbers(tab, "own-costs")
    assert [100 / cost for cost in (suits, most, least)] == pytest.approx(
        audit.implied_eer, rel=0.1
    )
    tipping = br.sensitivity.tipping_points(posterior, COSTS).eer
    assert numbers(tab, "safe-range")[2:4] == pytest.approx(np.multiply(tipping, 450), rel=0.05)
    rates = {
        "tp": "tpr",
        "fn": "fnr",
        "fp": "fpr",
        "tn": "tnr",
        "precision": "precision",
        "npv": "npv",
    }
    cases = 0
    for row, rate in rates.items():
        cell = tab.inner_text(f"#outcome-{row} [data-rule=own]")
        shown = re.findall(r"([\d.]+)%", cell)
        last_digit = 10.0 ** -len(shown[0].partition(".")[2])
        wanted = 100 * audit.rates.loc[rate, ["mean", "low", "high"]].astype(float)
        assert list(map(float, shown)) == pytest.approx(list(wanted), abs=last_digit)
        cases += int(cell.split()[0].replace(",", "")) if row != rate else 0
    assert cases == 20_000
    loss = numbers(tab, "own-cost")[1]
    put(tab, "cases-slider", 5.3)
    assert numbers(tab, "own-cost")[1] == 10 * loss


@pytest.mark.parametrize(
    ("kind", "typed"), [("levels", "severe"), ("levels", "none"), ("levels", "5"), ("float32", 0.7)]
)
def test_a_threshold_on_a_tied_score_is_placed_exactly(visit, kind, typed):
    tab = visit(page_of(kind).html, urlencode({"threshold": typed, "cases": 1e6, "eer": 5}))
    audit = br.audit(
        fitted(kind), typed, br.Payoff.from_costs(false_positive=2250, false_negative=450)
    )
    assert numbers(tab, "own-cost")[-1] == float(f"{1e6 * audit.gain_from_switching.value:.2g}")
    assert not text(tab, "own-note")


def test_a_threshold_in_a_wide_bin_gets_the_costs_at_both_edges(visit):
    posterior = br.fit(*binormal(500), thresholds=[0, 1, 2, 3], draws=50, rng=0)
    tab = visit(br.explore(posterior, COSTS).html, "threshold=1.4")
    losses = [1000 * br.audit(posterior, edge, COSTS).gain_from_switching.value for edge in (1, 2)]
    assert numbers(tab, "own-cost")[1:] == pytest.approx(losses, rel=0.05)
    assert "no figures between 1 and 2" in text(tab, "own-note")


def test_a_two_by_two_table_has_three_choices(visit):
    posterior = br.fit_counts(br.Counts.from_confusion(tp=40, fn=10, fp=30, tn=920), rng=0)
    tab = visit(br.explore(posterior, COSTS).html)
    assert tab.inner_text(".rule") == "Flag a case when the test is positive"
    go(tab, "threshold=0.7")
    assert "must be one of flag everybody, the test is positive" in text(tab, "problems")


def test_limits_are_judged_at_the_prevalence_shown(visit):
    tab = visit(page_of("floored").html)
    verdicts = set()
    for prevalence in (0.2, 0.5):
        allowed = decided("floored", COSTS, prevalence).expected_utility["allowed"]
        for threshold in (0.05, 0.85, 1.65):
            go(tab, f"prevalence={prevalence}&threshold={threshold}")
            holds = bool(allowed.sel(threshold=threshold, method="nearest"))
            assert (text(tab, "limit-0") == "Yours: holds") == holds
            assert text(tab, "own-cost").endswith("a limit") != holds
            verdicts.add((threshold, holds))
    assert {(0.85, True), (0.85, False)} <= verdicts
    offered = text(tab, "prevalence-hint").removeprefix("This page has answers for ")
    go(tab, "prevalence=0.25")
    assert text(tab, "problems").endswith(f"answers only for {offered}")
    assert tab.get_attribute("#best-threshold", "data-value") is None


def test_a_plain_breach_is_told_from_a_limit_that_is_not_shown(visit):
    tab, limits = visit(page_of("capped").html), KINDS["capped"][2]
    expected = {0: "very likely broken", 0.6: "not shown to hold", 1.5: "holds"}
    for threshold, words in expected.items():
        put(tab, "threshold", threshold)
        assert text(tab, "limit-0") == f"Yours: {words}"
        cap = br.audit(fitted("capped"), threshold, COSTS, limits).guarantees[0]
        assert (cap.met, cap.broken) == (words == "holds", words == "very likely broken")
        assert ("very likely breaks" in text(tab, "own-cost")) == cap.broken


@pytest.mark.parametrize("kind", ["plain", "lower is positive"])
@pytest.mark.parametrize("typed", [-50, 50])
def test_a_threshold_beyond_all_the_scores_counts_as_a_trivial_rule(visit, kind, typed):
    tab = visit(page_of(kind).html, f"threshold={typed}")
    flags_nobody = (typed > 0) == (kind == "plain")
    rule = "flag nobody" if flags_nobody else "flag everybody"
    assert f"counts as “{rule}”" in text(tab, "own-note")
    loss = br.audit(fitted(kind), as_threshold(kind, rule), COSTS).gain_from_switching.value
    assert numbers(tab, "own-cost")[1] == float(f"{1000 * loss:.2g}")
    row = "tp" if flags_nobody else "fn"
    assert tab.inner_text(f"#outcome-{row} [data-rule=own]").split()[0] == "0"


def test_a_rare_grade_is_on_the_slider_and_has_figures_of_its_own(visit):
    negatives, positives = [60, 30, 3, 10, 4], [2, 12, 1, 10, 20]
    grades = np.r_[np.repeat(range(1, 6), negatives), np.repeat(range(1, 6), positives)]
    labels = np.repeat([0, 1], [sum(negatives), sum(positives)])
    posterior = br.fit(labels, grades, draws=200, rng=0)
    tab = visit(br.explore(posterior, br.Payoff.from_eer(0.1), None, 3).html)
    tab.press("#threshold-slider", "ArrowRight")
    assert boxes(tab)["threshold"] == "4"
    assert "estimated" in tab.inner_text("thead [data-rule=own]")
    rates = {grade: br.rates(posterior, grade) for grade in (3, 4, 5)}
    for row, rate in (("tp", "tpr"), ("fp", "fpr")):
        cell = tab.inner_text(f"#outcome-{row} [data-rule=own]")
        share, low, high = (float(shown) / 100 for shown in re.findall(r"([\d.]+)%", cell))
        errors = {grade: abs(table.loc[rate, "mean"] - share) for grade, table in rates.items()}
        assert min(errors, key=errors.get) == 4
        assert low <= rates[4].loc[rate, "low"] < rates[4].loc[rate, "high"] <= high


def test_the_headline_does_not_outrun_the_warnings(visit):
    tab = visit(page_of("useless").html, width=390)
    assert "Take care" in text(tab, "glance")
    assert "We can be 95% sure" in text(tab, "best-interval")
    go(tab, "eer=1e-4")
    assert text(tab, "best-interval").startswith("The data can\N{RIGHT SINGLE QUOTATION MARK}t")


def test_uncertain_costs_widen_the_opening_interval_and_then_say_that_they_do_not(visit):
    payoff = br.Payoff.from_costs(false_positive=(10, 190), false_negative=450)
    tab = visit(br.explore(fitted("float32"), payoff).html)
    low = br.decide(fitted("float32"), payoff).threshold_interval.low
    assert low < decided("float32", COSTS).threshold_interval.low
    assert as_threshold("float32", tab.inner_text("#best-interval strong")) == pytest.approx(low)
    put(tab, "cost_fn", 451)
    assert "takes yours as exact" in text(tab, "cautions")


def test_the_address_keeps_the_settings_and_the_button_takes_them_back(visit):
    tab = visit(page_of("plain").html, "eer=0.3&prevalence=0.05")
    assert boxes(tab)["cost_fp"] == "135"
    check_answer(tab, "plain", 0.05)
    for name, value in [("cost_fn", "1,200"), ("cases", "77"), ("threshold", "flag nobody")]:
        tab.fill(f"#{name}", value)
    tab.locator("#threshold").blur()
    before = boxes(tab), tab.inner_text("main")
    assert before[0]["cost_fp"] == "135"
    tab.reload()
    assert (boxes(tab), tab.inner_text("main")) == before
    tab.click("#reset")
    assert "#" not in tab.url
    after = boxes(tab), tab.inner_text("main")
    assert after == (boxes(visit(page_of("plain").html)), tab.inner_text("main"))


def test_nonsense_gets_a_message_and_no_answer(visit):
    tab = visit(page_of("plain").html, "eer=abc")
    assert "eer must be a number above 0, not “abc”" in text(tab, "problems")
    addresses = {
        "prevalence=5": "5% is 0.05",
        "prevalance=0.1": "not “prevalance”",
        "eer=1&cost_fp=3": "only one of cost_fp and eer",
        "eer=1e-30": "beyond what any data can tell",
        "fn=5": "worth more than a miss",
        "cases=%zz<img src=x>": "whole number",
    }
    for address, message in addresses.items():
        go(tab, address)
        assert message in tab.inner_text(".refusal")
        assert tab.text_content("#best-threshold") == "\N{EN DASH}"
    go(tab, "cost_fn=1e+3")
    typos = [("cost_fn", ""), ("cost_fp", "0"), ("cost_fp", "0,5"), ("prevalence", "100")]
    for name, typo in [*typos, ("cases", "1e999"), ("threshold", "0x10"), ("tn", "-")]:
        before = boxes(tab)[name]
        put(tab, name, typo)
        assert "must be" in tab.text_content(f"#{name}-problem")
        assert "address" not in text(tab, "problems")
        assert tab.get_attribute(f"#{name}", "aria-invalid") == "true"
        assert not tab.is_visible(".results")
        assert not tab.is_visible("#best-interval")
        put(tab, name, before)
        assert tab.is_visible(".results")


def test_names_stay_text(visit):
    name = "</script><!--<img src=x onerror=console.log(1)>{{ 7 * 7 }}\"'\u2028"
    labels, scores = KINDS["levels"][0]
    scores = pd.Series(scores.rename_categories([name + level for level in LEVELS]), name=name)
    posterior = br.fit(np.where(labels, name, "no"), scores, pos_label=name, draws=20, rng=0)
    tab = visit(br.explore(posterior, COSTS, None, name + "severe", title=name).html)
    assert tab.text_content("h1") == name
    assert tab.text_content("#best-threshold").startswith(name)
    assert tab.text_content("#own-cost").startswith(f"“{name}severe” costs")
    assert tab.locator("img, b").count() == 0
    with tab.expect_download() as download:
        tab.click("#download")
    assert (
        br.Policy.from_json(download.value.path().read_bytes())
        == br.decide(posterior, COSTS).policy
    )


def test_two_pages_in_a_notebook_keep_apart(visit):
    tab = visit("".join(page_of(kind)._repr_html_() for kind in ("plain", "levels")))
    first, second = tab.main_frame.child_frames
    before = [text(frame, "best-threshold") for frame in (first, second)]
    first.fill("#cost_fp", "900")
    first.locator("#cost_fp").blur()
    assert text(first, "best-threshold") != before[0]
    assert text(second, "best-threshold") == before[1] in LEVELS
    with tab.expect_download() as download:
        second.dispatch_event("#download", "click")
    assert br.Policy.from_json(download.value.path().read_bytes()).levels == tuple(LEVELS)


def test_the_keyboard_reaches_each_control_and_each_has_a_name(visit):
    tab = visit(page_of("plain").html)
    reached = []
    for _ in range(13):
        tab.keyboard.press("Tab")
        reached.append(tab.evaluate("document.activeElement.id"))
        if reached[-1].endswith("-slider"):
            before = boxes(tab)
            tab.keyboard.press("ArrowRight")
            assert boxes(tab) != before
    sliders = [f"{name}{part}" for name in BOXES[:5] for part in ("", "-slider")]
    assert reached == ["reset", *sliders, "", "download"]
    tab.locator("#status", has_text="Yours").wait_for(state="attached")
    tab.click("summary")
    controls = re.findall(
        r"- (?:textbox|slider|button|img)(.*)", tab.locator("body").aria_snapshot()
    )
    assert len(controls) == 18
    assert all(name.startswith(' "') for name in controls)


def test_a_click_on_a_chart_sets_the_threshold_everywhere(visit):
    tab = visit(page_of("plain").html)
    for chart in ("utility", "roc"):
        put(tab, "threshold", "")
        tab.locator(f"#{chart}-chart path[data-rule=best]").click()
        assert boxes(tab)["threshold"] == text(tab, "best-threshold")
        assert tab.locator("svg path[data-rule=own]").count() == 2


@pytest.mark.parametrize("kind", ["crowded near 1", "floored"])
def test_it_fits_a_small_phone(visit, kind):
    tab = visit(page_of(kind).html, "threshold=0.99999999&cases=1e12", width=320)
    assert tab.evaluate("document.documentElement.scrollWidth") == 320
    assert tab.is_visible("#glance")
    chart = tab.locator("#utility-chart").bounding_box()
    title = tab.locator("#utility-chart text", has_text="Threshold").bounding_box()
    assert title["x"] + title["width"] <= chart["x"] + chart["width"]


def test_it_follows_the_dark_setting(visit):
    tab = visit(page_of("plain").html)
    shades = []
    for scheme in ("dark", "light"):
        tab.emulate_media(color_scheme=scheme)
        shades.append(
            int(NUMBER.search(tab.evaluate("getComputedStyle(document.body).color"))[0][:-1])
        )
    assert shades[0] > 200 > 50 > shades[1]
