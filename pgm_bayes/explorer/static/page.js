// The page that `save` writes for a model. page.py describes its data.

import { answerEntries, priorAnswer } from "./answers.js";
import { UNKNOWN } from "./classifier.js";
import { add, button } from "./dom.js";
import { likeliest, momentTexts, percentage } from "./figures.js";
import { Form } from "./form.js";
import { Memory } from "./memory.js";
import { Panel } from "./panel.js";
import { Picture } from "./picture.js";
import { changeItems, decisionItems, nodeItems, reasonItems, setPriorItems } from "./verdict.js";

const TURN_MS = 30;
const MOST_NAMED = 3;
const HELP =
  "Choose or type what you know. Every probability is exact, and is worked out in this page.";

class PageView {
  selected = -1;
  /** A message stays until the next press. The click that left a field must not wipe it unread. */
  unread = "";
  /** By node of the picture, the state that each bar stands for. */
  barStates = [];

  constructor(model) {
    this.model = model;
    this.prior = priorAnswer(model);
    this.memory = new Memory(model.formKey);
    this.root = add(document.body, "main", { class: "pgm-bayes" });
    this.root.classList.toggle("classifier", Boolean(model.classifier));
    const header = add(this.root, "header", { class: "toolbar" });
    add(header, "h1", {}, model.title);
    button(header, "Clear all", () => this.form.fill([]));
    this.remark = add(this.root, "div", { class: "remark", role: "status" });
    const answer = { class: "panel answer", "aria-label": "The answer", "aria-live": "polite" };
    this.answerPanel = new Panel(add(this.root, "section", { ...answer, tabindex: 0 }));
    const rest = add(this.root, "div", { class: "rest" });
    this.addForm(rest);
    if (model.classifier)
      this.reasons = new Panel(add(rest, "section", { class: "panel reasons" }));
    this.addPicture(rest);
    this.form.fill(this.memory.texts);
    if (!model.classifier) this.showBars();
    const markRead = () => {
      this.unread = "";
    };
    for (const type of ["pointerdown", "keydown"]) this.root.addEventListener(type, markRead, true);
  }

  addForm(parent) {
    const section = add(parent, "section", { class: "panel form" });
    add(section, "h4", {}, "What you know");
    this.form = new Form(section, this.model, {
      change: (variable) => this.update(variable),
      input: () => this.noteTyping(),
      say: (text) => this.say(text),
    });
  }

  addPicture(parent) {
    const { nodes, key } = this.model.picture;
    const view = add(parent, "section", { class: "view" });
    const toolbar = add(view, "div", { class: "toolbar" });
    const variableOf = (node) => nodes[node]?.variable ?? -1;
    this.picture = new Picture(view, {
      select: (chosen) => this.select(chosen.length === 1 ? variableOf(chosen[0]) : -1),
      bar: (node, row) => this.clickBar(node, variableOf(node), this.barStates[node][row]),
      type: (node) => this.form.focus(variableOf(node), this.picture.svg),
      say: (text) => this.say(text),
    });
    this.picture.addFinder(toolbar);
    this.picture.addZoomButtons(toolbar);
    if (key.length) add(view, "p", {}, key.join(" · "));
  }

  /** A network's bars are its answer. If the whole is too small for them, open on its centre. */
  showBars() {
    const { nodes, width, height } = this.model.picture.boxes;
    const offCentre = (box) =>
      Math.hypot(box.x + (box.width - width) / 2, box.y + (box.height - height) / 2);
    this.reveal(nodes.reduce((a, b) => (offCentre(b) < offCentre(a) ? b : a)));
  }

  /** Make a box readable. If that moves the view, waste none of it beyond the picture's edges. */
  reveal(box) {
    const { camera } = this.picture;
    const before = `${camera.x} ${camera.y}`;
    camera.reveal(box);
    if (`${camera.x} ${camera.y}` === before) return;
    const { x, y, scale, frame, size } = camera;
    const within = (start, spare) => (spare > 0 ? spare / 2 : Math.min(Math.max(start, spare), 0));
    const left = within(x, frame.width - size.width * scale);
    camera.place(left, within(y, frame.height - size.height * scale), scale);
  }

  /** Answer the form as it stands. `changed` is the variable that the user has just entered. */
  update(changed) {
    this.answer = answerEntries(this.model, this.form.entries);
    this.noteTyping();
    this.form.show(this.answer.problems, this.answer.notes);
    this.draw();
    this.answerPanel.element.parentElement.scrollTop = 0;
    this.form.revealFocus();
    const node = this.model.picture.nodes.findIndex(({ variable }) => variable === changed);
    if (node >= 0 && !this.picture.camera.isFitted) {
      this.reveal(this.model.picture.boxes.nodes[node]);
    }
    if (this.answer.verdict) this.explain(this.answer.verdict);
  }

  /** The answer fades while it lags behind a field. */
  noteTyping() {
    this.root.classList.toggle("stale", this.form.isBeingTyped);
    this.memory.keep(this.form.texts);
  }

  select(variable) {
    this.selected = variable;
    this.draw();
  }

  isObserved(variable) {
    const finding = this.answer.findings[variable];
    return finding !== undefined && finding !== UNKNOWN;
  }

  clickBar(node, variable, state) {
    this.picture.moveCursor(node);
    if (state === undefined || !this.model.variables[variable].isAsked) {
      this.select(variable);
      return;
    }
    const { kind, states } = this.model.variables[variable];
    const text = kind === "state" ? String(state) : states[state];
    const isCertain = this.isObserved(variable) && this.answer.marginals[variable][state] === 1;
    this.form.enter(variable, isCertain || this.form.entries.get(variable) === text ? "" : text);
  }

  /** What the answer does not take as it was entered. It is said for as long as that lasts. */
  get warning() {
    const { problems, notes, isPrior } = this.answer;
    if (isPrior)
      return "No class allows these entries with the rest missing, so this is the prior.";
    const named = (messages) => {
      const names = [...messages.keys()].map((variable) => this.model.variables[variable].name);
      const nMore = names.length - MOST_NAMED;
      return names.slice(0, MOST_NAMED).join(", ") + (nMore > 0 ? ` and ${nMore} more` : "");
    };
    const sentences = [
      problems.size && `The answer leaves out ${named(problems)}.`,
      problems.size === 1 && [...problems.values()][0].split(/(?<=\.) /)[0],
      notes.size === 1 && `${named(notes)}: ${[...notes.values()][0]}`,
      notes.size > 1 && `See the notes at ${named(notes)}.`,
    ];
    return sentences.filter(Boolean).join(" ");
  }

  say(text) {
    this.unread = text;
    const message = `${this.warning} ${text}`.trim();
    this.remark.textContent = message || HELP;
    this.root.classList.toggle("refused", Boolean(message));
  }

  draw() {
    const { boxes, curves, arcs, nodes } = this.model.picture;
    this.say(this.unread);
    this.answerPanel.show(this.answerItems());
    this.picture.show(boxes, curves, {
      arcs,
      nodes: nodes.map((node, at) => this.nodeView(node, at)),
    });
  }

  nodeView({ style, variable, labels }, at) {
    const marks = [
      this.isObserved(variable) ? "evidence" : style,
      variable === this.selected && "selected",
      this.answer.problems.has(variable) && "fault",
    ];
    const classes = marks.filter(Boolean).join(" ");
    const marginal = this.answer.marginals[variable];
    this.barStates[at] = [];
    if (!marginal) return { classes, bars: [] };
    if (this.model.variables[variable].kind === "number" && marginal.length === 1) {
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
    const othersShare = others.reduce((a, b) => a + b, 0);
    if (others.length) bars.push(bar(`(${others.length} others)`, othersShare));
    return { classes, bars };
  }

  /** The class of a classifier or of a trained network; or else the selected node, and what moved. */
  answerItems() {
    const { model, answer, prior } = this;
    if (model.classifier) return decisionItems(model, answer.verdict, prior.verdict);
    const asked = model.trainedFor ?? this.selected;
    const marginal = answer.marginals[asked];
    const isObserved = (variable) => this.isObserved(variable);
    return [
      ...(marginal ? nodeItems(model.variables[asked], marginal) : []),
      ...setPriorItems(model, prior.marginals),
      ...(model.trainedFor === null
        ? changeItems(model.variables, prior.marginals, answer.marginals, isObserved)
        : []),
    ];
  }

  /** This asks the model many times, so the page is given its turn in between. */
  async explain(verdict) {
    this.root.classList.add("busy");
    this.reasons.show([]);
    const steps = verdict.explain();
    let step = { done: false };
    while (!step.done) {
      await new Promise((resume) => setTimeout(resume));
      if (verdict !== this.answer.verdict) return;
      const end = performance.now() + TURN_MS;
      do step = steps.next();
      while (!step.done && performance.now() < end);
    }
    this.explanation = step.value;
    this.reasons.show(reasonItems(this.model, verdict, step.value, this.prior.verdict));
    this.root.classList.remove("busy");
  }
}

window.pgmBayes = new PageView(JSON.parse(document.getElementById("model").textContent));
