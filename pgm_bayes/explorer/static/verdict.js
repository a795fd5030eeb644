// The page's answer and its reasons, as items for panel.js.

import { byShare, figure, likeliest, momentTexts, percentage } from "./figures.js";

const MOST_ROWS = 100;
// Up to so many classes keep their places. More are ranked, so that the leaders are in sight.
const FEW_CLASSES = 4;
const MOST_COSTS = 4;
const MOST_CHANGES = 12;
// A smaller change would not show in a percentage.
const LEAST_CHANGE = 0.0005;
const TIE = 1e-9;
const METHODS = {
  shapley: "Shapley values: each value's fair share of the move from the prior's log-odds.",
  removal:
    "What each value adds to all the others, so values that repeat one another get little. " +
    "These are not Shapley values: for those of this row, ask in Python.",
};

function headingItem(text) {
  return { kind: "heading", text };
}

function noteItem(text) {
  return { kind: "note", text };
}

function rowItem(text, figureText, share = null) {
  return { kind: "row", text, figure: figureText, share, buttons: [] };
}

function shareRows(labels, shares, order) {
  const rows = order.map((state) =>
    rowItem(labels[state], percentage(shares[state]), shares[state]),
  );
  const nLeft = shares.length - order.length;
  return nLeft ? [...rows, noteItem(`And ${nLeft} less likely.`)] : rows;
}

function leaderText(name, labels, shares) {
  const [first, second] = byShare(shares);
  if (shares[first] - shares[second] < TIE) return `${name}: a tie`;
  return `${name}: ${shares[first] === 1 ? "" : "most likely "}${labels[first]}`;
}

function priorNote(labels, shares) {
  const listed = labels.map((label, state) => `${label} ${percentage(shares[state])}`).join(", ");
  const ending = labels.length > FEW_CLASSES ? "." : `: ${listed}.`;
  return noteItem(`The class prior was set, not learned from the data${ending}`);
}

function thresholdNote(labels, { posterior, label, threshold }) {
  const side = ["below", "at", "above"][Math.sign(posterior[label] - threshold) + 1];
  return noteItem(
    `${labels[label]}, at ${percentage(posterior[label])}, is ${side} the threshold of ` +
      `${percentage(threshold)} that the costs of mistakes set.`,
  );
}

/** The costs that differ from the usual 1 for a mistake, and 0 otherwise. */
function costNotes(labels, costs) {
  const unusual = costs.flatMap((row, truth) =>
    row.flatMap((cost, decided) =>
      cost === Number(truth !== decided)
        ? []
        : [`Deciding ${labels[decided]} when it is ${labels[truth]} costs ${figure(cost, 0)}.`],
    ),
  );
  if (unusual.length > MOST_COSTS) return [];
  const hasUsual = costs.some((row, truth) =>
    row.some((cost, decided) => cost === 1 && truth !== decided),
  );
  return [noteItem([...unusual, hasUsual ? "Any other mistake costs 1." : ""].join(" "))];
}

/** A classifier's decision, what it rests on, and the class posterior. */
export function decisionItems({ classifier, variables, hasSetPrior }, verdict, prior) {
  const { labels, costs } = classifier;
  const { posterior, label } = verdict;
  const { name } = variables[0];
  const ranked = [label, ...byShare(posterior).filter((other) => other !== label)];
  const order = labels.length > FEW_CLASSES ? ranked.slice(0, MOST_ROWS) : [...labels.keys()];
  return [
    headingItem(costs ? `${name}: decide ${labels[label]}` : leaderText(name, labels, posterior)),
    ...(costs ? [thresholdNote(labels, verdict)] : []),
    ...(hasSetPrior ? [priorNote(labels, prior.posterior)] : []),
    ...shareRows(labels, posterior, order),
    ...(costs ? costNotes(labels, costs) : []),
  ];
}

/** The log-odds of the decision against its rival: the prior's, and what each value adds. */
export function reasonItems(
  { classifier, variables },
  { label, rival, threshold },
  explanation,
  prior,
) {
  const parts = [
    ...explanation.variables.map((variable, place) => [
      variables[variable].name,
      explanation.parts[place],
    ]),
    ...explanation.words.map(({ variable, word, part }) => [
      `${variables[variable].name}: ${word}`,
      part,
    ]),
  ].sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
  if (!parts.length)
    return [noteItem("What speaks for the answer, and against it, will show here.")];
  const [ofLabel, ofRival] = [label, rival].map((state) => prior.posterior[state]);
  const priorOdds = ofLabel === ofRival ? 0 : Math.log(ofLabel / ofRival);
  const given = [["(the prior)", priorOdds]];
  // Between two classes the costs are one more term, and with it the sum favours the decision.
  if (classifier.costs?.length === 2) given.push(["(the costs)", Math.log(1 / threshold - 1)]);
  const shown = [...given, ...parts.slice(0, MOST_ROWS)];
  const largest = Math.max(1, ...shown.map(([, part]) => Math.abs(part)).filter(Number.isFinite));
  const rows = shown.map(([name, part]) => {
    const size = Number.isFinite(part) ? Math.abs(part).toFixed(2) : "∞";
    return rowItem(
      name,
      `${part < 0 ? "−" : "+"}${size}`,
      Math.max(-1, Math.min(part / largest, 1)),
    );
  });
  const { labels } = classifier;
  return [
    headingItem(`For ${labels[label]}, against ${labels[rival]}`),
    ...rows,
    ...(parts.length > MOST_ROWS ? [noteItem(`And ${parts.length - MOST_ROWS} smaller.`)] : []),
    noteItem(METHODS[explanation.method]),
  ];
}

/** One node's whole posterior. */
export function nodeItems({ name, states, unit }, marginal) {
  if (!Array.isArray(marginal)) {
    return [
      headingItem(name),
      ...momentTexts(marginal, unit).map(([label, text]) => rowItem(label, text)),
    ];
  }
  const heading = headingItem(leaderText(name, states, marginal));
  return [heading, ...shareRows(states, marginal, likeliest(marginal, MOST_ROWS))];
}

/** That a network's first node is a class whose prior was set. */
export function setPriorItems({ hasSetPrior, variables }, priors) {
  return hasSetPrior ? [priorNote(variables[0].states, priors[0])] : [];
}

/** How far a node has moved from its prior, as a total variation distance, and a row that says so. */
function changeOf({ name, states, unit }, before, after) {
  if (!Array.isArray(after)) {
    // Between two normals of one deviation, the distance starts at 0.4 for each deviation apart.
    const size = Math.min((0.4 * Math.abs(after.mean - before.mean)) / before.std, 1);
    const means = [before, after].map(({ mean }) => figure(mean, before.std, unit));
    return { size, row: rowItem(`${name}, mean`, means.join(" → ")) };
  }
  const gains = after.map((share, state) => share - before[state]);
  const size = gains.reduce((sum, gain) => sum + Math.max(gain, 0), 0);
  const [state] = byShare(gains);
  const shares = [before[state], after[state]].map(percentage).join(" → ");
  return { size, row: rowItem(`${name} = ${states[state]}`, shares, after[state]) };
}

/** The nodes that the findings have moved most, wherever they are in the picture. */
export function changeItems(variables, priors, marginals, isObserved) {
  if (![...variables.keys()].some(isObserved)) {
    return [
      noteItem(
        "What your entries change most will show here. Click a node's name for all its states.",
      ),
    ];
  }
  const changes = [...variables.keys()]
    .filter((variable) => marginals[variable] && !isObserved(variable))
    .map((variable) => changeOf(variables[variable], priors[variable], marginals[variable]))
    .filter(({ size }) => size >= LEAST_CHANGE)
    .sort((a, b) => b.size - a.size);
  if (!changes.length) return [noteItem("These entries change no other node.")];
  return [
    headingItem("What changed most"),
    ...changes.slice(0, MOST_CHANGES).map(({ row }) => row),
  ];
}
