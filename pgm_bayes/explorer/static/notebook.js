// The notebook's widget. It shows what view.py describes, and sends messages for actions.py.

import { add, button, isBeingTyped, onFirstClick, setObstacle, showText, textBox } from "./dom.js";
import { Panel } from "./panel.js";
import { Picture } from "./picture.js";
import { Table } from "./table.js";

const VIEW_KEYS_ALONE = /^[0+=-]+$/;
const PATIENCE_MS = 3000;
const OWN_KEYS = "data-lm-suppress-shortcuts";
const POLL_MS = 250;
const AT_WORK =
  "Python is at work on this. Interrupt the kernel to stop it; after a restart, run this cell again.";
const NO_ANSWER =
  "Python has not answered. It will once the kernel is free; after a restart, run this cell again.";

class NotebookView {
  #waiting = null;
  #polling = null;
  #tools = [];
  #nUnanswered = 0;
  /** The turn of the view that Python last said it was working on. */
  #promisedTurn = 0;
  #wantedStep = null;
  #wantsFile = false;
  #entryNode = -1;
  /** Whether a key in the picture opened the box, so that the user may not know of typing. */
  #isOpenedByKey = false;
  /** A refusal stays until the next press. The click that left a box must not wipe it unread. */
  #unreadRefusal = "";

  constructor(model, parent) {
    this.model = model;
    this.root = add(parent, "div", {
      class: "pgm-bayes tex2jax_ignore mathjax_ignore",
      tabindex: -1,
    });
    add(this.root, "style", {}, `.${this.view.stillClass} { display: none; }`);
    const toolbar = add(this.root, "div", { class: "toolbar" });
    this.remark = add(this.root, "div", { class: "remark", role: "status" });
    const middle = add(this.root, "div", { class: "middle" });
    middle.style.flexBasis = `${this.view.height}px`;
    const send = (message) => this.send(message);
    const link = (from, to) => send({ action: "change", move: "add", parent: from, child: to });
    this.picture = new Picture(middle, {
      select: (nodes) => this.#select(nodes),
      bar: (node, row) => this.#clickBar(node, row),
      type: (_node, key) => this.#startTyping(key),
      say: (text) => this.say(text, true),
      link: this.view.score && link,
    });
    const side = add(middle, "div", { class: "panel" });
    this.#addEntry(side);
    this.panel = new Panel(side, (control) => this.#press(control));
    this.table = new Table(this.root, send, (text) => this.say(text, true));
    this.#addTools(toolbar);
    this.#addHistory();
    this.#keepKeys();
    const markRead = () => {
      this.#unreadRefusal = "";
    };
    for (const type of ["pointerdown", "keydown"]) this.root.addEventListener(type, markRead, true);
  }

  get view() {
    return this.model.get("_view");
  }

  send(message) {
    this.root.classList.add("busy");
    this.#nUnanswered += 1;
    this.#wantsFile ||= message.action === "save";
    this.#waiting ??= setTimeout(() => this.#explainWait(), PATIENCE_MS);
    this.model.send(message);
  }

  say(text, isRefusal) {
    if (isRefusal) this.#unreadRefusal = text;
    this.remark.textContent = isRefusal ? text : `${this.#unreadRefusal} ${text}`.trim();
    this.root.classList.toggle("refused", Boolean(this.#unreadRefusal));
    if (isRefusal) this.remark.scrollIntoView({ block: "nearest" });
  }

  update() {
    const { view } = this;
    const boxes = this.model.get("_boxes");
    this.picture.show(boxes, this.model.get("_curves"), view);
    // A low window takes height from the picture, but not that which its bars need to be shown.
    const needed = Math.ceil(this.picture.camera.readable * boxes.height);
    this.root.style.setProperty("--least-picture", `${needed <= view.height ? needed : 0}px`);
    if (!this.#nUnanswered) this.#unreadRefusal = ""; // Python's own change outdates it.
    // Messages that are still on their way may have moved the cursor since.
    this.#nUnanswered = Math.max(0, this.#nUnanswered - 1);
    if (!this.#nUnanswered)
      this.picture.moveCursor(view.selected.length === 1 ? view.selected[0] : -1);
    this.#showEntry();
    this.panel.show(view.panel);
    this.table.show(view.table);
    this.#showTools(view);
    this.#showHistory(view.history);
    this.say(view.isSearching && !view.isRefused ? "Searching…" : view.remark, view.isRefused);
    this.root.classList.toggle("without-bars", !view.hasBars);
    this.root.classList.toggle("searching", view.isSearching);
    this.root.dataset.turn = view.turn;
    if (this.#nUnanswered) this.#waitAgain();
    else this.#stopWaiting();
    if (this.#wantedStep !== null) this.send({ action: "step", step: this.#wantedStep });
    this.#wantedStep = null;
    this.#askForProgress();
  }

  receive({ kind, name, text, turn }, buffers) {
    if (kind === "heard") this.#promisedTurn = turn;
    if (kind === "progress" && this.view.isSearching) {
      this.say(text, false);
      this.#askForProgress();
    }
    // Another view of the same widget may have asked for the file.
    if (kind !== "file" || !this.#wantsFile) return;
    this.#wantsFile = false;
    const href = URL.createObjectURL(new Blob(buffers));
    Object.assign(document.createElement("a"), { download: name, href }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  close() {
    this.#stopWaiting();
    clearTimeout(this.#polling);
    this.picture.resizing.disconnect();
  }

  #press({ message, obstacle }) {
    if (obstacle) this.say(obstacle, true);
    else this.send(message);
  }

  /** Each answer prompts the next question, so that none pile up before a busy kernel. */
  #askForProgress() {
    clearTimeout(this.#polling);
    if (!this.view.isSearching) return;
    this.#polling = setTimeout(() => this.model.send({ action: "progress" }), POLL_MS);
  }

  #explainWait() {
    if (this.#promisedTurn > this.view.turn) {
      this.say(AT_WORK, false);
      return;
    }
    this.#stopWaiting();
    this.say(NO_ANSWER, true);
  }

  #waitAgain() {
    clearTimeout(this.#waiting);
    this.#waiting = setTimeout(() => this.#explainWait(), PATIENCE_MS);
  }

  #stopWaiting() {
    clearTimeout(this.#waiting);
    this.#waiting = null;
    this.#nUnanswered = 0;
    this.root.classList.remove("busy");
  }

  #select(nodes) {
    this.#showEntry();
    this.send({ action: "select", nodes });
  }

  /** A click on a number's row selects its node, so that what is typed next goes to that node. */
  #clickBar(node, row) {
    if (this.picture.cursor !== node && this.view.nodes[node].entry !== null) {
      this.picture.moveCursor(node);
      this.#select([node]);
    }
    this.send({ action: "bar", node, row });
  }

  #addEntry(parent) {
    this.entryRow = add(parent, "label", { class: "row entry" });
    this.entryName = add(this.entryRow, "span");
    const commit = (text, isConfirmed) => {
      if (isConfirmed || !this.#isOpenedByKey || !VIEW_KEYS_ALONE.test(text)) {
        this.send({ action: "enter", node: this.#entryNode, text });
        return;
      }
      const { name } = this.picture.nodes[this.#entryNode].box;
      showText(this.entry, this.view.nodes[this.#entryNode].entry);
      this.say(`“${text}” was not taken for ${name}, since Enter was not pressed.`, true);
    };
    this.entry = textBox(this.entryRow, "Observe a value", commit, { placeholder: "Type a value" });
    this.entry.onfocus = () => {
      this.#isOpenedByKey = false;
    };
    this.entry.addEventListener("keydown", ({ key, isComposing }) => {
      if (!isComposing && (key === "Enter" || key === "Escape")) this.picture.svg.focus();
    });
  }

  #showEntry() {
    const node = this.picture.cursor;
    const text = this.view.nodes[node]?.entry ?? null;
    // Leaving the box sends what was typed, to the node that it was typed for.
    if (node !== this.#entryNode && document.activeElement === this.entry) this.picture.svg.focus();
    this.#entryNode = node;
    this.entryRow.hidden = text === null;
    this.entryName.textContent = `${this.picture.nodes[node]?.box.name} =`;
    showText(this.entry, text ?? "");
  }

  #startTyping(key) {
    this.entry.focus();
    this.entry.select();
    this.#isOpenedByKey = key !== "Enter";
  }

  #addTools(toolbar) {
    /** `details` gives the message's arguments. */
    const tool = (label, purpose, action, details = () => ({})) => {
      const act = () =>
        this.#press({ message: { action, ...details() }, obstacle: this.view.obstacles[action] });
      // Each click of a double-click on Undo is meant.
      const element = button(toolbar, label, action === "undo" ? act : onFirstClick(act));
      this.#tools.push({ element, purpose, action });
      return element;
    };
    this.picture.addFinder(toolbar);
    this.score = add(toolbar, "output", { class: "score" });
    const searches = [
      tool("Climb", "Take the best moves until none gains", "search", () => ({
        method: "hill_climb",
      })),
      tool("Search", "Search harder, within the rules", "search", () => ({ method: "auto" })),
      tool("Stop", "Stop the search", "stop"),
    ];
    for (const element of searches) element.hidden = !this.view.score;
    tool("Tidy", "Lay the graph out afresh, for the room that it has", "tidy", () => {
      const { width, height } = this.picture.camera.frame;
      return { width, height };
    });
    this.errorBars = tool("Error bars", "Show 95% credible intervals", "error_bars");
    tool("Undo", "Take back the last change", "undo");
    this.picture.addZoomButtons(toolbar);
    for (const form of ["PNG", "SVG", "GraphML"]) {
      tool(form, `Save the view as ${form}`, "save", () => ({ form: form.toLowerCase() }));
    }
  }

  #showTools({ obstacles, hasErrorBars, score }) {
    for (const { element, purpose, action } of this.#tools) {
      setObstacle(element, obstacles[action], purpose);
    }
    setObstacle(this.slider, obstacles.step, "Step through the last search");
    setObstacle(this.entry, obstacles.enter, "A value such as 80, or an interval such as >70");
    this.entry.readOnly = Boolean(obstacles.enter);
    this.errorBars.setAttribute("aria-pressed", hasErrorBars);
    this.score.textContent = score ?? "";
  }

  #addHistory() {
    this.history = add(this.root, "label", { class: "history" }, "History");
    this.slider = add(this.history, "input", { type: "range" });
    this.step = add(this.history, "output");
    // While Python is at work, only the slider's last position is kept.
    this.slider.oninput = () => {
      const step = this.slider.valueAsNumber;
      if (this.#waiting) this.#wantedStep = step;
      else this.send({ action: "step", step });
    };
  }

  #showHistory({ first, last, step, text }) {
    if (first === last && document.activeElement === this.slider) this.picture.svg.focus();
    this.history.hidden = first === last;
    Object.assign(this.slider, { min: first, max: last, value: this.#wantedStep ?? step });
    this.step.textContent = `${step - first} of ${last - first}: ${text}`;
  }

  #keepKeys() {
    // Jupyter's shortcuts match the focused element itself, and look for this mark no further up.
    this.root.addEventListener("focusin", ({ target }) => {
      target.setAttribute(OWN_KEYS, "true");
    });
    this.root.onkeydown = (event) => {
      const command = event.ctrlKey || event.metaKey ? event.key.toLowerCase() : "";
      if (command === "s") {
        // Saving is the notebook's, so this one key goes on to it.
        event.target.removeAttribute(OWN_KEYS);
        setTimeout(() => event.target.setAttribute(OWN_KEYS, "true"));
        return;
      }
      event.stopPropagation();
      const isUndo = command === "z" && !event.shiftKey;
      const box = event.target.closest("input:not([type=range])");
      if (!isUndo || (box && isBeingTyped(box))) return;
      event.preventDefault();
      this.send({ action: "undo" });
    };
  }
}

export default {
  render({ model, el }) {
    const view = new NotebookView(model, el);
    const update = () => view.update();
    const receive = (message, buffers) => view.receive(message, buffers);
    model.on("change:_view", update);
    model.on("msg:custom", receive);
    update();
    return () => {
      view.close();
      model.off("change:_view", update);
      model.off("msg:custom", receive);
    };
  },
};
