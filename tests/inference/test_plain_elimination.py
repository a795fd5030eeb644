"""Variable elimination as a textbook has it. The kernel must give the same answers."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from pgm_bayes.inference.elimination import Engine
from pgm_bayes.runtime.arrays import MISSING


def plain_elimination(cards, families, tables, evidence, targets):
    """P(targets, evidence), with an axis for each target. A factor is (variables, table)."""
    # Evidence picks one slice of each table, so observed variables leave the factors.
    factors = []
    for family, table in zip(families, tables):
        picked = tuple(evidence.get(variable, slice(None)) for variable in family)
        unobserved = [variable for variable in family if variable not in evidence]
        factors.append((unobserved, table[picked]))

    # Any order gives the same answer. A good one only keeps the messages small.
    for variable in range(len(cards)):
        if variable in evidence or variable in targets:
            continue
        # A sum over one variable need only take in the factors that mention it: its bucket.
        bucket = [factor for factor in factors if variable in factor[0]]
        factors = [factor for factor in factors if variable not in factor[0]]
        neighbours = sorted({other for scope, _ in bucket for other in scope} - {variable})
        message = sum_of_products(bucket, kept=neighbours)
        factors.append((neighbours, message))

    # What is left mentions only the targets.
    return sum_of_products(factors, kept=list(targets))


def sum_of_products(factors, kept):
    """Multiply the factors, and sum out every variable that is not kept."""
    operands = [part for variables, table in factors for part in (table, variables)]
    return np.einsum(*operands, kept)


def random_tables(rng):
    """Up to 14 variables, some of one state, with up to three parents and some zeros."""
    cards = rng.integers(1, 5, rng.integers(2, 15)).tolist()
    families, tables = [], []
    for child in range(len(cards)):
        family = (*rng.permutation(child)[: rng.integers(0, 4)].tolist(), child)
        table = rng.random([cards[variable] for variable in family])
        table[..., 1:] *= table[..., 1:] > 0.1
        families.append(family)
        tables.append(table / table.sum(axis=-1, keepdims=True))
    return cards, families, tables


@given(st.integers(0, 10**6), st.integers(0, 2), st.sampled_from([0.0, 0.3, 1.0]))
def test_the_kernel_agrees_with_plain_elimination(seed, n_targets, missing_share):
    rng = np.random.default_rng(seed)
    cards, families, tables = random_tables(rng)
    targets = tuple(rng.permutation(len(cards))[:n_targets].tolist())
    codes = np.array([rng.integers(0, card, 5) for card in cards], np.uint16)
    codes[rng.random(codes.shape) < missing_share] = MISSING
    codes[list(targets)] = MISSING

    engine = Engine(cards, families, tables)
    logs = engine.run(codes, {}, targets).logs
    for row, states in enumerate(codes.T.tolist()):
        evidence = {variable: state for variable, state in enumerate(states) if state != MISSING}
        expected = plain_elimination(cards, families, tables, evidence, targets).ravel()
        assert np.exp(logs[:, row]) == approx(expected, rel=1e-10, abs=0)
        alone = engine.run_one(codes[:, [row]].copy(), {}, targets)
        assert np.exp(alone) == approx(expected, rel=1e-10, abs=0)
