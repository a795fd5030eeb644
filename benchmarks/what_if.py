"""Derivatives, information and error bars."""

import tempfile
from pathlib import Path

import numpy as np
import pyagrum as gum
from common import bif_text, network, report, timed_in_turn

import pgm_bayes as pb


def question(net):
    """A target, and five observed nodes."""
    rng = np.random.default_rng(0)
    row = net.sample(1, 0).iloc[0]
    target, *seen = rng.permutation(net.nodes)[:6].tolist()
    return target, row[target], row[seen].to_dict()


def node_by_node(peer, target, given, others):
    """pyAgrum's mutual information, in nats."""
    found = {}
    for other in others:
        inference = gum.LazyPropagation(peer)
        inference.setEvidence(given)
        inference.addJointTarget({target, other})
        joint = inference.jointPosterior({target, other}).toarray()
        apart = np.outer(joint.sum(axis=1), joint.sum(axis=0))
        found[other] = (joint[joint > 0] * np.log(joint[joint > 0] / apart[joint > 0])).sum()
    return found


def measure(name, folder):
    net = network(name)
    (folder / "n.bif").write_text(bif_text(name))
    peer = gum.loadBN(str(folder / "n.bif"))
    target, state, given = question(net)
    others = net.information(target, given).index
    fitted = pb.fit_network(net.graph, net.sample(5000, 0))
    marginals, derivatives, ours, theirs, interval = timed_in_turn(
        [
            lambda: net.marginals(given),
            lambda: net.sensitivity(target, state, given),
            lambda: net.information(target, given),
            lambda: node_by_node(peer, target, given, others),
            lambda: fitted.credible_interval(target, given),
        ],
        3,
    )
    assert np.allclose(ours[1], list(theirs[1].values()), atol=1e-5)
    return (
        {"Network": name, "marginals, ms": marginals[0] * 1e3}
        | {"sensitivity, in runs of marginals": derivatives[0] / marginals[0]}
        | {
            "information, ms": ours[0] * 1e3,
            "pyAgrum, ms": theirs[0] * 1e3,
            "Ratio": theirs[0] / ours[0],
        }
        | {"1,000 draws, ms": interval[0] * 1e3}
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        report(
            "Five observed nodes",
            [measure(name, Path(folder)) for name in ("alarm", "hepar2", "andes")],
        )
