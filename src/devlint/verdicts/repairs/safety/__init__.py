"""Decides whether a fix is safe: whether its own function shows that it harms no working run.

`edits` has the argument for each kind of edit. What the rest of the project shows can refute such
an argument, but is never a part of it.
"""
