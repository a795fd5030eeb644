"""From what a user observed to what the elimination engine takes."""
