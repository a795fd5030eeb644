// A block of continuous nodes, for one setting of their discrete parents.

import { LOG_ROOT_TWO_PI, truncatedNormal } from "./normal.js";

// Below this correlation, two nodes count as independent.
const UNRELATED = 1e-9;

function dot(a, b) {
  return a.reduce((sum, value, at) => sum + value * b[at], 0);
}

/** target += factor × other */
function addMultiple(target, factor, other) {
  for (let at = 0; at < target.length; at++) target[at] += factor * other[at];
}

/**
 * The log density of the observed values, and every node's mean and variance given them.
 *
 * Each node is its mean plus `loads` times independent standard normals. Observing a node projects
 * its loads out of the others', which keeps its precision where columns are nearly collinear.
 */
export function conditionBlock(network, block, states, values) {
  const normals = new Map();
  block.nodes.forEach((at, place) => {
    const { parents, regressors, table } = network.nodes[at];
    const setting = parents.reduce((row, p) => row * network.nodes[p].size + states[p], 0);
    const width = regressors.length + 2;
    const [intercept, ...slopes] = table.slice(setting * width, (setting + 1) * width);
    const normal = { mean: intercept, loads: new Float64Array(block.nodes.length) };
    normal.loads[place] = slopes.pop();
    regressors.forEach((parent, slot) => {
      normal.mean += slopes[slot] * normals.get(parent).mean;
      addMultiple(normal.loads, slopes[slot], normals.get(parent).loads);
    });
    normals.set(at, normal);
  });

  let logDensity = 0;
  for (const at of block.nodes.filter((node) => typeof values[node] === "number")) {
    const observed = normals.get(at);
    normals.delete(at);
    const variance = dot(observed.loads, observed.loads);
    const residual = values[at] - observed.mean;
    if (variance === 0) {
      logDensity += residual === 0 ? 0 : -Infinity; // An intervention has set this node.
      continue;
    }
    logDensity -= (0.5 * residual ** 2) / variance + 0.5 * Math.log(variance) + LOG_ROOT_TWO_PI;
    for (const other of normals.values()) {
      const slope = dot(other.loads, observed.loads) / variance;
      other.mean += slope * residual;
      addMultiple(other.loads, -slope, observed.loads);
    }
  }
  const moments = new Map(
    block.nodes.map((at) => {
      const normal = normals.get(at);
      if (!normal) return [at, { mean: values[at], variance: 0 }];
      return [at, { mean: normal.mean, variance: dot(normal.loads, normal.loads) }];
    }),
  );
  logDensity += conditionOnIntervals(normals, moments, values);
  return { logDensity, moments: [...moments.values()] };
}

/**
 * Update the moments for the nodes that lie in intervals, and give the intervals' log probability.
 * As in evidence/intervals.py, those nodes must be independent, so each is a truncated normal.
 */
function conditionOnIntervals(normals, moments, values) {
  const bounded = [...normals.keys()].filter((node) => values[node] !== undefined);
  let logMass = 0;
  for (const node of bounded) {
    const { mean, loads } = normals.get(node);
    const { low, high } = values[node];
    const std = Math.sqrt(dot(loads, loads));
    if (std === 0) {
      logMass += low < mean && mean <= high ? 0 : -Infinity;
      continue;
    }
    const truncated = truncatedNormal((low - mean) / std, (high - mean) / std);
    logMass += truncated.logMass;
    for (const [other, normal] of normals) {
      const slope = dot(normal.loads, loads) / std;
      const isRelated = Math.abs(slope) > UNRELATED * Math.sqrt(dot(normal.loads, normal.loads));
      if (other !== node && bounded.includes(other) && isRelated) {
        throw new RangeError(
          "Two intervals on numbers that depend on each other have no exact answer.",
        );
      }
      const moment = moments.get(other);
      moment.mean += slope * truncated.mean;
      moment.variance = Math.max(moment.variance + slope ** 2 * (truncated.variance - 1), 0);
    }
  }
  return logMass;
}
