"""Every classifier and a random forest on the 29 UCI sets, by `pb.compare`."""

import warnings

from common import data_path, report

import pgm_bayes as pb
from pgm_bayes.experiments.baseline import forest

# Leading columns that are identifiers, or that give the split away.
SKIPPED = {"splice": 1, "zoo": 1, "vowel": 2}

if __name__ == "__main__":
    warnings.simplefilter("ignore", pb.PgmBayesWarning)
    tables = {
        p.stem: pb.read_table(p).iloc[:, SKIPPED.get(p.stem, 0) :]
        for p in sorted(data_path("uci").glob("*.arff"))
    }
    datasets = {name: (table.iloc[:, :-1], table.iloc[:, -1]) for name, table in tables.items()}
    ours = [
        pb.NaiveBayes(),
        pb.SPODE(),
        pb.TAN(),
        pb.AODE(),
        pb.NetworkClassifier(),
        pb.KDB(),
        pb.KDB(5, select=True, smoothing="hierarchical"),
        pb.NetworkEnsemble(),
    ]
    models = {repr(model).removesuffix("()"): model for model in ours} | {"Random forest": forest()}
    pb.compare(models, datasets["iris"])  # Loads the kernels.
    result = pb.compare(models, datasets)
    assert not result["error"].any()
    summary, against = result.summary(), result.wilcoxon().xs("Random forest", level="other")
    rows = []
    for name in models:
        own = summary.xs(name, level="model")
        record = (
            "/".join(str(int(n)) for n in against.loc[name].iloc[:3])
            if name in against.index
            else ""
        )
        rows.append(
            {"Model": name}
            | {metric: f"{own[metric].mean():.4f}" for metric in ("accuracy", "brier", "log_loss")}
            | {
                "Wins/draws/losses against the forest": record,
                "Fit plus predict, s": own.iloc[:, -2:].sum(axis=None),
            }
        )
    report("Means over the 29 sets", rows)
