// The standard normal distribution within an interval.

export const LOG_ROOT_TWO_PI = 0.5 * Math.log(2 * Math.PI);

function logNormalDensity(z) {
  return -0.5 * z * z - LOG_ROOT_TWO_PI;
}

/** ln P(Z > z): near the centre by the series of Φ, and beyond by Laplace's continued fraction. */
function logUpperTail(z) {
  if (z < 0) return Math.log1p(-Math.exp(logUpperTail(-z)));
  if (z === Infinity) return -Infinity;
  if (z < 3) {
    let sum = 0;
    for (let n = 0, term = z; n < 60; n++, term *= (z * z) / (2 * n + 1)) sum += term;
    return Math.log(0.5 - sum * Math.exp(logNormalDensity(z)));
  }
  let fraction = z;
  for (let n = 80; n > 0; n--) fraction = z + n / fraction;
  return logNormalDensity(z) - Math.log(fraction);
}

/** The log probability of an interval, and the mean and variance within it. */
export function truncatedNormal(low, high) {
  // The lower tail is mirrored, since only the upper keeps its precision.
  if (high < 0) {
    const mirrored = truncatedNormal(-high, -low);
    return { ...mirrored, mean: -mirrored.mean };
  }
  const logMass = logUpperTail(low) + Math.log(-Math.expm1(logUpperTail(high) - logUpperTail(low)));
  if (!(logMass > -Infinity)) return { logMass: -Infinity, mean: 0, variance: 1 };
  const ratio = (z) => Math.exp(logNormalDensity(z) - logMass);
  const scaledRatio = (z) => (Number.isFinite(z) ? z * ratio(z) : 0);
  const mean = ratio(low) - ratio(high);
  return { logMass, mean, variance: 1 + scaledRatio(low) - scaledRatio(high) - mean ** 2 };
}
