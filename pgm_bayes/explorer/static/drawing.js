// Nodes and arcs as SVG, from the geometry that geometry.py describes.

import { add } from "./dom.js";

const MIDDLE = "0.35em";

export function drawNode(layer, box, number, { nameSize, smallSize }) {
  const { width, height } = box;
  const group = add(layer, "g", { transform: `translate(${box.x} ${box.y})`, "data-node": number });
  add(group, "title", {}, box.name);
  if (box.colour) colourByGroup(group, box.colour);
  add(group, "rect", { class: "box", width, height, rx: 5 });
  const detail = add(group, "g", { class: box.track ? "detail" : "" });
  for (const { text, y } of box.lines) {
    add(
      detail,
      "text",
      { class: "name", x: width / 2, y, dy: MIDDLE, "font-size": nameSize },
      text,
    );
  }
  if (!box.track) return { group, box, rows: [] };
  drawLargeName(group, box);
  const body = { x: 1.5, y: box.header, width: width - 3, height: height - box.header - 1.5 };
  add(detail, "rect", { class: "body", rx: 3.5, ...body });
  const rows = box.rows.map((y, row) => {
    const place = { transform: `translate(0 ${y})`, "font-size": smallSize, "data-row": row };
    return drawRow(add(detail, "g", { class: "state", ...place }), box);
  });
  const place = box.plot && { transform: `translate(${box.plot.x} ${box.plot.y})`, "data-row": 0 };
  return { group, box, rows, plot: place && add(detail, "g", { class: "plot", ...place }) };
}

/** The name as large as its box allows, which stands for the node in a distant view. */
function drawLargeName(group, { large: { lines, size }, width, height }) {
  lines.forEach((line, at) => {
    const y = height / 2 + (at - (lines.length - 1) / 2) * size * 1.1;
    add(group, "text", { class: "large", x: width / 2, y, dy: MIDDLE, "font-size": size }, line);
  });
}

function colourByGroup(element, colour) {
  element.dataset.grouped = "";
  element.style.setProperty("--group", colour);
}

/** The strips behind the tiers, and the key to the groups' colours. */
export function drawBackground(layer, { bands, key }) {
  for (const band of bands) add(layer, "rect", { class: "band", rx: 6, ...band });
  for (const { x, y, size, text, colour } of key) {
    const entry = add(layer, "g", { class: "key", transform: `translate(${x} ${y})` });
    colourByGroup(entry, colour);
    add(entry, "rect", { class: "box", y: -size / 2, width: 1.5 * size, height: size, rx: 3 });
    add(entry, "text", { x: 2 * size, dy: MIDDLE, "font-size": size }, text);
  }
}

function drawRow(line, { width, track: { start, length, pitch, padding } }) {
  add(line, "rect", {
    class: "hover",
    x: 2,
    y: -pitch / 2,
    width: width - 4,
    height: pitch,
    rx: 2,
  });
  const strip = { x: start, y: -4.5, width: length, height: 9 };
  return {
    label: add(line, "text", { x: start - 5, dy: MIDDLE }),
    track: add(line, "rect", { class: "track", ...strip }),
    bar: add(line, "rect", { class: "bar", ...strip }),
    bounds: add(line, "path", { class: "bounds" }),
    figure: add(line, "text", { class: "figure", x: width - padding, dy: MIDDLE }),
  };
}

export function updateNode(node, { classes, bars, density }) {
  node.group.setAttribute("class", `node ${classes}`);
  node.rows.forEach((row, at) => {
    const bar = bars[at] ?? { label: "", text: "", share: null };
    const shown = JSON.stringify(bar);
    if (row.shown !== shown) updateRow(row, bar, node.box.track);
    row.shown = shown;
  });
  if (density && node.plot) drawDensity(node, density);
}

function updateRow(row, { label, text, share, bounds }, { start, length }) {
  row.label.textContent = label;
  row.figure.textContent = text;
  row.track.style.visibility = share === null ? "hidden" : "";
  row.bar.setAttribute("width", length * share);
  const [low, high] = (bounds ?? []).map((bound) => start + length * bound);
  row.bounds.setAttribute("d", bounds ? `M${low},-3v6m0,-3H${high}m0,-3v6` : "");
}

function drawDensity({ plot, box }, { paths, ends }) {
  const { width, size } = box.plot;
  plot.replaceChildren();
  add(plot, "path", { class: "axis", d: `M0,0H${width}` });
  for (const [style, d] of Object.entries(paths)) add(plot, "path", { class: style, d });
  const place = { y: 1.15 * size, "font-size": size };
  add(plot, "text", { class: "low", x: 0, ...place }, ends[0]);
  add(plot, "text", { class: "high", x: width, ...place }, ends[1]);
}

export function drawArc(layer, { line, head, width, parent, child, sign, label }) {
  const group = add(layer, "g", { "data-arc": `${parent} ${child}` });
  add(group, "path", { class: "reach", d: line });
  add(group, "path", { class: "line", d: line, "stroke-width": width });
  group.style.setProperty("--width", `${width}px`);
  add(group, "path", { class: "head", d: head });
  if (label) add(group, "text", { class: "label", x: label.x, y: label.y, dy: MIDDLE }, label.text);
  if (sign) {
    const transform = `translate(${sign.x} ${sign.y})`;
    const mark = add(group, "g", { class: `sign ${sign.name}`, transform });
    add(mark, "title", {}, sign.meaning);
    add(mark, "circle", { r: sign.radius });
    add(mark, "path", { d: sign.strokes });
  }
  return group;
}

/** One arrow from the class to a frame stands for its arcs to all the nodes inside. */
export function drawFrame(layer, frame, hub) {
  const group = add(layer, "g", { class: "arc star" });
  const x = hub.x + hub.width / 2;
  add(group, "rect", { class: "line", rx: 8, ...frame });
  add(group, "path", {
    class: "line",
    d: `M${x},${hub.y + hub.height}V${frame.y - 9}`,
    "stroke-width": 2.6,
  });
  add(group, "path", { class: "head", d: `M${x},${frame.y}l-4.5,-10h9z` });
}
