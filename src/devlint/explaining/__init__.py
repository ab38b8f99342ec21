"""Internal. Puts into words where the values on one line live, for `devlint explain`."""
