// The side panel, from the items that items.py describes.

import { add, button, onFirstClick } from "./dom.js";

function addButtons(parent, buttons, send, about) {
  for (const { label, message } of buttons) {
    const title = about ? `${label}: ${about}` : label;
    const control = button(
      parent,
      label,
      onFirstClick(() => send(message)),
      title,
    );
    control.dataset.key = JSON.stringify(message);
  }
}

const PANEL_ITEMS = {
  heading: (parent, { text }) => add(parent, "h4", {}, text),

  note: (parent, { text }) => add(parent, "p", {}, text),

  links: (parent, { buttons }, send) =>
    addButtons(add(parent, "div", { class: "links" }), buttons, send),

  row(parent, { text, figure, share, buttons }, send) {
    const row = add(parent, "div", { class: share < 0 ? "row against" : "row" });
    if (share !== null) row.style.setProperty("--share", `${100 * Math.abs(share)}%`);
    add(row, "span", {}, text);
    add(row, "output", {}, figure);
    addButtons(row, buttons, send, text);
  },

  choice(parent, { label, options, chosen }, send) {
    const row = add(parent, "div", { class: "row" });
    const select = add(row, "select", { "aria-label": label, "data-key": label });
    if (chosen === null) add(select, "option", { value: "" }, label);
    for (const [value, option] of options.entries()) add(select, "option", { value }, option.label);
    const act = () => select.value && send(options[select.value].message);
    if (chosen === null) {
      button(row, "Go", onFirstClick(act), label);
    } else {
      select.value = chosen;
      select.onchange = act;
    }
  },

  fields(parent, { label, fields, message }, send) {
    const details = add(parent, "details");
    details.open = fields.some(({ text }) => text !== fields[0].text);
    add(details, "summary", { "data-key": label }, label);
    const act = () => send({ ...message, texts: inputs.map((input) => input.value) });
    const inputs = fields.map((field, at) => {
      const row = add(details, "label", { class: "row" });
      add(row, "span", {}, field.label);
      const input = add(row, "input", { value: field.text, "data-key": `${label} ${at}` });
      input.onkeydown = (event) => {
        if (event.key === "Enter") act();
      };
      return input;
    });
    button(details, "Apply", onFirstClick(act), `Apply the ${label.toLowerCase()}`);
  },
};

export class Panel {
  /** Each item's element, by the item's text. An item that stays keeps what the user did to it. */
  #drawn = new Map();
  #items = [];
  #isPressed = false;

  constructor(parent, send) {
    this.element = add(parent, "div", { tabindex: -1 });
    this.send = send;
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
    PANEL_ITEMS[item.kind](element, item, this.send);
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
