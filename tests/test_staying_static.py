"""Only `run` and `--devlint-gpu` load torch or the simulation."""

import sys

import pytest
from support import BUG, cli, write

LISTING = "sorted(each for each in sys.modules if each.partition('.')[0] in ('devlint', 'torch'))"


@pytest.mark.parametrize("arguments", [["check"], ["fix", "--apply"], ["check", "--select", "ALL"]])
def test_check_and_fix(arguments):
    write({"m.py": BUG})
    code = f"import atexit, sys, devlint.cli; atexit.register(lambda: print(*{LISTING}))"
    done = cli(*arguments, "-j1", command=[sys.executable, "-c", f"{code}; devlint.cli.main()"])
    loaded = done.stdout.splitlines()[-1].split()
    assert "devlint.flow" in loaded
    assert {"torch", "devlint.simulation", "devlint.runtime"}.isdisjoint(loaded)


def test_pytest_without_the_flag():
    test = f"""\
        import sys
        def test_it(pytestconfig):
            plugins = pytestconfig.pluginmanager
            hooks = {{each.name for each in plugins.get_hookcallers(plugins.get_plugin("devlint"))}}
            assert hooks == {{"pytest_addoption", "pytest_load_initial_conftests"}}
            assert not plugins.has_plugin("devlint-gpu")
            assert {LISTING} == ["devlint", "devlint.pytest_plugin"]
    """
    write({"test_it.py": test})
    done = cli("-q", command=[sys.executable, "-m", "pytest"])
    assert "1 passed" in done.stdout
