"""Settings, and how the command line outranks them."""

import pytest
from support import BUG, cli, reported, write

CUDA = "import torch\nx = torch.ones(1).cuda()\n"
BOTH = ["a/m.py:7 DEV001", "b/m.py:2 DEV002"]


@pytest.mark.parametrize(
    ("settings", "arguments", "expected"),
    [
        ("", [], BOTH),
        ('select = ["DEV002"]', [], BOTH[1:]),
        ('select = ["DEV002"]', ["--select", "DEV001"], BOTH[:1]),
        ('select = ["DEV002"]', ["--isolated"], BOTH),
        ('select = ["DEV002"]\nignore = ["DEV"]', [], BOTH[1:]),
        ('ignore = ["hard-coded-cuda"]', [], BOTH[:1]),
        ('exclude = ["a"]', [], BOTH[1:]),
        ('extend-exclude = ["b/*.py"]', [], BOTH[:1]),
        ('exclude = ["a"]', ["a/m.py"], BOTH[:1]),
        ('exclude = ["a"]', ["a/m.py", "--force-exclude"], []),
        ('per-file-ignores = {"a/*" = ["DEV001"]}', [], BOTH[1:]),
        ('per-file-ignores = {"!a/*" = ["ALL"]}', [], BOTH[:1]),
        ("", ["--exclude", "a/m.py"], BOTH[1:]),
        ('select = ["DEV001"]', ["--ignore", "DEV0"], []),
        ('extend-select = ["DEV001"]', ["--ignore", "ALL"], []),
        ('ignore = ["DEV001"]', ["--extend-select", "DEV0"], BOTH),
        ('ignore = ["DEV001"]', ["--ignore", "DEV0", "--extend-select", "DEV002"], BOTH[1:]),
        ('select = ["DEV001"]', ["--ignore", "DEV002"], BOTH[:1]),
        ('exclude = ["**/{a,c}/*"]', [], BOTH[1:]),
        ('exclude = ["{a,{b,c}}"]', [], []),
        ('per-file-ignores = {"**/{b,c}/*" = ["ALL"]}', [], BOTH[:1]),
        ('per-file-ignores = {"!{b,c}/*" = ["ALL"]}', [], BOTH[1:]),
        ("", ["--extend-exclude", "**/{a,c}/*,d"], BOTH[1:]),
        ("", ["--exclude", "{a,c},b"], []),
        ('exclude = ["*.py", "!m.py"]', [], BOTH),
        ('exclude = ["a/**", "!a/m.py"]', [], BOTH),
        ('exclude = ["./a", "b["]', [], BOTH[1:]),
        ('exclude = ["/a"]', ["a"], BOTH[:1]),
        ('exclude = ["a/"]', ["a", "--force-exclude"], []),
    ],
)
def test_selection(project, settings, arguments, expected):
    write({"a/m.py": BUG, "b/m.py": CUDA, "pyproject.toml": "[tool.devlint]\n" + settings})
    assert reported(*arguments) == expected


def test_nearest_settings_win_unless_a_file_is_given(project):
    write({"a/m.py": BUG, "b/m.py": CUDA, "a/devlint.toml": "", "b/pyproject.toml": "[project]"})
    write({"devlint.toml": 'ignore = ["ALL"]', "other.toml": 'ignore = ["DEV001"]'})
    assert reported() == BOTH[:1]
    assert reported("--config", "other.toml") == BOTH[1:]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("selekt = []", "did you mean `select`"),
        ('select = "DEV001"', "must be a list of strings"),
        ('select = ["E501"]', "unknown rule `E501`"),
        ("unsafe-fixes = 1", "must be true or false"),
        ('fail-on = "info"', 'must be "error" or "warning"'),
        ("fail-on = []", 'must be "error" or "warning"'),
        ("exclude = ['[z-a]']", "invalid pattern `[z-a]`"),
        ("select = [", "not valid TOML"),
        (b"\xff\xfe", "not UTF-8"),
    ],
)
def test_bad_settings(project, settings, cause):
    write({"m.py": BUG, "devlint.toml": settings})
    done = cli("check")
    assert done.returncode == 2
    assert cause in done.stderr
    assert "devlint.toml" in done.stderr


def test_only_its_own_code_silences_an_unreadable_file(project):
    write({"m.py": "def (", "devlint.toml": 'ignore = ["DEV0"]'})
    assert reported("--ignore", "ALL") == ["m.py:1 DEV000"]
    assert reported("--ignore", "DEV000") == []
    write({"devlint.toml": 'ignore = ["DEV000"]'})
    assert reported("--extend-select", "DEV001") == []
    assert reported("--select", "DEV001") == ["m.py:1 DEV000"]


@pytest.mark.parametrize("name", ["{{cookie.name}}", "[]", "#recycle", "a\\"])
def test_unfinished_syntax_is_part_of_a_name(project, name):
    write({f"{name}/m.py": BUG, "m.py": BUG, "devlint.toml": f"exclude = ['{name}']"})
    assert reported() == ["m.py:7 DEV001"]


@pytest.mark.parametrize(
    ("pattern", "left"), [("run[1]", "run[1]"), ("run[[]1]", "run1"), (r"run\[1]", "run1")]
)
def test_brackets_are_a_set_unless_escaped(project, pattern, left):
    write({"run1/m.py": BUG, "run[1]/m.py": BUG, "devlint.toml": f"exclude = ['{pattern}']"})
    assert reported() == [f"{left}/m.py:7 DEV001"]


def test_stars_and_a_slash_exclude_a_folders_own_files(project):
    write({"gen/m.py": BUG, "m.py": BUG, "devlint.toml": "exclude = ['gen/**/']"})
    assert reported() == ["m.py:7 DEV001"]


@pytest.mark.parametrize("pattern", ["**/gen/*", "./sub/gen", "../[a] b/sub/gen", "{here}/sub/gen"])
def test_path_on_the_command_line_starts_at_the_working_folder(project, pattern):
    here = project / "[a] b"
    write({here / "sub/gen/m.py": BUG, here / "sub/m.py": BUG, here / "sub/devlint.toml": ""})
    shown = reported("--extend-exclude", pattern.format(here=here), cwd=here)
    assert shown == ["[a] b/sub/m.py:7 DEV001"]


TWO_RULES = """\
import torch

def predict(x, device):
    model = torch.nn.Linear(4, 1){0}
    return model(x.to(device))

def wait():
    torch.cuda.synchronize(){0}
"""


@pytest.mark.parametrize(
    ("settings", "comment", "codes"),
    [
        ('ignore = ["DEV009"]', "", ["DEV015"]),
        ('per-file-ignores = {"m.py" = ["unregistered-module"]}', "", ["DEV015"]),
        ('select = ["DEV009"]', "", []),
        ('select = ["DEV00"]', "", []),
        ('extend-select = ["DEV101"]', "  # noqa: DEV002, DEV009", ["DEV015", "DEV101"]),
        ('extend-select = ["DEV101"]', "  # noqa: DEV015, DEV101", []),
    ],
)
def test_a_code_stands_for_its_own_rule_alone(project, settings, comment, codes):
    write({"m.py": TWO_RULES.format(comment), "devlint.toml": settings})
    assert [each.split()[1] for each in reported()] == codes
