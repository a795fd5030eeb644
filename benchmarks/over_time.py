"""Questions on unrolled networks of ten variables: how the cost grows with the steps, and pyAgrum's."""

import itertools

import numpy as np
import pyagrum as gum
from common import report, timed_in_turn

import pgm_bayes as pb

N_VARIABLES = 10
NAMES = [f"x{number}" for number in range(N_VARIABLES)]


def template(is_linear):
    """Each variable follows its own past and a neighbour's, in a ring, so all become entangled."""
    rng = np.random.default_rng(0)
    cpts, parents = {}, {}
    for name, neighbour in zip(NAMES, np.roll(NAMES, 1)):
        parents[name] = own, other = [f"{name}[t-1]", f"{neighbour}[t-1]"]
        if is_linear:
            cpts[own] = {"mean": 0, "std": 1}
            cpts[name] = {"intercept": 0, own: 0.6, other: rng.uniform(-0.3, 0.3), "std": 1}
        else:
            cpts[own] = [0.5, 0.5]
            cpts[name] = rng.dirichlet([1, 1], 4).tolist()
    return pb.Network.from_cpts(cpts, parents=parents)


def evidence(net, n_steps):
    """One variable at every step."""
    row = net.unroll(n_steps).sample(1, 0).iloc[0]
    return {f"x0[{step}]": row[f"x0[{step}]"] for step in range(n_steps)}


def growth(is_linear, n_steps):
    """Each question starts from the network with lags, so unrolling and planning are included."""
    net = template(is_linear)
    given, last = evidence(net, n_steps), f"x5[{n_steps - 1}]"
    questions = {
        "forecast": lambda: net.unroll(n_steps).query(last, {"x0[0]": 1}),
        "filter": lambda: net.unroll(n_steps).query(last, given),
        "smooth all": lambda: net.unroll(n_steps).marginals(given),
        "do": lambda: net.unroll(n_steps).do(given).query(last),
        "100 posterior draws": lambda: net.unroll(n_steps).sample(100, 0, given=given),
    }
    seconds = [took for took, _ in timed_in_turn(list(questions.values()), 1)]
    columns = {f"{name}, s": took for name, took in zip(questions, seconds)}
    return {"Nodes": "linear" if is_linear else "binary", "Steps": n_steps} | columns


def as_pyagrum(net):
    peer = gum.BayesNet()
    for node in net.nodes:
        peer.add(gum.LabelizedVariable(node, "", 2))
    for node, family, table in zip(net.nodes, net.parents, net.tables):
        for parent in reversed(family):  # Its tables list the latest parent slowest.
            peer.addArc(net.columns[parent].name, node)
        peer.cpt(node).fillWith(table.ravel().tolist())
    return peer


def against_pyagrum(n_steps):
    net = template(is_linear=False)
    given = {node: int(state) for node, state in evidence(net, n_steps).items()}
    peer = as_pyagrum(net.unroll(n_steps))
    nodes = sorted(peer.names())

    def smoothed_by_peer():
        inference = gum.LazyPropagation(peer)
        inference.setEvidence(given)
        return [inference.posterior(node).toarray() for node in nodes]

    ours, theirs = timed_in_turn(
        [lambda: net.unroll(n_steps).marginals(given), smoothed_by_peer], 1
    )
    assert np.allclose([ours[1][node] for node in nodes], theirs[1])
    return {
        "Steps": n_steps,
        "pgm_bayes, s": ours[0],
        "pyAgrum, s": theirs[0],
        "Ratio": theirs[0] / ours[0],
    }


if __name__ == "__main__":
    sizes = itertools.product([False, True], [250, 1000])
    report("Ten variables over time", list(itertools.starmap(growth, sizes)))
    report("Smoothing ten binary variables", [against_pyagrum(50)])
