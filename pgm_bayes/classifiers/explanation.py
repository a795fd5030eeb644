"""Why a row got its class, and what would be best to find out next."""

import html
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from pgm_bayes.data.column import Column, label_index
from pgm_bayes.data.encoded import Encoded
from pgm_bayes.data.schema import NO_MATH
from pgm_bayes.errors import ImpossibleEvidenceError, PgmBayesError, not_found, shown
from pgm_bayes.runtime.arrays import Array, log, softmax

if TYPE_CHECKING:
    from pgm_bayes.classifiers.contract.predicting import Predictor

# A Gaussian leaf is integrated out on this grid, laid around each of its means in turn.
_GRID = np.linspace(-6, 6, 97)


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """The log-odds of one class against another for one row, attribute by attribute.

    Attributes
    ----------
    label, against : hashable
        The two classes.
    probabilities : pandas.Series
        The row's posterior.
    log_odds, prior_log_odds : float
        With the row's values, and with none.
    contributions : pandas.Series
        For each observed attribute, `log_odds` less the log-odds with that attribute summed out.
        The largest come first.
    values : pandas.Series
        Those attributes' values, as given.
    interaction : float
        What the prior and the contributions leave of `log_odds`. Zero for naive Bayes.
    information : pandas.Series
        For each unobserved attribute, its mutual information with the class given the row, in
        nats. The largest come first.

    Examples
    --------
    >>> data = pb.examples.watermelon()
    >>> why = pb.NaiveBayes().fit(data.drop(columns="好瓜"), data["好瓜"]).explain(data.iloc[0])
    >>> bool(np.isclose(why.prior_log_odds + why.contributions.sum(), why.log_odds))
    True
    """

    label: Hashable
    against: Hashable
    probabilities: pd.Series
    log_odds: float
    prior_log_odds: float
    contributions: pd.Series
    values: pd.Series
    information: pd.Series

    @property
    def interaction(self) -> float:
        """What the prior and the contributions leave of the log-odds."""
        rest = self.log_odds - self.prior_log_odds - sum(self.contributions.tolist())
        return rest if np.isfinite(rest) else 0.0

    @property
    def ask_next(self) -> Hashable | None:
        """The unobserved attribute that would tell most, if there is one."""
        return self.information.index.tolist()[0] if len(self.information) else None

    def to_frame(self) -> pd.DataFrame:
        """One row an observed attribute: its value and its contribution."""
        return pd.DataFrame({"value": self.values, "contribution": self.contributions})

    def headline(self) -> str:
        """The odds, and what to ask next, in one line."""
        text = (
            f"{self.probabilities.index.name} = {self.label} against {self.against}: "
            f"log-odds {self.log_odds:.3f} "
            f"(prior {self.prior_log_odds:.3f}, interaction {round(self.interaction, 3) + 0.0:.3f})."
        )
        if len(self.information):
            text += f" Most telling next: {self.ask_next} ({self.information.iloc[0]:.3f} nats)."
        return text

    def __repr__(self) -> str:
        with pd.option_context("display.unicode.east_asian_width", True):
            return f"{self.headline()}\n{self.to_frame().round(3)}"

    def _repr_html_(self) -> str:
        table = self.to_frame().round(3).to_html(border=0)
        return f'<div class="{NO_MATH}"><p>{html.escape(self.headline())}</p>{table}</div>'


def explain_row(
    model: "Predictor", row: Any, label: Hashable | None, against: Hashable | None
) -> Explanation:
    """Explain one row by asking the model about variants of it."""
    frame = _one_row(model, row)
    encoded, classes = model._encode(frame), model.classes_.tolist()
    observed = [at for at, holes in enumerate(encoded.has_holes) if not holes]
    # Variant k lacks the kth observed attribute; then come the whole row, and an empty one.
    variants = encoded.take(np.zeros(len(observed) + 2, int))
    for variant, at in enumerate(observed):
        variants.arrays[at][[variant, -1]] = -1 if encoded.columns[at].discrete else np.nan
    logs = model._log_joint(variants)[0]
    if logs[:, -2].max() == -np.inf:
        raise ImpossibleEvidenceError("The row is impossible under every class. Use alpha > 0.")
    posterior = softmax(logs[:, -2].copy())
    for name in (name for name in (label, against) if name is not None and name not in classes):
        raise not_found("class", name, classes)
    first = classes.index(model._decide(posterior[None])[0] if label is None else label)
    rivals = [at for at in np.argsort(-logs[:, -2], kind="stable") if at != first] or [first]
    second = rivals[0] if against is None else classes.index(against)
    odds = _difference(logs[first], logs[second])
    moves = _difference(odds[-2], odds[:-2])
    order = np.argsort(-np.abs(moves), kind="stable")
    names = label_index([encoded.columns[observed[at]].name for at in order], "attribute")
    unobserved = [at for at, holes in enumerate(encoded.has_holes) if holes]
    information = pd.Series(
        [_information(model, encoded, at) for at in unobserved],
        label_index([encoded.columns[at].name for at in unobserved], "attribute"),
        float,
        "information",
    )
    return Explanation(
        classes[first],
        classes[second],
        pd.Series(posterior, label_index(classes, model.target_), name="probability"),
        float(odds[-2]),
        float(odds[-1]),
        pd.Series(moves[order], names, name="contribution"),
        pd.Series([frame[name].iloc[0] for name in names], names, object, "value"),
        information.sort_values(ascending=False, kind="stable"),
    )


def _difference(first: Array, second: Array) -> Array:
    """With alpha=0 both sides may be infinite, and then nothing has moved."""
    with np.errstate(invalid="ignore"):
        return np.where(first == second, 0.0, first - second)


def _one_row(model: "Predictor", row: Any) -> pd.DataFrame:
    model._fitted()
    if isinstance(row, Mapping):
        for name in (name for name in row if name not in model.schema_):
            raise not_found("attribute", name, model.schema_)
        row = pd.Series(
            [row.get(name) for name in model._inputs], label_index(model._inputs), object
        )
    if isinstance(row, pd.Series):
        row = row.astype(object).to_frame().T
    elif not isinstance(row, pd.DataFrame) and np.ndim(row) == 1:
        row = [list(row)]
    frame = model._aligned(row)
    if len(frame) != 1:
        raise PgmBayesError(f"explain takes one row, not {shown(len(frame))}. Pass X.iloc[i].")
    return frame


def _information(model: "Predictor", row: Encoded, at: int) -> float:
    """The mutual information of the class and one unobserved attribute, given the row."""
    values, widths = _outcomes(model, row.columns[at])
    variants = row.take(np.zeros(len(values), int))
    variants = replace(variants, arrays=(*variants.arrays[:at], values, *variants.arrays[at + 1 :]))
    logs, shift = model._log_joint(variants)
    joint = softmax((logs + shift + log(widths)).ravel()).reshape(logs.shape)
    apart = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0)
    return max(0.0, float(rel_entr(joint, np.maximum(apart, np.finfo(float).tiny)).sum()))


def _outcomes(model: "Predictor", column: Column) -> tuple[Array, Array]:
    """What an attribute could turn out to be, and the measure of each outcome."""
    if column.discrete:
        return np.arange(column.n_states), np.ones(column.n_states)
    holders = [network for network in model.networks_ if column.name in network.nodes]
    own = [network.columns[network.number_of(column.name)] for network in holders]
    if not own or own[0].discrete:  # Each member has its own bins: take the cells between all cuts.
        cuts = np.unique([cut for each in own for cut in each.cuts])
        points, widths = np.append(cuts, np.finfo(float).max), np.zeros(len(cuts) + 1)
        for each in own:  # A bin's probability is shared evenly among the cells inside it.
            bins = each.bin_numbers(points)
            widths -= np.log(np.bincount(bins)[bins]) / len(model.networks_)
        return points, np.exp(widths)
    mean, deviation = holders[0].tables[holders[0].number_of(column.name)].reshape(-1, 2).T
    points = np.unique(mean[:, None] + deviation[:, None] * _GRID)
    return points, np.gradient(points) if len(points) > 1 else np.ones(1)
