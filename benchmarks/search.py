"""Structure search beside PyBNesian, pyAgrum and bnlearn."""

import json
import multiprocessing
import statistics
import sys
import time
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
from common import network, peak_megabytes, report, rows_from_process, run_r, timed, timed_in_turn

import pgm_bayes as pb

CASES = [
    ("alarm", 20_000),
    ("alarm", 200_000),
    ("insurance", 20_000),
    ("hepar2", 20_000),
    ("win95pts", 20_000),
    ("andes", 20_000),
    ("child", 20_000),
    ("munin1", 20_000),
    ("pigs", 20_000),
]
# On these, bnlearn takes many minutes. They get one sample, and PyBNesian and pyAgrum as peers.
LARGE = {"munin1", "pigs"}
BNLEARN = """
took <- system.time(g <- {method}(d, score="bic"))[["elapsed"]]
write.csv(data.frame(arcs(g), seconds=took, bic=score(g, d, type="bic")), row.names=FALSE)
"""


def sample(name, n_rows, seed):
    """Shuffled columns. Peers need two states in each, and count only those that occur."""
    net = network(name)
    data = net.sample(n_rows, random_state=seed)
    data = data[np.random.default_rng(seed).permutation(data.columns)]
    data = data.loc[:, data.nunique() > 1].apply(
        lambda column: column.cat.remove_unused_categories()
    )
    return data, net.graph.subgraph(data.columns).copy()


def as_graph(arcs, data):
    graph = nx.DiGraph([tuple(arc) for arc in arcs])
    graph.add_nodes_from(data.columns)
    return graph


def bnlearn(data, method="hc"):
    found = run_r(BNLEARN.format(method=method), data)
    graph = as_graph(zip(found["from"], found["to"]), data)
    assert abs(pb.score(graph, data) / found["bic"][0] - 1) < 1e-10
    return found["seconds"][0], graph


def pybnesian_search(data):
    import pybnesian as pbn

    table = data.apply(
        lambda column: column.cat.set_categories(column.cat.categories.astype(object))
    )
    return lambda: pbn.hc(
        table, bn_type=pbn.DiscreteBNType(), score="bic", operators=["arcs"]
    ).arcs()


def pyagrum_search(data):
    import pyagrum as gum

    learner = gum.BNLearner(data)  # Loading the table is not timed.
    learner.setNumberOfThreads(2)
    learner.useGreedyHillClimbing()
    learner.useScoreBIC()
    learner.useNoPrior()
    return lambda: [
        (learner.nameFromId(a), learner.nameFromId(b)) for a, b in learner.learnDAG().arcs()
    ]


def _serve(make, data, pipe):
    work = make(data)
    pipe.send(None)
    seconds, arcs = timed(work, 1, warm=False)
    pipe.send(timed(work, 3, warm=False) if seconds < 1 else (seconds, arcs))


def in_process(make, data, patience):
    """Time a peer in a process of its own, and give up once it is plainly not the fastest."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(make, data, theirs))
    process.start()
    theirs.close()
    ours.recv()
    seconds, arcs = ours.recv() if ours.poll(patience) else (np.inf, None)
    process.kill()
    process.join()
    return seconds, arcs and as_graph(arcs, data)


def run_case(name, n_rows, seed):
    """Each search's seconds, BIC above the true graph's, and distance to its class."""
    data, truth = sample(name, n_rows, seed)
    runs = {
        "hill_climb": timed(lambda: pb.hill_climb(data), 15),
        "PyBNesian": in_process(pybnesian_search, data, 600),
    }
    runs["pyAgrum"] = in_process(pyagrum_search, data, max(10, 1.2 * runs["PyBNesian"][0]))
    not_run = np.nan, None
    runs["bnlearn"] = not_run if name in LARGE else bnlearn(data)
    if n_rows == 20_000:
        runs["learn_structure"] = timed(lambda: pb.learn_structure(data), 1, warm=False)
        runs["bnlearn tabu"] = not_run if name in LARGE else bnlearn(data, "tabu")
    best = pb.score(truth, data)
    rows = {
        key: (s, pb.score(g, data) - best, pb.shd(g, truth)) if g else (s, np.nan, np.nan)
        for key, (s, g) in runs.items()
    }
    print(
        name,
        n_rows,
        seed,
        {key: np.round(row, 3).tolist() for key, row in rows.items()},
        file=sys.stderr,
        flush=True,
    )
    return pd.DataFrame(rows, ["seconds", "bic", "shd"])


def beside_peers():
    pb.learn_structure(sample("alarm", 1000, 0)[0])
    speed, quality, distance = [], [], []
    for name, n_rows in CASES:
        runs = [run_case(name, n_rows, seed) for seed in range(1 if name in LARGE else 3)]
        seconds, bic, shd = (
            pd.DataFrame([run.loc[part] for run in runs]) for part in ("seconds", "bic", "shd")
        )
        peers = ["PyBNesian", "pyAgrum", "bnlearn"]
        ratio = statistics.geometric_mean(seconds[peers].min(axis=1) / seconds["hill_climb"])
        times = {
            f"{key}, ms": "gave up" if s == np.inf else s * 1e3
            for key, s in seconds[["hill_climb", *peers]].mean().items()
        }
        speed.append({"Network": name, "Rows": f"{n_rows:,}", **times, "Ratio to fastest": ratio})
        if "learn_structure" in seconds:
            quality.append(
                {
                    "Network": name,
                    "Ours, s": seconds["learn_structure"].mean(),
                    "Tabu, s": seconds["bnlearn tabu"].mean(),
                }
                | {
                    f"BIC above truth: {key}": " / ".join(
                        f"{v:+,.0f}" for v in bic[column].dropna()
                    )
                    for key, column in (("ours", "learn_structure"), ("tabu", "bnlearn tabu"))
                }
            )
            distance.append({"Network": name, **shd.mean()})
    mean = statistics.geometric_mean(row["Ratio to fastest"] for row in speed)
    report(f"Hill climbing (geometric mean of the ratios: {mean:.0f})", speed)
    report("learn_structure beside bnlearn's tabu, 20,000 rows, each seed", quality)
    report("Mean distance to the true equivalence class", distance)


def measure_large(name):
    data, truth = sample(name, 5000, 0)
    pb.learn_structure(data.iloc[:200, :30])
    row = {"Network": name, "Columns": data.shape[1]}
    for search in (pb.hill_climb, pb.learn_structure):
        started = time.perf_counter()
        graph = search(data)
        row[f"{search.__name__}, s"] = time.perf_counter() - started
        above_truth = graph.graph["score"] - pb.score(truth, data)
        row[f"{search.__name__}, BIC above truth"] = round(above_truth)
    print(json.dumps(row | {"Peak of the process, MB": peak_megabytes()}))


def large():
    rows = [row for name in ("pigs", "link") for row in rows_from_process(measure_large, name)]
    report("Many variables, 5,000 rows", rows)
    data = sample("alarm", 20_000, 0)[0]
    wide = data.assign(wide=pd.Categorical(np.random.default_rng(0).integers(1000, size=len(data))))
    rows = []
    for search, rounds in ((pb.hill_climb, 41), (pb.learn_structure, 9)):
        works = [partial(search, data), partial(search, wide)]
        (without, _), (with_it, _) = timed_in_turn(works, rounds)
        rows.append(
            {"Search": search.__name__, "Without, ms": without * 1e3, "With, ms": with_it * 1e3}
        )
    report("alarm with one more column, of 1,000 states", rows)
    data = sample("child", 5000, 0)[0]
    report(
        "Exact search",
        [
            {
                "Network": "child",
                "Columns": 20,
                "Rows": "5,000",
                "Seconds": timed(lambda: pb.learn_structure(data, "exact"), 1)[0],
            }
        ],
    )


if __name__ == "__main__":
    large()
    beside_peers()
