"""A network or a classifier as one HTML page, which loads nothing and needs no Python."""

import base64
import hashlib
import json
from typing import Any

from pgm_bayes.classifiers.contract.classifier import BayesClassifier, state_of
from pgm_bayes.classifiers.contract.ranges import readings
from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError, TooLargeError
from pgm_bayes.explorer import geometry
from pgm_bayes.explorer.page_model import (
    classifier_data,
    networks_data,
    used_names,
    variable,
    varies,
    words_data,
)
from pgm_bayes.explorer.scene import place
from pgm_bayes.explorer.scripts import bundle
from pgm_bayes.model.network import Network
from pgm_bayes.model.word_network import with_words
from pgm_bayes.plotting import mixtures, views
from pgm_bayes.plotting.fonts import printable
from pgm_bayes.plotting.layout import Space
from pgm_bayes.plotting.scene import Scene
from pgm_bayes.plotting.signs import SYMBOLS
from pgm_bayes.runtime.html import render_template

MOST_VARIABLES = 2000
_SPACE = Space(900.0, 620.0)


def page_html(source: Any) -> str:
    """The page of a network or a fitted classifier."""
    if not isinstance(source, Network | BayesClassifier):
        raise PgmBayesError(
            "An .html file holds a network, a fitted classifier or a comparison. "
            "A graph has no probabilities: use fit_network first."
        )
    script = bundle("page.js")
    return render_template(
        "explorer/static/page.html.jinja",
        model=page_data(source),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def page_data(source: Network | BayesClassifier) -> dict[str, Any]:
    """The tables, the elimination orders and the picture. It holds no counts and no rows."""
    if isinstance(source, Network):
        columns, networks, classifier = list(source.columns), [source], None
        title = f"A Bayesian network of {len(source.nodes):,} nodes"
    else:
        model = state_of(source)
        networks = [*model.mixture.networks, *model.mixture.pool.spare_networks]
        networks[0] = with_words(networks[0], model.mixture.words)
        columns, classifier = list(model.schema.used), classifier_data(model, source.costs)
        title = f"{type(source).__name__}: predicting {printable(model.target)}"
    bags = list(networks[0].core.words.values())
    columns += [bag.column for bag in bags]
    if len(columns) > MOST_VARIABLES:
        raise TooLargeError(
            f"A page takes at most {MOST_VARIABLES:,} variables, and this model has {len(columns):,}."
        )
    tables = networks_data(networks, columns)
    words = words_data(bags, columns)
    is_single = len(networks) == 1 and not (classifier and classifier["isBoostedStar"])
    scene = _with_bars(networks[0]) if is_single else _summary(source)
    own = dict(networks[0].schema) if is_single else {}
    if not isinstance(source, Network):
        views.mark_exponents(scene, state_of(source).mixture.exponents)
    place(scene, own, _SPACE)
    number = {column.name: at for at, column in enumerate(columns)}
    variables = _variables(source, networks, [own.get(column.name, column) for column in columns])
    form = [(fields["name"], fields["kind"], fields["states"]) for fields in variables]
    return {
        "title": title,
        "variables": variables,
        "networks": tables,
        "words": words,
        "classifier": classifier,
        "hasSetPrior": _has_set_prior(source, networks[0]),
        "takesIntervals": is_single and networks[0].training == "generative",
        # A browser keeps the entries under this, so they never fill the form of another model.
        "formKey": hashlib.sha256(json.dumps(form).encode()).hexdigest(),
        # The one variable that has a posterior, if the tables were trained for it.
        "trainedFor": networks[0].target if networks[0].training == "discriminative" else None,
        "picture": {
            "boxes": geometry.boxes(scene, own),
            "curves": geometry.curves(scene),
            "arcs": [arc.style for arc in scene.arcs],
            "nodes": [
                {
                    "style": node.style,
                    "variable": number.get(name),
                    "labels": [scene.shortened(printable(state)) for state in own[name].states]
                    if is_single
                    else None,
                }
                for name, node in scene.nodes.items()
            ],
            "key": [_in_words(*entry) for entry in scene.key if entry[2] != "class"],
        },
    }


def _in_words(kind: str, style: str, meaning: str) -> str:
    """An entry of the key. The page draws no sample beside it, so it names what is meant."""
    samples = {"sign": SYMBOLS.get(style), "line": "no arrowhead:", "arc": "arrow:"}
    return f"{samples.get(kind, '')} {meaning}".strip()


def _variables(
    source: Network | BayesClassifier, networks: list[Network], columns: list[Column]
) -> list[dict[str, Any]]:
    """Each column as the form asks for it."""
    variables = {column.name: variable(column) | {"isAsked": True} for column in columns}
    for network in networks:  # A number that the members cut may have a state for its blanks.
        for column in network.columns:
            variables[column.name]["hasMissingState"] |= column.missing_state
    if isinstance(source, Network):
        used = {column.name for column in columns if varies(column)}
    else:
        model = state_of(source)
        used = used_names(model.mixture)
        for column in columns:  # No row that a classifier is given has these.
            variables[column.name]["isAsked"] = not column.hidden and column.name != model.target
        continuous = [column.name for column in model.schema.used if not column.discrete]
        for name, (near, plausible, stand_ins) in readings(model.mixture, continuous).items():
            reading = {"near": near, "plausible": plausible, "standIns": stand_ins}
            variables[name]["reading"] = reading
    return [fields | {"isUsed": name in used} for name, fields in variables.items()]


def _has_set_prior(source: Network | BayesClassifier, network: Network) -> bool:
    """Whether the classes' shares were given, and not counted."""
    if network.fit_record is not None and network.fit_record.has_class_prior:
        return True
    if isinstance(source, Network):
        return False
    if state_of(source).mixture.class_factors is not None:
        return True
    return network.fit_record is None and source.class_prior is not None


def _with_bars(network: Network) -> Scene:
    scene = views.structure(network.graph)
    schema = network.schema
    for name, marginal in views.posteriors_to_show(network, None).items():
        views.fill(scene.nodes[name], marginal, schema[name], False, views.likeliest(marginal))
    if network.training == "discriminative":
        scene.key.append(views.TRAINED_KEY)
    return scene


def _summary(model: Any) -> Scene:
    """A mixture has no one posterior for an attribute, so its picture has no bars."""
    if model.networks_[0].super_parent is None:
        return mixtures.summary(mixtures.member_frequencies(model))
    return mixtures.super_parent_summary(model.target_, model.networks_[0].nodes[1:])
