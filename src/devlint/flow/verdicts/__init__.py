"""Turns what happens to a file's values into facts."""
