"""A pytest plugin that runs the tests listed in $WANTED, if any, and writes results to $RECORD."""

import json
import os


def pytest_collection_modifyitems(items):
    with open(os.environ["WANTED"], encoding="utf-8") as file:
        if wanted := set(json.load(file) or ()):
            items[:] = [each for each in items if each.nodeid in wanted]


def pytest_runtest_logreport(report):
    text = report.longreprtext + "".join(body for _, body in report.sections)
    entry = [report.nodeid, report.when, report.outcome, report.duration, text]
    with open(os.environ["RECORD"], "a", encoding="utf-8") as file:
        print(json.dumps(entry), file=file)
