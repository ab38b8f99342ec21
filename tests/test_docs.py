import doctest
import re
import shutil
import sys

import ports
from support import ROOT, cli


def test_api_examples(project):
    result = doctest.testfile(str(ROOT / "docs" / "api.md"), module_relative=False)
    assert result.attempted > 0
    assert result.failed == 0


def test_readme_shows_real_output():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    shown = re.search(r"\$ devlint check (\S+)\n(.*?)```", readme, re.DOTALL)
    assert cli("check", "--no-cache", shown[1], cwd=ROOT).stdout == shown[2]


def test_list_of_excuses_is_current():
    script = [sys.executable, ROOT / "scripts" / "list_excuses.py"]
    page = (ROOT / "docs" / "excuses.md").read_text(encoding="utf-8")
    assert page == cli(command=script).stdout, "run `make docs`"


def test_explanation_is_real_output():
    page = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    shown = re.search(r"\$ devlint explain (\S+)\n(.*?)```", page, re.DOTALL)
    assert cli("explain", shown[1], cwd=ROOT).stdout == shown[2]


def test_links_between_pages():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        links = re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8"))
        for name, anchor in links:
            text = (page.parent / name if name else page).read_text(encoding="utf-8")
            headings = [each.lower().replace(" ", "-") for each in re.findall(r"#+ (.*)", text)]
            assert not anchor or anchor in headings, (page.name, name, anchor)


def test_porting_page_shows_the_real_command_and_diff(project):
    page = (ROOT / "docs" / "porting.md").read_text(encoding="utf-8")
    shutil.copytree(ports.PROJECT / "before", project, dirs_exist_ok=True)
    command = re.search(r"devlint (fix .*)", page)[1].replace("--apply", "").split()
    shown = re.search(r"```diff\n(.*?)```", page, re.DOTALL)[1].splitlines()
    real = iter(cli(*command).stdout.splitlines())
    assert [line for line in shown if line not in real] == []
