"""How often limits across groups are broken, and the utility that they cost.

    python tests/benchmarks/joint.py [--real FOLDER] [--repeats 200] [--only WORD ...]

FOLDER has census_employment.csv.gz and bank_marketing.csv.gz, with a column `group`. If fairlearn
is installed, it meets the same samples. Gain is over flagging nobody, in false negatives per
1,000 cases; "free" is the gain without the limit.
"""

import argparse
import importlib.util
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from threadpoolctl import threadpool_limits

import bayesroc as br
from bayesroc.decision.collection import group_problem
from bayesroc.models.outcomes import Outcomes

GAP, SHARE = partial(br.MaxGap, "tpr"), partial(br.AtMost, "share_flagged")


def simulated(groups, flat=False):
    """Groups that differ in size, prevalence, and how well and where the score separates."""
    rng, size = np.random.default_rng(groups), 400_000
    group = rng.choice(groups, size, p=(weights := np.linspace(1, 3, groups)) / weights.sum())
    prevalence, distance, offset = (
        rng.permutation(np.linspace(*ends, groups))[group]
        for ends in ((0.1, 0.35), (1, 2), (-0.5, 0.5))
    )
    label = rng.random(size) < prevalence
    score = rng.normal(distance * label + offset)
    if flat:  # risk levels off just under 0.5, where luck can show a precision of 0.5
        label = rng.random(size) < np.minimum(0.48, 0.15 * np.exp(score))
    return pd.DataFrame({"label": label * 1, "score": score, "group": group})


def scenarios(folder):
    """Each has a population, a sample's size, an EER and a joint limit."""
    found = {}
    for groups, rows, gap in (
        (2, 1000, 0.1),
        (2, 10_000, 0.03),
        (4, 4000, 0.15),
        (12, 20_000, 0.15),
    ):
        source = partial(simulated, groups)
        limits = [GAP(gap), br.MaxGap("fpr", gap / 2), SHARE(0.08), br.AtLeast("tpr", 0.85)]
        limits += [br.AtMost("fpr", 0.05), br.AtLeast("precision", 0.6)]
        found |= {f"{groups} groups, {rows}: {own}": (source, rows, 0.5, own) for own in limits}
    flat = partial(simulated, 4, flat=True)
    found["flat risk, 4 groups, 4000: precision"] = flat, 4000, 0.5, br.AtLeast("precision", 0.5)
    for name, rows, eer, limit in (
        (
            *(("census_employment", *own) for own in ((500, 1, GAP(0.1)), (500, 1, GAP(0.02)))),
            *(
                ("census_employment", *own)
                for own in ((2000, 2, GAP(0.05)), (10_000, 3, GAP(0.03)))
            ),
            ("bank_marketing", 5000, 0.2, SHARE(0.05)),
            ("bank_marketing", 5000, 0.5, br.AtLeast("tpr", 0.7)),
        )
        if folder
        else ()
    ):
        source = partial(pd.read_csv, Path(folder, f"{name}.csv.gz"))
        found[f"{name}, {rows}: {limit}"] = source, rows, eer, limit
    return found


class Score(BaseEstimator):
    def fit(self, x, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict(self, x):
        return np.asarray(x)[:, 0]


def fairlearn_flags(sample, frame, eer, limit):
    """Each case's chance of being flagged. It maximises accuracy, so the costs go in as repeats."""
    from fairlearn.postprocessing import ThresholdOptimizer

    repeats = np.where(sample["label"], 1 / min(eer, 1), max(eer, 1)).round().astype(int)
    sample = sample.loc[sample.index.repeat(repeats)]
    kind = {"tpr": "true", "fpr": "false"}[limit.rate] + "_positive_rate_parity"
    peer = ThresholdOptimizer(
        estimator=Score().fit(0, 0),
        prefit=True,
        predict_method="predict",
        constraints=kind,
        tol=limit.limit,
    ).fit(sample[["score"]], sample["label"], sensitive_features=sample["group"])
    return peer._pmf_predict(frame[["score"]], sensitive_features=frame["group"])[:, 1]


def judge(frame, codes, flags, eer, limit):
    label = frame["label"].to_numpy()
    codes = codes * isinstance(limit, br.MaxGap)
    tp, fp, positives, cases = (
        np.bincount(codes, own) for own in (flags * label, flags * (1 - label), label, None)
    )
    rate = getattr(
        Outcomes(tp / positives, fp / (cases - positives), positives / cases), limit.rate
    )
    figure = np.ptp(rate) if isinstance(limit, br.MaxGap) else rate[0]
    gain = 1000 * (tp - eer * fp).sum() / len(frame)
    return {"broken": not limit.allows(figure), "gain": gain, "refused": False}


def run(item, options):
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    name, (source, size, eer, limit) = item
    frame, payoff, rows = source(), br.Payoff.from_eer(eer), []
    codes, names = pd.factorize(frame["group"])
    verdict = partial(judge, frame, codes, eer=eer, limit=limit)
    for repeat in range(options.repeats):
        rng = np.random.default_rng([options.seed, zlib.crc32(name.encode()), repeat])
        sample = frame.sample(size, replace=True, random_state=rng, ignore_index=True)
        for model in options.models:
            posterior = br.fit(
                *sample[["label", "score"]].T.values,
                groups=sample["group"],
                model=model,
                draws=250,
                rng=rng,
            )
            found = []
            for joint in ([], [limit]):
                try:
                    policy = group_problem(posterior, payoff, {"joint": joint}).policy
                except br.InputError:  # a refusal breaks nothing, and leaves the score unused
                    gain = max(verdict(np.ones(len(frame)))["gain"], 0)
                    found.append({"broken": False, "gain": gain, "refused": True})
                    continue
                cuts = np.array([policy.thresholds[str(own)][0] for own in names])
                found.append(verdict(frame["score"].to_numpy() >= cuts[codes]))
            rows.append({"method": model, "free": found[0]["gain"]} | found[1])
        if isinstance(limit, br.MaxGap) and importlib.util.find_spec("fairlearn"):
            rows.append(
                {"method": "fairlearn"} | verdict(fairlearn_flags(sample, frame, eer, limit))
            )
    table = pd.DataFrame(rows).groupby("method", sort=False).mean().astype(float).round(3)
    for method, row in table.iterrows():
        print(f"{name:<48}{method:<14}", *(f"{k} {v:<8g}" for k, v in row.items()), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", metavar="FOLDER")
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the scenarios' names")
    parser.add_argument("--models", nargs="+", default=["auto"])
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    print(f"Monte Carlo error of a 5% rate: {np.sqrt(0.05 * 0.95 / options.repeats):.3f}")
    chosen = [
        own for own in scenarios(options.real).items() if any(w in own[0] for w in options.only)
    ]
    with ProcessPoolExecutor(options.jobs) as pool:
        list(pool.map(partial(run, options=options), chosen))


if __name__ == "__main__":
    main()
