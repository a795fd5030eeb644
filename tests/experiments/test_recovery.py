"""`benchmark_structures` and `random_network`."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import pgm_bayes as pb
from pgm_bayes.cli import main

ASIA = pb.examples.asia()


@pytest.fixture(scope="module")
def run():
    samples = []

    def oracle(rows):
        samples.append(pd.DataFrame(rows))
        return pb.cpdag(ASIA)

    def small_only(rows):
        return [("asia", "tub"), *([("tub", "asia2")] if len(rows) > 100 else [])]

    models = {"oracle": oracle, "climb": "hill_climb", "small only": small_only}
    with pytest.warns(pb.PgmBayesWarning, match="'small only' failed on 3 sample.*'asia'.*asia2"):
        return pb.benchmark_structures(models, {"asia": ASIA}, [100, 1000], 3), samples


def test_the_measures_are_those_of_each_sample(run):
    result, samples = run
    assert result.columns[:6].tolist() == ["network", "n_rows", "repeat", "model", "shd", "f1"]
    assert len({tuple(sample.columns) for sample in samples}) == 6
    oracle = result[result.model == "oracle"]
    assert oracle[["shd", "f1", "score_gain", "n_arcs"]].to_numpy() == approx(
        np.tile([0, 1, 0, 8], (6, 1))
    )
    for row, sample in zip(result[result.model == "climb"].itertuples(), samples, strict=True):
        graph = pb.hill_climb(sample)
        shares = pb.arc_accuracy(graph, ASIA)
        assert (row.n_rows, row.shd) == (len(sample), pb.shd(graph, ASIA))
        assert row.f1 == approx(stats.hmean([shares["precision"], shares["recall"]]))
        assert row.score == approx(graph.graph["score"])


def test_samples_are_tested_as_independent(run):
    result = run[0][run[0].model != "small only"]
    small = result[result.n_rows == 100]
    oracle, climb = (small.loc[small.model == name, "score"] for name in ("oracle", "climb"))
    assert small.t_test("score")["p"].item() == approx(stats.ttest_rel(oracle, climb).pvalue)
    test = result.wilcoxon("shd", control="oracle").iloc[0]
    assert (test["wins"], test["p"]) == (6, 2 / 2**6)
    ax = pb.draw_recovery(result).axes[0]
    assert ax.lines[1].get_ydata() == approx(result.table()["climb"].tolist())
    band = ax.collections[1].get_paths()[0].vertices[:, 1]
    distances = result["shd"][result["model"] == "climb"]
    assert (band.min(), band.max()) == (distances.min(), distances.max())


def test_a_benchmark_is_saved_written_and_reported(run, tmp_path):
    result = run[0]
    pb.save(result, tmp_path / "b.json")
    loaded = pb.load(tmp_path / "b.json")
    assert loaded.format_table("f1", "latex") == result.format_table("f1", "latex")
    assert result.format_table(form="csv").splitlines()[-1].startswith("mean,,0")
    pb.save(loaded[loaded.model != "climb"], tmp_path / "b.html")
    page = (tmp_path / "b.html").read_text()
    assert 'verdict">oracle' in page and "Curves by sample size" in page and "failed on 3" in page


def test_a_search_function_and_a_function_of_a_table_are_both_learners():
    def best_arc(data):
        def gain(arc):
            return data.local_score(arc[1], arc[:1]) - data.local_score(arc[1])

        return [max(itertools.combinations(data.names, 2), key=gain)]

    def mistyped(rows):
        return rows.colums

    models = {
        "search": best_arc,
        "table": lambda rows, **how: pb.learn_structure(rows, best_arc, **how),
    }
    with pytest.warns(pb.PgmBayesWarning, match="colums"):
        result = pb.benchmark_structures({**models, "mistyped": mistyped}, ASIA, [500], 1)
    assert result["precision"].isna().tolist() == [False, False, True]
    assert result["score"][0] == result["score"][1] and result["n_arcs"][0] == 1
    flowers = pb.examples.iris()
    for numeric in ("bins", "linear", "additive"):
        compared = pb.compare_structures(models | {"tree": "chow_liu"}, flowers, 2, numeric=numeric)
        assert compared.distances().loc["search", "table"] == 0
        assert compared.graphs["data", "search"][0].graph.get("numeric", "bins") == numeric


def test_from_the_shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["random-network", "--n-nodes", "5", "-o", "toy.bif"]) == 0
    line = "benchmark-structures toy.bif -m tabu,chow_liu --sizes 200 --repeats 2 --control tabu -o t.tex"
    assert main(line.split()) == 0
    assert "toy & 200" in (tmp_path / "t.tex").read_text() and "control" in capsys.readouterr().out


@given(
    st.integers(1, 7),
    st.floats(0, 1),
    st.sampled_from(["discrete", "linear", "mixed"]),
    st.integers(0, 99),
)
def test_a_random_network_has_the_asked_shape(n_nodes, density, kind, seed):
    n_arcs = round(density * sum(min(place, 3) for place in range(n_nodes)))
    net = pb.examples.random_network(n_nodes, n_arcs, kind=kind, max_parents=3, random_state=seed)
    graph = net.graph
    assert (len(graph), graph.number_of_edges()) == (n_nodes, n_arcs)
    assert nx.is_directed_acyclic_graph(graph) and max(dict(graph.in_degree).values()) <= 3
    assert not any(
        net.schema[child].discrete and not net.schema[parent].discrete
        for parent, child in graph.edges
    )


@pytest.mark.parametrize("kind", ["linear", "mixed"])
def test_a_random_networks_samples_follow_its_tables(kind, tmp_path):
    net = pb.examples.random_network(8, 10, kind=kind, random_state=1)
    pb.save(net, tmp_path / "net.json")
    rows = pb.load(tmp_path / "net.json").sample(20_000, random_state=0)
    fitted = pb.fit_network(net.graph, rows, numeric="linear")
    for node in rows.select_dtypes("number"):
        assert fitted.cpt(node).to_numpy() == approx(net.cpt(node).to_numpy(), abs=0.15)
        assert 0.4 < rows[node].std() < 1.6
    with pytest.raises(pb.PgmBayesError, match="at most 3 arcs"):
        pb.examples.random_network(3, 4)
