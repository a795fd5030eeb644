"""Several kinds of network, pooled with weights from rows that they did not see."""
