"""What cells mean: labels, numbers or dates."""
