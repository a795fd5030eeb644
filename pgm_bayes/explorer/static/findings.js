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
  if (!variable.cuts) return { finding: checked(variable, interval) };
  const exact = binsWithin(variable, interval);
  return exact ? { finding: { states: exact } } : nearestBins(variable, interval);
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

/** The bins that make up an interval, as in evidence/intervals.py; null if it cuts through one. */
function binsWithin({ cuts }, { low, high, hasLow, hasHigh }) {
  const edges = [-Infinity, ...cuts, Infinity];
  const edgeAt = (end) => {
    if (!Number.isFinite(end)) return edges.indexOf(end);
    const gaps = edges.map((edge) => Math.abs(edge - end));
    const least = Math.min(...gaps);
    return least <= SAME_CUT * Math.abs(end) ? gaps.indexOf(least) : -1;
  };
  const [first, last] = [edgeAt(low), edgeAt(high)];
  const isClosedAlike = (!hasLow || low === -Infinity) && (hasHigh || high === Infinity);
  if (first < 0 || last < 0 || !isClosedAlike) return null;
  return Array.from({ length: last - first }, (_, step) => first + step);
}

/** The bins whose medians are in an interval, or the one that holds it all; as in typed.py. */
function nearestBins({ cuts, medians, states }, { low, high, hasLow, hasHigh }) {
  const edges = [-Infinity, ...cuts, Infinity];
  const holds = (number) =>
    (low < number || (hasLow && low === number)) && (number < high || (hasHigh && high === number));
  const taken = [...medians.keys()].filter(
    (bin) => (edges[bin] <= low && high <= edges[bin + 1]) || holds(medians[bin]),
  );
  if (taken.length === 0 || taken.length === medians.length) {
    const listed = states.slice(0, Math.min(medians.length, MOST_BINS_LISTED)).join("; ");
    const rest = medians.length > MOST_BINS_LISTED ? " and more" : "";
    throw new RangeError(
      `The model knows only the ranges ${listed}${rest}. Type one value, or an interval near those.`,
    );
  }
  // A bin's label spells its ends in the column's own units.
  const endsOf = (bin) => states[bin].slice(1, -1).split(", ");
  const [first, last] = [taken[0], taken.at(-1)];
  const [[lowText], [, highText]] = [endsOf(first), endsOf(last)];
  let used = `(${lowText}, ${highText}]`;
  if (first === 0) used = `≤${highText}`;
  if (last === cuts.length) used = `>${lowText}`;
  const note = `Taken as ${used}, since the model knows only whole ranges.`;
  return { finding: { states: taken }, note };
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
