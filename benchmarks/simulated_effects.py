"""Simulated studies whose true effect is known. The benchmark and the tests share them.

A study is a function of a generator, a number of rows and `do`, the treatment to force, if any.
The true means come from forcing each treatment on a large sample, and owe nothing to an estimator.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import pgm_bayes as pb

CONFOUNDED = [("x", "a"), ("z", "a"), ("x", "y"), ("z", "y"), ("a", "y")]
FRONT_DOOR = [("u", "a"), ("u", "y"), ("a", "m"), ("m", "y")]


class Study(NamedTuple):
    simulate: Callable
    arcs: list
    n_rows: int
    values: tuple
    options: dict

    def effect(self, seed, n_rows=None):
        data = self.simulate(np.random.default_rng(seed), n_rows or self.n_rows, None)
        return pb.causal_effect(self.arcs, data, "a", "y", self.values, **self.options)


STUDIES = {}


def study(arcs=CONFOUNDED, n_rows=1000, values=(0, 1), **options):
    def register(simulate):
        name = simulate.__name__.replace("_", " ")
        STUDIES[name] = Study(simulate, arcs, n_rows, values, options)
        return simulate

    return register


@functools.cache
def true_means(name, n_rows=2_000_000):
    simulate, _, _, values, _ = STUDIES[name]
    return [simulate(np.random.default_rng(2**40), n_rows, value)["y"].mean() for value in values]


def coin(rng, logit, do=None):
    drawn = (rng.random(len(logit)) < expit(logit)).astype(int)
    return drawn if do is None else np.full(len(logit), do)


def dose(drawn, do):
    return drawn if do is None else np.full(len(drawn), float(do))


def table(**columns):
    return pd.DataFrame(columns)


@study()
def curved_confounding(rng, n, do):
    x, z, noise = rng.normal(size=(3, n))
    a = coin(rng, 1.2 * np.abs(x) - 1 + np.tanh(2 * z), do)
    return table(x=x, z=np.exp(z), a=a, y=a + x**2 + 1.5 * np.sin(2 * z) + noise)


@study()
def confounding_at_a_threshold(rng, n, do):
    x, z, noise = rng.normal(size=(3, n))
    a = coin(rng, 2.0 * (x > 0.3) - 1, do)
    return table(x=x, z=z, a=a, y=a + 3 * (x > 0.3) + noise)


@study([*CONFOUNDED, ("a", "m"), ("m", "y")])
def mediator(rng, n, do):
    x, z, first, second = rng.normal(size=(4, n))
    a = coin(rng, x - 0.5 * z, do)
    m = 1.5 * a + first
    return table(x=x, z=z, a=a, m=m, y=0.5 * a + m + x + z + second)


@study([("u", "a"), ("u", "c"), ("v", "c"), ("v", "y"), ("a", "y"), ("a", "d"), ("y", "d")])
def collider(rng, n, do):
    u, v, first, second, third = rng.normal(size=(5, n))
    a = coin(rng, 1.5 * u, do)
    y = a + 1.5 * v + first
    return table(c=u + v + 0.3 * second, a=a, y=y, d=a + y + third)


@study(n_rows=2000)
def rare_outcome(rng, n, do):
    x, z = rng.normal(size=(2, n))
    a = coin(rng, 0.8 * x - 0.5 * z - 0.5, do)
    return table(x=x, z=z, a=a, y=coin(rng, -4.6 + 0.6 * a + 0.7 * x + 0.4 * np.abs(z)))


@study(n_rows=500)
def ten_events(rng, n, do):
    return rare_outcome(rng, n, do)


@study(FRONT_DOOR)
def front_door(rng, n, do):
    u = rng.normal(size=n)
    a = coin(rng, 1.5 * u, do)
    m = coin(rng, 2.5 * a - 1.2)
    return table(a=a, m=m, y=coin(rng, 1.5 * m + 1.2 * u - 1.5))


@study([*FRONT_DOOR, ("x", "a"), ("x", "m"), ("x", "y")])
def front_door_with_a_covariate(rng, n, do):
    u, x, first, second = rng.normal(size=(4, n))
    a = coin(rng, 1.2 * u + 0.7 * x, do)
    m = a + 0.6 * x + first
    return table(x=x, a=a, m=m, y=m * (1 + 0.5 * u) + 0.3 * m**2 + 2 * u + x + second)


@study(FRONT_DOOR)
def front_door_from_a_dose(rng, n, do):
    u, first, second, third = rng.normal(size=(4, n))
    a = dose(u + first, do)
    m = 0.8 * a + second
    return table(a=a, m=m, y=m + np.tanh(m) + 2 * u + third)


@study()
def effect_varies_with_a_confounder(rng, n, do):
    x, z, noise = rng.normal(size=(3, n))
    a = coin(rng, x + 0.5 * z - 0.7, do)
    return table(x=x, z=z, a=a, y=a * (1 + 2 * x + z**2) + x + z + noise)


@study()
def confounders_interact(rng, n, do):
    x, z, noise = rng.normal(size=(3, n))
    a = coin(rng, 0.9 * x * z, do)
    return table(x=x, z=z, a=a, y=a + 1.5 * x * z + noise)


@study([*CONFOUNDED, ("w", "a"), ("w", "y")])
def three_labels_interact(rng, n, do):
    x, z, w = rng.integers(0, 2, (3, n))
    parity = (x + z + w) % 2
    a = coin(rng, 2.0 * parity - 1, do)
    return table(x=x, z=z, w=w, a=a, y=coin(rng, a + 2.0 * parity - 1.5))


@study()
def skewed_outcome(rng, n, do):
    x, z, noise = rng.normal(size=(3, n))
    a = coin(rng, 0.7 * x - 1, do)
    return table(x=x, z=z, a=a, y=np.exp(0.4 * a + 0.5 * x + 0.3 * z + noise))


@study(groups="site")
def treated_by_cluster(rng, n, do):
    site = np.arange(n) // 40
    x, shared = rng.normal(size=(2, site[-1] + 1))
    z, noise = rng.normal(size=(2, n))
    a = coin(rng, 0.6 * x, do)[site]
    return table(site=site, x=x[site], z=z, a=a, y=a + x[site] + z + shared[site] + noise)


@study(groups="site")
def effect_varies_by_cluster(rng, n, do):
    site = np.sort(rng.integers(0, n // 25, n))
    shared, slope = rng.normal(size=(2, n // 25))
    x, z, noise = rng.normal(size=(3, n))
    a = coin(rng, 0.8 * x, do)
    return table(site=site, x=x, z=z, a=a, y=a * (1 + slope[site]) + x + shared[site] + noise)


@study(n_rows=3000, sample_weight="weight")
def survey_weights(rng, n, do):
    x, z, stratum, noise = rng.normal(size=(4, n))
    a = coin(rng, 0.8 * x, do)
    rows = table(x=x, z=z, a=a, y=a * (1 + stratum) + x + z + noise)
    chance = 0.08 + 0.6 * expit(2 * stratum - 0.5)
    sampled = rows.assign(weight=np.round(1000 / chance))[rng.random(n) < chance]
    return sampled if do is None else rows


@study()
def missing_outcomes(rng, n, do):
    x, z, noise = rng.normal(size=(3, n))
    a = coin(rng, 0.8 * x, do)
    y = a * (1 + x) + x + z + noise
    is_lost = coin(rng, x + 0.5 * a - 1.2) * (do is None)
    return table(x=x, z=z, a=a, y=np.where(is_lost, np.nan, y))


@study()
def missing_confounders(rng, n, do):
    x, z, noise = rng.normal(size=(3, n))
    a = coin(rng, 0.8 * x, do)
    y = a * (1 + z) + x + z + noise
    is_lost = coin(rng, 0.5 * y * a + 0.4 * z - 1.5)
    return table(x=np.where(is_lost, np.nan, x), z=z, a=a, y=y)


@study()
def weak_overlap(rng, n, do):
    x, z, noise = rng.normal(size=(3, n))
    a = coin(rng, 2.5 * x + 0.5 * z, do)
    return table(x=x, z=z, a=a, y=a * (1 + 0.5 * x) + x + 0.3 * x**2 + z + noise)


@study(n_rows=80)
def eighty_rows(rng, n, do):
    x, z, noise = rng.normal(size=(3, n))
    a = coin(rng, 0.7 * x, do)
    return table(x=x, z=z, a=a, y=a + x + z + noise)


@study(values=(0, 2))
def three_treatments(rng, n, do):
    x, z, noise = rng.normal(size=(3, n))
    a = coin(rng, x) + coin(rng, z - 0.5)
    a = a if do is None else np.full(n, do)
    return table(x=x, z=z, a=a, y=a**2 / 2 + a * x + z + noise)


@study()
def curved_dose(rng, n, do):
    x, z, first, second = rng.normal(size=(4, n))
    a = dose(0.5 * x**2 + 0.5 * z - 0.5 + first, do)
    return table(x=x, z=z, a=a, y=2 * np.tanh(a) + 0.5 * a * z + x**2 + z + second)


@study(values=(1, 3))
def skewed_dose_and_a_risk(rng, n, do):
    x, z, noise = rng.normal(size=(3, n))
    a = dose(np.exp(0.4 * x + 0.6 * noise + 0.4), do)
    return table(x=x, z=z, a=a, y=coin(rng, np.log(a) + 0.8 * x - 0.5 * z - 1.5))


MANY = [f"x{number}" for number in range(12)]


@study([*((x, node) for x in MANY for node in "ay"), ("a", "y")])
def twelve_confounders(rng, n, do):
    numbers, labels = rng.normal(size=(8, n)), rng.integers(0, 3, (4, n))
    shared = np.abs(numbers[:3]).sum(axis=0) - 2.4 + numbers[3:].sum(axis=0) / 2
    shared += (labels == 1).sum(axis=0) - 4 / 3
    a = coin(rng, 0.45 * shared - 0.5, do)
    y = coin(rng, 0.7 * a + 0.5 * shared - 1)
    return table(**dict(zip(MANY, [*numbers, *labels])), a=a, y=y)
