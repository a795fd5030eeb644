"""Networks to and from pgmpy, and its second opinion."""
