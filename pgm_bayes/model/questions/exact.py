"""Exact answers about one case, by elimination."""

from pgm_bayes.model.core import Core
from pgm_bayes.model.evidence.labelled import Given, read_evidence


def log_probability(network: Core, given: Given) -> float:
    """ln P(evidence): a density, if the evidence has a continuous node."""
    evidence = read_evidence(network, given).conditioned(network)
    answer = network.engine.run(evidence.cells.codes, evidence.soft)
    return float((answer.logs[0] + evidence.offset)[0])
