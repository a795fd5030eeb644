"""Fit plus predict_proba beside bnlearn and scikit-learn; growth with rows."""

import tracemalloc

import numpy as np
from common import network, report, run_r, timed, timed_in_turn
from sklearn.naive_bayes import CategoricalNB

import pgm_bayes as pb
from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.tables.table import as_table
from pgm_bayes.runtime.threads import in_threads

TARGET = "INTUBATION"
BNLEARN = """
go <- function() {{
  fitted <- bn.fit({structure}, d, method="mle")
  attr(predict(fitted, d, prob=TRUE, prior=as.numeric(fitted${target}$prob)), "prob")
}}
write.csv(data.frame(t(go()[, 1:1000]), seconds=seconds(go, 5)), row.names=FALSE)
"""


def table(n_rows):
    data = network("alarm").sample(n_rows, random_state=0)
    return data, data.drop(columns=TARGET), data[TARGET]


def beside_peers():
    data, X, y = table(200_000)
    structures = {
        pb.NaiveBayes: f'naive.bayes(d, "{TARGET}")',
        pb.TAN: f'tree.bayes(d, "{TARGET}", root="{X.columns[0]}")',
    }
    rows = []
    for kind, structure in structures.items():
        theirs = run_r(BNLEARN.format(structure=structure, target=TARGET), data)
        # bnlearn has no Laplace prior, so both sides use maximum likelihood.
        ours, found = timed(lambda kind=kind: kind(alpha=0).fit(X, y).predict_proba(X), 11)
        gap = np.abs(found[:1000] - theirs[sorted(y.unique())].to_numpy()).max()
        assert gap < 1e-9, gap
        peer = theirs["seconds"][0]
        rows.append(
            {
                "Model": kind.__name__,
                "Peer": "bnlearn",
                "Ours, ms": ours * 1e3,
                "Peer, ms": peer * 1e3,
                "Ratio": peer / ours,
            }
        )
    codes, labels = np.column_stack([X[name].cat.codes for name in X]), y.cat.codes.to_numpy()
    prior = (np.bincount(labels) + 1) / (len(y) + y.nunique())
    peer, theirs = timed(
        lambda: CategoricalNB(class_prior=prior).fit(codes, labels).predict_proba(codes)
    )
    ours, found = timed(lambda: pb.NaiveBayes().fit(X, y).predict_proba(X), 11)
    assert np.allclose(found, theirs[:, y.cat.categories.argsort()], atol=1e-9, rtol=0)
    rows.append(
        {
            "Model": "NaiveBayes",
            "Peer": "CategoricalNB",
            "Ours, ms": ours * 1e3,
            "Peer, ms": peer * 1e3,
            "Ratio": peer / ours,
        }
    )
    report("Fit plus predict_proba, 200,000 × 37", rows)


def growth():
    rows, tables = [], [table(n_rows)[1:] for n_rows in (200_000, 2_000_000)]
    for kind in (pb.NaiveBayes, pb.TAN):
        works = [lambda X=X, y=y, kind=kind: kind().fit(X, y).predict_proba(X) for X, y in tables]
        (small, _), (large, _) = timed_in_turn(works)
        X, y = tables[1]
        tracemalloc.start()
        output = kind().fit(X, y).predict_proba(X)
        extra = tracemalloc.get_traced_memory()[1] - output.nbytes
        tracemalloc.stop()
        rows.append(
            {
                "Model": kind.__name__,
                "2,000,000 rows, ms": large * 1e3,
                "Times 200,000 rows": large / small,
            }
            | {
                "Peak beyond input and output, MB": extra / 1e6,
                "Share of one-byte codes": extra / (X.size + len(y)),
            }
        )
    report("Growth with rows", rows)


def beside_memory():
    """Counting's speed in bytes of codes, beside plain passes over as many bytes."""
    data, X, _ = table(10_000_000)
    rows, n = as_table(data[[TARGET, *X.columns]]).read(SchemaOptions())[1], data.shape[1]
    halves = np.ones((2, data.size // 16), np.uint64)
    works = {
        "Reading memory (a sum, on two threads)": lambda: list(in_threads(np.sum, halves, 2)),
        "Naive Bayes's 36 tables": lambda: Counter(rows).count([(0, at) for at in range(1, n)]),
        "TAN's 630 tables": lambda: list(
            Counter(rows).count_with_each_column([(0, at) for at in range(1, n)])
        ),
    }
    seconds = [each for each, _ in timed_in_turn(list(works.values()), 5)]
    report(
        "Counting 10,000,000 rows, 370 MB of codes",
        [
            {
                "Work": name,
                "GB a second": data.size / each / 1e9,
                "Share of memory's speed": seconds[0] / each,
            }
            for name, each in zip(works, seconds)
        ],
    )


if __name__ == "__main__":
    beside_peers()
    growth()
    beside_memory()
