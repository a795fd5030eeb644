// The notebook's widget. It shows what view.py describes, and sends messages for actions.py.

import { add, button, isBeingTyped, onFirstClick, showText, textBox } from "./dom.js";
import { Panel } from "./panel.js";
import { Picture } from "./picture.js";
import { Table } from "./table.js";

const VIEW_KEYS_ALONE = /^[0+=-]+$/;
const PATIENCE_MS = 3000;
const NO_ANSWER =
  "Python has not answered. It will once the kernel is free; after a restart, run this cell again.";

class NotebookView {
  #waiting = null;
  #nUnanswered = 0;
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
    this.panel = new Panel(side, send);
    this.table = new Table(this.root, send);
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
    this.#waiting ??= setTimeout(() => {
      this.#stopWaiting();
      this.say(NO_ANSWER, true);
    }, PATIENCE_MS);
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
    this.picture.show(this.model.get("_boxes"), this.model.get("_curves"), view);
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
    this.root.classList.toggle("stale", view.isStale);
    this.root.classList.toggle("searching", view.isSearching);
    this.root.dataset.turn = view.turn;
    if (!this.#nUnanswered) this.#stopWaiting();
    if (this.#wantedStep !== null) this.send({ action: "step", step: this.#wantedStep });
    this.#wantedStep = null;
  }

  receive({ kind, name, text }, buffers) {
    if (kind === "progress" && this.view.isSearching) this.say(text, false);
    // Another view of the same widget may have asked for the file.
    if (kind !== "file" || !this.#wantsFile) return;
    this.#wantsFile = false;
    const href = URL.createObjectURL(new Blob(buffers));
    Object.assign(document.createElement("a"), { download: name, href }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  close() {
    this.#stopWaiting();
    this.picture.resizing.disconnect();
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
    const tool = (label, title, message) =>
      button(
        toolbar,
        label,
        onFirstClick(() => this.send(message)),
        title,
      );
    this.picture.addFinder(toolbar);
    this.score = add(toolbar, "output", { class: "score" });
    this.searches = [
      tool("Climb", "Take the best moves until none gains", {
        action: "search",
        method: "hill_climb",
      }),
      tool("Search", "Search harder, within the rules", { action: "search", method: "auto" }),
    ];
    this.stop = tool("Stop", "Stop the search", { action: "stop" });
    const tidy = () => {
      const { width, height } = this.picture.camera.frame;
      this.send({ action: "tidy", width, height });
    };
    button(toolbar, "Tidy", tidy, "Lay the graph out afresh, for the room that it has");
    this.errorBars = tool("Error bars", "Show 95% credible intervals", { action: "error_bars" });
    this.undo = button(toolbar, "Undo", () => this.send({ action: "undo" }));
    this.picture.addZoomButtons(toolbar);
    for (const form of ["PNG", "SVG", "GraphML"]) {
      tool(form, `Save the view as ${form}`, { action: "save", form: form.toLowerCase() });
    }
  }

  /** A button that cannot act is only marked so: a disabled one would drop the focus. */
  #showTools(view) {
    for (const control of [...this.searches, this.stop]) control.hidden = !view.score;
    for (const control of this.searches) control.setAttribute("aria-disabled", view.isSearching);
    this.stop.setAttribute("aria-disabled", !view.isSearching);
    this.undo.setAttribute("aria-disabled", !view.canUndo);
    this.errorBars.hidden = !view.canHaveErrorBars;
    this.errorBars.setAttribute("aria-pressed", view.hasErrorBars);
    this.score.textContent = view.score ?? "";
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
      target.setAttribute("data-lm-suppress-shortcuts", "true");
    });
    this.root.onkeydown = (event) => {
      event.stopPropagation();
      const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z";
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
