"""The classifiers that go by a name, in `compare` and on the command line."""

MODELS = {
    "naive": "NaiveBayes",
    "spode": "SPODE",
    "tan": "TAN",
    "aode": "AODE",
    "network": "NetworkClassifier",
    "kdb": "KDB",
    "ensemble": "NetworkEnsemble",
    "auto": "AutoClassifier",
}
# Functions of `baseline.py`.
BASELINES = ("majority", "logistic", "boosting", "forest")
