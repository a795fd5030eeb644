// The page's form, with a control for each variable, and its numbers and dates as text.

import { add, showText, textBox } from "./dom.js";

const DAY_MS = 86_400_000;
const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const DATE = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d)?))?$/;

/** Only what is certain reads as 0% or 100%. */
export function percentage(share) {
  if (share === 0 || share === 1) return `${100 * share}%`;
  if (share < 0.0005) return "<0.1%";
  return share >= 0.9995 ? ">99.9%" : `${(100 * share).toFixed(1)}%`;
}

/** A number with enough digits to show a difference of `spread`, or a date. */
export function figure(value, spread, unit = "") {
  const date = new Date(value * DAY_MS);
  if (unit === "date" && !Number.isNaN(date.getTime())) return date.toISOString().slice(0, 10);
  const digits = spread ? Math.floor(Math.log10(Math.abs(value) / spread)) + 3 : 10;
  return String(Number(value.toPrecision(Math.min(15, Math.max(4, digits)))));
}

/** Typed text as a finding. A comma is refused, since it could mark decimals or thousands. */
function readTyped({ name, states, unit }, typed) {
  const text = typed.trim().normalize("NFKC").replace("−", "-");
  if (text === "") return undefined;
  if (states.includes(typed)) return { state: states.indexOf(typed) };
  if (unit !== "date") {
    if (NUMBER.test(text) && Number.isFinite(Number(text))) return { number: Number(text), text };
    throw new RangeError(`${name} takes a number such as 1234.5, not “${typed}”.`);
  }
  const [, day, time = "00:00"] = DATE.exec(text) ?? [];
  const date = new Date(`${day}T${time}Z`);
  if (date.toJSON()?.startsWith(day)) return { number: date.getTime() / DAY_MS, text };
  throw new RangeError(`${name} takes a date such as 2024-12-31, not “${typed}”.`);
}

function hintFor({ unit, isUtc }) {
  if (unit === "date") return isUtc ? "YYYY-MM-DD, in UTC" : "YYYY-MM-DD";
  return unit ? "days" : "a number";
}

export class Form {
  #controls = new Map();

  /** `on` has set(variable, finding) and refuse(text). */
  constructor(parent, variables, first, on) {
    this.variables = variables;
    for (const [at, variable] of [...variables.entries()].slice(first)) {
      const row = add(parent, "label", { class: "row" });
      add(row, "span", {}, variable.name);
      const addControl = variable.isNumeric ? addNumberBox : addStateList;
      this.#controls.set(
        at,
        addControl(row, variable, (finding) => on.set(at, finding), on.refuse),
      );
    }
  }

  show(findings) {
    for (const [at, control] of this.#controls) {
      const { state, text } = findings[at] ?? {};
      if (this.variables[at].isNumeric)
        showText(control, text ?? this.variables[at].states[state] ?? "");
      else control.value = state ?? "";
    }
  }

  focus(variable) {
    const control = this.#controls.get(variable);
    control?.focus();
    control?.select?.();
  }
}

function addStateList(row, { name, states, hasMissingState }, set) {
  const select = add(row, "select", { "aria-label": name });
  add(select, "option", { value: "" }, hasMissingState ? "blank" : "unknown");
  for (const [value, state] of states.entries()) add(select, "option", { value }, state);
  select.onchange = () => set(select.value ? { state: Number(select.value) } : undefined);
  return select;
}

function addNumberBox(row, variable, set, refuse) {
  const commit = (text) => {
    try {
      set(readTyped(variable, text));
    } catch (error) {
      refuse(error.message);
    }
  };
  return textBox(row, variable.name, commit, { placeholder: hintFor(variable) });
}
