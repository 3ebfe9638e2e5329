"""Names as people type them: of suppliers, users and tokens."""

import unicodedata
from collections import Counter
from collections.abc import Iterable


def name_key(name: str) -> str:
    """Case and spacing make no other name. An accent may: Öberg and Oberg can be two suppliers."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def usual_spelling(names: Iterable[str | None]) -> str | None:
    """The commonest, unless it is all in one case and another is not."""
    counts = Counter(filter(None, names))
    return min(counts, key=lambda n: (n.isupper() or n.islower(), -counts[n], n), default=None)
