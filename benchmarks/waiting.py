"""The wait for the compiler from an empty kernel cache, and the start of a warm process.

With the folder of another checkout as its argument, it only compares the two on a first TAN.
"""

import json
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import report, run_python, timed_in_turn

import pgm_bayes as pb

FIRST_AFTERNOON = """
import json, time
import pgm_bayes as pb
data = pb.examples.breast_cancer()
X, y = data.iloc[:, :-1], data.iloc[:, -1]
works = {
    "TAN": lambda: pb.TAN().fit(X, y).predict_proba(X),
    "The ensemble": lambda: pb.NetworkEnsemble().fit(X, y).predict_proba(X),
    "learn_structure": lambda: pb.learn_structure(data, numeric="bins"),
    "marginals": lambda: pb.examples.asia().marginals({"xray": "yes"}),
}
seconds = {}
for name, work in works.items():
    started = time.perf_counter()
    work()
    seconds[name] = time.perf_counter() - started
print(json.dumps(seconds))
"""

FIRST_TAN = """
import json, os, statistics, sys, time
sys.path.insert(0, os.environ["CHECKOUT"])
import pgm_bayes as pb
assert pb.__file__.startswith(os.environ["CHECKOUT"]), pb.__file__
X = pb.examples.wine()
y = X.pop("cultivar")
TAN = pb.TAN
seconds = []
for _ in range(101):
    started = time.perf_counter()
    posteriors = TAN().fit(X, y).predict_proba(X)
    seconds.append(time.perf_counter() - started)
print(json.dumps([seconds[0], statistics.median(seconds[1:]), posteriors.tolist()]))
"""


def first_tan(*others):
    """A fit and prediction on wine by this checkout and others, in turn: medians of three runs."""
    checkouts = [Path(pb.__file__).parents[1], *(Path(other).resolve() for other in others)]
    runs = {checkout: [] for checkout in checkouts}
    answers = []
    for _ in range(3):
        for checkout in checkouts:
            with tempfile.TemporaryDirectory() as cache:
                environment = {"NUMBA_CACHE_DIR": cache, "CHECKOUT": str(checkout)}
                compiling, _, posteriors = json.loads(run_python(FIRST_TAN, **environment)[1])
                # Compiling ahead is over when its process ends, so it does not slow this run.
                loading, warm, _ = json.loads(run_python(FIRST_TAN, **environment)[1])
            runs[checkout].append((compiling, loading, warm))
            answers.append(posteriors)
    # Releases may cut the numbers differently, so only the predicted classes can be compared.
    predictions = np.argmax(answers, axis=-1)
    assert (predictions == predictions[0]).mean(axis=1).min() > 0.97
    medians = {
        checkout: list(map(statistics.median, zip(*runs[checkout]))) for checkout in checkouts
    }
    rows = [
        {
            "Checkout": checkout.name,
            "From an empty cache, s": compiling,
            "Share of the last row's": compiling / medians[checkouts[-1]][0],
            "From a full cache, s": loading,
            "Again in that process, ms": 1000 * warm,
        }
        for checkout, (compiling, loading, warm) in medians.items()
    ]
    report("A first TAN fit and prediction on wine", rows)


def command(*arguments):
    """The code of a process that does what `pgm-bayes` does."""
    return f"import sys; sys.argv[1:] = {list(arguments)}; from pgm_bayes.cli import run; run()"


def first_afternoon():
    rows = []
    with tempfile.TemporaryDirectory() as cache:
        for name in ("From an empty cache", "Again"):
            seconds = json.loads(run_python(FIRST_AFTERNOON, NUMBA_CACHE_DIR=cache)[1])
            rows.append({"Seconds": name, **seconds, "Sum": sum(seconds.values())})
    report("Four first calls in one process", rows)


def first_commands(folder):
    commands = {
        "make demo": command("compare", "example:wine", "--target", "cultivar", "-o", folder),
        "pgm-bayes compile": command("compile"),
    }
    rows = []
    for name, code in commands.items():
        with tempfile.TemporaryDirectory() as cache:
            first, again = (run_python(code, NUMBA_CACHE_DIR=cache)[0] for _ in range(2))
        rows.append({"Command": name, "From an empty cache, s": first, "Again, s": again})
    report("Whole processes", rows)


def starting(folder):
    data, table, model = pb.examples.wine(), f"{folder}/wine.csv", f"{folder}/wine.json"
    data.to_csv(table, index=False)
    pb.save(pb.TAN().fit(data.drop(columns="cultivar"), data["cultivar"]), model)
    runs = {
        "import pandas, numba, pyarrow": "import pandas, numba, pyarrow",
        "import pgm_bayes": "import pgm_bayes",
        "pgm-bayes --help": command("--help"),
        "pgm-bayes predict, 178 rows": command("predict", model, table),
    }
    timings = timed_in_turn([partial(run_python, code) for code in runs.values()])
    seconds = [taken for taken, _ in timings]
    report(
        "Whole processes, with the kernels cached",
        [
            {"Command": name, "Seconds": taken, "Times the first": taken / seconds[0]}
            for name, taken in zip(runs, seconds)
        ],
    )


if __name__ == "__main__":
    first_tan(*sys.argv[1:])
    if len(sys.argv) == 1:
        first_afternoon()
        with tempfile.TemporaryDirectory() as scratch:
            for part in (first_commands, starting):
                part(scratch)
