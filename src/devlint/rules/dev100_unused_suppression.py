from devlint.rules.base import Rule


class UnusedSuppression(Rule):
    """A suppression comment hides nothing.

    This rule is opt-in: add `--extend-select DEV100`. It reports each DEV code in a `# noqa` or
    `# devlint: ignore[...]` comment that matches no finding. It leaves other tools' codes, a bare
    `# noqa` and the codes of rules that aren't running alone. There is no fix.
    """
