"""How commit acef04a wrote this folder. It is a record, and is not run again.

Each object is stored as a pickle and, where `save` takes it, as JSON. Both are gzipped.
`expected.json.gz` has the answers that acef04a gave after opening each file.
"""

import gzip
import json
import pickle
import tempfile
from pathlib import Path

import numpy as np

import pgm_bayes as pb
from tests.released.answers import answers, answers_after_more_rows, boards, patients

FOLDER = Path(__file__).parent


def classifiers(data):
    X, y = data.drop(columns="y"), data["y"]
    weights = np.random.default_rng(0).uniform(0.1, 1.0, len(data))
    models = {
        "naive": pb.NaiveBayes(),
        "naive_trained": pb.NaiveBayes(training="discriminative"),
        "naive_costs": pb.NaiveBayes(costs={("ill", "well"): 5}, missing="state"),
        "spode": pb.SPODE(),
        "tan": pb.TAN(),
        "tan_linear": pb.TAN(numeric="linear"),
        "tan_trained": pb.TAN(training="discriminative"),
        "tan_em": pb.TAN(missing="em", bins={"age": [40, 60]}),
        "aode": pb.AODE(min_support=30),
        "aode_class_prior": pb.AODE(class_prior={"ill": 0.1, "well": 0.8, "未知": 0.1}),
        "kdb": pb.KDB(smoothing="hierarchical", select=True),
        "kdb_linear": pb.KDB(numeric="linear"),
        "searched": pb.NetworkClassifier(),
        "given_graph": pb.NetworkClassifier(graph=[("颜色", "y"), ("y", "age"), ("y", "flag")]),
        "ensemble": pb.NetworkEnsemble(n_members=4),
        "auto": pb.AutoClassifier(),
    }
    fitted = {name: model.fit(X, y) for name, model in models.items()}
    fitted["tan_weighted"] = pb.TAN().fit(X, y, sample_weight=weights)
    fitted["naive_weighted"] = pb.NaiveBayes().fit(X, y, sample_weight=weights)
    fitted["ensemble_with_contrasts"] = pb.NetworkEnsemble().fit(*boards())
    return fitted


def graphs_and_networks(data):
    was_set = {"size": data.index % 4 == 0}
    graphs = {
        "graph": pb.learn_structure(data, tiers=[["age"], ...], max_parents=2, bins=3),
        "graph_linear": pb.learn_structure(data, numeric="linear", criterion="ebic"),
        "graph_pc": pb.learn_structure(data.dropna(), "pc", numeric="bins"),
        "graph_experiment": pb.learn_structure(data, numeric="bins", intervened=was_set),
    }
    arcs = [("y", "age"), ("y", "dose"), ("age", "dose"), ("y", "颜色"), ("颜色", "flag")]
    counted = pb.fit_network(arcs, data)
    linear = pb.fit_network(arcs, data, numeric="linear")
    weights = np.random.default_rng(1).uniform(0.1, 1.0, len(data))
    networks = {
        "network": counted,
        "network_linear": linear,
        "network_intervened": linear.do({"age": 50.0}),
        "network_weighted": pb.fit_network(arcs, data, sample_weight=weights),
        "network_hierarchical": pb.fit_network(arcs, data, smoothing="hierarchical"),
        "network_expert_prior": pb.fit_network(arcs, data, prior=counted, ess=20),
        "network_hidden": pb.fit_network(
            [("z", "y"), ("z", "颜色"), ("z", "flag")], data, hidden={"z": 2}
        ),
    }
    return graphs | networks


def results(data, models):
    X, y = data.drop(columns="y"), data["y"]
    two_tables = {"first": (X[:120], y[:120]), "second": (X[120:], y[120:])}
    labels = data[["颜色", "size", "flag", "y"]].dropna()
    return {
        "network_trained": models["naive_trained"].network_,
        "schema": models["tan"].schema_,
        "explanation": models["tan"].explain(X.iloc[0]),
        "explanations": models["tan"].explain_rows(X[:5], method="shapley"),
        "likelihood": pb.Likelihood({"ill": 0.8, "well": 0.2}),
        "independence_test": pb.independence_test(labels, "颜色", "flag", given=["y"]),
        "cross_check": pb.cross_check(pb.fit_network([("y", "颜色")], labels), labels),
        "comparison": pb.compare(["naive", "tan"], two_tables, folds=3, repeats=2),
        "structure_comparison": pb.compare_structures(
            {"tree": pb.chow_liu, "pc": "pc"}, labels, folds=3
        ),
    }


def main():
    data = patients(240, seed=0)
    models = classifiers(data)
    expected = {}
    for name, stored in (models | graphs_and_networks(data) | results(data, models)).items():
        forms = {"pickle": pickle.dumps(stored)}
        opened = {"pickle": pickle.loads(forms["pickle"])}
        if name.startswith(("graph", "network")) or name.endswith("comparison") or name in models:
            with tempfile.TemporaryDirectory() as scratch:
                path = Path(scratch, "stored.json")
                pb.save(stored, path)
                forms["json"], opened["json"] = path.read_bytes(), pb.load(path)
        for form, content in forms.items():
            file_name = f"{name}.{form}.gz"
            (FOLDER / file_name).write_bytes(gzip.compress(content, mtime=0))
            expected[file_name] = {"class": type(opened[form]).__name__}
            expected[file_name]["answers"] = answers(opened[form])
            if name in models and hasattr(opened[form], "partial_fit"):
                expected[file_name]["after_more_rows"] = answers_after_more_rows(opened[form])
    (FOLDER / "expected.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode(), mtime=0))


if __name__ == "__main__":
    main()
