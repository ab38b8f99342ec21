"""Internal. Works out where each value lives, and records what happens to it as plain facts.

`selection.analyse` is the entry point. `statements` and `expressions` interpret a function once,
in order; `library` models the calls that they can't look into; `facts` is what rules read.
"""
