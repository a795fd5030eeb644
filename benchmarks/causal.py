"""Causal effects: how often the intervals cover the truth, and how long one effect takes.

python benchmarks/causal.py coverage [TRIALS]
python benchmarks/causal.py speed
"""

import sys
import warnings

import numpy as np
import statsmodels.formula.api as smf
from common import report, timed_in_turn
from simulated_effects import MANY, STUDIES, true_means

import pgm_bayes as pb
from pgm_bayes.runtime.progress import progress

N_ROWS = 100_000


def coverage(name, n_trials):
    reference, treated = true_means(name)
    truth, effects = treated - reference, []
    for seed in progress(range(n_trials), name, n_trials):
        try:
            effects.append(STUDIES[name].effect(seed))
        except pb.PgmBayesError as error:
            if "no overlap" not in str(error):
                raise
    estimates = np.array([effect.estimate for effect in effects])
    ratios = [
        effect.ratio_lower <= treated / reference <= effect.ratio_upper
        for effect in effects
        if effect.ratio is not None
    ]
    return {
        "Study": name,
        "Rows": STUDIES[name].n_rows,
        "Covered, %": 100 * np.mean([each.lower <= truth <= each.upper for each in effects]),
        "Ratio covered, %": 100 * np.mean(ratios) if ratios else np.nan,
        "Bias / deviation": round((estimates.mean() - truth) / estimates.std(), 2),
        "Refused": n_trials - len(effects),
    }


def by_hand(data, outcome_terms, treatment_terms):
    """Augmented weighting with statsmodels, which is told the true terms and has no interval."""
    chance = smf.logit(f"a ~ {treatment_terms}", data).fit(disp=False).predict()
    fit = smf.logit if data["y"].nunique() == 2 else smf.ols
    model = fit(f"y ~ a + {outcome_terms}", data).fit(disp=False)
    under = [model.predict(data.assign(a=value)) for value in (0, 1)]
    weights = data["a"] / chance - (1 - data["a"]) / (1 - chance)
    return (under[1] - under[0] + weights * (data["y"] - model.predict())).mean()


def speed(name, true_terms=None):
    study = STUDIES[name]
    data = study.simulate(np.random.default_rng(0), N_ROWS, None)
    works = [lambda: pb.causal_effect(study.arcs, data, "a", "y", study.values, **study.options)]
    works += [lambda: by_hand(data, *true_terms)] if true_terms else []
    (seconds, effect), *peers = timed_in_turn(works, 3)
    peer_seconds, peer_estimate = peers[0] if peers else (np.nan, np.diff(true_means(name))[0])
    assert abs(effect.estimate - peer_estimate) < effect.upper - effect.lower
    return {
        "Study": name,
        "Seconds": seconds,
        "statsmodels, told the terms": peer_seconds,
        "Ratio": peer_seconds / seconds,
    }


def speeds():
    twelve = [f"np.abs({x})" for x in MANY[:3]] + MANY[3:8] + [f"C({x})" for x in MANY[8:]]
    curved = "I(x**2) + np.sin(2 * np.log(z))", "np.abs(x) + np.tanh(2 * np.log(z))"
    return [
        speed("curved confounding", curved),
        speed("twelve confounders", [" + ".join(twelve)] * 2),
        *map(speed, ["curved dose", "front door from a dose", "missing confounders"]),
    ]


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The overlap is thin")
    if sys.argv[1:2] == ["speed"]:
        report(f"One effect on {N_ROWS:,} rows", speeds())
    else:
        n_trials = int(sys.argv[2]) if sys.argv[2:] else 500
        report(f"95% intervals, in {n_trials:,} trials", [coverage(n, n_trials) for n in STUDIES])
