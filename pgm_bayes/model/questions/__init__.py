"""The questions that a network answers."""
