"""The whole posterior of each continuous node, which is a mixture of normals."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from pgm_bayes.inference.elimination import EXPECTED_COUNTS, Answer
from pgm_bayes.model.conditionals.base import Block, Cells
from pgm_bayes.model.core import Core
from pgm_bayes.model.evidence.conditioning import Conditioned
from pgm_bayes.model.evidence.intervals import IntervalBlock
from pgm_bayes.model.evidence.labelled import Given, read_evidence
from pgm_bayes.model.questions.exact import run_if_possible
from pgm_bayes.runtime.arrays import Floats

# Taking the components apart costs the square of their number.
MOST_COMPONENTS = 512


class NormalMixture(NamedTuple):
    """Weighted normals. Where it is not exact, one normal has the mixture's mean and deviation."""

    weights: Floats
    means: Floats
    deviations: Floats
    is_exact: bool = True

    def log_density(self, values: Floats) -> Floats:
        """The logarithm of `density`, without its underflow."""
        logs = -0.5 * ((values[:, None] - self.means) / self.deviations) ** 2
        logs += np.log(self.weights / self.deviations / math.sqrt(2 * math.pi))
        return np.logaddexp.reduce(logs, axis=1)  # type: ignore[no-any-return]

    def density(self, values: Floats) -> Floats:
        """The density at each value."""
        with np.errstate(over="ignore"):
            heights = np.exp(-0.5 * ((values[:, None] - self.means) / self.deviations) ** 2)
        return heights @ (self.weights / self.deviations) / math.sqrt(2 * math.pi)


def posterior_mixtures(network: Core, given: Given) -> dict[Hashable, NormalMixture]:
    """The posterior of each continuous node that is neither observed nor set."""
    evidence = read_evidence(network, given)
    conditioned = evidence.conditioned(network, network.continuous)
    answer = run_if_possible(network, conditioned, EXPECTED_COUNTS, given)
    mixtures = mixtures_in(conditioned, answer)
    return {
        network.columns[node].name: mixture
        for node, mixture in mixtures.items()
        if node not in evidence.numbers and node not in network.constants
    }


def mixtures_in(conditioned: Conditioned, answer: Answer) -> dict[int, NormalMixture]:
    """The posterior of each node of one row's blocks, from a run for expected counts."""
    return {
        node: mixture
        for block, weights in conditioned.weighted(answer)
        for node, mixture in zip(block.nodes, _mixtures(block, conditioned.cells, weights))
    }


def _mixtures(block: Block, cells: Cells, weights: Floats) -> list[NormalMixture]:
    """One component for each possible setting of the block's discrete parents."""
    possible = np.flatnonzero(weights)
    if len(possible) * weights.size > MOST_COMPONENTS**2 or isinstance(block, IntervalBlock):
        moments = block.moments(cells, weights)
        return [NormalMixture(np.ones(1), *normal, is_exact=False) for normal in zip(*moments)]
    # A copy of the row that is certain of one setting has that component's moments.
    certain = np.zeros((len(possible), weights.size))
    certain[np.arange(len(possible)), possible] = 1.0
    copies = cells.repeated(len(possible))
    moments = block.moments(copies, certain.reshape(len(possible), *block.settings))
    return [NormalMixture(weights.ravel()[possible], *normal) for normal in zip(*moments)]
