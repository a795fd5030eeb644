"""What HTML for notebooks shares."""

# These classes keep a notebook from reading a name between dollar signs as a formula.
NO_MATH = "tex2jax_ignore mathjax_ignore"
