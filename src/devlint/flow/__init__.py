"""Internal. Works out where each value lives.

`solver` gives each function a `summary`, by running the `transfer` functions over its IR once.
`verdicts` follows a file's values through those summaries, and turns what happens into facts.
"""
