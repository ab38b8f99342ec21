"""Internal. Lowers one file's syntax tree to flat operations, as plain data without positions."""

from devlint.ir.operations import *  # noqa: F403
