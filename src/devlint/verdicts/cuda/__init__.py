"""Finds what ties a file to one kind of accelerator, for DEV002, DEV019 and DEV101."""
