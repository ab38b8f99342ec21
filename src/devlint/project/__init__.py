"""Internal. What the names in a project refer to: modules, classes, functions and their users."""
