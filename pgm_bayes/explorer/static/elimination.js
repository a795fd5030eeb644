// Exact posteriors by variable elimination, in the order that Python planned (page_model.py).
// A factor is { scope, logs }: some unobserved nodes, and logarithms with the last node running fastest.

import { conditionBlock } from "./gaussian.js";

export function logSumExp(logs) {
  const top = logs.reduce((a, b) => Math.max(a, b), -Infinity);
  if (top === -Infinity) return top;
  return top + Math.log(logs.reduce((sum, log) => sum + Math.exp(log - top), 0));
}

export function normalised(logs) {
  const top = logs.reduce((a, b) => Math.max(a, b), -Infinity);
  const weights = Array.from(logs, (log) => Math.exp(log - top));
  const total = weights.reduce((a, b) => a + b, 0);
  return weights.map((weight) => weight / total);
}

/**
 * Evidence by node, with the factors that it leaves.
 * A value is a state, a number, { states } for one of several, or an interval { low, high }.
 */
class Question {
  constructor(network, values) {
    this.network = network;
    this.values = values;
    this.sizes = network.nodes.map((node) => node.size);
    this.rank = new Map(network.order.map((node, rank) => [node, rank]));
    // A node with one state is in no order, and counts as observed.
    this.states = this.sizes.map((size, at) => {
      if (size === 1) return 0;
      return typeof values[at] === "number" ? values[at] : undefined;
    });
  }

  cells(scope) {
    return scope.reduce((n, node) => n * this.sizes[node], 1);
  }

  /** A factor with the entries that `logOf` gives for each joint state of some nodes. */
  factor(nodes, logOf) {
    const scope = nodes.filter((node) => this.states[node] === undefined);
    const logs = new Float64Array(this.cells(scope));
    const states = Object.fromEntries(nodes.map((node) => [node, this.states[node] ?? 0]));
    for (let cell = 0; cell < logs.length; cell++) {
      logs[cell] = logOf(states, cell);
      for (
        let at = scope.length - 1;
        at >= 0 && ++states[scope[at]] === this.sizes[scope[at]];
        at--
      ) {
        states[scope[at]] = 0;
      }
    }
    return { scope, logs };
  }

  tableFactor(at) {
    const { parents, table } = this.network.nodes[at];
    const family = [...parents, at];
    const place = (states) =>
      family.reduce((cell, node) => cell * this.sizes[node] + states[node], 0);
    const allowed = this.values[at]?.states;
    return this.factor(family, (states) =>
      allowed && !allowed.includes(states[at]) ? -Infinity : Math.log(table[place(states)]),
    );
  }

  blockFactor(block) {
    const moments = [];
    const factor = this.factor(block.scope, (states, cell) => {
      const found = conditionBlock(this.network, block, states, this.values);
      moments[cell] = found.moments;
      return found.logDensity;
    });
    return { ...factor, block, moments };
  }

  /** For each cell of a scope, the cell of a part of it that has the same states. */
  projection(scope, part) {
    const places = new Int32Array(this.cells(scope));
    let filled = 1;
    for (const node of scope.toReversed()) {
      const at = part.indexOf(node);
      const stride = at < 0 ? 0 : this.cells(part.slice(at + 1));
      for (let cell = filled; cell < filled * this.sizes[node]; cell++) {
        places[cell] = places[cell - filled] + stride;
      }
      filled *= this.sizes[node];
    }
    return places;
  }

  multiply(factors) {
    const scope = [...new Set(factors.flatMap((factor) => factor.scope))];
    const logs = new Float64Array(this.cells(scope));
    for (const factor of factors) {
      const places = this.projection(scope, factor.scope);
      for (let cell = 0; cell < logs.length; cell++) logs[cell] += factor.logs[places[cell]];
    }
    return { scope, logs };
  }

  /** Sum out all but some nodes. */
  sumTo(factor, scope) {
    const places = this.projection(factor.scope, scope);
    const tops = new Float64Array(this.cells(scope)).fill(-Number.MAX_VALUE);
    const sums = new Float64Array(tops.length);
    for (let cell = 0; cell < places.length; cell++) {
      tops[places[cell]] = Math.max(tops[places[cell]], factor.logs[cell]);
    }
    for (let cell = 0; cell < places.length; cell++) {
      sums[places[cell]] += Math.exp(factor.logs[cell] - tops[places[cell]]);
    }
    return { scope, logs: sums.map((sum, cell) => Math.log(sum) + tops[cell]) };
  }

  /** Eliminate every node. Gives each node's bucket of factors, and ln P(evidence). */
  eliminate(factors) {
    const buckets = this.network.order.map(() => []);
    let logEvidence = 0;
    const file = (factor) => {
      if (factor.scope.length) {
        buckets[Math.min(...factor.scope.map((node) => this.rank.get(node)))].push(factor);
      } else logEvidence += factor.logs[0];
    };
    factors.forEach(file);
    this.network.order.forEach((node, rank) => {
      if (!buckets[rank].length) return;
      const product = this.multiply(buckets[rank]);
      const message = this.sumTo(
        product,
        product.scope.filter((other) => other !== node),
      );
      file({ ...message, sender: rank });
    });
    return { buckets, logEvidence };
  }
}

/** ln P(evidence), from the observed nodes and their ancestors: the other tables sum to one. */
export function logProbability(network, values) {
  const question = new Question(network, values);
  const isObserved = (at) => values[at] !== undefined;
  const blocks = network.blocks.filter((block) => block.nodes.some(isObserved));
  const discrete = [...network.nodes.keys()].filter((at) => network.nodes[at].size);
  const needed = new Set([
    ...discrete.filter(isObserved),
    ...blocks.flatMap((block) => block.scope),
  ]);
  for (const at of needed) for (const parent of network.nodes[at].parents) needed.add(parent);
  const factors = [...needed].map((at) => question.tableFactor(at));
  factors.push(...blocks.map((block) => question.blockFactor(block)));
  return question.eliminate(factors).logEvidence;
}

/**
 * Each node's posterior: its states' probabilities, or { mean, std }. Null for impossible evidence.
 * `logWeights` are added to the states of the first node.
 */
export function posteriors(network, values, logWeights = null) {
  const question = new Question(network, values);
  const discrete = [...network.nodes.keys()].filter((at) => network.nodes[at].size);
  const blockFactors = network.blocks.map((block) => rescaled(question.blockFactor(block)));
  const factors = [...discrete.map((at) => question.tableFactor(at)), ...blockFactors];
  if (logWeights) factors.push(question.factor([0], (states) => logWeights[states[0]]));
  const { buckets, logEvidence } = question.eliminate(factors);
  if (logEvidence === -Infinity) return null;

  const found = question.sizes.map((size, at) =>
    Array.from({ length: size }, (_, state) => Number(state === question.states[at])),
  );
  const settings = new Map();
  const returned = [];
  for (let rank = buckets.length - 1; rank >= 0; rank--) {
    if (!buckets[rank].length) continue;
    const belief = question.multiply([...buckets[rank], ...(returned[rank] ?? [])]);
    const node = network.order[rank];
    found[node] = normalised(question.sumTo(belief, [node]).logs);
    for (const factor of buckets[rank].filter((each) => each.block || "sender" in each)) {
      const { scope, logs } = question.sumTo(belief, factor.scope);
      if (factor.block) settings.set(factor, normalised(logs));
      // What goes back is the belief divided by the message that came, with 0 / 0 = 0.
      else
        returned[factor.sender] = [
          { scope, logs: logs.map((log, at) => divided(log, factor.logs[at])) },
        ];
    }
  }
  for (const factor of blockFactors) {
    factor.block.nodes.forEach((node, place) => {
      found[node] = mixed(
        factor.moments.map((each) => each[place]),
        settings.get(factor) ?? [1],
      );
    });
  }
  return found;
}

/** A far number's log density is so large that adding it would round every other factor away. */
function rescaled(factor) {
  const top = factor.logs.reduce((a, b) => Math.max(a, b), -Number.MAX_VALUE);
  return { ...factor, logs: factor.logs.map((log) => log - top) };
}

function divided(log, by) {
  return by === -Infinity ? by : log - by;
}

/** The mean and deviation of a mixture. */
function mixed(components, weights) {
  const average = (of) => components.reduce((sum, each, at) => sum + weights[at] * of(each), 0);
  const first = components[0].mean;
  const mean = first + average((each) => each.mean - first);
  return { mean, std: Math.sqrt(average((each) => each.variance + (each.mean - mean) ** 2)) };
}
