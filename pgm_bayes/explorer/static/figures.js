// Probabilities, numbers and dates as text.

export const DAY_MS = 86_400_000;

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

/** A continuous node's posterior, as pairs of a label and a figure. */
export function momentTexts({ mean, std }, unit) {
  if (std === 0) return [["value", figure(mean, 0, unit)]];
  return [
    ["mean", figure(mean, std, unit)],
    ["std", figure(std, std) + (unit ? " days" : "")],
  ];
}

/** The numbers of the states, the likeliest first. */
export function byShare(shares) {
  return [...shares.keys()].sort((a, b) => shares[b] - shares[a]);
}

/** The numbers of the likeliest states, in their own order. */
export function likeliest(shares, n) {
  return byShare(shares)
    .slice(0, n)
    .sort((a, b) => a - b);
}
