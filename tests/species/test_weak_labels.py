"""On points that stand for pictures: each species is a cloud of its own."""

import numpy as np
import pytest

from millsight.species.training.examples import DeclaredLoad, Example
from millsight.species.training.suppliers import SupplierCheck
from millsight.species.training.weak_labels import UNLABELLED, WeakLabels

SPECIES = "abcdef"


def learn(loads):
    """`loads` holds each one's supplier, the species that it declares, and its true logs."""
    examples, groups = [], []
    for number, (supplier, declared, logs) in enumerate(loads):
        shares = {name: declared.count(name) / len(declared) for name in declared}
        load = DeclaredLoad(f"L{number}", shares, supplier)
        # A capital is a log that a scaler has named.
        examples += [Example(log.lower() if log.isupper() else "", b"", load=load) for log in logs]
        groups += [number] * len(logs)
    truth = np.array([log.lower() for _, _, logs in loads for log in logs])
    points = np.eye(8)[[ord(name) - ord("a") for name in truth]] * 0.7
    points += np.random.default_rng(0).normal(0, 0.06, points.shape)
    weak = WeakLabels(examples, points, np.array(groups))
    disagreements, trusted = SupplierCheck(examples, weak).settle()
    labels, inseparable = weak.labels(trusted)
    found = np.where(labels == UNLABELLED, "", np.array(weak.species)[labels])
    return truth, found, disagreements, inseparable


def ordinary(count, suppliers="PQRS"):
    random = np.random.default_rng(1)
    for number in range(count):
        first, second, stray = random.choice(list(SPECIES), 3, replace=False)
        yield suppliers[number % len(suppliers)], first + second, 5 * first + 5 * second + stray


def test_declared_logs_get_their_label_and_strays_none():
    truth, found, disagreements, _ = learn(list(ordinary(24)))
    is_stray = np.arange(len(truth)) % 11 == 10
    assert (found == truth)[~is_stray].all()
    assert set(found[is_stray]) == {""}
    assert disagreements == []


@pytest.mark.parametrize("lying_loads", [3, 30])
@pytest.mark.parametrize(("wood", "looks_like"), [("a", "a"), ("g", None)])
def test_a_steady_lie_is_not_learned_however_much_the_liar_brings(lying_loads, wood, looks_like):
    others = ("cdef" * 10)[: lying_loads + (wood == "g")]
    lies = [("Liar", "b" + other, 6 * wood + 6 * other) for other in others]
    truth, found, [disagreement], _ = learn([*ordinary(24), *lies])
    assert (found == truth)[found != ""].all()
    assert (disagreement.supplier, disagreement.declared) == ("Liar", "b")
    assert (disagreement.looks_like, disagreement.settled) == (looks_like, True)


def test_one_word_against_another_blames_neither_alone_and_teaches_nothing():
    loads = [
        (who, name + other, 6 * "g" + 6 * other) for who, name in ("Pg", "Qh") for other in "abcd"
    ]
    truth, found, disagreements, _ = learn([*ordinary(24), *loads])
    assert {(each.supplier, each.settled) for each in disagreements} == {("P", False), ("Q", False)}
    assert set(found[truth == "g"]) == {""}


def test_species_that_always_come_together_need_a_scalers_word():
    twins = [("P", "gh", "ggggghhhhh")] * 6
    truth, found, _, _ = learn([*ordinary(12), *twins])
    assert set(found[np.isin(truth, ["g", "h"])]) == {""}
    truth, found, _, _ = learn([*ordinary(12), *twins, *[("P", "gh", "GGGgghhhhh")] * 2])
    assert (found == truth)[np.isin(truth, ["g", "h"])].all()
