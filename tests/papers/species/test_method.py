import itertools

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from millsight.papers.species.panel import Votes
from millsight.papers.species.svm import RULES, couple, fuse
from millsight.papers.species.svm_training import Setting, fit_platt, fit_svm, search_grid
from millsight.species.training.samples import Samples


def samples_of(points, labels):
    count, ones = len(labels), np.ones((len(labels), 1))
    features = points.astype(np.float32)[:, None, None]
    species = list(map(str, np.unique(labels)))
    groups, is_crop = np.arange(count), np.zeros(count, bool)
    return Samples(
        [None] * count, species, labels, groups, groups, ones, is_crop, ones, features, points
    )


@pytest.mark.parametrize("count", [2, 4])
def test_decisions_are_those_of_scikit_learn_after_min_max_scaling(count):
    random, labels = np.random.default_rng(0), np.arange(120) % count
    points = (random.normal(size=(120, 5)) + 2 * np.eye(5)[labels]) * [1, 10, 100, 0.1, 1]
    svm = fit_svm(samples_of(points, labels), Setting(cost=8, gamma=1))
    scaled = MinMaxScaler((-1, 1)).fit_transform(points)
    gamma = 1 / (2 * scaled.var(axis=0).sum())
    reference = SVC(C=8, gamma=gamma, decision_function_shape="ovo").fit(scaled, labels)
    expected = reference.decision_function(scaled).reshape(120, -1) * (-1 if count == 2 else 1)
    np.testing.assert_allclose(svm.decisions(points), expected, atol=0.02)
    shares = svm.probabilities(points[:, None])[:, 0]
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert (shares.argmax(axis=1) == labels).mean() > 0.85


def test_the_grid_search_finds_the_narrow_kernel_that_a_chequerboard_needs():
    points = np.random.default_rng(0).uniform(0, 4, (600, 2))
    samples, held = samples_of(points, points.astype(int).sum(axis=1) % 2), np.arange(600) < 200
    assert search_grid(samples, ~held, held).gamma == 4


def test_platts_sigmoid_is_logistic_regression_when_there_is_much_data():
    random = np.random.default_rng(0)
    decisions = random.normal(size=5000)
    positive = random.logistic(size=5000) < 3 * decisions - 1
    reference = LogisticRegression().fit(decisions[:, None], positive)
    expected = [reference.coef_[0, 0], reference.intercept_[0]]
    np.testing.assert_allclose(fit_platt(decisions, positive), expected, rtol=0.02)


def test_coupling_recovers_the_probabilities_behind_the_pairs():
    shares = np.array([0.5, 0.1, 0.25, 0.15])
    pairs = [a / (a + b) for a, b in itertools.combinations(shares, 2)]
    np.testing.assert_allclose(couple(np.array([pairs]), 4)[0], shares)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("sum", [1.3, 1.7]),
        ("mean", [1.3, 1.7]),
        ("max", [0.6, 0.9]),
        ("min", [0.1, 0.4]),
        ("median", [0.6, 0.4]),
        ("weighted", [0.6844, 1.0583]),
    ],
)
def test_each_rule_at_each_level(rule, expected):
    votes, expected = np.array([[0.6, 0.4], [0.6, 0.4], [0.1, 0.9]]), expected / np.sum(expected)
    for other in RULES:
        np.testing.assert_allclose(fuse(votes[:, None, None], rule, other), [expected], atol=1e-3)
        np.testing.assert_allclose(fuse(votes[None, None], other, rule), [expected], atol=1e-3)


def test_the_best_set_is_the_smallest_of_the_most_accurate():
    random, labels = np.random.default_rng(0), np.arange(60) % 3
    hints = np.eye(3)[labels, None] * 0.2
    votes = Votes(
        {name: (random.dirichlet([1] * 3, (60, 2)) + hints) / 1.2 for name in "abcde"}, labels
    )
    sets = [s for size in range(5) for s in itertools.combinations("abcde", size + 1)]
    ranks = sorted((-votes.accuracy(names), len(names)) for names in sets)
    assert [(-votes.accuracy(names), len(names)) for names in votes.best_sets(5)] == ranks[:5]
