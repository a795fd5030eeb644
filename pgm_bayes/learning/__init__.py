"""From data to graphs and networks."""
