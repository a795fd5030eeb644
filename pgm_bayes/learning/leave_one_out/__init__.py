"""Structures that are chosen by leave-one-out loss of the class."""
