"""Training a network's tables on the conditional log-likelihood of its class."""
