"""The small plot of a density, and the figures above it, inside a linear-Gaussian node."""

import contextlib
import math
from collections.abc import Hashable

import numpy as np
import pandas as pd

from pgm_bayes.data.column import Column
from pgm_bayes.errors import TooLargeError
from pgm_bayes.model.evidence.labelled import Given, read_evidence
from pgm_bayes.model.network import Network
from pgm_bayes.model.questions.densities import NormalMixture, posterior_mixtures
from pgm_bayes.plotting.scene import Bar, Density, KeyEntry, Scene
from pgm_bayes.runtime.arrays import Array

_REACH = 3.2  # Deviations shown on each side of a component's mean.
_LEAST_WEIGHT = 1e-3  # A lighter component does not widen the axis.
_MOST_PEAKS = 12
_MEANINGS = {"exact": "density", "normal": "normal approximation", "prior": "without evidence"}


def densities(network: Network, given: Given) -> dict[Hashable, Density]:
    """Each linear node's posterior density, beside its prior where there is evidence."""
    if not network.core.is_linear:
        return {}
    numbers = read_evidence(network.core, given).numbers | network.core.constants
    posteriors = posterior_mixtures(network.core, given)
    priors = {}
    if given is not None and len(given):
        # Evidence can make a network small enough where its prior is not.
        with contextlib.suppress(TooLargeError):
            priors = posterior_mixtures(network.core, None)
    return {
        column.name: _plot(
            column, posteriors.get(column.name), priors.get(column.name), numbers.get(at)
        )
        for at, column in enumerate(network.columns)
        if column.kind == "linear"
    }


def _plot(
    column: Column,
    posterior: NormalMixture | None,
    prior: NormalMixture | None,
    value: float | None,
) -> Density:
    """The curves share both scales, so that their areas are equal."""
    # An approximate prior is left out, since the key could not tell it from an exact one.
    mixtures = {"prior": prior} if prior is not None and prior.is_exact else {}
    if posterior is not None:
        mixtures["exact" if posterior.is_exact else "normal"] = posterior
    ends = [] if value is None else [value]
    for mixture in mixtures.values():
        heavy = mixture.weights >= min(_LEAST_WEIGHT, mixture.weights.max())
        means, reaches = mixture.means[heavy], _REACH * mixture.deviations[heavy]
        ends += [(means - reaches).min(), (means + reaches).max()]
    low, high = min(ends), max(ends)
    if low == high:
        margin = max(1.0, abs(low) / 10)
        low, high = low - margin, high + margin
    curves = {style: _curve(mixture, low, high) for style, mixture in mixtures.items()}
    top = max((curve[:, 1].max() for curve in curves.values()), default=1.0) or 1.0
    curves = {style: curve / (1.0, top) for style, curve in curves.items()}
    if value is not None:
        at = (value - low) / (high - low)
        curves["value"] = np.array([[at, 0.0], [at, 1.0]])
    return Density(curves, [figure(column, end, high - low, 3) for end in (low, high)])


def _curve(mixture: NormalMixture, low: float, high: float) -> Array:
    """Even steps would miss a narrow peak, so the highest peaks get points of their own."""
    narrow = np.flatnonzero(mixture.deviations < (high - low) / 25)
    heights = mixture.weights[narrow] / mixture.deviations[narrow]
    peaks = narrow[np.argsort(-heights, kind="stable")[:_MOST_PEAKS], None]
    near = mixture.means[peaks] + mixture.deviations[peaks] * np.linspace(-4, 4, 17)
    values = np.union1d(np.linspace(low, high, 65), near.clip(low, high))
    return np.column_stack([(values - low) / (high - low), mixture.density(values)])


def rounded(value: float, digits: int = 4) -> str:
    """A number to so many significant digits. Thousands and millions get no exponent."""
    return f"{float(f'{value:.{digits}g}'):.15g}"


def figure(column: Column, value: float, spread: float, digits: int = 4) -> str:
    """A number with enough digits to show a difference of `spread`, or a date."""
    if column.unit == "date":
        # An axis can end beyond the dates that pandas holds.
        with contextlib.suppress(OverflowError, ValueError):
            date = column.raw(np.array([value]))[0]
            return str(date.strftime("%Y-%m-%d %H:%M" if 0 < spread < 2 else "%Y-%m-%d"))
    if not spread:
        digits = 10
    elif abs(value) > spread:
        digits = min(15, max(digits, int(math.log10(abs(value)) - math.log10(spread)) + 3))
    elif abs(value) < 1e-9 * spread:  # Rounding error, as in the mean of a centred column.
        value = 0.0
    return rounded(value, digits) + (" days" if column.unit else "")


def figures(column: Column, marginal: pd.Series, observed: bool) -> list[Bar]:
    """An observed node's value, or else its mean and deviation."""
    mean, deviation = marginal["mean"], marginal["std"]
    if observed:
        return [Bar("value", figure(column, mean, 0.0))]
    unit = " days" if column.unit else ""
    return [Bar("mean", figure(column, mean, deviation)), Bar("std", rounded(deviation) + unit)]


def density_key(scene: Scene) -> list[KeyEntry]:
    """An entry for each kind of curve in the scene."""
    used = {style for node in scene.nodes.values() if node.density for style in node.density.curves}
    return [("density", style, meaning) for style, meaning in _MEANINGS.items() if style in used]
