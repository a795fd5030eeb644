"""Graphs, never data."""
