"""Files, and the bridge to pgmpy."""
