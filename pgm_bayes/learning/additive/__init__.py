"""Additive regressions: the terms that a column offers, and likelihoods to fit on them.

Every matrix here has one column for each row of the table. A design is (term, row), and holds no
intercept, since each fit adds its own.
"""
