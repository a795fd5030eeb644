// The picture under a pointer and a keyboard. It tells `on` what the user does:
// select(nodes), bar(node, row), type(node, key), say(text), and link(parent, child) if arcs can be added.

import { Camera } from "./camera.js";
import { add, button } from "./dom.js";
import { drawArc, drawBackground, drawFrame, drawNode, updateNode } from "./drawing.js";

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOMS = { "+": 1.25, "=": 1.25, "-": 0.8 };
const LEAST_DRAG = 4;
// Where an arc is looked for around the pointer, in pixels, so that a thin one is easy to hit.
const PROBES = [[0, 0], ...Object.values(DIRECTIONS).map(([x, y]) => [4 * x, 4 * y])];
// The keys that start a typed value. `0` and `-` also move the view, so they start one only on a
// node that has just been selected. Once they have moved the view, no key does: of "-1", only the
// "1" would arrive. Enter always opens the box.
const STARTS = { onSelecting: /^[\d.<>([-]$/, afterTyping: /^[1-9.<>([]$/, afterViewKey: /^$/ };

export class Picture {
  /** The selected node, or -1. It moves at once, without waiting for an answer. */
  cursor = -1;
  nodes = [];
  #starts = STARTS.onSelecting;

  constructor(parent, on) {
    this.on = on;
    const description = "The network. Arrow keys select a node.";
    this.svg = add(parent, "svg", { tabindex: 0, role: "application", "aria-label": description });
    const world = add(this.svg, "g");
    this.background = add(world, "g");
    this.arcLayer = add(world, "g");
    this.nodeLayer = add(world, "g");
    this.sketch = add(world, "path", { class: "sketch" });
    this.camera = new Camera(this.svg, world);
    this.svg.onkeydown = (event) => {
      if (this.#pressed(event)) event.preventDefault();
    };
    this.svg.onblur = () => {
      if (this.#starts === STARTS.onSelecting) this.#starts = STARTS.afterTyping;
    };
    this.#listenToPointer();
    this.resizing = new ResizeObserver(() => {
      if (this.camera.isFitted) this.camera.fit();
      this.#revealCursor();
    });
    this.resizing.observe(this.svg);
  }

  /** Boxes and curves are drawn again only if they are other objects than before. */
  show(boxes, curves, { nodes, arcs }) {
    if (this.boxes !== boxes) {
      this.background.replaceChildren();
      drawBackground(this.background, boxes);
      this.nodeLayer.replaceChildren();
      if (boxes.frame) drawFrame(this.nodeLayer, boxes.frame, boxes.nodes[0]);
      this.nodes = boxes.nodes.map((box, at) => drawNode(this.nodeLayer, box, at, boxes));
      const families = boxes.families.slice(0, -1).map((family) => JSON.stringify(family));
      this.svg.style.fontFamily = [...families, "Verdana", "sans-serif"].join();
      this.camera.size = boxes;
      this.camera.fit();
    }
    if (this.curves !== curves) {
      this.arcLayer.replaceChildren();
      this.arcs = curves.map((curve) => drawArc(this.arcLayer, curve));
    }
    Object.assign(this, { boxes, curves });
    for (const [at, node] of nodes.entries()) updateNode(this.nodes[at], node);
    for (const [at, classes] of arcs.entries())
      this.arcs[at].setAttribute("class", `arc ${classes}`);
  }

  /** Put the cursor on a node, or with -1 on none, and bring it into view. */
  moveCursor(node) {
    if (node === this.cursor) return;
    this.cursor = node;
    this.#starts = STARTS.onSelecting;
    this.#revealCursor();
  }

  /** Enter goes to the best match, and again to the next. A whole name comes before a part of one. */
  addFinder(toolbar) {
    const label = "Find a node";
    const finder = add(toolbar, "input", {
      type: "search",
      placeholder: label,
      "aria-label": label,
    });
    let nFound = 0;
    finder.oninput = () => {
      nFound = 0;
    };
    finder.onfocus = finder.oninput;
    finder.onkeydown = (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      const text = finder.value.trim().toLowerCase();
      const rankOf = (name) => (name === text ? 0 : name.indexOf(text) + 1 || Infinity);
      const ranks = this.boxes.nodes.map(({ name, displayName }) =>
        Math.min(...[name, displayName ?? name].map((each) => rankOf(each.toLowerCase()))),
      );
      const hits = [...ranks.keys()].filter((at) => ranks[at] < Infinity);
      hits.sort((a, b) => ranks[a] - ranks[b]);
      if (hits.length) this.#select([hits[nFound++ % hits.length]]);
      else this.on.say(`No node's name holds “${finder.value}”.`);
    };
    this.finder = finder;
  }

  addZoomButtons(toolbar) {
    button(toolbar, "−", () => this.camera.zoom(ZOOMS["-"]), "Zoom out");
    button(toolbar, "+", () => this.camera.zoom(ZOOMS["+"]), "Zoom in");
    button(toolbar, "Fit", () => this.camera.fit(), "Show the whole graph");
  }

  #revealCursor() {
    if (this.nodes[this.cursor]) this.camera.reveal(this.nodes[this.cursor].box);
  }

  #select(nodes) {
    this.cursor = nodes.length === 1 ? nodes[0] : -1;
    this.#starts = STARTS.onSelecting;
    this.#revealCursor();
    this.on.select(nodes);
  }

  /** Act on a key. True means that the browser should not act on it too. */
  #pressed({ key, shiftKey, ctrlKey, metaKey, altKey }) {
    if (ctrlKey || metaKey || altKey) return false;
    const way = DIRECTIONS[key];
    const node = this.nodes[this.cursor];
    const isTyped = node?.box.isTyped;
    if (isTyped && (key === "Enter" || this.#starts.test(key))) {
      // This moves the focus to a box, and the browser types the key there.
      this.on.type(this.cursor, key);
      return key === "Enter";
    }
    if (key === "0" || key === "-") this.#starts = STARTS.afterViewKey;
    if (way && shiftKey) this.camera.pan(-80 * way[0], -80 * way[1]);
    else if (way) this.#select([node ? nearestToward(this.boxes.nodes, this.cursor, way) : 0]);
    else if (key in ZOOMS) this.camera.zoom(ZOOMS[key]);
    else if (key === "0") this.camera.fit();
    else if (key === "/") this.finder.focus();
    else if (key === "Escape") this.#select([]);
    else if (isTyped && STARTS.afterTyping.test(key))
      this.on.say(`To type a value for ${node.box.name}, press Enter first.`);
    else if (/^[1-8]$/.test(key) && node?.rows[key - 1]) this.on.bar(this.cursor, key - 1);
    else return false;
    return true;
  }

  #listenToPointer() {
    const { svg, camera } = this;
    let press = null;
    svg.onpointerdown = (event) => {
      if (event.button) return;
      const [node, row] = ["node", "row"].map((name) => dataAt(event.target, name));
      const arc = this.#arcAt(event)?.dataset.arc;
      const isLinking = Boolean(this.on.link) && node !== undefined && row === undefined;
      const start = camera.inWorld(event);
      press = { node, row, arc, isLinking, start, last: camera.inFrame(event), isDown: true };
      svg.setPointerCapture(event.pointerId);
    };
    svg.onpointermove = (event) => {
      if (press?.isDown) this.#drag(press, event);
      else this.#hover(this.#arcAt(event));
    };
    svg.onpointerleave = () => this.#hover(undefined);
    svg.onpointerup = (event) => {
      if (!press?.isDown) return;
      press.isDown = false;
      this.sketch.removeAttribute("d");
      if (!press.hasMoved || !press.isLinking) return;
      const over = document.elementFromPoint(event.clientX, event.clientY);
      const child = svg.contains(over) ? dataAt(over, "node") : undefined;
      if (child !== undefined && child !== press.node) this.on.link(+press.node, +child);
    };
    svg.onpointercancel = () => {
      press = null;
      this.sketch.removeAttribute("d");
    };
    svg.onclick = (event) => {
      if (!press || press.hasMoved || event.detail > 1) return;
      this.#starts = STARTS.onSelecting;
      if (press.row !== undefined) this.on.bar(+press.node, +press.row);
      else this.#select((press.node ?? press.arc)?.split(" ").map(Number) ?? []);
    };
    // The wheel scrolls the page, until the picture has been clicked or Ctrl is held.
    const onWheel = (event) => {
      if (!event.ctrlKey && document.activeElement !== svg) return;
      event.preventDefault();
      const turn = Math.max(-30, Math.min(event.deltaY, 30));
      camera.zoom(Math.exp(-turn / 200), ...camera.inFrame(event));
    };
    svg.addEventListener("wheel", onWheel, { passive: false });
  }

  /** The arc whose mark is under the pointer, or else the nearest: not the one drawn last. */
  #arcAt(event) {
    if (dataAt(event.target, "node") !== undefined) return undefined;
    const root = this.svg.getRootNode();
    const under = PROBES.map(([dx, dy]) =>
      root
        .elementsFromPoint(event.clientX + dx, event.clientY + dy)
        .filter((element) => this.arcLayer.contains(element)),
    );
    const mark = under[0].find((element) => element.closest(".sign, .label, .head"));
    const arcs = [...new Set(under.flat().map((element) => element.closest("[data-arc]")))];
    if (arcs.length < 2) return arcs[0];
    const distances = arcs.map((arc) => distanceTo(arc, this.camera.inWorld(event)));
    return mark?.closest("[data-arc]") ?? arcs[distances.indexOf(Math.min(...distances))];
  }

  #hover(arc) {
    this.hovered?.removeAttribute("data-hovered");
    arc?.setAttribute("data-hovered", "");
    this.hovered = arc;
  }

  #drag(press, event) {
    const [x, y] = this.camera.inFrame(event);
    const [dx, dy] = [x - press.last[0], y - press.last[1]];
    press.hasMoved ||= Math.hypot(dx, dy) > LEAST_DRAG;
    if (!press.hasMoved) return;
    press.last = [x, y];
    if (press.isLinking)
      this.sketch.setAttribute("d", `M${press.start}L${this.camera.inWorld(event)}`);
    else this.camera.pan(dx, dy);
  }
}

/** From a point to an arc's line: the nearest of some points on it, and then of some near that. */
function distanceTo(arc, [x, y]) {
  const line = arc.querySelector(".line");
  let [low, high, least] = [0, line.getTotalLength(), Infinity];
  for (const nSteps of [40, 16, 8]) {
    const step = (high - low) / nSteps;
    const distances = Array.from({ length: nSteps + 1 }, (_, number) => {
      const point = line.getPointAtLength(low + number * step);
      return Math.hypot(point.x - x, point.y - y);
    });
    least = Math.min(...distances);
    const nearest = low + distances.indexOf(least) * step;
    [low, high] = [nearest - step, nearest + step];
  }
  return least;
}

function dataAt(element, name) {
  return element?.closest(`[data-${name}]`)?.dataset[name];
}

/** The node that lies most nearly in a direction from another. */
function nearestToward(boxes, from, [dx, dy]) {
  const centre = (box) => [box.x + box.width / 2, box.y + box.height / 2];
  const [x0, y0] = centre(boxes[from]);
  const costs = boxes.map(centre).map(([x, y]) => {
    const along = (x - x0) * dx + (y - y0) * dy;
    const across = Math.abs((x - x0) * dy - (y - y0) * dx);
    return along > 1 ? along + 2 * across : Infinity;
  });
  const least = Math.min(...costs);
  return least < Infinity ? costs.indexOf(least) : from;
}
