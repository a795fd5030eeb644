"""From a structure and its statistics to a network."""
