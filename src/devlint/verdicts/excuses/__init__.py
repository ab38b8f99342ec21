"""The excuses that several rules share. Those of one rule are in its check.

An excuse's first sentence is what users read. `tests/fixtures/excuses` has a program that each
spares, and a bug that it must not hide.

Useful questions are `point.function.order.blocks(point.at)`, `function.path(register)`,
`function.constants.get(call.argument(0))` and `ir.member(op)`.
"""

from importlib import import_module

# They are tried in this order, so those that search the project come last.
_FILES = """
    branches escaping conversions placeholders moved data_code arguments models guesses targets
"""
for _name in _FILES.split():
    import_module(f"{__name__}.{_name}")
