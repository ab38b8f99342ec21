"""The variables of one call, with cheap branching and a history for looking back."""

from __future__ import annotations

from bisect import bisect_right

from devlint.flow.values import Value, join_all

Changes = dict[str, Value | None]


class Scope:
    """Keys are names, or dotted paths such as `self.mask` that the function has assigned."""

    def __init__(self) -> None:
        self.values: dict[str, Value] = {}
        self.history: dict[str, list[tuple[int, Value | None]]] = {}
        self.tick = 0
        self._trail: list[tuple[str, Value | None]] = []

    def set(self, name: str, value: Value | None) -> None:
        """Bind the name, or unbind it with None."""
        self._trail.append((name, self.values.get(name)))
        self._write(name, value)

    def at(self, name: str, tick: int) -> Value | None:
        """What the name was bound to at an earlier moment."""
        writes = self.history.get(name, [])
        index = bisect_right(writes, tick, key=lambda write: write[0])
        return writes[index - 1][1] if index else None

    def mark(self) -> int:
        return len(self._trail)

    def changes_since(self, mark: int) -> Changes:
        return {name: self.values.get(name) for name, _ in self._trail[mark:]}

    def roll_back(self, mark: int) -> None:
        while len(self._trail) > mark:
            self._write(*self._trail.pop())

    def merge(self, branches: list[Changes]) -> None:
        """Continue after branches that each made their changes to the present state."""
        for name in {name: None for changes in branches for name in changes}:
            options = [changes.get(name, self.values.get(name)) for changes in branches]
            bound = [option for option in options if option is not None]
            value = join_all(bound) if bound else None
            if value is not None and len(bound) < len(options):
                value = value._replace(doubtful=True)
            self.set(name, value)

    def _write(self, name: str, value: Value | None) -> None:
        self.tick += 1
        self.history.setdefault(name, []).append((self.tick, value))
        if value is None:
            self.values.pop(name, None)
        else:
            self.values[name] = value
