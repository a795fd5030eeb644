// The small tables that multiply a star's odds, as in model/joint_tables.py.
// A rank counts from 1. Rank 0 is a blank, and undefined means that the attribute is left out.

/** Each ranked attribute's rank, from the findings and from the star's states for them. */
export function rankFindings({ rankings }, star, findings, starValues) {
  return rankings.map(({ node, cuts, state_ranks: stateRanks, shares }) => {
    const { variable, size, hasMissingState } = star.nodes[node];
    const state = starValues[node];
    const blank = shares[0] > 0 ? 0 : undefined;
    if (state === undefined) return hasMissingState ? undefined : blank;
    if (hasMissingState && state === size - 1) return blank;
    if (stateRanks) return stateRanks[state];
    return 1 + cuts.filter((cut) => cut < findings[variable].number).length;
  });
}

/** The share of the training rows in each slot of each of a table's axes. Blanks come last. */
function slotShares(rankings, table) {
  table.shares ??= table.cuts.map((cuts, axis) => {
    const [ofBlanks, ...byRank] = rankings[table.attributes[axis]].shares;
    const edges = [0, ...cuts, byRank.length];
    const shares = edges
      .slice(1)
      .map((edge, slot) => byRank.slice(edges[slot], edge).reduce((a, b) => a + b, 0));
    return ofBlanks > 0 ? [...shares, ofBlanks] : shares;
  });
  return table.shares;
}

/** One table's log ratio for each class, with the mean over the axes that have no rank. */
function tableRatios(rankings, table, axisRanks) {
  let values = table.values;
  for (const [axis, shares] of slotShares(rankings, table).entries()) {
    const [rank, cuts] = [axisRanks[axis], table.cuts[axis]];
    const stride = values.length / shares.length;
    const outer = values;
    if (rank === undefined) {
      values = Array.from({ length: stride }, (_, cell) =>
        shares.reduce((sum, share, slot) => sum + share * outer[slot * stride + cell], 0),
      );
    } else {
      const slot = rank === 0 ? cuts.length + 1 : cuts.filter((cut) => cut < rank).length;
      values = outer.slice(slot * stride, (slot + 1) * stride);
    }
  }
  return values;
}

/** The sum of all tables, by class. */
export function boostedRatios({ rankings, tables }, ranks) {
  const ratiosOf = (table) =>
    tableRatios(
      rankings,
      table,
      table.attributes.map((attribute) => ranks[attribute]),
    );
  return tables.map(ratiosOf).reduce((sums, own) => sums.map((sum, state) => sum + own[state]));
}

/** Each ranked attribute's exact part in the log-odds of two classes. */
export function boostedShapleyValues({ rankings, tables }, ranks, isPlayer, [label, rival]) {
  const parts = rankings.map(() => 0);
  for (const table of tables) {
    const { attributes } = table;
    const terms = Array.from({ length: 2 ** attributes.length }, (_, subset) => {
      const kept = attributes.map((own, axis) => (subset & (1 << axis) ? ranks[own] : undefined));
      const ratios = tableRatios(rankings, table, kept);
      return ratios[label] - ratios[rival];
    });
    for (const axis of attributes.keys()) {
      for (const subset of terms.keys()) {
        if (subset & (1 << axis)) terms[subset] -= terms[subset ^ (1 << axis)];
      }
    }
    const players = attributes.filter((own) => isPlayer[own]);
    for (const [subset, term] of terms.entries()) {
      const inSubset = attributes.filter((own, axis) => isPlayer[own] && subset & (1 << axis));
      const takers = inSubset.length ? inSubset : players;
      for (const taker of takers) parts[taker] += term / takers.length;
    }
  }
  return parts;
}
