"""Mixed tables with a known graph."""

import networkx as nx
import numpy as np
import pandas as pd

BENDS = [lambda x: x, lambda x: np.tanh(2 * x), np.abs, lambda x: np.maximum(x, 0)]


def standardised(values):
    return (values - values.mean()) / (values.std() or 1.0)


def mixed_table(n_rows, seed, *, labels=0.5, bends=True, interactions=False, n_nodes=20):
    """Rows in shuffled columns, and the true graph, which has three arcs for every two nodes.

    A label has 2 to 4 states, by a softmax of its parents' effects. A number is the sum of its
    parents' effects and unit normal noise. Each effect is standardised, with a size between 0.4
    and 1. With bends, a number's effect is x, tanh 2x, |x| or max(x, 0), and three numbers in ten
    are seen through exp. With interactions, half of the nodes that have several parents also get the
    product of two effects. The model does not depend on the number of rows.
    """
    model, noise = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1])
    pairs = np.transpose(np.triu_indices(n_nodes, 1))
    truth = nx.empty_graph(n_nodes, nx.DiGraph)
    truth.add_edges_from(model.choice(pairs, 3 * n_nodes // 2, replace=False).tolist())
    is_label = model.permutation(n_nodes) < labels * n_nodes
    n_states = model.integers(2, 5, n_nodes)
    values, seen = {}, {}

    def sized(effect):
        return model.choice([-1, 1]) * model.uniform(0.4, 1) * standardised(effect)

    def effect(parent):
        if is_label[parent]:
            return sized(model.normal(size=n_states[parent])[values[parent]])
        return sized(BENDS[model.integers(4) if bends else 0](standardised(values[parent])))

    def predictor(node, interacts):
        effects = [effect(parent) for parent in truth.pred[node]]
        if interacts and len(effects) > 1:
            effects.append(sized(effects[0] * effects[1]))
        return sum(effects, np.zeros(n_rows))

    for node in range(n_nodes):
        interacts = interactions and model.random() < 0.5
        if is_label[node]:
            logits = np.array([predictor(node, interacts) for _ in range(n_states[node])])
            values[node] = (logits + noise.gumbel(size=logits.shape)).argmax(axis=0)
            seen[node] = np.array(list("abcd"))[values[node]]
        else:
            values[node] = predictor(node, interacts) + noise.normal(size=n_rows)
            is_skewed = bends and model.random() < 0.3
            seen[node] = np.exp(standardised(values[node])) if is_skewed else values[node]
    names = {node: f"x{number}" for node, number in enumerate(model.permutation(n_nodes))}
    data = pd.DataFrame({names[node]: seen[node] for node in seen})
    return data[[f"x{number}" for number in range(n_nodes)]], nx.relabel_nodes(truth, names)
