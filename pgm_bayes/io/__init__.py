"""Table files, other programs' networks, and our own JSON."""
