// The page that `save` writes for a model. page.py describes its data.

import { classify, networkLogJoint, nodeValues } from "./classifier.js";
import { add, button } from "./dom.js";
import { normalised, posteriors } from "./elimination.js";
import { Form, figure, percentage } from "./findings.js";
import { Panel } from "./panel.js";
import { Picture } from "./picture.js";

const MOST_ROWS = 100;
const TURN_MS = 30;
const METHODS = {
  shapley: "Shapley values: each value's fair share of the move from the prior's log-odds.",
  removal:
    "What each value adds to all the others, so values that repeat one another get little. " +
    "These are not Shapley values: for those of this row, ask in Python.",
};
const HELP =
  "Choose or type what you know. Every probability is exact, and is worked out in this page.";

function panelRow(text, figureText, share = null) {
  return { kind: "row", text, figure: figureText, share, buttons: [] };
}

/** The numbers of the likeliest states, in their own order. */
function likeliest(shares, n) {
  const byShare = [...shares.keys()].sort((a, b) => shares[b] - shares[a]);
  return byShare.slice(0, n).sort((a, b) => a - b);
}

function shareRows(labels, shares) {
  return likeliest(shares, MOST_ROWS).map((at) =>
    panelRow(labels[at], percentage(shares[at]), shares[at]),
  );
}

function momentTexts({ mean, std }, unit) {
  if (std === 0) return [["value", figure(mean, 0, unit)]];
  return [
    ["mean", figure(mean, std, unit)],
    ["std", figure(std, std) + (unit ? " days" : "")],
  ];
}

class PageView {
  selected = -1;
  /** By node of the picture, the state that each bar stands for. */
  barStates = [];

  constructor(model) {
    this.model = model;
    this.root = add(document.body, "main", { class: "pgm-bayes" });
    const toolbar = add(this.root, "div", { class: "toolbar" });
    add(toolbar, "h1", {}, model.title);
    this.remark = add(this.root, "div", { class: "remark", role: "status" });
    const middle = add(this.root, "div", { class: "middle" });
    const variableOf = (node) => model.picture.nodes[node]?.variable ?? -1;
    this.picture = new Picture(middle, {
      select: (nodes) => this.select(nodes.length === 1 ? variableOf(nodes[0]) : -1),
      bar: (node, row) => this.clickBar(node, variableOf(node), this.barStates[node][row]),
      type: (node) => this.form.focus(variableOf(node)),
      say: (text) => this.say(text, true),
    });
    this.picture.addFinder(toolbar);
    this.picture.addZoomButtons(toolbar);
    button(toolbar, "Clear all", () => this.clear());
    const side = add(middle, "div", { class: "side" });
    const top = add(side, "div", { class: "panel top" });
    this.answer = new Panel(add(top, "div", { class: "answer", "aria-live": "polite" }));
    this.reasons = new Panel(add(top, "div", { class: "reasons" }));
    const rest = add(side, "div", { class: "panel form" });
    add(rest, "h4", {}, "What you know");
    const on = { set: (at, finding) => this.set(at, finding), refuse: (text) => this.refuse(text) };
    this.form = new Form(rest, model.variables, model.classifier ? 1 : 0, on);
    if (model.picture.key.length)
      add(rest, "p", {}, `In the picture: ${model.picture.key.join("; ")}.`);
    this.clear();
  }

  clear() {
    this.ask(this.model.variables.map(() => undefined));
  }

  set(variable, finding) {
    this.ask(this.findings.with(variable, finding));
  }

  select(variable) {
    this.selected = variable;
    this.draw();
  }

  clickBar(node, variable, state) {
    this.picture.moveCursor(node);
    this.selected = variable;
    const isClass = this.model.classifier && variable === 0;
    if (state === undefined || isClass) this.draw();
    else {
      const isObserved = this.findings[variable] && this.marginals[variable][state] === 1;
      this.set(variable, isObserved ? undefined : { state });
    }
  }

  /** Take on some findings, unless they are impossible. */
  ask(findings) {
    const { networks, classifier } = this.model;
    const verdict = classifier ? classify(this.model, findings) : undefined;
    const marginals = networks.length === 1 ? this.marginalsOf(networks[0], findings) : [];
    if (verdict === null || marginals === null) {
      this.refuse("That is impossible given the rest, so nothing was changed.");
      return;
    }
    Object.assign(this, { findings, verdict, marginals });
    this.say(HELP, false);
    this.draw();
    if (verdict) this.explain(verdict);
  }

  /** A single network's posteriors, by variable. */
  marginalsOf(network, findings) {
    const { classifier, trainedFor } = this.model;
    const values = nodeValues(network, findings, Boolean(classifier));
    if (network.standIn) {
      const logs = networkLogJoint(network, values);
      const isAllowed = (state) => values[0] === undefined || values[0] === state;
      const logFactor = (state) =>
        Math.log(isAllowed(state) * (classifier?.classFactors?.[state] ?? 1));
      const allowed = logs.map((log, state) => log + logFactor(state));
      return allowed.some((log) => log > -Infinity) ? [normalised(allowed)] : null;
    }
    const found = posteriors(network, values, classifier?.classFactors);
    if (found === null) return null;
    const byVariable = [];
    for (const [at, { variable }] of network.nodes.entries()) {
      if (trainedFor === null || variable === trainedFor) byVariable[variable] = found[at];
    }
    return byVariable;
  }

  say(text, isRefusal) {
    this.remark.textContent = text;
    this.root.classList.toggle("refused", isRefusal);
  }

  refuse(text) {
    this.say(text, true);
    this.draw();
  }

  draw() {
    const { boxes, curves, arcs, nodes } = this.model.picture;
    this.picture.show(boxes, curves, {
      arcs,
      nodes: nodes.map((node, at) => this.nodeView(node, at)),
    });
    this.form.show(this.findings);
    this.answer.show(this.answerItems());
  }

  nodeView({ style, variable, labels }, at) {
    const marks = [
      this.findings[variable] ? "evidence" : style,
      variable === this.selected && "selected",
    ];
    const classes = marks.filter(Boolean).join(" ");
    const marginal = this.marginals[variable];
    this.barStates[at] = [];
    if (!marginal) return { classes, bars: [] };
    if (this.model.variables[variable].isNumeric && marginal.length === 1) {
      return { classes, bars: [{ label: "unused", text: "", share: null }] };
    }
    if (!Array.isArray(marginal)) {
      const texts = momentTexts(marginal, this.model.variables[variable].unit);
      return { classes, bars: texts.map(([label, text]) => ({ label, text, share: null })) };
    }
    const nRows = this.model.picture.boxes.nodes[at].rows.length;
    const shown = likeliest(marginal, marginal.length > nRows ? nRows - 1 : nRows);
    this.barStates[at] = shown;
    const bar = (label, share) => ({ label, text: percentage(share), share });
    const bars = shown.map((state) => bar(labels[state], marginal[state]));
    const others = marginal.filter((_, state) => !shown.includes(state));
    if (others.length)
      bars.push(
        bar(
          `(${others.length} others)`,
          others.reduce((a, b) => a + b),
        ),
      );
    return { classes, bars };
  }

  /** The class of a classifier or of a trained network, or else the selected node. */
  answerItems() {
    const { classifier, trainedFor, variables } = this.model;
    const asked = classifier ? 0 : (trainedFor ?? this.selected);
    if (asked < 0) {
      return [{ kind: "note", text: "Click a node's name to see all its states here." }];
    }
    const { name, states, unit } = variables[asked];
    const heading = { kind: "heading", text: name };
    if (classifier) return [heading, ...shareRows(classifier.labels, this.verdict.posterior)];
    const marginal = this.marginals[asked];
    if (Array.isArray(marginal)) return [heading, ...shareRows(states, marginal)];
    return [heading, ...momentTexts(marginal, unit).map(([label, text]) => panelRow(label, text))];
  }

  /** This asks the model many times, so the page is given its turn in between. */
  async explain(verdict) {
    this.root.classList.add("busy");
    this.reasons.show([]);
    const steps = verdict.explain();
    let step = { done: false };
    while (!step.done) {
      await new Promise((resume) => setTimeout(resume));
      if (verdict !== this.verdict) return;
      const end = performance.now() + TURN_MS;
      do step = steps.next();
      while (!step.done && performance.now() < end);
    }
    this.explanation = step.value;
    const { method, variables, parts } = step.value;
    const named = variables.map((variable, at) => ({
      name: this.model.variables[variable].name,
      value: parts[at],
    }));
    const { labels } = this.model.classifier;
    this.reasons.show(named.length ? contributionItems(named, method, verdict, labels) : []);
    this.root.classList.remove("busy");
  }
}

function contributionItems(parts, method, { label, rival }, labels) {
  const sizes = parts.map(({ value }) => Math.abs(value));
  const largest = Math.max(1, ...sizes.filter(Number.isFinite));
  const rows = parts
    .toSorted((a, b) => Math.abs(b.value) - Math.abs(a.value))
    .map(({ name, value }) => {
      const text = `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;
      return panelRow(name, text, Math.max(-1, Math.min(value / largest, 1)));
    });
  const heading = { kind: "heading", text: `For ${labels[label]}, against ${labels[rival]}` };
  return [heading, { kind: "note", text: METHODS[method] }, ...rows];
}

window.pgmBayes = new PageView(JSON.parse(document.getElementById("model").textContent));
