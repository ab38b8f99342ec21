"""Finds what ties a file to one kind of accelerator, and works out how to write it for any."""
