import itertools

import numpy as np
import pytest

import pgm_bayes as pb
from tests.support import random_network


@pytest.mark.parametrize("seed", range(4))
def test_d_separation_is_independence(seed):
    net = random_network(seed, least_states=2, most_parents=2)
    for a, b, c in itertools.permutations(net.nodes, 3):
        p = net.query([a, b], {c: "s0"}).unstack().to_numpy()
        assert pb.d_separated(net, a, b, c) == np.allclose(
            p, np.outer(p.sum(1), p.sum(0)), atol=1e-13, rtol=0
        )


def test_the_blanket_is_the_moral_neighbourhood(asia):
    assert all(
        pb.markov_blanket(asia, node) == set(pb.moral_graph(asia)[node]) for node in asia.nodes
    )
    with pytest.raises(pb.PgmBayesError, match="Did you mean 'lung'"):
        pb.markov_blanket(asia, "lungs")
