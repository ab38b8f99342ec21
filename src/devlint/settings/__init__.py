"""Internal. Finds, validates and applies settings."""

from devlint.settings.errors import UsageError, suggestion
from devlint.settings.files import SEVERITIES, check_patterns
from devlint.settings.resolver import Resolver
from devlint.settings.selection import parse_selectors, parse_targets
from devlint.settings.values import DEFAULT_EXCLUDE, Options

__all__ = [
    "DEFAULT_EXCLUDE",
    "SEVERITIES",
    "Options",
    "Resolver",
    "UsageError",
    "check_patterns",
    "parse_selectors",
    "parse_targets",
    "suggestion",
]
