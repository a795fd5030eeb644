// From the text of a form's entry to a finding. classifier.js lists the kinds of finding.

import { DAY_MS, figure } from "./figures.js";
import { knownWords } from "./words.js";

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const DATE = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d)?))?$/;
// Each short form of an interval, and how to write it with brackets; as in typed_intervals.py.
const SHORT_FORMS = [
  [/^(?:>=|≥)(.+)$/, "[$1,)"],
  [/^(?:<=|≤)(.+)$/, "(,$1]"],
  [/^>(.+)$/, "($1,)"],
  [/^<(.+)$/, "(,$1)"],
  [/^(.+)\+$/, "[$1,)"],
  [/^(.*?)\.\.(.*)$/, "($1,$2]"],
];
const BRACKETED = /^([([])([^,;]*)[,;]([^,;]*)([)\]])$/;
const INFINITE = /^[+-]?(∞|inf|infinity)$/i;
// Squares of larger numbers could overflow.
const LARGEST_NUMBER = 1e100;
// Bins' labels show six digits, and users copy them.
const SAME_CUT = 5e-6;
const MOST_BINS_LISTED = 8;

/**
 * An entry as { finding, note }. The note says how it was read, if not as it stands.
 * Throws a RangeError, in words for the user, if it cannot be read.
 */
export function readEntry(model, number, entry) {
  const variable = model.variables[number];
  if (variable.kind === "state") return { finding: { state: Number(entry) } };
  if (variable.kind === "text") return readText(model.words, number, entry);
  const state = variable.states.indexOf(entry.trim());
  if (state >= 0) return { finding: { state } };
  const text = entry.normalize("NFKC").replaceAll("−", "-").trim();
  const interval = readInterval(variable, text);
  if (!interval) return withinRange(variable, readNumber(variable, text));
  if (!model.takesIntervals) throw new RangeError("This model takes one value, and no interval.");
  if (!(interval.low < interval.high)) throw new RangeError("An interval runs from low to high.");
  return { finding: variable.cuts ? binsWithin(variable, interval) : checked(variable, interval) };
}

function readText(words, variable, entry) {
  const bag = words.bags.find((other) => other.variable === variable);
  const known = knownWords(entry, bag, words);
  const note = known.length ? undefined : "The model knows none of these words.";
  return { finding: { words: known }, note };
}

/** A comma is refused, since it could mark decimals or thousands. */
function readNumber({ unit }, text) {
  if (unit === "date") {
    const [, day, time = "00:00"] = DATE.exec(text) ?? [];
    const date = new Date(`${day}T${time}Z`);
    if (date.toJSON()?.startsWith(day)) return date.getTime() / DAY_MS;
    throw new RangeError("Type a date such as 2024-12-31.");
  }
  if (!NUMBER.test(text)) {
    throw new RangeError(
      `Type a number such as 1234.5${text.includes(",") ? ", with no comma" : ""}.`,
    );
  }
  if (Math.abs(Number(text)) > LARGEST_NUMBER) throw new RangeError("This number is too large.");
  return Number(text);
}

/** The interval that text such as >70, 70+, 50..70 or (50, 70] spells, or else null. */
function readInterval(variable, text) {
  const shortForm = SHORT_FORMS.find(([pattern]) => pattern.test(text));
  const match = BRACKETED.exec(shortForm ? text.replace(...shortForm) : text);
  if (!match) return null;
  const [opening, low, high, closing] = match.slice(1).map((part) => part.trim());
  const end = (part, unbounded) => {
    if (INFINITE.test(part)) return part.startsWith("-") ? -Infinity : Infinity;
    return part ? readNumber(variable, part) : unbounded;
  };
  return {
    low: end(low, -Infinity),
    high: end(high, Infinity),
    hasLow: opening === "[",
    hasHigh: closing === "]",
  };
}

/** The bins that make up an interval, as in evidence/intervals.py. */
function binsWithin({ cuts, states }, { low, high, hasLow, hasHigh }) {
  const edges = [-Infinity, ...cuts, Infinity];
  const edgeAt = (end) => {
    if (!Number.isFinite(end)) return edges.indexOf(end);
    const gaps = edges.map((edge) => Math.abs(edge - end));
    const least = Math.min(...gaps);
    return least <= SAME_CUT * Math.abs(end) ? gaps.indexOf(least) : -1;
  };
  const [first, last] = [edgeAt(low), edgeAt(high)];
  const isClosedAlike = (!hasLow || low === -Infinity) && (hasHigh || high === Infinity);
  if (first >= 0 && last >= 0 && isClosedAlike) {
    return { states: Array.from({ length: last - first }, (_, step) => first + step) };
  }
  const bins = states.slice(0, cuts.length + 1);
  const rest = bins.length > MOST_BINS_LISTED ? " and more" : "";
  throw new RangeError(
    `The model knows only the ranges ${bins.slice(0, MOST_BINS_LISTED).join("; ")}${rest}. ` +
      "Type one value, or an interval of whole ranges.",
  );
}

/** An interval far from every training row would outvote all else, as a far number would. */
function checked({ reading }, { low, high }) {
  if (reading && (high < reading.near[0] || low > reading.near[1])) {
    throw new RangeError("This lies far outside what the model was trained on.");
  }
  return { low, high };
}

/** A classifier's stand-in for a far number, as `Reading` in contract/ranges.py gives it. */
function withinRange({ reading, unit }, number) {
  const isWithin = ([low, high]) => low <= number && number <= high;
  if (!reading || isWithin(reading.near)) return { finding: { number } };
  const far = "Far outside what the model was trained on, so it";
  if (!reading.standIns || !isWithin(reading.plausible)) {
    return { finding: undefined, note: `${far} counts as missing.` };
  }
  const [low, high] = reading.standIns;
  const standIn = Math.min(Math.max(number, low), high);
  const note = `${far} is read as ${figure(standIn, high - low, unit)}.`;
  return { finding: { number: standIn }, note };
}
