"""Print `docs/excuses.md` from the table of excuses."""

from itertools import groupby

from devlint.verdicts import checks, grading

HEADING = """\
# Excuses

<!-- Generated from the table of excuses by `make docs`. -->

An excuse is a named reason why something that looks like a device bug may be harmless.
`devlint check --show-excused` lists what they have dropped, and `devlint explain FILE:LINE` also
says which made an error a warning.

| Strength | Rests on | Does |
|---|---|---|
| Proof | What the code is sure to do | Silences |
| Habit | How code is usually written, [right nine times in ten](accuracy.md#excuses) | Silences |
| Weak habit | That too, but right less often | Makes an error a warning |
| Hint | A name, a path or an import | The same, and silences what is only assumed |

Each heading below names a file in `src/devlint/verdicts`. `tests/fixtures/excuses` has a program
that each excuse spares, and a bug that it leaves alone."""


def file_of(excuse):
    return "/".join(excuse.test.__module__.split(".")[2:]) + ".py"


def main():
    checks.by_code()
    print(HEADING)
    for path, excuses in groupby(sorted(grading.EXCUSES, key=file_of), file_of):
        print(f"\n## {path}\n\n| Name | Strength | Applies when |\n|---|---|---|")
        for each in excuses:
            print(f"| `{each.name}` | {each.strength.value.capitalize()} | {each.sentence} |")


if __name__ == "__main__":
    main()
