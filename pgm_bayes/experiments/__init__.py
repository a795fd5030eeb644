"""Comparisons of classifiers."""
