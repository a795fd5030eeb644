import numpy as np
import pytest
from pytest import approx

import pgm_bayes as pb
from tests.support import CLASSIFIERS, mixed_table, random_network, split, with_holes


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize(("alpha", "holes"), [(1, 0), (0.5, 0.15), (0, 0)])
def test_every_classifier_agrees_with_pgmpy(kind, alpha, holes):
    X, y = split(mixed_table())
    X = with_holes(X, holes)
    report = pb.cross_check(kind(alpha=alpha, numeric="bins").fit(X, y), X, y)
    assert max(report.tables, report.bic, report.posteriors) < 1e-9 and report.agrees


def test_a_difference_is_found():
    data = mixed_table()
    report = pb.cross_check(pb.TAN().fit(*split(data.head(200))), data)
    assert report.tables > 0.01 and report.posteriors > 0.001 and "NOT" in repr(report)


def test_the_report_says_what_it_could_not_compare():
    data = with_holes(mixed_table(), 0.1)
    report = pb.cross_check(pb.NaiveBayes(missing="em").fit(*split(data)), data)
    assert report.tables is None and report.posteriors < 1e-9
    assert all(word in repr(report) for word in ("Gaussian", "EM", "missing cells"))


def test_round_trip():
    net = random_network(3, 8)
    back = pb.from_pgmpy(pb.to_pgmpy(net))
    assert all(back.cpt(node).equals(net.cpt(node)) for node in net.nodes)


def test_states_in_another_order_are_aligned(asia):
    from pgmpy.factors.discrete import TabularCPD

    model = pb.to_pgmpy(asia)
    names = {"lung": ["yes", "no"], "smoke": ["no", "yes"]}
    model.add_cpds(
        TabularCPD("lung", 2, np.array([[0.01, 0.1], [0.99, 0.9]]), ["smoke"], [2], names)
    )
    assert pb.from_pgmpy(model).query("lung", {"smoke": "yes"})["yes"] == approx(0.1)


def test_what_pgmpy_cannot_hold_is_not_lost_silently():
    X, y = split(mixed_table())
    for model, message in ((pb.NaiveBayes(), "Gaussian"), (pb.AODE(), "mixture")):
        with pytest.raises(pb.PgmBayesError, match=message):
            pb.to_pgmpy(model.fit(X, y))
    with pytest.warns(pb.PgmBayesWarning, match="bins of 'weight'"):
        pb.to_pgmpy(pb.TAN().fit(X, y))
