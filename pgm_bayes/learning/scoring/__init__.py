"""How well a graph fits the rows."""
