"""The model that was opened, and all of it that must outlast an edit: its class prior, weights and costs."""

import copy
from dataclasses import replace
from typing import Any

import networkx as nx

from pgm_bayes.classifiers.contract.classifier import BayesClassifier, set_state, state_of
from pgm_bayes.classifiers.contract.decisions import ClassPrior, FittedState, with_class_prior
from pgm_bayes.classifiers.network_classifier import NetworkClassifier
from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.schema import Schema
from pgm_bayes.learning.tables.counted import Estimator
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.model.network import Network
from pgm_bayes.model.pools import plain_pool


class OpenedModel:
    """A copy of a classifier or a network. A graph has neither `fitted` nor `networks`."""

    def __init__(self, source: Any) -> None:
        self.classifier: BayesClassifier | None = None
        self.fitted: FittedState | None = None
        self.networks: list[Network] = []
        self.class_prior: ClassPrior | None = None
        if isinstance(source, BayesClassifier):
            self.classifier = copy.copy(source)
            self.fitted = copy.deepcopy(state_of(source))
            self.networks = list(self.fitted.mixture.networks)
            self.class_prior = source.class_prior
        elif isinstance(source, Network):
            self.networks = [copy.deepcopy(source)]
            if source.fit_record is not None and source.fit_record.has_class_prior:
                self.class_prior = dict(zip(source.columns[0].states, source.tables[0].tolist()))

    def estimator_of(self, network: Network) -> Estimator | None:
        """What counted a network's tables, if it is the classifier's own network."""
        if self.classifier is None or network is not self.networks[0]:
            return None
        tables = self.classifier.choose_tables()
        return tables if isinstance(tables, Estimator) else None

    def around(self, counted: Network, counter: Counter) -> tuple[Network, FittedState | None]:
        """A network that was counted afresh, under the class prior; and the classifier that it makes."""
        mixture = Mixture([counted], plain_pool(1))
        if self.class_prior is not None:
            assert counted.fit_record is not None
            alpha = counted.fit_record.prior.alpha
            mixture = with_class_prior(mixture, self.class_prior, counter, alpha)
        if self.fitted is None:
            return mixture.networks[0], None
        schema = self.fitted.schema
        if counted.columns != self.networks[0].columns:
            schema = Schema({**schema, **counted.schema}.values())
        old = self.fitted.mixture
        mixture = replace(mixture, exponents=old.exponents, ranges=old.ranges)
        return mixture.networks[0], replace(self.fitted, schema=schema, mixture=mixture)

    def classifier_of(self, fitted: FittedState) -> BayesClassifier:
        """A fitted classifier for the user to keep. With other arcs, a TAN is a TAN no more."""
        assert self.classifier is not None
        classifier = copy.copy(self.classifier)
        network, first = fitted.mixture.networks[0], self.networks[0]
        if network.training != first.training or set(network.graph.edges) != set(first.graph.edges):
            graph = nx.DiGraph()
            graph.add_nodes_from(network.nodes)
            graph.add_edges_from(network.graph.edges)
            shared = {name: getattr(classifier, name) for name in BayesClassifier().get_params()}
            shared["training"] = network.training
            classifier = NetworkClassifier(graph, **shared)
        set_state(classifier, copy.deepcopy(fitted))
        return classifier


def with_edited_network(fitted: FittedState | None, network: Network) -> FittedState | None:
    """A classifier of one network, after an entry was typed. No count of it holds any more."""
    if fitted is None:
        return None
    old = fitted.mixture
    mixture = Mixture([network], old.pool, old.class_factors, old.exponents, old.ranges)
    return replace(fitted, mixture=mixture)
