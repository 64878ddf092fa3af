"""The curve of risk under stated accuracy: a smooth curve of the noisy label, then corrected."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from bayesroc.data.counts import Counts
from bayesroc.models.abilities import Forecasts
from bayesroc.models.base import Fit
from bayesroc.models.curves import Curves, Draws, Means, at_thresholds
from bayesroc.models.risk_curve import RiskCurveFit
from bayesroc.models.settings import Settings
from bayesroc.models.smooth.fit import Smooth
from bayesroc.models.weights import Weights


class Corrected(RiskCurveFit):
    """Each draw's two noisy classes are shared out between the true ones."""

    name = "corrected smooth"
    refusals: ClassVar[Mapping[type, str]] = {
        Forecasts: "What checked cases would add can't be foreseen before there are any."
    }

    @classmethod
    def sample(cls, counts: Counts, settings: Settings, rng: np.random.Generator) -> Fit:
        stated = counts.stated
        assert stated is not None
        judged = Smooth.sample(counts.as_judged, settings, rng)

        def draw() -> Draws:
            tpr, fpr, share, *_ = judged.curves.make()
            masses = np.array([fpr.masses() * (1 - share[:, None]), tpr.masses() * share[:, None]])
            masses[..., 1:-1] = stated.corrected(masses[..., 1:-1])
            negatives, positives = masses.sum(axis=2)
            return Weights(
                masses[0], masses[1], None, positives / (positives + negatives)
            ).into_draws()

        by_label = -np.diff([judged.curves.means.fp, judged.curves.means.tp])
        fp, tp = (at_thresholds(np.pad(cases, 1)) for cases in stated.expected_classes(by_label))
        means = Means(tp / tp[0], fp / fp[0], np.array(tp[0]), tp, fp)
        curves = Curves(draw, judged.size, exact=means)
        return cls.drawn(counts, settings, curves, findings=judged.findings)
