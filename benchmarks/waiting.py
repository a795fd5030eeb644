"""The wait for the compiler from an empty kernel cache, and the start of a warm process."""

import json
import tempfile
from functools import partial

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
    seconds = [each for each, _ in timings]
    report(
        "Whole processes, with the kernels cached",
        [
            {"Command": name, "Seconds": each, "Times the first": each / seconds[0]}
            for name, each in zip(runs, seconds)
        ],
    )


if __name__ == "__main__":
    first_afternoon()
    with tempfile.TemporaryDirectory() as scratch:
        for part in (first_commands, starting):
            part(scratch)
