"""The effect of a treatment: what the graph says to adjust for, and the estimate from the rows."""
