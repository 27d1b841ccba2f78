"""Names that differ only in how they were typed."""

from collections.abc import Iterable
from unicodedata import normalize


def plain(text: str) -> str:
    return " ".join(normalize("NFKC", text).casefold().split())


def first_spellings(names: Iterable[str]) -> dict[str, str]:
    """For each name, the first that differs from it only in letter case or spaces."""
    firsts: dict[str, str] = {}
    return {name: firsts.setdefault(plain(name), name) for name in dict.fromkeys(names)}
