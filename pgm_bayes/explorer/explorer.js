// Shows what Python describes, and sends back what the user does. Names enter the page only as text.

const SVG = "http://www.w3.org/2000/svg";
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function add(parent, tag, attributes = {}, text) {
  const inPicture = tag === "svg" || parent instanceof SVGElement;
  const element = inPicture ? document.createElementNS(SVG, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  if (text !== undefined) element.textContent = text;
  parent.append(element);
  return element;
}

function button(parent, label, onclick, title = label) {
  return add(parent, "button", { type: "button", onclick, title }, label);
}

/** The part of the picture that is in view. */
class Camera {
  constructor(svg, world) {
    Object.assign(this, { svg, world, x: 0, y: 0, scale: 1, fitted: true, size: [1, 1] });
  }
  place(x, y, scale, fitted = false) {
    Object.assign(this, { x, y, scale, fitted });
    this.world.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }
  fit() {
    const [width, height] = this.size, { clientWidth: w, clientHeight: h } = this.svg;
    const scale = Math.min(w / width, h / height, 1.4);
    if (scale > 0) this.place((w - width * scale) / 2, (h - height * scale) / 2, scale, true);
  }
  pan(dx, dy) {
    this.place(this.x + dx, this.y + dy, this.scale);
  }
  zoom(factor, x = this.svg.clientWidth / 2, y = this.svg.clientHeight / 2) {
    factor = Math.min(Math.max(this.scale * factor, 0.02), 5) / this.scale;
    this.place(x - (x - this.x) * factor, y - (y - this.y) * factor, this.scale * factor);
  }
  /** Make a box readable, moving only if it is not. */
  reveal([left, top, width, height]) {
    const { clientWidth: w, clientHeight: h } = this.svg, scale = Math.max(this.scale, 0.9);
    const x = this.x + left * this.scale, y = this.y + top * this.scale;
    if (this.scale > 0.6 && x > 0 && y > 0 && x + width * this.scale < w && y + height * this.scale < h) return;
    this.place(w / 2 - (left + width / 2) * scale, h / 2 - (top + height / 2) * scale, scale);
  }
  local(event) {
    const frame = this.svg.getBoundingClientRect();
    return [event.clientX - frame.left, event.clientY - frame.top];
  }
  inWorld(event) {
    const [x, y] = this.local(event);
    return [(x - this.x) / this.scale, (y - this.y) / this.scale];
  }
}

function drawNode(layer, box, at, [, nameSize, smallSize]) {
  const [x, y, width, height] = box.at;
  const group = add(layer, "g", { transform: `translate(${x} ${y})`, "data-node": at });
  add(group, "title", {}, box.name);
  add(group, "rect", { class: "box", width, height, rx: 5 });
  for (const [line, y] of box.lines) {
    add(group, "text", { class: "name", x: width / 2, y, dy: "0.35em", "font-size": nameSize }, line);
  }
  if (!box.track) return { group, rows: [] };
  const [start, length, pitch, padding] = box.track;
  add(group, "rect", { class: "body", x: 1.5, y: box.header, width: width - 3, height: height - box.header - 1.5, rx: 3.5 });
  const rows = box.rows.map((y, row) => {
    const line = add(group, "g", { class: "state", transform: `translate(0 ${y})`, "font-size": smallSize, "data-row": row });
    add(line, "rect", { class: "hover", x: 2, y: -pitch / 2, width: width - 4, height: pitch, rx: 2 });
    return {
      length,
      label: add(line, "text", { x: start - 5, dy: "0.35em" }),
      track: add(line, "rect", { class: "track", x: start, y: -4.5, width: length, height: 9 }),
      bar: add(line, "rect", { class: "bar", x: start, y: -4.5, width: length, height: 9 }),
      figure: add(line, "text", { class: "figure", x: width - padding, dy: "0.35em" }),
    };
  });
  const plot = box.plot && add(group, "g", { class: "plot", "data-row": 0, transform: `translate(${box.plot.slice(0, 2)})` });
  return { group, rows, plot, box };
}

function drawDensity({ plot, box }, { paths, ends }) {
  const [, , width, size] = box.plot;
  plot.replaceChildren();
  add(plot, "path", { class: "axis", d: `M0,0H${width}` });
  for (const [style, d] of Object.entries(paths)) add(plot, "path", { class: style, d });
  ends.forEach((end, at) => add(plot, "text", { class: at ? "high" : "low", x: at * width, y: 1.15 * size, "font-size": size }, end));
}

function updateNode({ group, rows }, [classes, bars]) {
  group.setAttribute("class", `node ${classes}`);
  rows.forEach((row, at) => {
    const [label, figure, share] = bars[at] ?? ["", "", null];
    if (row.figure.textContent === figure && row.label.textContent === label && row.share === share) return;
    [row.label.textContent, row.figure.textContent, row.share] = [label, figure, share];
    row.track.style.visibility = share === null ? "hidden" : "";
    row.bar.setAttribute("width", row.length * share);
  });
}

function drawArc(layer, { line, head, width, ends, sign }) {
  const group = add(layer, "g", { "data-arc": ends.join(" ") });
  add(group, "path", { class: "reach", d: line });
  add(group, "path", { class: "line", d: line, "stroke-width": width });
  add(group, "path", { class: "head", d: head });
  if (sign) {
    const mark = add(group, "g", { class: `sign ${sign.name}`, transform: `translate(${sign.at.slice(0, 2)})` });
    add(mark, "title", {}, sign.meaning);
    add(mark, "circle", { r: sign.at[2] });
    add(mark, "path", { d: sign.strokes });
  }
  return group;
}

function drawPanel(panel, items, send) {
  const controls = () => [...panel.querySelectorAll("button, select, input")];
  const focused = controls().indexOf(document.activeElement);
  panel.replaceChildren();
  for (const item of items) {
    if (item.heading !== undefined) add(panel, "h4", {}, item.heading);
    else if (item.note) add(panel, "p", {}, item.note);
    else if (item.links) {
      const links = add(panel, "div", { class: "links" });
      for (const [label, action] of item.links) button(links, label, () => send(...action));
    } else if (item.choice) {
      const row = add(panel, "div", { class: "row" });
      const select = add(row, "select", { "aria-label": item.choice });
      for (const [label] of [[item.choice], ...item.options]) add(select, "option", {}, label);
      button(row, "Go", () => select.selectedIndex && send(...item.options[select.selectedIndex - 1][1]), item.choice);
    } else if (item.entry) {
      const onkeydown = (event) => event.key === "Enter" && send(...item.action, event.target.value);
      add(add(panel, "div", { class: "row" }), "input", { placeholder: item.entry, "aria-label": item.entry, onkeydown });
    } else if (item.table) {
      const table = add(add(panel, "div", { class: "table" }), "table");
      item.table.forEach((cells, at) => {
        const row = add(table, "tr");
        cells.forEach((cell, column) => add(row, at && column >= item.n_parents ? "td" : "th", {}, cell));
      });
    } else {
      const row = add(panel, "div", { class: "row" });
      add(row, "span", {}, item.text);
      add(row, "output", {}, item.figure);
      for (const [label, action] of item.buttons) button(row, label, () => send(...action), `${label}: ${item.text}`);
    }
  }
  if (focused >= 0) (controls()[focused] ?? controls()[0] ?? panel).focus({ preventScroll: true });
}

/** The node that lies most nearly in a direction from another. */
function neighbour(boxes, from, [dx, dy]) {
  const centre = ({ at: [x, y, width, height] }) => [x + width / 2, y + height / 2];
  const [x0, y0] = centre(boxes[from]);
  const costs = boxes.map(centre).map(([x, y]) => {
    const along = (x - x0) * dx + (y - y0) * dy, across = Math.abs((x - x0) * dy - (y - y0) * dx);
    return along > 1 ? along + 2 * across : Infinity;
  });
  const least = Math.min(...costs);
  return least < Infinity ? costs.indexOf(least) : from;
}

function listenToPointer(svg, camera, sketch, send, canEdit) {
  let drag = null;
  const numberAt = (element, name) => element?.closest(`[data-${name}]`)?.dataset[name];
  svg.onpointerdown = (event) => {
    if (event.button) return;
    const [node, row, arc] = ["node", "row", "arc"].map((name) => numberAt(event.target, name));
    drag = { node, row, arc, last: camera.local(event), from: camera.inWorld(event), moved: false };
    drag.draws = canEdit() && node !== undefined && row === undefined;
    svg.setPointerCapture(event.pointerId);
  };
  svg.onpointermove = (event) => {
    if (!drag) return;
    const now = camera.local(event), [dx, dy] = [now[0] - drag.last[0], now[1] - drag.last[1]];
    if (!(drag.moved ||= Math.hypot(dx, dy) > 4)) return;
    drag.last = now;
    if (drag.draws) sketch.setAttribute("d", `M${drag.from}L${camera.inWorld(event)}`);
    else camera.pan(dx, dy);
  };
  svg.onpointerup = svg.onpointercancel = (event) => {
    const { node, row, arc, moved, draws } = drag ?? { moved: true };
    drag = null;
    sketch.removeAttribute("d");
    if (event.type === "pointercancel") return;
    if (moved) {
      const over = document.elementFromPoint(event.clientX, event.clientY);
      const child = svg.contains(over) ? numberAt(over, "node") : undefined;
      if (draws && child !== undefined && child !== node) send("change", "add", +node, +child);
    } else if (row !== undefined) send("bar", +node, +row);
    else send("select", ...(node ?? arc ?? "").split(" ").filter(Boolean).map(Number));
  };
  // The wheel scrolls the notebook, until the picture has been clicked or Ctrl is held.
  svg.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && document.activeElement !== svg) return;
    event.preventDefault();
    camera.zoom(Math.exp(-Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY), 30) / 200), ...camera.local(event));
  }, { passive: false });
}

function render({ model, el }) {
  const root = add(el, "div", { class: "pgm-bayes tex2jax_ignore mathjax_ignore", "data-lm-suppress-shortcuts": "true" });
  const bar = add(root, "div", { class: "toolbar" }), middle = add(root, "div", { class: "middle" });
  const svg = add(middle, "svg", { tabindex: 0, role: "application", "aria-label": "The network. Arrow keys select a node." });
  const panel = add(middle, "div", { class: "panel", tabindex: -1 });
  const world = add(svg, "g"), arcLayer = add(world, "g"), nodeLayer = add(world, "g");
  const camera = new Camera(svg, world), boxes = () => model.get("_boxes").nodes;
  let nodes = [], arcs = [], drawn = {}, cursor = -1, wantedStep = null, asked = false;

  const send = (...action) => {
    root.classList.add("busy");
    if (action[0] === "save") asked = true;
    model.send(action);
  };
  const goTo = (at) => {
    camera.reveal(boxes()[(cursor = at)].at);
    send("select", at);
  };
  const find = add(bar, "input", { type: "search", placeholder: "Find a node", "aria-label": "Find a node" });
  const score = add(bar, "output", { class: "score" });
  const climb = button(bar, "Climb", () => send("search", "hill_climb"), "Take the best moves until none gains");
  const search = button(bar, "Search", () => send("search", "auto"), "Search harder, within the rules");
  const tidy = button(bar, "Tidy", () => send("tidy"), "Lay the graph out afresh");
  const undo = button(bar, "Undo", () => send("undo"));
  button(bar, "−", () => camera.zoom(0.8), "Zoom out");
  button(bar, "+", () => camera.zoom(1.25), "Zoom in");
  button(bar, "Fit", () => camera.fit(), "Show the whole graph");
  button(bar, "SVG", () => send("save", "svg"), "Save the view as SVG");
  button(bar, "GraphML", () => send("save", "graphml"), "Save the view as GraphML");
  const history = add(root, "label", { class: "history" }, "History");
  const slider = add(history, "input", { type: "range" }), step = add(history, "output");
  const remark = add(root, "div", { class: "remark", role: "status" });

  // While Python is at work, only the slider's last position is kept.
  slider.oninput = () => (root.classList.contains("busy") ? (wantedStep = +slider.value) : send("step", +slider.value));
  find.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    const text = find.value.trim().toLowerCase(), names = boxes().map((box) => box.name.toLowerCase());
    const hits = [...names.keys()].filter((at) => names[at].includes(text));
    hits.sort((a, b) => (names[b] === text) - (names[a] === text));
    if (hits.length) goTo(hits[(hits.indexOf(cursor) + 1) % hits.length]);
    else remark.textContent = `No node's name holds “${find.value}”.`;
  };
  svg.onkeydown = (event) => {
    const way = DIRECTIONS[event.key], zoom = { "+": 1.25, "=": 1.25, "-": 0.8 }[event.key];
    if (event.ctrlKey || event.metaKey) {
      if (event.key !== "z") return;
      send("undo");
    } else if (way && event.shiftKey) camera.pan(-80 * way[0], -80 * way[1]);
    else if (way) goTo(cursor < 0 ? 0 : neighbour(boxes(), cursor, way));
    else if (zoom) camera.zoom(zoom);
    else if (event.key === "0") camera.fit();
    else if (event.key === "/") find.focus();
    else if (event.key === "Escape") send("select");
    else if (/^[1-8]$/.test(event.key) && nodes[cursor]?.rows[event.key - 1]) send("bar", cursor, event.key - 1);
    else return;
    event.preventDefault();
    event.stopPropagation();
  };
  listenToPointer(svg, camera, add(world, "path", { class: "sketch" }), send, () => model.get("_view").score);

  function update() {
    const [picture, curves, view] = ["_boxes", "_curves", "_view"].map((name) => model.get(name));
    middle.style.height = `${view.height}px`;
    if (drawn.picture !== picture) {
      nodeLayer.replaceChildren();
      nodes = picture.nodes.map((box, at) => drawNode(nodeLayer, box, at, picture.font));
      const families = picture.font[0].slice(0, -1).map((family) => JSON.stringify(family));
      svg.style.fontFamily = [...families, "Verdana", "sans-serif"].join();
      camera.size = [picture.width, picture.height];
      camera.fit();
    }
    if (drawn.curves !== curves) {
      arcLayer.replaceChildren();
      arcs = curves.map((curve) => drawArc(arcLayer, curve));
    }
    drawn = { picture, curves };
    view.nodes.forEach((node, at) => updateNode(nodes[at], node));
    view.densities.forEach((density, at) => density && nodes[at].plot && drawDensity(nodes[at], density));
    view.arcs.forEach((classes, at) => arcs[at].setAttribute("class", `arc ${classes}`));
    cursor = view.nodes.findIndex(([classes]) => classes.includes("selected"));
    drawPanel(panel, view.panel, send);
    for (const control of [climb, search, tidy]) control.hidden = !view.score;
    [score.textContent, remark.textContent, undo.disabled] = [view.score ?? "", view.remark, !view.can_undo];
    const [first, last, now, deed] = view.history;
    Object.assign(slider, { min: first, max: last, value: wantedStep ?? now });
    [history.hidden, step.textContent] = [first === last, `${now - first} of ${last - first}: ${deed}`];
    root.classList.toggle("refused", view.refused);
    root.classList.toggle("stale", view.stale);
    root.classList.remove("busy");
    root.dataset.turn = view.turn;
    if (wantedStep !== null) send("step", wantedStep);
    wantedStep = null;
  }

  function download({ name, text }) {
    if (!asked) return; // Another view of the same widget asked.
    asked = false;
    const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(new Blob([text])) });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }

  const resizing = new ResizeObserver(() => camera.fitted && camera.fit());
  resizing.observe(svg);
  model.on("change:_view", update);
  model.on("msg:custom", download);
  update();
  return () => {
    resizing.disconnect();
    model.off("change:_view", update);
    model.off("msg:custom", download);
  };
}

export default { render };
