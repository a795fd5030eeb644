"""One class for each kind of conditional distribution."""
