"""Choices made on held-out rows: parents, members and their weights."""
