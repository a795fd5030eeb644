"""Structure search on tables that mix numbers and labels, beside bins, linear nodes and bnlearn."""

import sys
import time
from functools import partial

import networkx as nx
import numpy as np
from common import data_path, network, report, run_r, timed
from linear import NETWORKS, xges
from linear import network as gaussian_network
from mixed_tables import mixed_table

import pgm_bayes as pb

BINS = {"numeric": "bins", "criterion": "bic"}
PARTS = "simulated", "gaussian", "nhefs", "held_out", "speed", "labels_alone"
SEEDS = range(3)
MOST_ROWS_OF_SLOW = 2000  # Linear nodes and bnlearn are left out beyond this.
# Bends, the share of labels, interactions, and rows.
KINDS = [
    (False, 0.0, False, 2000),
    (True, 0.0, False, 2000),
    (False, 0.5, False, 2000),
    (True, 0.5, False, 500),
    (True, 0.5, False, 2000),
    (True, 0.5, False, 20_000),
    (True, 0.5, True, 2000),
    (True, 0.5, True, 20_000),
]
NHEFS_TIERS = [
    ["sex", "age", "race"],
    ["education", "income"],
    ["smokeintensity", "smokeyrs", "exercise", "active", "wt71", "cholesterol"],
    ["qsmk"],
    ["wt82_71", "sbp"],
    ["death"],
]
TABU = """
d[numbers] <- lapply(d[numbers], function(column) as.numeric(as.character(column)));
took <- system.time(graph <- tabu(d))[["elapsed"]];
write.csv(cbind(as.data.frame(arcs(graph)), seconds=took), row.names=FALSE)
"""


def bnlearn_tabu(data):
    """The seconds and the graph of bnlearn's tabu search, under its default score for the table."""
    numbers = ", ".join(f'"{name}"' for name in data.select_dtypes("number"))
    arcs = run_r(f"numbers <- c({numbers});{TABU}", data)
    graph = nx.empty_graph(data.columns, nx.DiGraph)
    graph.add_edges_from(zip(arcs["from"], arcs["to"]))
    return float(arcs["seconds"][0]), graph


def simulated():
    learners = {
        "Default": pb.learn_structure,
        "Bins": lambda data: pb.learn_structure(data, **BINS),
        "Linear": lambda data: pb.learn_structure(data, numeric="linear"),
        "bnlearn": lambda data: bnlearn_tabu(data)[1],
    }
    summed = "Default", "Bins"
    rows = []
    for bends, labels, interactions, n_rows in KINDS:
        options = {"labels": labels, "bends": bends, "interactions": interactions}
        tables = [mixed_table(n_rows, seed, **options) for seed in SEEDS]
        row = {
            "Bends": "yes" if bends else "no",
            "Labels": "half" if labels else "none",
            "Interactions": "yes" if interactions else "no",
            "Rows": f"{n_rows:,}",
        }
        for name, learn in learners.items():
            is_run = name in summed or n_rows <= MOST_ROWS_OF_SLOW
            row[name] = sum(pb.shd(learn(data), truth) for data, truth in tables) if is_run else ""
        rows.append(row)
    sums = dict.fromkeys(rows[0], "") | {name: sum(row[name] for row in rows) for name in summed}
    report("Distance from the true class, summed over three tables of 30 arcs", [*rows, sums])


def gaussian():
    learners = {
        "Linear": partial(pb.learn_structure, numeric="linear"),
        "Default": "auto",
        "XGES": xges,
    }
    networks = {name: gaussian_network(name) for name in NETWORKS}
    result = pb.benchmark_structures(learners, networks, [2000], len(SEEDS))
    assert not result["error"].any()
    sums = result.pivot_table("shd", "network", "model", "sum", sort=False).astype(int)
    rows = [{"Network": name, **row} for name, row in sums.iterrows()]
    report("Distance on Gaussian networks, summed over three samples of 2,000 rows", rows)


def nhefs():
    names = [name for tier in NHEFS_TIERS for name in tier]
    data = pb.read_table(data_path("causal/nhefs.csv"))[names]
    graph = pb.learn_structure(data, tiers=NHEFS_TIERS)
    arcs = graph.out_edges("age", data="strength")
    report(
        "The children of age in nhefs",
        [{"Child": child, "Strength": gain} for _, child, gain in arcs],
    )
    fitted = pb.fit_network(graph, data)
    risks = {f"At {age}": fitted.query("death", {"age": age})[1] for age in (30, 50, 70)}
    report("The risk of death in nhefs", [risks])


def events(fitted):
    return {column.name: (column.n_states, column.cuts) for column in fitted.columns}


def held_out():
    """Both sides get the same five bins, since a likelihood on other bins is of another event."""
    rows = []
    for path in sorted(data_path("everyday").glob("*.csv")):
        data = pb.read_table(path).sample(frac=1, random_state=0)
        train, test = data[: len(data) * 7 // 10], data[len(data) * 7 // 10 :]
        plain = pb.fit_network(pb.learn_structure(train, **BINS), train, smoothing="laplace")
        cuts = {
            column.name: list(column.raw(np.array(column.cuts)))
            for column in plain.columns
            if column.kind == "bins"
        }
        graph = pb.learn_structure(train)
        same_bins = pb.fit_network(graph, train, bins=cuts)
        assert events(same_bins) == events(plain)
        gain = np.sum(same_bins.log_likelihood(test)) - np.sum(plain.log_likelihood(test))
        default = pb.fit_network(graph, train)
        seconds, _ = timed(default.marginals, 1, warm=False)
        rows.append(
            {"Table": path.stem, "Gain, nats a row": gain / len(test), "Arcs": len(graph.edges)}
            | {"Arcs fitted": len(default.graph.edges), "Exact marginals, s": seconds}
        )
    report("Held-out log-likelihood of the default, over bins with BIC and Laplace's rule", rows)


def speed():
    pb.learn_structure(mixed_table(300, 0)[0])  # Compiles the kernels.
    rows = []
    for n_nodes, n_rows, seeds in ((30, 5000, SEEDS), (100, 50_000, [0])):
        for seed in seeds:
            data, truth = mixed_table(n_rows, seed, n_nodes=n_nodes)
            started = time.perf_counter()
            graph = pb.learn_structure(data)
            seconds = time.perf_counter() - started
            peer_seconds, peer = bnlearn_tabu(data)
            rows.append(
                {"Columns": n_nodes, "Rows": f"{n_rows:,}", "Seed": seed}
                | {"Ours, s": seconds, "bnlearn, s": peer_seconds}
                | {"Distance": pb.shd(graph, truth), "Distance, bnlearn": pb.shd(peer, truth)}
            )
    report("The default search beside bnlearn's tabu search", rows)


def labels_alone():
    rows = []
    for name in ("child", "insurance", "alarm", "hepar2", "win95pts"):
        data = network(name).sample(5000, random_state=0)
        seconds, graph = timed(lambda data=data: pb.learn_structure(data), 3)
        plain_seconds, plain = timed(lambda data=data: pb.learn_structure(data, **BINS), 3)
        rows.append(
            {"Network": name, "Criterion": graph.graph["criterion"]}
            | {"Same arcs": set(graph.edges) == set(plain.edges)}
            | {"Default, s": seconds, "Counts under BIC, s": plain_seconds}
        )
    report("Tables of labels alone, 5,000 rows", rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        globals()[part]()
