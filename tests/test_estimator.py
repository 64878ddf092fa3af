"""The scikit-learn front."""

import pickle

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    RepeatedStratifiedKFold,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayesroc as br

X, Y = make_classification(400, weights=[0.7], flip_y=0.1, random_state=0)
PAYOFF = br.Payoff.from_eer(0.25)
EXPECTED_FAILURES = {
    "check_classifiers_train": "predict uses the tuned threshold, not predict_proba's 0.5",
}


def tuned(estimator=None, **options):
    estimator = LogisticRegression() if estimator is None else estimator
    return br.BayesianThresholdClassifier(
        estimator, **{"payoff": PAYOFF, "random_state": 0, **options}
    )


def expected(labels, scores, **options):
    return br.decide(br.fit(labels, scores, model="smooth", draws=5, **options), PAYOFF).threshold


@parametrize_with_checks(
    [br.BayesianThresholdClassifier(LogisticRegression(), cv=3)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (make_pipeline(StandardScaler(), LogisticRegression()), "predict_proba"),
        (LinearSVC(), "decision_function"),
    ],
)
def test_threshold_comes_from_out_of_fold_scores(estimator, method):
    model = tuned(estimator, n_jobs=2 if method == "predict_proba" else None).fit(X, Y)
    scores = cross_val_predict(estimator, X, Y, method=method).reshape(400, -1)[:, -1]
    assert model.best_threshold_ == pytest.approx(expected(Y, scores))
    final = getattr(clone(estimator).fit(X, Y), method)(X).reshape(400, -1)[:, -1]
    assert (pickle.loads(pickle.dumps(model)).predict(X) == (final >= model.best_threshold_)).all()
    assert hasattr(model, "predict_proba") == (method == "predict_proba")


@pytest.mark.parametrize("method", ["predict_proba", "decision_function"])
def test_pos_label_and_prefit(method):
    names = np.where(Y, "fraud", "ok")
    fitted = LogisticRegression().fit(X[:200], names[:200])
    model = tuned(fitted, cv="prefit", refit=False, pos_label="fraud", response_method=method)
    scores = (
        fitted.predict_proba(X)[:, 0] if method == "predict_proba" else -fitted.decision_function(X)
    )
    assert model.fit(X[200:], names[200:]).best_threshold_ == expected(Y[200:], scores[200:])
    assert (model.predict(X) == np.where(scores >= model.best_threshold_, "fraud", "ok")).all()


def test_weights_and_groups_are_routed():
    weight, groups = np.arange(400) % 3 + 1, np.arange(400) // 10
    with sklearn.config_context(enable_metadata_routing=True):
        inner = LogisticRegression().set_fit_request(sample_weight=True)
        params = {"sample_weight": weight, "groups": groups}
        model = tuned(inner, cv=GroupKFold(4)).fit(X, Y, **params)
        scores = cross_val_predict(
            inner, X, Y, cv=GroupKFold(4), params=params, method="predict_proba"
        )
        prefit = tuned(model.estimator_, cv="prefit", refit=False).fit(X, Y, sample_weight=weight)
    assert model.best_threshold_ == pytest.approx(expected(Y, scores[:, 1], sample_weight=weight))
    assert prefit.posterior_.counts.n_positives == weight[Y == 1].sum()


def test_a_row_held_out_twice_counts_once():
    model = tuned(cv=RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)).fit(X, Y)
    assert model.posterior_.counts.n_positives == Y.sum()
    assert not model.decision_.warnings
    assert tuned(cv=0.25, refit=False).fit(X, Y).posterior_.counts.fp[0] < 100


def test_precomputed_kernel():
    kernel = tuned(SVC(kernel="precomputed")).fit(X @ X.T, Y)
    assert kernel.best_threshold_ == pytest.approx(
        tuned(SVC(kernel="linear")).fit(X, Y).best_threshold_, abs=0.02
    )


def test_grid_search():
    grid = {"estimator__C": [1e-9, 1], "payoff": [br.Payoff.from_eer(1e-4), "accuracy"]}
    assert GridSearchCV(tuned(cv=2), grid, cv=2).fit(X, Y).best_params_["payoff"] == "accuracy"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": "prefit"}, "refit must be False"),
        ({"refit": False}, "refit must be True"),
        ({"pos_label": 2}, "pos_label"),
        ({"payoff": 3}, "payoff"),
        ({"response_method": "predict"}, "response_method"),
    ],
)
def test_conflicts(options, message):
    with pytest.raises(br.InputError, match=message):
        tuned(**options).fit(X, Y)
