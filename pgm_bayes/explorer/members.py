"""A mixture in the explorer: its members' names, the findings that each can take, and its own answer."""

import itertools
import math
import warnings
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.classifiers.contract.decisions import FittedState
from pgm_bayes.classifiers.contract.ranges import readings
from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError, PgmBayesWarning, shown
from pgm_bayes.model.evidence.labelled import is_absent, read_evidence
from pgm_bayes.model.network import Network
from pgm_bayes.plotting.fonts import printable
from pgm_bayes.runtime.arrays import MISSING, softmax

_MOST_ROWS = 4096


def member_names(model: FittedState) -> list[str]:
    """Each member by its number, its kind and its weight."""
    mixture = model.mixture
    names = []
    for number, (network, weight) in enumerate(zip(mixture.networks, mixture.weights), 1):
        if network.super_parent is not None:
            names.append(f"{number}. super-parent {printable(network.nodes[network.super_parent])}")
            continue
        kind = network.notes is not None and network.notes.graph.get("member")
        if not kind:
            most = max(len(set(family) - {0}) for family in network.parents)
            kind = f"{most}-dependence" if most else "star"
        names.append(f"{number}. {kind}, {len(network.nodes) - 1} attributes, weight {weight:.1%}")
    return names


def own_findings(network: Network, findings: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
    """The findings on a member's nodes. A blank counts only where being missing is a state."""
    schema = network.schema
    return {
        node: value
        for node, value in findings.items()
        if node in schema and (schema[node].missing_state or not is_absent(value))
    }


def model_posterior(model: FittedState, evidence: Mapping[Hashable, Any]) -> pd.Series:
    """The class posterior of `predict_proba`, summed over the rows that the evidence allows.

    An attribute with no finding is unknown, as in the picture, even where being missing is a state.
    """
    if model.target in evidence:
        raise PgmBayesError("The class is observed, so the model has nothing to predict.")
    columns = model.schema.used[1:]
    choices = [_weighted_values(column, evidence.get(column.name)) for column in columns]
    if math.prod(map(len, choices)) > _MOST_ROWS:
        raise PgmBayesError(f"The evidence allows over {_MOST_ROWS:,} rows, too many to sum over.")
    rows = list(itertools.product(*choices))
    cells = [[value for value, _ in row] for row in rows]
    frame = pd.DataFrame(cells, columns=label_index([each.name for each in columns]), dtype=object)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PgmBayesWarning)
        encoded = model.encode(frame, "ignore")  # The members have refused what they do not know.
        with_finding = [column for column in columns if column.name in evidence]
        logs, offset = model.log_joint(encoded.select(with_finding))
    logs = logs + (offset - np.max(offset)) + [sum(weight for _, weight in row) for row in rows]
    if logs.max() == -np.inf:
        raise PgmBayesError("The evidence is impossible under every class.")
    posterior = softmax(np.logaddexp.reduce(logs, axis=1))
    return pd.Series(posterior, label_index(model.classes.tolist(), model.target))


def far_number_notes(model: FittedState, evidence: Mapping[Hashable, Any]) -> list[str]:
    """How the classifier reads each number that is far from all its rows. No network does so."""
    numbers = {
        name: number
        for name, value in evidence.items()
        if not model.schema[name].discrete
        and pd.api.types.is_scalar(value)
        and not isinstance(value, pd.Interval)
        and (number := model.schema[name].number(value)) is not None
    }
    notes = []
    for name, reading in readings(model.mixture, numbers).items():
        cell = np.array([numbers[name]])
        if not reading.near.excludes(cell).any():
            continue
        is_missing = np.isnan(reading.of(cell)).any()
        side = "high" if numbers[name] > reading.near.high else "low"
        notes.append(
            f"{printable(name)} is far outside what the model was trained on, so the whole model "
            f"reads it as {'missing' if is_missing else f'just {side}'}; the bars take it as it is."
        )
    return notes


def _weighted_values(column: Column, value: Any) -> list[tuple[Any, float]]:
    """The values that a finding allows, each with its log likelihood."""
    if is_absent(value):
        return [(None, 0.0)]
    if not column.discrete:
        if not pd.api.types.is_scalar(value) or isinstance(value, pd.Interval):
            raise PgmBayesError(f"The whole model takes one number for {shown(column.name)}.")
        return [(value, 0.0)]
    alone = Network([column], [()], [np.full(column.n_states, 1 / column.n_states)])
    evidence = read_evidence(alone.core, {column.name: value})
    if evidence.codes[0, 0] != MISSING or not evidence.masks:
        return [(value, 0.0)]
    logs = evidence.masks[0,][0].tolist()
    return [(state, log) for state, log in zip(column.states, logs) if log > -math.inf]
