"""What a stored object of version 2 is asked, in terms that acef04a and today's code share."""

import networkx as nx
import numpy as np
import pandas as pd

import pgm_bayes as pb


def patients(n_rows, seed):
    """Labels, numbers, numbers as text and dates, with missing values, and the class "y"."""
    rng = np.random.RandomState(seed)  # Its stream is frozen across numpy's releases.
    y = rng.randint(0, 3, n_rows)
    colour = np.where(rng.rand(n_rows) < 0.7, y, rng.randint(0, 3, n_rows))
    age = 40 + 8 * y + 8 * rng.randn(n_rows)
    days = 100 * y + rng.randint(0, 300, n_rows)
    attributes = pd.DataFrame(
        {
            "颜色": np.array(["红", "绿", "蓝"])[colour],
            "size": (colour + (rng.rand(n_rows) < 0.3)) % 3 + 1,
            "age": age,
            "dose": 0.5 * age - 3 * y + 2 * rng.randn(n_rows),
            "price": [f"{value:.2f}".replace(".", ",") for value in 20 + y + rng.randn(n_rows)],
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
            "flag": (y == 1) ^ (rng.rand(n_rows) < 0.2),
        }
    )
    for name in ("颜色", "dose"):
        attributes[name] = attributes[name].mask(rng.rand(n_rows) < 0.1)
    return attributes.assign(y=np.array(["ill", "well", "未知"])[y])


def boards():
    """Whether a 4 by 4 board has a full line. An ensemble keeps its contrasts for such a rule."""
    cells = np.random.RandomState(0).randint(0, 2, (3000, 4, 4))
    has_line = cells.all(axis=1).any(axis=1) | cells.all(axis=2).any(axis=1)
    return pd.DataFrame(cells.reshape(-1, 16)).add_prefix("cell "), pd.Series(has_line, name="y")


def answers(stored):
    """Lists and dicts of numbers and text, which are the same if the object opened whole."""
    if isinstance(stored, pb.BayesClassifier):
        return _classifier_answers(stored)
    if isinstance(stored, pb.Network):
        # Age is left open, since an intervention may have set it.
        rows = patients(240, seed=0)[:12].drop(columns="y").assign(age=np.nan)
        posteriors = stored.predict_proba(rows, "y")
        return {"posteriors": posteriors.to_numpy().tolist(), "arcs": _arcs(stored.graph)}
    if isinstance(stored, nx.DiGraph):
        return {
            "arcs": _arcs(stored),
            "score": stored.graph.get("score"),
            "cpdag": _arcs(pb.cpdag(stored)),
        }
    if isinstance(stored, pb.StructureComparison):
        return {
            "folds": stored[["model", "log_likelihood"]].to_numpy().tolist(),
            "distances": stored.distances().to_numpy().tolist(),
        }
    if isinstance(stored, pb.Comparison):
        probabilities = stored.probabilities["first", "tan"]
        return {
            "folds": stored[["dataset", "model", "accuracy", "log_loss"]].to_numpy().tolist(),
            "probabilities": np.asarray(probabilities, float).tolist(),
        }
    if isinstance(stored, pb.Schema):
        return {name: [column.kind, list(column.cuts)] for name, column in stored.items()}
    if isinstance(stored, pb.Explanation):
        return {"label": stored.label, "contributions": stored.contributions.to_dict()}
    if isinstance(stored, pb.Explanations):
        return stored.importance.to_dict()
    if isinstance(stored, pb.IndependenceTest):
        return [stored.statistic, stored.df, stored.p_value]
    return repr(stored)


def answers_after_more_rows(classifier):
    """The posteriors after `partial_fit`, or None if the classifier refuses it."""
    more = patients(60, seed=1)
    try:
        classifier.partial_fit(more.drop(columns="y"), more["y"])
    except pb.PgmBayesError:
        return None
    return classifier.predict_proba(_rows_for(classifier)).tolist()


def _classifier_answers(classifier):
    rows = _rows_for(classifier)
    return {
        "posteriors": classifier.predict_proba(rows).tolist(),
        "decisions": classifier.predict(rows).tolist(),
        "arcs": [_arcs(graph) for graph in classifier.graphs_],
    }


def _rows_for(classifier):
    if "age" in classifier.feature_names_in_:
        return patients(240, seed=0)[:12].drop(columns="y")
    return boards()[0][:12]


def _arcs(graph):
    return sorted([str(parent), str(child)] for parent, child in graph.edges)
