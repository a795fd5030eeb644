"""Why a classifier answers as it does: each attribute's part in the log-odds, and a star's effects.

All of it comes from the model's answers for rows that lack some values, so it serves any pool.
"""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import rel_entr
from scipy.stats import norm

from pgm_bayes.classifiers.contract.decisions import Costs, FittedState, cost_matrix
from pgm_bayes.classifiers.explanation import Explanation, Explanations
from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.data.column import Column
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.errors import (
    ImpossibleEvidenceError,
    PgmBayesError,
    check_choice,
    check_known,
    check_number,
)
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.arrays import Array, generator, log, softmax
from pgm_bayes.runtime.progress import progress
from pgm_bayes.runtime.threads import row_blocks

# A continuous attribute is integrated out on this grid, laid around each of its means in turn.
_GRID = np.linspace(-6, 6, 97)
MOST_EXACT = 10
_BATCH_CELLS = 2**22
_GRID_POINTS, _GRID_DEVIATIONS = 49, 2.5


@dataclass(frozen=True)
class Question:
    """The options of `explain`."""

    label: Hashable | None = None
    against: Hashable | None = None
    costs: Costs | None = None
    method: str = "removal"
    n_orders: int = 100
    random_state: Any = 0

    def __post_init__(self) -> None:
        check_choice("method", self.method, ("removal", "shapley"))
        check_number("n_orders", self.n_orders, 4, whole=True)


def one_row(state: FittedState, row: Any, owner: str) -> pd.DataFrame:
    """A row in any of its forms, as an aligned table."""
    if isinstance(row, Mapping):
        check_known("attribute", row, state.schema)
        row = pd.Series([row.get(name) for name in state.inputs], label_index(state.inputs), object)
    if isinstance(row, pd.Series):
        row = row.astype(object).to_frame().T
    elif not isinstance(row, pd.DataFrame) and np.ndim(row) == 1:
        row = [list(row)]
    frame = state.align(row, owner)
    if len(frame) != 1:
        raise PgmBayesError(f"explain takes one row, not {len(frame)}. Pass X.iloc[i].")
    return frame


def explain_row(
    state: FittedState, frame: pd.DataFrame, row: Encoded, asked: Question, n_jobs: int | None
) -> Explanation:
    """Explain a row, which is given both raw and encoded."""
    classes = state.classes.tolist()
    explained = contributions(state, row, asked, n_jobs)
    observed = np.flatnonzero(~np.isnan(explained.parts[0]))
    order = observed[np.argsort(-np.abs(explained.parts[0, observed]), kind="stable")]
    names = label_index([row.columns[attribute].name for attribute in order], "attribute")
    # Trained tables do not say how likely an attribute's values are, which its information needs.
    has_joint = any(network.training == "generative" for network in state.mixture.networks)
    informations = {
        name: _information(state, row, attribute)
        for attribute, name in enumerate(row.names)
        if has_joint and row.has_holes[attribute]
    }
    information = pd.Series(
        list(informations.values()), label_index(informations, "attribute"), float, "information"
    )
    errors = pd.Series(explained.standard_errors[0, order], names, name="standard_error")
    return Explanation(
        classes[explained.classes[0, 0]],
        classes[explained.classes[1, 0]],
        pd.Series(explained.posteriors[0], label_index(classes, state.target), name="probability"),
        float(explained.log_odds[0]),
        float(explained.prior_log_odds[0]),
        pd.Series(explained.parts[0, order], names, name="contribution"),
        pd.Series([frame[name].iloc[0] for name in names], names, object, "value"),
        information.sort_values(ascending=False, kind="stable"),
        asked.method,
        errors if asked.method == "shapley" else None,
        None
        if asked.costs is None
        else _threshold(
            explained.posteriors[0], explained.classes[0, 0], cost_matrix(asked.costs, classes)
        ),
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
    explained = contributions(state, rows, asked, n_jobs)
    names = label_index(rows.names, "attribute")
    label, against = state.classes[explained.classes]
    odds = {"log_odds": explained.log_odds, "prior_log_odds": explained.prior_log_odds}
    return Explanations(
        pd.DataFrame({"label": label, "against": against, **odds}, frame.index),
        pd.DataFrame(explained.parts, frame.index, names),
        pd.DataFrame(explained.standard_errors, frame.index, names),
        asked.method,
    )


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
        return np.arange(column.n_states), np.ones(column.n_states)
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


class Contributions(NamedTuple):
    """Arrays by row. An attribute that a row lacks has NaN."""

    classes: Array  # (2, row): the numbers of the label and of its rival
    posteriors: Array  # (row, class)
    log_odds: Array
    prior_log_odds: Array
    parts: Array  # (row, attribute)
    standard_errors: Array  # (row, attribute)


def contributions(
    state: FittedState, rows: Encoded, asked: Question, n_jobs: int | None
) -> Contributions:
    """Explain encoded rows."""
    logs = state.log_joint(rows, n_jobs).relative
    if (logs.max(axis=0) == -np.inf).any():
        raise ImpossibleEvidenceError("The row is impossible under every class. Use alpha > 0.")
    posteriors = softmax(logs.copy()).T
    pairs = _classes(state, logs, posteriors, asked)
    log_odds = _difference(*logs[pairs, np.arange(rows.n_rows)])
    prior = _difference(*state.log_prior()[pairs, 0])
    known = np.array([rows.known(attribute) for attribute in range(len(rows.columns))], bool).T
    known = known.reshape(rows.n_rows, len(rows.columns))
    parts, errors = np.where(known, 0.0, np.nan), np.where(known, 0.0, np.nan)
    by_removal = asked.method == "removal" or state.mixture.is_star
    if not by_removal and not np.isfinite(log_odds + prior).all():
        raise PgmBayesError(
            "The log-odds are infinite, so they have no Shapley values. Use alpha > 0."
        )
    seed = generator(asked.random_state).integers(2**63)
    n_known = known.sum(axis=1)
    for n in np.unique(n_known[n_known > 0]).tolist():
        group = np.flatnonzero(n_known == n)
        observed = known[group].nonzero()[1].reshape(-1, n)
        game = _Game(state, rows, pairs, group, observed, n_jobs)
        cells = group[:, None], observed
        if by_removal:
            parts[cells] = _difference(log_odds[group, None], game.values(~np.eye(n, dtype=bool)))
        elif n <= MOST_EXACT:
            parts[cells] = _exact_shapley(game, n)
        else:
            rng = np.random.default_rng(seed)  # A row's result does not depend on the other rows.
            parts[cells], errors[cells] = _sampled_shapley(game, n, asked.n_orders, rng)
    return Contributions(pairs, posteriors, log_odds, prior, parts, errors)


def _classes(state: FittedState, logs: Array, posteriors: Array, asked: Question) -> Array:
    classes = state.classes.tolist()
    check_known(
        "class", (name for name in (asked.label, asked.against) if name is not None), classes
    )
    number = {label: code for code, label in enumerate(classes)}
    labels = state.decide(posteriors, asked.costs).tolist()
    first = np.array(
        [number[predicted if asked.label is None else asked.label] for predicted in labels], int
    )
    if asked.against is not None:
        return np.array([first, np.full_like(first, number[asked.against])])
    best = np.argsort(-logs, axis=0, kind="stable")[:2]
    return np.array([first, np.where(best[0] == first, best[-1], best[0])])


class _Game(NamedTuple):
    """The log-odds of some rows as a function of which of their observed attributes are kept."""

    state: FittedState
    rows: Encoded
    pairs: Array
    group: Array  # Row numbers.
    observed: Array  # (row of the group, n): the numbers of its observed attributes
    n_jobs: int | None

    def values(self, kept: Array) -> Array:
        """The log-odds as (row, subset), for (subset, n) booleans."""
        log_odds = np.empty(len(self.group) * len(kept))
        blocks = row_blocks(len(log_odds), _BATCH_CELLS // len(self.rows.columns))
        for block in progress(blocks, "Explaining", len(blocks)):
            place, subset = np.divmod(np.arange(block.start, block.stop), len(kept))
            shown = np.zeros((len(self.rows.columns), len(place)), bool)
            shown[self.observed[place].T, np.arange(len(place))] = kept[subset].T
            numbers = self.group[place]
            arrays = tuple(
                np.where(flags, array[numbers], column.hole)
                for column, array, flags in zip(self.rows.columns, self.rows.arrays, shown)
            )
            variants = Encoded(self.rows.columns, arrays, len(place))
            logs = self.state.log_joint(variants, self.n_jobs).relative
            log_odds[block] = _difference(*logs[self.pairs[:, numbers], np.arange(len(place))])
        return log_odds.reshape(len(self.group), len(kept))


def _exact_shapley(game: _Game, n: int) -> Array:
    """φᵢ = Σ |S|!·(n - |S| - 1)! / n! · (v(S with i) - v(S)), over the sets S that lack i."""
    kept = (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(bool)
    by_size = np.array([1 / (n * math.comb(n - 1, size)) for size in range(n)])
    others = kept.sum(axis=1, keepdims=True) - kept
    return game.values(kept) @ (np.where(kept, 1, -1) * by_size[others])  # type: ignore[no-any-return]


def _sampled_shapley(
    game: _Game, n: int, n_orders: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The mean gains over random orders, each paired with its reverse; and their standard errors."""
    places = np.array([rng.permutation(n) for _ in range(n_orders // 2)])
    places = np.concatenate([places, n - 1 - places])
    kept = places[:, None, :] < np.arange(n + 1)[:, None]
    steps = np.diff(game.values(kept.reshape(-1, n)).reshape(-1, len(places), n + 1))
    gains = np.take_along_axis(steps, places[None], axis=2)
    paired = gains.reshape(len(gains), 2, -1, n).mean(axis=1)
    return paired.mean(axis=1), paired.std(axis=1, ddof=1) / math.sqrt(paired.shape[1])


def _difference(first: Array, second: Array) -> Array:
    """With alpha=0 both sides may be infinite, and then nothing has moved."""
    with np.errstate(invalid="ignore"):
        return np.where(first == second, 0.0, first - second)


class Effect(NamedTuple):
    """One attribute's effect. Numbers come first among its values, and then any labels."""

    column: Column
    numbers: Array  # In days, for dates.
    labels: list[Any]
    logs: Array  # (value, class): ln P(value | class), less the mean over the classes
    size: float  # The mean absolute effect, with the values as likely as the model finds them.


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
    for column, family, table in zip(network.columns, network.parents, network.tables):
        if not family:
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
        shares = np.exp(logs - logs.max()) @ (network.tables[0][codes] + 1e-12)
        finite = np.where(is_finite, logs, 0)
        logs = logs - finite.sum(axis=1, keepdims=True) / is_finite.sum(axis=1, keepdims=True).clip(
            1
        )
        exponent = (state.mixture.exponents or {}).get(column.name, 1.0)
        logs = exponent * logs if exponent else np.zeros_like(logs)
        size = np.average(np.abs(np.where(is_finite, logs, 0)).mean(axis=1), weights=shares)
        effects.append(
            Effect(column, numbers, list(column.states[len(numbers) :]), logs, float(size))
        )
    return effects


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
