"""Search in linear-Gaussian networks, beside XGES and PyBNesian."""

import contextlib
import io
import json
import sys
import tempfile
import time
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
from common import (
    data_path,
    peak_megabytes,
    report,
    rows_from_process,
    run_python,
    timed,
    timed_learner,
)

import pgm_bayes as pb

NETWORKS = ["ecoli70", "magic-niab"]
LINEAR = {"numeric": "linear"}


def network(name):
    model = json.loads(data_path(f"gaussian/{name}.json").read_text())
    cpts, parents = {}, {}
    for node, cpd in model["cpds"].items():
        slopes = {parent: slope for parent, (slope,) in cpd["coefficients"].items()}
        intercept = slopes.pop("(Intercept)")
        cpts[node] = {"intercept": intercept, **slopes, "std": cpd["variance"][0] ** 0.5}
        parents[node] = list(slopes)
    return pb.Network.from_cpts(cpts, parents=parents)


def sample(name, n_rows, seed):
    """Rows in shuffled columns, and the true graph."""
    net = network(name)
    data = net.sample(n_rows, random_state=seed)
    return data[np.random.default_rng(seed).permutation(data.columns)], net.graph


def by_sample(learners, n_rows, repeats):
    """Each learner's figures, with a row for each network and seed. The score is BIC."""
    networks = {name: network(name) for name in NETWORKS}
    result = pb.benchmark_structures(
        learners, networks, [n_rows], repeats, criterion="bic", **LINEAR
    )
    assert not result["error"].any()
    figures = ["shd", "seconds", "score_gain"]
    return result.pivot(index=["network", "repeat"], columns="model", values=figures)


def named(arcs, data):
    graph = nx.DiGraph(arcs)
    graph.add_nodes_from(data.columns)
    return graph


def xges(data):
    from xges import XGES

    with contextlib.redirect_stderr(io.StringIO()):
        dag = XGES().fit(data.to_numpy(), verbose=0).get_dag_extension()
    return named(
        [(data.columns[a], data.columns[b]) for a, b in np.argwhere(dag.to_adjacency_matrix())],
        data,
    )


def pybnesian(data):
    import pybnesian as pbn

    found = pbn.hc(data, bn_type=pbn.GaussianNetworkType(), score="bic", operators=["arcs"])
    return named(found.arcs(), data)


def first_call():
    code = (
        "import numpy, pandas, pgm_bayes;"
        "rows = pandas.DataFrame(numpy.random.default_rng(0).normal(size=(200, 30)));"
        "pgm_bayes.learn_structure(rows, numeric='linear')"
    )
    with tempfile.TemporaryDirectory() as folder:
        cold, warm = (run_python(code, NUMBA_CACHE_DIR=folder)[0] for _ in range(2))
    report("A small search, as a whole process", [{"With compiling, s": cold, "Again, s": warm}])


def beside_xges():
    xges(sample(NETWORKS[0], 200, 0)[0].iloc[:, :20])  # Compiles its kernels.
    learners = {
        "ebic": timed_learner(partial(pb.learn_structure, criterion="ebic", **LINEAR), 3),
        "xges": xges,
        "bic": "auto",
    }
    rows = [
        {"Network": name, "Seed": seed}
        | {"Distance": row["shd", "ebic"], "Distance, XGES": row["shd", "xges"]}
        | {"Ours, s": row["seconds", "ebic"], "XGES, s": row["seconds", "xges"]}
        | {"With BIC, above truth": row["score_gain", "bic"]}
        for (name, seed), row in by_sample(learners, 2000, 3).iterrows()
    ]
    sums = pd.DataFrame(rows).sum()
    title = f"distance {sums['Distance']:.0f} against {sums['Distance, XGES']:.0f}"
    report(
        f"ebic on 2,000 rows: {title}, {sums['XGES, s'] / sums['Ours, s']:.0f} times as fast", rows
    )


def beside_pybnesian():
    learners = {"ours": timed_learner(partial(pb.hill_climb, **LINEAR), 9), "peer": pybnesian}
    rows = []
    for (name, _), row in by_sample(learners, 20_000, 1).iterrows():
        ours, peer = row["seconds", "ours"], row["seconds", "peer"]
        rows.append(
            {"Network": name, "Ours, ms": ours * 1e3, "PyBNesian, ms": peer * 1e3}
            | {"Ratio": peer / ours, "BIC above truth": row["score_gain", "ours"]}
            | {"The same, PyBNesian": row["score_gain", "peer"]}
        )
    report("Hill climbing on 20,000 rows", rows)


def by_rows():
    rows = []
    for n_rows in (2000, 20_000, 200_000):
        data, truth = sample(NETWORKS[0], n_rows, 0)
        one_pass = timed(lambda d=data, g=truth: pb.score(g, d, **LINEAR))[0]
        search = timed(lambda d=data: pb.learn_structure(d, **LINEAR), 3)[0]
        rows.append(
            {
                "Rows": f"{n_rows:,}",
                "One score, ms": one_pass * 1e3,
                "learn_structure, ms": search * 1e3,
            }
        )
    report("ecoli70 by the number of rows", rows)


def measure_wide():
    """Each column has two random earlier ones as parents."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1000, 5000))
    arcs = [
        (int(parent), child) for child in range(2, 1000) for parent in rng.choice(child, 2, False)
    ]
    for parent, child in arcs:
        values[child] += rng.choice([-1, 1]) * rng.uniform(0.3, 0.8) * values[parent]
    data = pd.DataFrame(values.T)[rng.permutation(1000)]
    pb.learn_structure(data.iloc[:200, :30], **LINEAR)
    for criterion in ("bic", "ebic"):
        started = time.perf_counter()
        graph = pb.learn_structure(data, criterion=criterion, **LINEAR)
        row = {"Criterion": criterion, "Seconds": time.perf_counter() - started}
        row["Distance, of 1,996 arcs"] = pb.shd(graph, named(arcs, data))
        print(json.dumps(row | {"Peak of the process, MB": peak_megabytes()}), flush=True)


def wide():
    report("1,000 columns by 5,000 rows", rows_from_process(measure_wide))


if __name__ == "__main__":
    for part in sys.argv[1:] or (
        "first_call",
        "beside_xges",
        "beside_pybnesian",
        "by_rows",
        "wide",
    ):
        globals()[part]()
