"""What every classifier shares: scikit-learn's contract, once."""
