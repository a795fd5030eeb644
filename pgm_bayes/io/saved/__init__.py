"""Our own JSON format. docs/formats.md describes it."""
