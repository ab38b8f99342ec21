"""Follows one file's values through the summaries, to the operations where they may fail."""
