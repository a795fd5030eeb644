"""The classifiers that go by a name, in `compare` and on the command line; and any other's name."""

import re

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


def one_line(value: object) -> str:
    """A value's repr on one line, less the memory addresses that differ from run to run."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(value).split()))
