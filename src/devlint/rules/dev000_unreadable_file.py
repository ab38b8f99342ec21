from devlint.rules.base import Rule


class UnreadableFile(Rule):
    """A file could not be checked.

    The finding gives the position and the cause: a syntax error, bytes that the file's encoding
    forbids, a file that can't be opened, a notebook that isn't valid, a file past the
    [limits](performance.md#limits), or a fault in devlint itself. The file is left untouched and
    the run goes on. A file whose fixes [can't be written](commands.md) gets it too.

    Like ruff's syntax errors, it is reported whichever rules are selected. Silence it with
    `ignore`, `per-file-ignores` or `exclude`.
    """
