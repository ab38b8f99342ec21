"""Internal. Finds files, checks and fixes them, and remembers the results."""
