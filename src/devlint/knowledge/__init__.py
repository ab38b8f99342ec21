"""Internal. Tables of facts about libraries. No logic lives here."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())
