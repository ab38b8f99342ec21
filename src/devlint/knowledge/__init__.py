"""Internal. Tables of facts about libraries. Only `entries` has logic, to read one."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())
