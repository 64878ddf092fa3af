"""Write seeded JSON, printouts, policies and pages, to show that a rewrite changes none of them.

    python tests/benchmarks/pinned.py FOLDER [--only WORD]

Run it before and after, and compare the two folders with `diff -r`.
"""

import argparse
import json
import re
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import bayesroc as br

BANK = br.datasets.load_bank_marketing()[:1500]
Y, S = BANK["label"].to_numpy(), BANK["score"].to_numpy()
ROW = np.arange(len(Y))
COSTS = br.Payoff.from_costs(false_positive=100, false_negative=450)
ACTIONS = [
    br.Action("skip", positive=-450, negative=0),
    br.Action("email", positive=-200, negative=-20),
    br.Action("call", positive=0, negative=-100),
]
CAP, FLOOR = br.AtMost("fpr", 0.1), br.AtLeast("precision", 0.3)
BUDGET, GAP = br.AtMost("share", 0.1, action="email"), br.MaxGap("tpr", 0.4)
fit = partial(br.fit, draws=200, rng=0)
FITS = {
    "default": lambda: fit(Y, S),
    "counted": lambda: fit(Y, -S.astype("f4"), model="beta-binomial", higher_is_positive=False),
    "coarse": lambda: fit(Y, S, thresholds=[0.05, 0.1, 0.2, 0.4], prevalence=0.2),
    "clusters": lambda: fit(Y, S, clusters=ROW // 3, model="smooth"),
    "weights": lambda: fit(Y, S, design_weight=1 + ROW % 3),
    "unlabelled": lambda: fit(Y[:500], S[:500], unlabelled=S[500:]),
    "censored": lambda: br.fit_survival(1 + ROW % 9, Y, S, horizon=5, draws=200, rng=0),
    "small": lambda: fit(Y[:60], S[:60]),
}


def page(*arguments, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "page.html")
        checks = br.report(*arguments[:2], path, *arguments[2:], **options)
        text = re.sub(r"data:image[^\"]*|<svg.*?</svg>", "", path.read_text(), flags=re.DOTALL)
    return f"{checks}\n{text}"


def questions(posterior):
    sign = 1 if posterior.counts.higher_is_positive else -1
    old, two = sign * 0.15, [sign * 0.05, sign * 0.5]
    study, axes = br.sensitivity, {"prevalence": [0.05, 0.3], "progress": False}
    yield "decide", lambda: br.decide(posterior, COSTS, max_loss=2)
    yield "decide-limits", lambda: br.decide(posterior, "recall", [CAP, FLOOR])
    yield "decide-quantile", lambda: br.decide(posterior, COSTS, quantile=0.1)
    yield "triage", lambda: br.triage(posterior, ACTIONS, [BUDGET, CAP])
    yield "grey", lambda: br.grey_zone(posterior, 0.8, 0.9)
    yield "audit", lambda: br.audit(posterior, old, COSTS, max_loss=2)
    yield "audit-beyond", lambda: br.audit(posterior, sign * 0.999, COSTS)
    yield "audit-limits", lambda: br.audit(posterior, old, COSTS, constraints=[CAP])
    yield "audit-unpriced", lambda: br.audit(posterior, old, constraints=[FLOOR])
    yield "audit-actions", lambda: br.audit(posterior, two, ACTIONS, constraints=[BUDGET])
    yield "sweep", lambda: study.sweep(posterior, COSTS, eer=[0.1, 1], constraints=[CAP], **axes)
    yield "sweep-actions", lambda: study.sweep(posterior, ACTIONS, constraints=[BUDGET], **axes)
    yield "tipping", lambda: study.tipping_points(posterior, COSTS)
    yield "robust", lambda: study.robust_choice(posterior, COSTS, eer=[0.1, 1], **axes)


def other_questions():
    plain, groups = fit(Y, S), fit(Y, S, groups=np.where(ROW % 3, "a", "b"))
    amounts, by_group = fit(Y, S, amount=BANK["amount"].clip(0)), {"a": 0.1, "b": 0.3}
    joint, axes = [br.AtMost("share", 0.2), GAP], {"prevalence": [0.05, 0.3], "progress": False}
    per_unit = br.Payoff.from_costs(false_positive=100, false_negative=0.4)
    rivals = BANK[["score", "score_b"]]
    yield "groups", lambda: br.decide_each(groups, COSTS, constraints=[CAP])
    yield "groups-joint", lambda: br.decide_each(groups, COSTS, joint=joint)
    yield "groups-audit", lambda: br.audit(groups, by_group, COSTS, constraints=[CAP])
    yield "groups-audit-joint", lambda: br.audit(groups, by_group, COSTS, joint=joint)
    yield "groups-sweep", lambda: br.sensitivity.sweep(groups, COSTS, joint=joint, **axes)
    yield "amounts", lambda: br.decide(amounts, per_unit)
    yield "amounts-audit", lambda: br.audit(amounts, br.per_case_policy(amounts), per_unit)
    yield "compare", lambda: br.compare(Y, rivals, COSTS, constraints=[CAP], draws=200, rng=0)
    yield "page", lambda: page(plain, COSTS, 0.5, constraints=[CAP])
    yield "page-actions", lambda: page(plain, ACTIONS, [0.05, 0.5], constraints=[BUDGET])
    yield "page-groups", lambda: page(groups, COSTS, by_group, joint=joint)


def written(ask):
    try:
        answer = ask()
    except br.InputError as error:
        return f"InputError: {error}"
    if hasattr(answer, "to_dataframe"):
        return f"{answer.to_dataframe().to_string(float_format='{:.8g}'.format)}\n{answer.attrs}"
    texts = [str(answer)]
    if hasattr(answer, "to_dict"):
        # Sums in another order move the last digits.
        rounded = json.loads(json.dumps(answer.to_dict()), parse_float=lambda n: f"{float(n):.8g}")
        texts.append(json.dumps(rounded, indent=1, sort_keys=True))
    if isinstance(answer, br.Decision | br.Triage | br.Decisions):
        texts.append(answer.policy.to_json())
    return "\n".join(texts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", br.ReliabilityWarning)
    asked = dict(other_questions())
    for model, make in FITS.items():
        asked |= {f"{model}-{name}": ask for name, ask in questions(make())}
    for name, ask in asked.items():
        if options.only in name:
            (options.folder / f"{name}.txt").write_text(written(ask) + "\n")


if __name__ == "__main__":
    main()
