"""Simulated test sets of every kind that the page must show, and its embedded tables."""

import json
import re
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesroc as br
from tests.helpers import binormal

COSTS = br.Payoff.from_costs(false_positive=100, false_negative=450)
LEVELS = ["none", "mild", "5", "severe", "<b>critical</b>"]


def _levels():
    labels, scores = binormal(400)
    return labels, pd.cut(scores, [-9, -0.5, 0.3, 1, 1.8, 9], labels=LEVELS)


def _changed(change, n=150):
    labels, scores = binormal(n)
    return labels, change(scores)


# Each one's labels and scores, its keywords for `fit`, and its limits.
KINDS = {
    "plain": (binormal(150), {}, ()),
    "lower is positive": (_changed(np.negative), {"higher_is_positive": False}, ()),
    "levels": (_levels(), {}, ()),
    "crowded near 1": (_changed(lambda scores: expit(2 * scores + 18)), {}, ()),
    "float32": (_changed(lambda scores: scores.round(1).astype(np.float32)), {}, ()),
    "counts alone": (binormal(60), {"model": "beta-binomial"}, ()),
    "useless": (binormal(80, shift=0), {}, ()),
    "capped": (binormal(150), {}, [br.AtMost("fpr", 0.25), br.AtLeast("recall", 0.2)]),
    "floored": (_changed(lambda scores: scores.round(1), 600), {}, [br.AtLeast("precision", 0.6)]),
}


@cache
def fitted(kind, prevalence=None):
    cases, keywords, _ = KINDS[kind]
    return br.fit(*cases, prevalence=prevalence, draws=150, rng=0, **keywords)


@cache
def page_of(kind):
    return br.explore(fitted(kind), COSTS, constraints=KINDS[kind][2])


def decided(kind, payoff, prevalence=None):
    """From a new fit at that prevalence, so by another road than the page's."""
    return br.decide(fitted(kind, prevalence), payoff, KINDS[kind][2])


def tables_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page.html, re.DOTALL)[1])


def marks_between(page, one, other):
    """How many of the page's candidates lie strictly between two thresholds."""
    candidates = tables_of(page)["candidates"]
    marks = np.array(candidates["thresholds"], dtype=float)[candidates["marks"]]
    return np.count_nonzero((marks > min(one, other)) & (marks < max(one, other)))
