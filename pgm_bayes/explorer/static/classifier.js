// From the user's findings to a classifier's answer, as in model/mixture.py and model/pools.py.
// A finding is { state }, { number }, or undefined; they are listed by variable, the class first.

import { logProbability, logSumExp, normalised } from "./elimination.js";

// A finding that sums its variable out, even where a blank would be the state of being missing.
const UNKNOWN = {};

/** Findings as one network's states and numbers. In a classifier's row, a blank can be a state. */
export function nodeValues(network, findings, isRow) {
  return network.nodes.map((node) => {
    const finding = findings[node.variable];
    if (finding === undefined) return isRow && node.hasMissingState ? node.size - 1 : undefined;
    if (finding === UNKNOWN) return undefined;
    if (finding.state !== undefined) {
      return node.codes ? (node.codes[finding.state] ?? undefined) : finding.state;
    }
    return node.cuts ? node.cuts.filter((cut) => cut < finding.number).length : finding.number;
  });
}

/** Each value's log probability given those before it, times its exponent; as in weighted_attributes.py. */
function weightedLogProbability(network, values, exponents) {
  const known = values.map(() => undefined);
  let total = 0;
  let before = 0;
  for (const [node, exponent] of exponents) {
    if (values[node] === undefined) continue;
    known[node] = values[node];
    const after = logProbability(network, known);
    if (exponent > 0) total += exponent * difference(after, before);
    before = after;
  }
  return total;
}

function logJoint({ networks, classifier }, member, values) {
  const network = networks[member];
  const exponents = classifier.exponents?.[member];
  const logOf = exponents ? weightedLogProbability : logProbability;
  const classes = [...Array(network.nodes[0].size).keys()];
  return classes.map((state) => logOf(network, values[member].with(0, state), exponents));
}

function isPossible(logs) {
  return logs.some((log) => log > -Infinity);
}

/** The mean of the joints of the members that take part, up to a constant. */
function averaged(model, values) {
  const { networks, classifier } = model;
  const { nMembers, superParents } = classifier;
  const { gates, weights } = classifier.pool;
  const takesPart = (member) => {
    const node = superParents[member];
    if (weights?.[member] === 0) return false;
    if (!gates || node === null) return true;
    const value = values[member][node];
    return value !== undefined && (!networks[member].nodes[node].size || gates[member][value]);
  };
  const active = [...Array(nMembers).keys()].filter(takesPart);
  if (!active.length && networks.length > nMembers) active.push(nMembers);
  const joints = active.map((member) =>
    logJoint(model, member, values).map((log) => log + Math.log(weights?.[member] ?? 1)),
  );
  const classes = [...Array(networks[0].nodes[0].size).keys()];
  return classes.map((state) => logSumExp(joints.map((logs) => logs[state])));
}

function pooled({ powers, weights, sharpness, contrasts }, joints, floor) {
  const members = joints.map((logs, at) =>
    isPossible(logs) ? normalised(logs.map((log) => powers[at] * log)) : logs.map(() => 0),
  );
  const sum = (term) => members.reduce((total, posterior, at) => total + term(posterior, at), 0);
  return joints[0].map((_, state) => {
    const mean = sum((posterior, at) => weights[at] * posterior[state]);
    const contrast = contrasts ? sum((p, at) => contrasts[at] * Math.log(p[state] + floor)) : 0;
    return sharpness * Math.log(mean) + contrast;
  });
}

function tempered(logs, prior, power) {
  if (!isPossible(logs)) return prior;
  return normalised(
    logs.map((log, at) => Math.log(prior[at]) + power * (log - Math.log(prior[at]))),
  );
}

function stacked({ groups, prior, sharpness, variances }, joints, starValues, floor) {
  const lacks = (at) => at > 0 && starValues[at] === undefined;
  const lacking = variances.reduce((sum, variance, at) => sum + (lacks(at) ? variance : 0), 0);
  const total = prior.map(() => 0);
  let first = 0;
  for (const { weight, power, pooling } of groups) {
    const own = joints.slice(first, first + (pooling?.weights.length ?? 1));
    const share = first === 0 ? weight / (1 + lacking) ** 2 : weight;
    const posterior = tempered(pooling ? pooled(pooling, own, floor) : own[0], prior, power);
    for (const state of total.keys()) total[state] += share * posterior[state];
    first += own.length;
  }
  return tempered(total.map(Math.log), prior, sharpness).map(Math.log);
}

/** ln P(class, row) up to a constant, in the order of the classifier's labels. */
function classLogs(model, findings) {
  const { pool, contrastFloor, classFactors, classes } = model.classifier;
  const values = model.networks.map((network) => nodeValues(network, findings, true));
  const joints = () => model.networks.map((_, member) => logJoint(model, member, values));
  const combine = {
    one: () => joints()[0],
    mean: () => averaged(model, values),
    pooling: () => pooled(pool, joints(), contrastFloor),
    stacking: () => stacked(pool, joints(), values[0], contrastFloor),
  };
  const logs = combine[pool.kind]();
  const factor = (state) => Math.log(classFactors?.[state] ?? 1);
  return classes.map((state) => (state === null ? -Infinity : logs[state] + factor(state)));
}

function difference(first, second) {
  return first === second ? 0 : first - second;
}

/**
 * The class posterior, and what each finding adds to the log-odds of the likeliest class against
 * the next, as `explain` gives it. Null for a row that is impossible under every class.
 */
export function classify(model, findings) {
  const logs = classLogs(model, findings);
  if (!isPossible(logs)) return null;
  const [label, rival = label] = [...logs.keys()].sort((a, b) => difference(logs[b], logs[a]));
  const logOdds = (each) => difference(each[label], each[rival]);
  const contribution = (variable) => {
    const removed = model.variables[variable].hasMissingState ? UNKNOWN : undefined;
    return difference(logOdds(logs), logOdds(classLogs(model, findings.with(variable, removed))));
  };
  return { posterior: normalised(logs), label, rival, contribution };
}
