"""Classifiers as JSON values. Loading never imports a user's code."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import pgm_bayes
from pgm_bayes.classifiers.contract.classifier import BayesClassifier
from pgm_bayes.classifiers.contract.fitted_state import FittedState
from pgm_bayes.classifiers.contract.inputs import class_array
from pgm_bayes.classifiers.contract.predicting import set_state, state_of
from pgm_bayes.counting.cross_products import CrossProducts, pair_regressions
from pgm_bayes.counting.earlier_rows import kept_slots
from pgm_bayes.counting.packed_tallies import narrowed
from pgm_bayes.data.column import Column
from pgm_bayes.data.schema import Schema
from pgm_bayes.data.weights import WeightTotal
from pgm_bayes.errors import warn
from pgm_bayes.io.labels import label_from_json, label_to_json
from pgm_bayes.io.saved.networks import (
    ColumnNumbers,
    network_from_json,
    network_to_json,
    numbered_item,
)
from pgm_bayes.io.saved.pools import pooling_from_json, stacking_from_json, stacking_to_json
from pgm_bayes.io.saved.values import (
    array_from_json,
    array_to_json,
    expect,
    require,
    value_from_json,
    value_to_json,
)
from pgm_bayes.learning.scoring.options import Scoring
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.structures.constraints import NamedConstraints

# A file can name these classes and no others.
CLASSIFIERS = (
    "NaiveBayes",
    "SPODE",
    "TAN",
    "AODE",
    "NetworkClassifier",
    "KDB",
    "NetworkEnsemble",
    "AutoClassifier",
)
USERS_OWN = "BayesClassifier"
# A reader of version 1 refuses these, so they are written only where they are not at the default.
LATER_SETTINGS = {"any_parent": False, "bins": None, "training": "generative", "class_prior": None}


def classifier_to_json(model: BayesClassifier, numbers: ColumnNumbers) -> dict[str, Any]:
    """A fitted classifier. A user's own is saved with the settings that all classifiers share."""
    kind = _kind_of(model)
    state = state_of(model)
    mixture = state.mixture
    factors = mixture.class_factors
    defaults = getattr(pgm_bayes, kind)().get_params(deep=False)
    names = [n for n in defaults if n not in LATER_SETTINGS or n in _later_settings(model)]
    return {
        "kind": kind,
        "settings": {name: _setting_to_json(model, name) for name in names},
        "classes": [label_to_json(label) for label in state.classes.tolist()],
        "inputs": [label_to_json(name) for name in state.inputs],
        "named": state.named,
        "schema": [numbers.number(column) for column in state.schema.values()],
        "networks": [network_to_json(network, numbers) for network in mixture.networks],
        "gates": mixture.gates and [gate.tolist() for gate in mixture.gates],
        "fallback": mixture.fallback and network_to_json(mixture.fallback, numbers),
        "pooling": mixture.pooling and mixture.pooling._asdict(),
        "tallies": mixture.tallies and [array_to_json(tally) for tally in mixture.tallies],
        **({"stacking": stacking_to_json(mixture.stacking)} if mixture.stacking else {}),
        **({} if factors is None else {"class_factors": factors.tolist()}),
        **({"weight_total": list(mixture.given)} if mixture.given else {}),
        **(
            {"cross_products": list(map(array_to_json, mixture.cross_products))}
            if mixture.cross_products
            else {}
        ),
    }


def _kind_of(model: BayesClassifier) -> str:
    """The class of ours that chooses graphs as this model does, if there is one."""
    for name in CLASSIFIERS:
        ours = getattr(pgm_bayes, name)
        hooks = ("choose_graphs", "_choose_dags")
        if isinstance(model, ours) and all(
            getattr(type(model), hook) is getattr(ours, hook) for hook in hooks
        ):
            return name
    return USERS_OWN


def _setting_to_json(model: BayesClassifier, name: str) -> Any:
    value = getattr(model, name)
    if name == "criterion" and callable(value):
        warn("No file holds a function. To fit the loaded model again, set its criterion first.")
        return Scoring(value).name
    return value_to_json(value)


def classifier_from_json(document: dict[str, Any], columns: list[Column]) -> BayesClassifier:
    """The inverse of `classifier_to_json`."""
    settings = {name: value_from_json(value) for name, value in document["settings"].items()}
    model = getattr(pgm_bayes, document["kind"])(**settings)
    model._check_parameters()
    mixture = _mixture(document, columns, model.ddof)
    schema = Schema(numbered_item(columns, number, "column") for number in document["schema"])
    for network in filter(None, [*mixture.networks, mixture.fallback]):
        has_class = network.columns[0] == schema.used[0] and network.target == 0
        require(has_class, "a member lacks the class")
        for column in network.columns:  # Or else a code could point outside a table.
            shared = schema[column.name]
            fits = shared == column or (
                shared.kind == "gaussian" and column.kind in ("bins", "linear")
            )
            require(fits, "a member does not fit the schema")
    classes = [label_from_json(label) for label in document["classes"]]
    inputs = [label_from_json(name) for name in document["inputs"]]
    distinct = len(set(classes)) == len(classes) and len(set(inputs)) == len(inputs)
    require(
        distinct and not set(classes).isdisjoint(schema.used[0].states),
        "the classes or inputs are wrong",
    )
    set_state(
        model, FittedState(schema, mixture, class_array(classes), inputs, bool(document["named"]))
    )
    return model


def _mixture(document: dict[str, Any], columns: list[Column], ddof: float) -> Mixture:
    networks = [network_from_json(network, columns, ddof) for network in document["networks"]]
    mixture = Mixture(networks)
    if document["gates"] is not None:
        mixture.gates = [np.array(gate, bool) for gate in document["gates"]]
        mixture.fallback = network_from_json(document["fallback"], columns, ddof)
        sizes = [(network.columns[network.super_parent or 0].n_states,) for network in networks]
        require([gate.shape for gate in mixture.gates] == sizes, "the gates do not fit the members")
    if document["pooling"] is not None:
        mixture.pooling = pooling_from_json(document["pooling"])
    n_classes = networks[0].columns[0].n_states
    if document["kind"] == "AutoClassifier":
        mixture.stacking = stacking_from_json(
            document["stacking"], n_classes, len(networks[0].columns)
        )
    require(len(mixture.weights) == len(networks), "the members' weights are wrong")
    if "class_factors" in document:
        factors = mixture.class_factors = np.array(document["class_factors"], float)
        is_valid = factors.shape == (n_classes,) and 0 <= factors.min() <= factors.max() < np.inf
        require(is_valid and factors.any(), "the factors of the class prior are wrong")
    if "weight_total" in document:
        given = mixture.given = WeightTotal(*map(float, document["weight_total"]))
        require(all(0 < n < np.inf for n in given) and given.unit > 0, "the total weight is wrong")
    if document.get("tallies"):
        mixture.tallies = [narrowed(array_from_json(tally)) for tally in document["tallies"]]
        record = networks[0].fit_record
        slots = kept_slots(networks[0].columns, record.statistics if record else ())
        shapes = [(slots[0], n, sum(slots)) for n in slots[1:]]
        fits = [tally.shape for tally in mixture.tallies] == shapes
        require(
            fits and all(tally.min() >= 0 for tally in mixture.tallies),
            "the counts of pairs do not fit the network",
        )
        mixture.cross_products = _cross_products(
            document.get("cross_products", ()), networks[0].columns, slots
        )
    return mixture


def _cross_products(
    stored: Any, columns: Sequence[Column], slots: list[int]
) -> list[CrossProducts] | None:
    regressions = pair_regressions(columns)
    problem = "the cross-products do not fit the network"
    require(len(stored) == len(regressions), problem)
    found = []
    for value, (scope, linear) in zip(stored, regressions):
        kept = expect(
            CrossProducts.from_array(array_from_json(value), len(linear)),
            CrossProducts,
            "cross-products",
        )
        require(kept.weight.shape == tuple(slots[at] for at in scope), problem)
        found.append(kept)
    return found or None


def needs_version_2(model: BayesClassifier) -> bool:
    """Whether a reader of version 1 would refuse the classifier, columns apart."""
    return (
        _kind_of(model) in (USERS_OWN, "AutoClassifier")
        or model.numeric == "linear"
        or any(... in tier for tier in NamedConstraints(tiers=getattr(model, "tiers", None)).tiers)
        or bool(_later_settings(model))
        or not set(model.classes_.tolist()) <= set(model.schema_.used[0].states)
    )


def _later_settings(model: BayesClassifier) -> list[str]:
    values = {name: getattr(model, name) for name in LATER_SETTINGS}
    return [
        name
        for name, default in LATER_SETTINGS.items()
        if not (isinstance(values[name], type(default)) and values[name] == default)
    ]
