"""What the benchmarks share: inputs, timing, R, and printing."""

import gzip
import inspect
import io
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import pgm_bayes as pb


def data_path(relative):
    if "PGM_BAYES_DATA" not in os.environ:
        sys.exit("Set PGM_BAYES_DATA to a folder with networks/ and uci/; see docs/benchmarks.md.")
    return Path(os.environ["PGM_BAYES_DATA"], relative)


def network(name):
    return pb.load(data_path(f"networks/{name}.bif.gz"))


def bif_text(name):
    return gzip.decompress(data_path(f"networks/{name}.bif.gz").read_bytes()).decode()


def with_holes(data, share=0.2):
    return data.mask(np.random.default_rng(0).random(data.shape) < share)


def timed(work, repeats=5, warm=True):
    """The median seconds of some runs, after one that is not timed, and the last result."""
    if warm:
        work()
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), result


def timed_learner(learn, repeats=5, warm=True):
    """A learner for `pb.benchmark_structures` whose seconds are those of `timed`."""

    def learner(data):
        seconds, graph = timed(lambda: learn(data), repeats, warm)
        graph.graph["seconds"] = seconds
        return graph

    return learner


def timed_in_turn(works, rounds=7):
    """`timed` for several works, taken in turn so that a slow spell of the machine hits all alike."""
    seconds, results = [], [work() for work in works]
    for _ in range(rounds):
        seconds.append([])
        for at, work in enumerate(works):
            results[at] = None
            took, results[at] = timed(work, 1, warm=False)
            seconds[-1].append(took)
    return list(zip(map(statistics.median, zip(*seconds)), results))


def peak_megabytes():
    """The most memory that this process has held. Linux only."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def run_r(script, data):
    """Run R on the table `d`. The script writes CSV to standard output."""
    if not shutil.which("Rscript"):
        sys.exit("This benchmark needs Rscript, with the bnlearn package, on PATH.")
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder, "d.csv"), index=False)
        preamble = (
            "suppressMessages(library(bnlearn));"
            'd <- read.csv("d.csv", colClasses="factor", check.names=FALSE, na.strings="");'
            'seconds <- function(f, n) median(replicate(n, system.time(f())[["elapsed"]]));'
        )
        Path(folder, "run.R").write_text(preamble + script)
        done = subprocess.run(["Rscript", "run.R"], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return pd.read_csv(io.StringIO(done.stdout), keep_default_na=False)


def run_python(code, **environment):
    """Run code in a new process. Gives its seconds, and what it printed on both streams."""
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment
    )
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started, done.stdout, done.stderr


def rows_from_process(function, *arguments):
    """Call a script's function in a new process, so that its peak memory is its own.

    The function prints one row of JSON to a line.
    """
    script = Path(inspect.getfile(function)).resolve()
    code = (
        f"import sys; sys.path.insert(0, {str(script.parent)!r});"
        f"import {script.stem}; {script.stem}.{function.__name__}(*{arguments!r})"
    )
    return [json.loads(line) for line in run_python(code)[1].splitlines()]


def report(title, rows):
    """Print rows, each a dict, as a Markdown table."""

    def text(value):
        if pd.isna(value):
            return ""
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        return str(value)

    print(f"\n### {title}\n\n| {' | '.join(rows[0])} |\n|{'---|' * len(rows[0])}")
    for row in rows:
        print(f"| {' | '.join(map(text, row.values()))} |", flush=True)
