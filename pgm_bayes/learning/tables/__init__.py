"""How the tables of a graph are estimated."""
