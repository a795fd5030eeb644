"""The one counter: statistics of encoded rows, which can be added."""
