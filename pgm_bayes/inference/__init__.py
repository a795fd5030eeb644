"""Elimination and sampling over integer scopes and arrays. Nothing here knows a label."""
