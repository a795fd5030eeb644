"""Pickles of format version 1 name `CrossCheck` by this path."""

from pgm_bayes.interop.report import CrossCheck as CrossCheck
