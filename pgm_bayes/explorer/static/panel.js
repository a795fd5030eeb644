// The side panel, from the items that items.py describes.

import { add, button, onFirstClick, setObstacle } from "./dom.js";

function addButtons(parent, buttons, press, about) {
  for (const control of buttons) {
    const element = button(
      parent,
      control.label,
      onFirstClick(() => press(control)),
    );
    setObstacle(element, control.obstacle, about ? `${control.label}: ${about}` : control.label);
    element.dataset.key = JSON.stringify(control.message);
  }
}

const PANEL_ITEMS = {
  heading: (parent, { text }) => add(parent, "h4", {}, text),

  note: (parent, { text }) => add(parent, "p", {}, text),

  links: (parent, { buttons }, press) =>
    addButtons(add(parent, "div", { class: "links" }), buttons, press),

  row(parent, { text, figure, share, buttons }, press) {
    const row = add(parent, "div", { class: share < 0 ? "row against" : "row" });
    if (share !== null) row.style.setProperty("--share", `${100 * Math.abs(share)}%`);
    add(row, "span", {}, text);
    add(row, "output", {}, figure);
    addButtons(row, buttons, press, text);
  },

  choice(parent, { label, options, chosen }, press) {
    const row = add(parent, "div", { class: "row" });
    const select = add(row, "select", { "aria-label": label, "data-key": label });
    if (chosen === null) add(select, "option", { value: "" }, label);
    for (const [value, { label: text, obstacle }] of options.entries()) {
      const option = add(select, "option", { value, title: obstacle }, text);
      option.disabled = Boolean(obstacle);
    }
    if (chosen !== null) {
      select.value = chosen;
      select.onchange = () => press(options[select.value]);
      return;
    }
    const hasChoice = options.some(({ obstacle }) => !obstacle);
    const none = {
      obstacle: hasChoice ? "Choose from the list first." : "Nothing can be chosen now.",
    };
    const picked = () => options[select.value] ?? none;
    const go = button(
      row,
      "Go",
      onFirstClick(() => press(picked())),
    );
    select.onchange = () => setObstacle(go, picked().obstacle, label);
    select.onchange();
  },

  fields(parent, { label, fields, buttons: [apply] }, press) {
    const details = add(parent, "details");
    details.open = fields.some(({ text }) => text !== fields[0].text);
    add(details, "summary", { "data-key": label }, label);
    const act = () => {
      const texts = inputs.map((input) => input.value);
      press({ ...apply, message: { ...apply.message, texts } });
    };
    const inputs = fields.map((field, at) => {
      const row = add(details, "label", { class: "row" });
      add(row, "span", {}, field.label);
      const input = add(row, "input", { value: field.text, "data-key": `${label} ${at}` });
      input.onkeydown = (event) => {
        if (event.key === "Enter") act();
      };
      return input;
    });
    const applying = button(details, apply.label, onFirstClick(act));
    setObstacle(applying, apply.obstacle, `Apply the ${label.toLowerCase()}`);
  },
};

export class Panel {
  /** Each item's element, by the item's text. An item that stays keeps what the user did to it. */
  #drawn = new Map();
  #items = [];
  #isPressed = false;

  /** `press` is given a control: its message, and any obstacle. */
  constructor(parent, press) {
    this.element = add(parent, "div", { tabindex: -1 });
    this.press = press;
    // A button that was replaced between the press and the release would lose its click.
    this.element.onpointerdown = ({ target }) => {
      this.#isPressed = target.matches("button");
    };
    // The second press of a double-click would put the focus on whichever button is there now.
    this.element.onmousedown = (event) => {
      if (event.detail > 1 && event.target.matches("button")) event.preventDefault();
    };
    const release = () => {
      if (!this.#isPressed) return;
      this.#isPressed = false;
      this.show(this.#items);
    };
    this.element.onclick = release;
    this.element.onpointerleave = ({ pointerType }) => {
      if (pointerType === "mouse") release();
    };
    this.element.onpointercancel = release;
  }

  show(items) {
    this.#items = items;
    if (this.#isPressed) return;
    const focused = this.element.contains(document.activeElement) && document.activeElement;
    const wanted = new Map();
    for (const item of items) {
      let key = JSON.stringify(item);
      while (wanted.has(key)) key += "+";
      wanted.set(key, this.#drawn.get(key) ?? this.#draw(item));
    }
    // The panel holds the focus meanwhile, so that it never falls to the page around it.
    const stays = (element) => [...wanted.values()].some((each) => each.contains(element));
    if (focused && !stays(focused)) this.element.focus({ preventScroll: true });
    for (const [key, element] of this.#drawn) if (!wanted.has(key)) element.remove();
    [...wanted.values()].forEach((element, at) => {
      const present = this.element.children[at] ?? null;
      if (present !== element) this.element.insertBefore(element, present);
    });
    this.#drawn = wanted;
    if (focused) this.#refocus(focused);
  }

  #draw(item) {
    const element = document.createElement("div");
    PANEL_ITEMS[item.kind](element, item, this.press);
    return element;
  }

  /** Focus goes back to the control that does the same, and never to one that does something else. */
  #refocus(before) {
    const controls = [...this.element.querySelectorAll("[data-key]")];
    const same = before.isConnected
      ? before
      : controls.find((each) => each.dataset.key === before.dataset.key);
    same?.focus({ preventScroll: true });
  }
}
