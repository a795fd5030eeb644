"""The elimination engine, against enumeration of the joint and against pgmpy."""

import gzip
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import pgm_bayes as pb
from pgm_bayes.data.schema import encode
from pgm_bayes.inference import elimination
from pgm_bayes.inference.elimination import DRAW
from pgm_bayes.learning.tables.em import expectation
from tests.support import (
    NETWORKS,
    grid,
    joint,
    matching,
    mixed_table,
    outside,
    outside_network,
    random_network,
    with_holes,
)

seeds = st.integers(0, 10**6)


@given(seeds)
def test_every_question_agrees_with_enumeration(seed):
    net, rng = random_network(seed, zeros=0.2), np.random.default_rng(seed)
    evidence = {}
    for node in rng.permutation(net.nodes)[: rng.integers(0, 4)].tolist():
        picks = rng.choice(net.states[node], 2).tolist()
        evidence[node] = set(picks) if rng.random() < 0.3 else picks[0]
    targets = rng.permutation(net.nodes)[: rng.integers(1, 4)].tolist()
    table = matching(joint(net), evidence)
    total = table["p"].sum()
    assert net.probability(evidence) == approx(total, abs=1e-14)
    if total == 0:
        for ask in (lambda e: net.query(targets, e), net.marginals, net.most_probable):
            with pytest.raises(pb.ImpossibleEvidenceError):
                ask(evidence)
        return

    def expected(nodes, answer):
        return (
            (table.groupby(nodes)["p"].sum() / total).reindex(answer.index, fill_value=0).to_numpy()
        )

    answer = net.query(targets, evidence)
    assert answer.to_numpy() == approx(expected(targets, answer), abs=1e-12)
    for node, marginal in net.marginals(evidence).items():
        assert marginal.to_numpy() == approx(expected([node], marginal), abs=1e-12)
    best = net.most_probable(evidence)
    assert matching(table, best)["p"].item() == approx(table["p"].max())


@given(seeds, st.booleans())
def test_every_batch_answer_agrees_with_enumeration(seed, narrow):
    net = random_network(seed, zeros=0.1)
    table, rows = joint(net), with_holes(net.sample(10, seed), 0.5, seed)
    rows.index = range(100, 90, -1)
    with pytest.MonkeyPatch.context() as patch:
        if narrow:  # Forces rows to be planned again by their own pattern.
            patch.setattr(elimination, "SHARED_ENTRIES", 3)
        posteriors, logs, filled = (
            net.predict_proba(rows, "n0"),
            net.log_likelihood(rows),
            net.impute(rows),
        )
        statistics, likelihood = expectation(net, encode(net.columns, rows))
    counts = pd.Series(0.0, table.index)
    for label, row in rows.iterrows():
        fits, others = matching(table, row), matching(table, row.drop("n0"))
        assert logs[label] == approx(np.log(fits["p"].sum()), abs=1e-12)
        assert posteriors.loc[label].to_dict() == approx(
            (others.groupby("n0")["p"].sum() / others["p"].sum()).to_dict()
        )
        assert matching(fits, filled.loc[label])["p"].item() == approx(fits["p"].max())
        counts[fits.index] += fits["p"] / fits["p"].sum()
    assert likelihood == approx(logs.sum())
    for at, family in enumerate(net.parents):
        scope = [table[net.nodes[member]] for member in (*family, at)]
        assert statistics[at].ravel() == approx(counts.groupby(scope).sum().to_numpy(), abs=1e-10)


def test_expected_counts_of_many_complete_weighted_rows_are_their_counts():
    net, weights = random_network(2, least_states=2), np.random.default_rng(0).random(500)
    data = net.sample(500, 0)
    statistics, _ = expectation(net, replace(encode(net.columns, data), weights=weights))
    for at, family in enumerate(net.parents):
        scope = [data[net.nodes[member]] for member in (*family, at)]
        expected = pd.Series(weights).groupby(scope, observed=False).sum()
        assert statistics[at].ravel() == approx(expected.to_numpy())


def test_missing_cells_are_drawn_from_their_joint_posterior():
    net = random_network(4, 4, least_states=2)
    rows = encode(net.columns, pd.DataFrame({"n0": ["s1"] * 40_000}).reindex(columns=net.nodes))
    codes = np.hstack([answer.codes for _, answer, _ in net.core.eliminate_rows(rows, mode=DRAW)])
    cards, table = [column.n_states for column in net.columns], joint(net)
    drawn = np.bincount(np.ravel_multi_index(codes, cards), minlength=len(table)) / 40_000
    expected = table["p"] * (table["n0"] == "s1")
    assert drawn == approx(expected / expected.sum(), abs=0.01)


def test_gaussian_leaves_learn_the_same_from_rows_that_are_planned_again(monkeypatch):
    data = with_holes(mixed_table(), 0.4)
    arcs = [("y", "colour"), ("y", "size"), ("colour", "size"), ("y", "weight"), ("size", "weight")]
    expected = pb.fit_network(arcs, data, missing="em", numeric="gaussian", tol=1e-3)
    monkeypatch.setattr(elimination, "SHARED_ENTRIES", 3)
    found = pb.fit_network(arcs, data, missing="em", numeric="gaussian", tol=1e-3)
    assert found.cpt("weight").to_numpy() == approx(expected.cpt("weight").to_numpy())


def test_a_chain_of_two_thousand_nodes():
    step = np.array([[0.999, 0.001], [0.002, 0.998]])
    net = pb.Network.from_cpts(
        {0: [0.5, 0.5]} | dict.fromkeys(range(1, 2000), step),
        parents={i: i - 1 for i in range(1, 2000)},
    )
    ahead = np.linalg.matrix_power(step, 1999)
    assert net.query(1999, {0: 1}).to_numpy() == approx(ahead[1], abs=1e-12)
    assert net.marginals({1999: 0})[0].to_numpy() == approx(
        ahead[:, 0] / ahead[:, 0].sum(), abs=1e-12
    )
    flips = {i: i % 2 for i in range(2000)}
    assert net.probability(flips, log=True) == approx(
        np.log(0.5) + 1000 * np.log(0.001) + 999 * np.log(0.002)
    )


def test_a_state_far_behind_can_still_catch_up():
    cpts = {"c": [0.5, 0.5]} | {i: [[0.999, 0.001], [0.001, 0.999]] for i in range(800)}
    net = pb.Network.from_cpts(cpts, parents=dict.fromkeys(range(800), "c"))
    assert net.query("c", {i: int(i >= 400) for i in range(800)}).tolist() == approx([0.5, 0.5])


def test_too_wide_a_query_is_refused_with_a_way_out():
    net = grid(40)
    with pytest.raises(pb.TooLargeError, match=r"width \d\d.*likelihood_weighting"):
        net.query((39, 39))
    assert net.plan((39, 39))["width"] >= 39
    assert net.query(
        (39, 39), method="likelihood_weighting", n_samples=500, random_state=0
    ).sum() == approx(1)


def test_rows_with_few_holes_are_answered_on_a_wide_network():
    net = grid(40)
    rows = with_holes(net.sample(30, 0), 0.2)
    answers = net.predict_proba(rows, (20, 20))
    for at in (0, 29):
        evidence = {node: v for node, v in rows.iloc[at].items() if node != (20, 20)}
        assert answers.iloc[at].to_numpy() == approx(net.query((20, 20), evidence).to_numpy())


def test_impossible_evidence_far_from_the_target(asia):
    with pytest.raises(pb.ImpossibleEvidenceError, match="'either' = 'no'"):
        asia.query("asia", {"tub": "yes", "either": "no"})


@pytest.mark.parametrize("name", [*NETWORKS, "munin1", "munin", "link"])
def test_posteriors_agree_with_pgmpy(name):
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import BIFReader

    net, rng = outside_network(name), np.random.default_rng(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if len(net.nodes) < 80:
            peer = BIFReader(
                string=gzip.decompress(outside(f"networks/{name}.bif.gz").read_bytes()).decode()
            ).get_model()
            for cpd in peer.cpds:
                cpd.normalize()
        else:
            peer = pb.to_pgmpy(net)
    for _, row in net.sample(4, 0).iterrows():
        target, *observed = rng.permutation(net.nodes)[:4].tolist()
        evidence = row[observed].to_dict()
        theirs = VariableElimination(peer).query([target], evidence, show_progress=False)
        assert net.query(target, evidence).to_dict() == approx(
            dict(zip(theirs.state_names[target], theirs.values)), abs=1e-9
        )


@pytest.mark.parametrize("name", ["munin", "link"])
def test_all_marginals_of_the_large_networks(name):
    net = outside_network(name)
    assert net.plan()["memory"] < 2**31
    marginals = net.marginals()
    for node in net.nodes[::60]:
        assert marginals[node].to_numpy() == approx(net.query(node).to_numpy(), abs=1e-10)
