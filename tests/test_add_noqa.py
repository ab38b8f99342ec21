"""`check --add-noqa`."""

import ast
import json
import os
import re

import cases
import pytest
from sampling import sample_and_rest
from support import BUG, cli, notebook, reported, write
from test_any_file import SHAPES

NOQA = "  # noqa: DEV001"


def commented(project, source, *arguments):
    write({"m.py": source.encode()})
    done = cli("check", "--add-noqa", "m.py", *arguments)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "Added 1 noqa directive.\n")
    assert reported(*arguments) == []
    return (project / "m.py").read_bytes().decode()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("(4)", f"(4){NOQA}"),
        ("(4)  # type: ignore", f"(4)  # type: ignore{NOQA}"),
        ("(4)  # noqa: E501 it is long", "(4)  # noqa: E501, DEV001 it is long"),
        ("(4)  # NOQA:E501,W291,", "(4)  # NOQA:E501,W291, DEV001,"),
        ("(4)  # devlint: ignore[DEV002]", f"(4)  # devlint: ignore[DEV002]{NOQA}"),
        ('(4), "# noqa: E501"', f'(4), "# noqa: E501"{NOQA}'),
        ("(4) \t", f"(4) \t{NOQA}"),
        ("(\n  4\n)", f"({NOQA}\n  4\n)"),
        ("(4) \\\n  + 1", f"(4) \\\n  + 1{NOQA}"),
        ('(4), """a\n# b\n"""', f'(4), """a\n# b\n"""{NOQA}'),
        ("(4), x.cuda()", "(4), x.cuda()  # noqa: DEV001, DEV002"),
    ],
)
def test_where_the_comment_goes(project, before, after):
    assert commented(project, BUG.replace("(4)", before)) == BUG.replace("(4)", after)


def test_any_file_changes_by_its_comments_alone(project):
    shaped = (shape(BUG) for shape in SHAPES.values())
    files = {f"m{n}.py": t if isinstance(t, bytes) else t.encode() for n, t in enumerate(shaped)}
    write(files)
    assert cli("check", "--add-noqa").stderr == f"Added {len(files)} noqa directives.\n"
    assert reported() == []
    for name, before in files.items():
        assert (project / name).read_bytes().replace(NOQA.encode(), b"", 1) == before


@pytest.mark.parametrize("faulty", sample_and_rest([c for c in cases.FILES if c.expected], 20))
def test_every_fixture_ends_up_clean_and_means_the_same(project, faulty):
    files = {f"c{n}/m.py": case.source for n, case in enumerate(faulty)}
    write({name: text.encode() for name, text in files.items()})
    everything = ("--select", "ALL")
    assert len(reported(*everything)) >= len(files)
    assert cli("check", "--add-noqa", *everything).returncode == 0
    assert reported(*everything) == []
    assert cli("check", "--add-noqa", *everything).stderr == "Added 0 noqa directives.\n"
    for name, before in files.items():
        after = (project / name).read_text()
        assert ast.dump(ast.parse(after)) == ast.dump(ast.parse(before))
        assert re.sub(r"  # noqa: DEV\d+(, DEV\d+)*", "", after) == before


def test_reason_and_standard_input(project):
    done = cli("check", "--add-noqa=runs on the CPU", "-", input=BUG)
    assert (done.returncode, done.stdout) == (0, f"{BUG[:-1]}{NOQA} runs on the CPU\n")
    assert cli("check", "--add-noqa=F821 too", "-", input=BUG).stdout.endswith(
        f"{NOQA} - F821 too\n"
    )


def test_accepted_and_ignored_findings_get_none(project):
    write({"old.py": BUG, "other.py": "import torch\nx = torch.ones(1).cuda()\n"})
    cli("check", "old.py", "--write-baseline", "base.json")
    done = cli("check", "--add-noqa", "--baseline", "base.json", "--ignore", "DEV002")
    assert done.stderr == "Added 0 noqa directives.\n"
    assert len(reported()) == 2


def test_notebook(project):
    cells = [" " + BUG.replace("\n", "\n "), "%time for i in a: i.cuda()"]
    command = "torch.ones(2).cuda(); files = !ls"
    write({"n.ipynb": json.dumps(notebook(*cells, command), indent=1)})
    done = cli("check", "--add-noqa")
    expected = notebook(
        cells[0].replace("(4)", f"(4){NOQA}"), f"{cells[1]}  # noqa: DEV002", command
    )
    assert (project / "n.ipynb").read_text() == json.dumps(expected, indent=1)
    assert (done.returncode, done.stderr.startswith("n.ipynb:cell 4:1:1: ")) == (1, True)


def test_unreadable_file_is_named_and_kept(project):
    write({"m.py": BUG + "def ("})
    done = cli("check", "--add-noqa")
    assert (done.returncode, "DEV000" in done.stderr) == (0, True)
    assert (project / "m.py").read_text() == BUG + "def ("


def test_writes_as_a_fix_does(project):
    write({"real.txt": BUG, "locked.py": BUG})
    os.chmod("real.txt", 0o751)
    os.chmod("locked.py", 0o444)
    os.symlink("real.txt", "m.py")
    done = cli("check", "--add-noqa")
    assert (done.returncode, "read-only" in done.stderr) == (1, True)
    assert (project / "locked.py").read_text() == BUG
    assert (os.readlink("m.py"), os.stat("m.py").st_mode & 0o777) == ("real.txt", 0o751)
    assert NOQA in (project / "real.txt").read_text()
