"""Networks and their mixtures: labels in, labels out."""
