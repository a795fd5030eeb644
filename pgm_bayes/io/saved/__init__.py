"""Our own JSON format. docs/files.md describes it."""
