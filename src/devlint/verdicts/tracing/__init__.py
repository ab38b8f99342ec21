"""Follows one file's values through the summaries, to the operations where they may fail."""

from devlint.verdicts.tracing.failures import *  # noqa: F403
from devlint.verdicts.tracing.frames import At as At
from devlint.verdicts.tracing.frames import Place as Place
from devlint.verdicts.tracing.frames import Point as Point
from devlint.verdicts.tracing.trace import Trace as Trace
from devlint.verdicts.tracing.trace import cached as cached
