"""Why a classifier answers as it does: explanations of rows, what to ask next, and a star's effects."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import rel_entr
from scipy.stats import norm

from pgm_bayes.classifiers.contract.contributions import (
    PREDICTIONS_FOR_ONE_ROW,
    PREDICTIONS_IN_A_TABLE,
    Question,
    contributions,
)
from pgm_bayes.classifiers.contract.decisions import FittedState, cost_matrix
from pgm_bayes.classifiers.contract.factors import worked_product
from pgm_bayes.classifiers.explanation import Explanation, Explanations
from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.data.column import Column
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.errors import (
    PgmBayesError,
)
from pgm_bayes.model.conditionals.multinomial import Multinomial
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.arrays import Array, log, softmax

# A continuous attribute is integrated out on this grid, laid around each of its means in turn.
_GRID = np.linspace(-6, 6, 97)
_GRID_POINTS, _GRID_DEVIATIONS = 49, 2.5


def one_row(
    state: FittedState, row: Any, owner: str, on_unknown: str
) -> tuple[pd.DataFrame, Encoded]:
    """A row in any of its forms, as an aligned table and encoded."""
    if isinstance(row, Mapping):
        row = state.frame_of_case(row)
    if isinstance(row, pd.Series):
        row = row.astype(object).to_frame().T
    elif not isinstance(row, pd.DataFrame) and np.ndim(row) == 1:
        row = [list(row)]
    frame, encoded = state.read(row, owner, on_unknown)
    if len(frame) != 1:
        raise PgmBayesError(f"explain takes one row, not {len(frame)}. Pass X.iloc[i].")
    return frame, encoded


def explain_row(
    state: FittedState, frame: pd.DataFrame, row: Encoded, asked: Question, n_jobs: int | None
) -> Explanation:
    """Explain a row, which is given both raw and encoded."""
    classes = state.classes.tolist()
    explained = contributions(state, row, asked, PREDICTIONS_FOR_ONE_ROW, n_jobs)
    observed = np.flatnonzero(~np.isnan(explained.parts[0]))
    order = observed[np.argsort(-np.abs(explained.parts[0, observed]), kind="stable")]
    names = label_index([row.columns[attribute].name for attribute in order], "attribute")
    # An attribute's information needs the chances of its values, which only counted tables give.
    has_joint = any(
        network.training == "generative" or network.stand_in is not None
        for network in state.mixture.networks
    )
    informations = {
        name: _information(state, row, attribute)
        for attribute, name in enumerate(row.names)
        if has_joint and _is_unobserved(row, attribute)
    }
    information = pd.Series(
        list(informations.values()), label_index(informations, "attribute"), float, "information"
    )
    errors = pd.Series(explained.standard_errors[0, order], names, name="standard_error")
    values = {name: frame[name].iloc[0] for name in names}
    return Explanation(
        classes[explained.classes[0, 0]],
        classes[explained.classes[1, 0]],
        pd.Series(explained.posteriors[0], label_index(classes, state.target), name="probability"),
        float(explained.log_odds[0]),
        float(explained.prior_log_odds[0]),
        pd.Series(explained.parts[0, order], names, name="contribution"),
        pd.Series(list(values.values()), names, object, "value"),
        information.sort_values(ascending=False, kind="stable"),
        explained.method,
        errors if explained.method == "shapley" else None,
        None
        if asked.costs is None
        else _threshold(
            explained.posteriors[0], explained.classes[0, 0], cost_matrix(asked.costs, classes)
        ),
        worked_product(state, row, values),
    )


def _threshold(posterior: Array, label: int, costs: Array) -> float:
    """The probability of a class above which no other prediction costs less."""
    rest = np.where(np.arange(len(posterior)) == label, 0.0, posterior + 1e-300)
    if_wrong = rest @ costs / (rest.sum() or 1.0)
    risk, gain = if_wrong[label] - if_wrong, costs[label] - costs[label, label]
    return float((risk[risk > 0] / (risk + np.maximum(gain, 0))[risk > 0]).max(initial=0.0))


def explain_rows(
    state: FittedState, frame: pd.DataFrame, rows: Encoded, asked: Question, n_jobs: int | None
) -> Explanations:
    """Explain a table, which is given both raw and encoded."""
    if not rows.n_rows:
        raise PgmBayesError("The table has no rows.")
    explained = contributions(state, rows, asked, PREDICTIONS_IN_A_TABLE, n_jobs)
    names = label_index(rows.names, "attribute")
    label, against = state.classes[explained.classes]
    odds = {"log_odds": explained.log_odds, "prior_log_odds": explained.prior_log_odds}
    return Explanations(
        pd.DataFrame({"label": label, "against": against, **odds}, frame.index),
        pd.DataFrame(explained.parts, frame.index, names),
        pd.DataFrame(explained.standard_errors, frame.index, names),
        explained.method,
    )


def _is_unobserved(row: Encoded, attribute: int) -> bool:
    column = row.columns[attribute]
    is_blank = column.missing_state and row.arrays[attribute][0] == column.n_states - 1
    return bool(row.has_holes[attribute] or is_blank)


def _information(state: FittedState, row: Encoded, attribute: int) -> float:
    """The mutual information of the class and one unobserved attribute, given the row."""
    values, widths = _outcomes(state.mixture, row, attribute)
    variants = row.take(np.zeros(len(values), int))
    variants = replace(
        variants, arrays=(*variants.arrays[:attribute], values, *variants.arrays[attribute + 1 :])
    )
    logs, offset = state.log_joint(variants)
    joint = softmax((logs + offset + log(widths)).ravel()).reshape(logs.shape)
    apart = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0)
    return max(0.0, float(rel_entr(joint, np.maximum(apart, np.finfo(float).tiny)).sum()))


def _by_class(network: Network, row: Encoded, column: Column) -> Array:
    """A linear attribute's mean and deviation given the row, under each class that can have it."""
    target = network.columns[0]
    rows = row.take(np.zeros(target.n_states, int))
    rows = Encoded((target, *rows.columns), (np.arange(rows.n_rows), *rows.arrays), rows.n_rows)
    moments = np.array(network.core.moments(rows, network.core.number_of(column.name)))
    return moments[:, ~np.isnan(moments[0])]


def _outcomes(mixture: Mixture, row: Encoded, attribute: int) -> tuple[Array, Array]:
    """What an attribute could turn out to be, and the measure of each outcome."""
    column = row.columns[attribute]
    if column.discrete:
        n_values = max(column.n_states - column.missing_state, 1)
        return np.arange(n_values), np.ones(n_values)
    networks = mixture.networks[:1] if mixture.pool.leads_with_star else mixture.networks
    holders = [network for network in networks if column.name in network.nodes]
    versions = [network.columns[network.core.number_of(column.name)] for network in holders]
    if (
        not versions or versions[0].discrete
    ):  # Each member has its own bins: take the cells between all cuts.
        cuts = np.unique([cut for version in versions for cut in version.cuts])
        if mixture.pool.leads_with_star:
            return np.array(versions[0].typical), np.ones(len(cuts) + 1)
        points, widths = np.append(cuts, np.finfo(float).max), np.zeros(len(cuts) + 1)
        for version in versions:  # A bin's probability is shared evenly among the cells inside it.
            bins = version.bin_numbers(points)
            widths -= np.log(np.bincount(bins)[bins]) / len(networks)
        return points, np.exp(widths)
    if column.kind == "gaussian":
        mean, deviation = holders[0].tables[holders[0].core.number_of(column.name)].reshape(-1, 2).T
    else:
        mean, deviation = np.concatenate(
            [_by_class(network, row, column) for network in holders[:4]], axis=1
        )
    points = np.unique(mean[:, None] + deviation[:, None] * _GRID)
    return points, np.gradient(points) if len(points) > 1 else np.ones(1)


class Effect(NamedTuple):
    """One attribute's effect. Numbers come first among its values, and then any labels."""

    column: Column
    numbers: Array  # In days, for dates.
    labels: list[Any]
    logs: Array  # (value, class): ln P(value | class), less the mean over the classes
    size: float  # The mean absolute effect, with the values as likely as the model finds them.
    errors: Array | None = None  # The standard errors of `logs`, where the model knows them.


def effects_of(state: FittedState) -> list[Effect]:
    """The effects of a star's attributes, in the order of its nodes."""
    if not (state.mixture.is_star or state.mixture.pool.leads_with_star):
        raise PgmBayesError(
            "In this model an attribute's effect depends on the others, so it has no curve of its "
            "own. Use explain_rows, or fit NaiveBayes(training='discriminative')."
        )
    network = state.mixture.networks[0]
    target = network.columns[0]
    codes = [target.code_of[label] for label in state.classes.tolist() if label in target.code_of]
    effects = []
    for node, (column, table) in enumerate(zip(network.columns, network.tables)):
        if not network.parents[node]:
            continue
        if column.discrete:
            numbers = np.array(column.typical)
            logs = log(table[codes]).T
        else:
            mean, deviation = table[codes].T
            reach = _GRID_DEVIATIONS * deviation
            numbers = np.linspace((mean - reach).min(), (mean + reach).max(), _GRID_POINTS)
            logs = norm.logpdf(numbers[:, None], mean, deviation)
        is_finite = np.isfinite(logs)
        likelihoods = np.exp(logs - logs.max())
        if network.stand_in is not None:
            likelihoods = network.stand_in.tables[network.core.number_of(column.name)][codes].T
        shares = likelihoods @ (network.tables[0][codes] + 1e-12)
        finite = np.where(is_finite, logs, 0)
        logs = logs - finite.sum(axis=1, keepdims=True) / is_finite.sum(axis=1, keepdims=True).clip(
            1
        )
        exponent = (state.mixture.exponents or {}).get(column.name, 1.0)
        logs = exponent * logs if exponent else np.zeros_like(logs)
        size = np.average(np.abs(np.where(is_finite, logs, 0)).mean(axis=1), weights=shares)
        errors = _effect_errors(network, node, codes, numbers)
        errors = None if errors is None else exponent * errors
        labels = list(column.states[len(numbers) :])
        effects.append(Effect(column, numbers, labels, logs, float(size), errors))
    return effects + [_effect_of_words(node, codes) for node in state.mixture.words]


def _effect_errors(network: Network, node: int, codes: list[int], numbers: Array) -> Array | None:
    """As (value, class). Counted tables give them by the delta method, each class apart."""
    if network.effect_errors is not None:
        return network.effect_errors[node - 1][:, codes]
    if network.fit_record is None or network.fit_record.statistics is None:
        return None
    table, statistics = network.tables[node][codes], network.fit_record.statistics[node]
    if network.columns[node].discrete:
        n_rows = statistics[codes, : table.shape[1]].sum(axis=1) + 1
        with np.errstate(divide="ignore"):
            variances = (1 / table.T - 1) / n_rows
    else:
        mean, deviation = table.T
        squares = ((numbers[:, None] - mean) / deviation) ** 2
        n_rows = network.fit_record.statistics[0][codes] + 1
        variances = (squares + (squares - 1) ** 2 / 2) / n_rows
    # An effect is its own logarithm less the mean of all classes'.
    n = len(codes)
    variances = np.minimum(variances, 1e300)
    return np.sqrt(variances * max(1 - 2 / n, 0) + variances.sum(axis=1, keepdims=True) / n**2)


def _effect_of_words(node: Multinomial, codes: list[int]) -> Effect:
    """The effect of one use of each word."""
    logs = node.evidence[:, codes]
    is_finite = np.isfinite(logs)
    n_finite = is_finite.sum(axis=1, keepdims=True).clip(1)
    logs = logs - np.where(is_finite, logs, 0).sum(axis=1, keepdims=True) / n_finite
    uses = node.counts.sum(axis=0)
    size = np.abs(np.where(is_finite, logs, 0)).mean(axis=1) @ uses / (uses.sum() or 1.0)
    return Effect(node.column, np.empty(0), list(node.column.vocabulary), logs, float(size))


def effect_classes(state: FittedState) -> list[Any]:
    """The classes that an `Effect` has a column for."""
    return [label for label in state.classes.tolist() if label in state.schema.used[0].code_of]


def effects_table(state: FittedState) -> pd.DataFrame:
    """All effects, with a row for each attribute and value."""
    effects = effects_of(state)
    names = [effect.column.name for effect in effects for _ in effect.logs]
    values = [
        value
        for effect in effects
        for value in (*effect.column.raw(effect.numbers).tolist(), *effect.labels)
    ]
    classes = effect_classes(state)
    index = pd.MultiIndex.from_arrays(
        [label_index(names, "attribute"), label_index(values, "value")]
    )
    logs = np.concatenate([np.empty((0, len(classes))), *(effect.logs for effect in effects)])
    return pd.DataFrame(logs, index, label_index(classes, state.target))
