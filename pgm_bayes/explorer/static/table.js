// The selected node's table, across the whole width, with entries that can be typed over.

import { add, showText, textBox } from "./dom.js";

export class Table {
  #layout = "";
  #entries = [];

  constructor(parent, send, refuse) {
    this.element = add(parent, "div", { class: "table", tabindex: -1 });
    this.element.onkeydown = ({ key, target, ctrlKey, metaKey }) => {
      if (target.readOnly && key.length === 1 && !ctrlKey && !metaKey) refuse(target.title);
    };
    this.send = send;
  }

  show(table) {
    const settings = table?.rows.map((row) => row.setting);
    const layout = JSON.stringify([
      table?.title,
      table?.node,
      table?.parents,
      table?.labels,
      settings,
    ]);
    if (layout !== this.#layout) {
      if (this.element.contains(document.activeElement)) {
        this.element.parentElement.focus({ preventScroll: true });
      }
      this.#layout = layout;
      this.element.replaceChildren();
      this.element.hidden = !table;
      if (table) this.#draw(table);
    }
    table?.rows.forEach(({ entries }, row) => {
      for (const [column, text] of entries.entries()) {
        const input = this.#entries[row][column];
        Object.assign(input, { readOnly: Boolean(table.obstacle), title: table.obstacle });
        showText(input, text);
      }
    });
  }

  #draw({ title, node, parents, labels, rows }) {
    add(this.element, "h4", {}, title);
    const grid = add(add(this.element, "div", { class: "scroller" }), "table");
    const header = add(add(grid, "thead"), "tr");
    for (const parent of parents) add(header, "th", { scope: "col", class: "parent" }, parent);
    for (const label of labels) add(header, "th", { scope: "col" }, label);
    const body = add(grid, "tbody");
    this.#entries = rows.map(({ setting }, row) => {
      const line = add(body, "tr");
      for (const state of setting) add(line, "th", { scope: "row" }, state);
      return labels.map((label, column) => {
        const commit = (text) => this.send({ action: "entry", node, row, column, text });
        return textBox(add(line, "td"), [...setting, label].join(", "), commit);
      });
    });
    pinColumns(grid, parents.length);
  }
}

/** Keep the parents' columns in view while a wide table scrolls, if they leave room for entries. */
function pinColumns(grid, nParents) {
  const lefts = [...grid.rows[0].cells].slice(0, nParents + 1).map((cell) => cell.offsetLeft);
  if (lefts[nParents] > 0.6 * grid.parentElement.clientWidth) return;
  for (const { cells } of grid.rows) {
    for (let at = 0; at < nParents; at++) {
      cells[at].classList.add("pinned");
      cells[at].style.left = `${lefts[at]}px`;
    }
  }
}
