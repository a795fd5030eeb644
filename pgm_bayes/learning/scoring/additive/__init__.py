"""The additive score: each node is a regression on a line, a curve or levels of each parent."""
