// Making elements. Names enter the page only as text.

const SVG = "http://www.w3.org/2000/svg";

/** Append an element. An attribute whose name starts with "on" is a handler. */
export function add(parent, tag, attributes = {}, text = undefined) {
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

export function button(parent, label, onclick, title = label) {
  return add(parent, "button", { type: "button", onclick, title }, label);
}

/** Say why a control cannot work, or with no obstacle, let it. A truly disabled one would drop the focus. */
export function setObstacle(control, obstacle, purpose) {
  control.setAttribute("aria-disabled", Boolean(obstacle));
  control.title = obstacle || purpose;
}

/** Ignore the second click of a double-click, which could land on what the first has put there. */
export function onFirstClick(act) {
  return (event) => {
    if (event.detail <= 1) act();
  };
}

/**
 * A box whose text is sent on Enter and when focus leaves it. Esc takes the typing back.
 * `commit` gets the text, and whether Enter confirmed it.
 */
export function textBox(parent, label, commit, attributes = {}) {
  const input = add(parent, "input", { "aria-label": label, autocomplete: "off", ...attributes });
  const flush = (isConfirmed) => {
    if (!isBeingTyped(input)) return;
    input.defaultValue = input.value;
    commit(input.value, isConfirmed);
  };
  // A window that is left, for a look at another, keeps what is half typed.
  input.onblur = () => {
    if (document.activeElement !== input) flush(false);
  };
  input.onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.key === "Enter") flush(true);
    if (event.key === "Escape") input.value = input.defaultValue;
  };
  return input;
}

export function isBeingTyped(input) {
  return input.value !== input.defaultValue;
}

/** Put text in a box, unless that would overwrite what the user is typing. */
export function showText(input, text) {
  if (isBeingTyped(input) || input.value === text) return;
  input.defaultValue = text;
  input.value = text;
}
