"""Random mixed networks, and their answers by enumerating settings and conditioning a normal."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
from scipy.stats import multivariate_normal

import pgm_bayes as pb


def mixed_table(seed, n_rows=400, n_discrete=2, n_continuous=4):
    """A random graph, and rows that depend on their parents in it."""
    rng = np.random.default_rng(seed)
    names = [f"d{at}" for at in range(n_discrete)] + [f"x{at}" for at in range(n_continuous)]
    graph = nx.DiGraph()
    graph.add_nodes_from(names)
    graph.add_edges_from(pair for pair in itertools.combinations(names, 2) if rng.random() < 0.5)
    columns = {}
    for name in names:
        signal = sum(rng.uniform(-1.5, 1.5) * columns[parent] for parent in graph.pred[name])
        values = signal + rng.normal(size=n_rows)
        columns[name] = values if name[0] == "x" else (values > np.median(values)).astype(int)
    return graph, pd.DataFrame(columns)[rng.permutation(names).tolist()]


def with_holes(data, share, seed=0):
    return data.mask(np.random.default_rng(seed).random(data.shape) < share)


def components(net):
    """Each setting of the discrete nodes, its probability, and the continuous nodes' normal."""
    graph = net.graph
    discrete = [node for node in net.nodes if node[0] != "x"]
    continuous = [node for node in net.nodes if node[0] == "x"]
    for states in itertools.product(*(net.states[node] for node in discrete)):
        setting = dict(zip(discrete, states))
        rows = {node: _row(net.cpt(node), setting) for node in net.nodes}
        probability = np.prod([rows[node][setting[node]] for node in discrete])
        slopes = pd.DataFrame(0.0, continuous, continuous)
        for parent, child in graph.subgraph(continuous).edges:
            slopes.loc[child, parent] = rows[child][parent]
        mixing = np.linalg.inv(np.eye(len(continuous)) - slopes.to_numpy())
        mean = mixing @ [rows[node]["intercept"] for node in continuous]
        root = mixing * [rows[node]["std"] for node in continuous]
        yield setting, probability, pd.Series(mean, continuous), root @ root.T


def _row(table, setting):
    if len(table) == 1:
        return table.iloc[0]
    key = tuple(setting[name] for name in table.index.names)
    return table.loc[key if len(key) > 1 else key[0]]


def enumerated(net, given):
    """The evidence's log density, and each node's probabilities or mean and deviation."""
    weights, settings, means, variances = [], [], [], []
    for setting, probability, mean, covariance in components(net):
        if any(given.get(node, state) != state for node, state in setting.items()):
            continue
        seen = mean.index.isin(list(given))
        values = np.array([given[node] for node in mean.index[seen]], float)
        if seen.any():
            among = covariance[np.ix_(seen, seen)]
            probability *= multivariate_normal(mean[seen], among).pdf(values)
            gain = covariance[:, seen] @ np.linalg.inv(among)
            mean = mean + gain @ (values - mean[seen].to_numpy())
            covariance = covariance - gain @ covariance[seen]
        weights.append(probability)
        settings.append(setting)
        means.append(mean)
        variances.append(covariance.diagonal())
    shares = np.array(weights) / sum(weights)
    means = pd.DataFrame(means)
    mean = shares @ means
    deviation = np.sqrt((shares @ ((means - mean) ** 2 + np.array(variances))).clip(0))
    answers = {node: [mean[node], deviation[node]] for node in means}
    for node in settings[0]:
        answers[node] = [shares @ [each[node] == s for each in settings] for s in net.states[node]]
    return np.log(sum(weights)), answers


def mixed_network(seed, **sizes):
    graph, data = mixed_table(seed, **sizes)
    return pb.fit_network(graph, data, numeric="linear"), data
