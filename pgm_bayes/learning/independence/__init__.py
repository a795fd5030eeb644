"""Tests of conditional independence, and the graphs that follow from them."""
