"""Randomised k-dependence networks, and how they are pooled."""
