"""When two spellings are one value: `Male` and `male` are, but the genotypes `AA` and `Aa` not."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

from model_core.errors import quote
from model_core.notices import Notice
from service.columns.cells import tidy, without_zero_fraction

_WORD = re.compile(
    r"[^\W\d_]{4}|[^\W\d_]['’][^\W\d_]|^(?:[^\W\d_]+ )+[^\W\d_]{3}"
    r"|^\s*(?:yes|no|low|mid|med|bad|new|old|off|ja|oui|non)\.?\s*$",
    re.IGNORECASE,
)
_LETTERS = {("f", "t"), ("n", "y")}
_NO_AND_YES = [("false", "true"), ("no", "yes"), ("0", "1"), *_LETTERS]
_COMMA_WHOLE = re.compile(r"-?[0-9]+,0")  # a code, as pandas writes it with decimal commas

Level = TypeVar("Level")


def flag_words(levels: Collection[Level]) -> dict[str, Level]:
    """If the levels are one way to write no and yes, the level that each other way means."""
    by_key = {_key(str(level)): level for level in levels} if len(levels) == 2 else {}
    for pair in _NO_AND_YES:
        if by_key.keys() == set(pair):
            # Beside F and T, an N may be a third code.
            ways = [way for way in _NO_AND_YES if way == pair or not {way, pair} <= _LETTERS]
            return {way[at]: by_key[pair[at]] for way in ways for at in (0, 1)}
    return {}


def fold(level: str) -> str | None:
    """What a level's spellings share; None for a short code, in which case may matter."""
    return _key(level) if _WORD.search(level) else None


def aliases(mergeable: Collection[str], levels: Collection[str]) -> dict[str, str]:
    """The level that each of a category's other spellings means."""
    found = {_key(level): level for level in sorted(mergeable)} | flag_words(levels)
    return found | {code[:-2]: code for code in mergeable if _COMMA_WHOLE.fullmatch(code)}


def zero_twins(texts: Iterable[Any]) -> list[tuple[str, str]]:
    """Pairs that differ only in a last decimal 0, as 250.1 and 250.10 do."""
    dotted = {text for text in texts if isinstance(text, str) and "." in text[:-1]}
    padded = (text for text in dotted if text[-1] == "0" and text[:-1] in dotted)
    return [(text[:-1], text) for text in padded if text.replace(".", "", 1).strip().isdigit()]


def exact_codes(texts: Collection[Any]) -> dict[str, str]:
    """Aliases that keep 250.0 and 250.00 apart, in a column where last zeros tell codes apart."""
    spelt = (tidy(text) for text in texts if isinstance(text, str)) if zero_twins(texts) else ()
    return {text: text for text in spelt if without_zero_fraction(text) != text}


def respell(level: str, aliases: Mapping[str, str]) -> str:
    """A level as the training data spelt it, or "" for a gap. An alias is exact, or folded."""
    return aliases[level] if level in aliases else aliases.get(_key(level), level)


def merge(counts: Mapping[str, int]) -> dict[str, str]:
    """The commonest spelling of each level that could have others."""
    if all(map(_COMMA_WHOLE.fullmatch, counts)):
        return {code: code for code in counts}
    groups = defaultdict(list)
    for level in counts:
        if key := fold(level):
            groups[key].append(level)
    if any(sum(map(_oddly_cased, group)) > 1 for group in groups.values() if len(group) > 1):
        return {}  # as with AaBb and AABb: case carries meaning in this column
    merged: dict[str, str] = {}
    for group in groups.values():
        merged |= dict.fromkeys(group, max(sorted(group), key=counts.__getitem__))
    return merged


def report(name: str, merged: Mapping[str, str]) -> list[Notice]:
    changes = [f"{quote(old)} as {quote(new)}" for old, new in merged.items() if old != new]
    if not changes:
        return []
    more = f" and {len(changes) - 3:,} more" if len(changes) > 3 else ""
    text = f"merged spellings, reading {', '.join(changes[:3])}{more}."
    return [Notice.of_column("merged_spellings", name, text)]


def _key(level: str) -> str:
    return tidy(level).casefold().removesuffix(".")


def _oddly_cased(level: str) -> bool:
    return level not in (level.lower(), level.upper(), level.title(), level.capitalize())
