"""Misspelt keys among training records, which would each become an input of its own."""

from collections.abc import Collection
from difflib import SequenceMatcher
from itertools import permutations

import numpy as np

from model_core.errors import InvalidData, quote
from service.formats import RawTable
from service.formats.raw import as_list, name_key

MAX_OPTIONAL_KEYS = 100  # records with more are sparse by design
USUAL_SHARE = 0.75


def refuse_misspelt(table: RawTable, settled: Collection[str]) -> None:
    """Refuse a key that stands where nearly all records have a like one, unless it is `settled`."""
    if len(table.absent) > MAX_OPTIONAL_KEYS:
        return
    filled = {
        name: np.array([cell is not None for cell in as_list(table.columns[name])])
        for name in table.absent
    }
    shares = {name: rows.mean() for name, rows in filled.items()}
    for odd, usual in permutations(filled, 2):
        if (
            odd not in settled
            and shares[odd] > 0
            and shares[usual] >= USUAL_SHARE
            and _are_alike(name_key(odd)[:100], name_key(usual)[:100])
            and not (filled[odd] & filled[usual]).any()
        ):
            raise InvalidData(
                f"Row {table.row_number(int(filled[odd].argmax()))} has the key {quote(odd)} where "
                f"most rows have {quote(usual)}. Correct it. If it is a column of its own, name it "
                "in the option types or ignore.",
                "misspelt_key",
            )


def _are_alike(one: str, other: str) -> bool:
    if [c for c in one if not c.isdigit()] == [c for c in other if not c.isdigit()]:
        return False  # a series, such as q1 and q2
    return sorted(one) == sorted(other) or SequenceMatcher(None, one, other).ratio() >= 0.8
