"""From labels to integer codes, and counting over codes."""
