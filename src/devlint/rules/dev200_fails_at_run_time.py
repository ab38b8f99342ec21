from devlint.rules.base import Rule


class FailsAtRunTime(Rule):
    """A line that ran on the pretend GPU would raise on a real one.

    [`devlint run` and `pytest --devlint-gpu`](run.md) report it, whichever rules are selected.
    `check` never does. The finding is at the innermost line of your project, and its trace has the
    library's line that would raise and the line that made the tensor. There is no fix, but the
    message says so if another rule has one.
    """
