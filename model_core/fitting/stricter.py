"""Finding what new rows will not share with old ones: an id, named or not, and a time."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from model_core.arrays import Indices, Mask, Vector
from model_core.features.dates import are_clock_times
from model_core.fitting.plans import ID_NAME, Plan, groups_of, plain_columns
from model_core.fitting.repeats import first_equal_texts
from model_core.table import Dataset, Table

Columns: TypeAlias = dict[str, NDArray[Any]]

_BIRTH_NAME = re.compile(r"birth|born|(?<![a-z])dob(?![a-z])", re.IGNORECASE)
_LASTING_NAME = re.compile(r"(?<![a-z])(store|shop|branch|product|sku|city|zip|post.?code)", re.I)
_TIME_NAME = re.compile(r"(.*[\W_])?(date|timestamp)|time|step|day|week|year|period", re.I)
_PERSON_NAME = re.compile(
    r"(account|client|customer|employee|member|participant|patient|person|student|subject|user)"
    r"[\W_]*(id|no|number|name)?",
    re.IGNORECASE,
)
_FEWEST_GROUPS = 10
_ROWS_OF_A_PASSING_ID = 12  # at most, on average
_RESEMBLANCE = 1 / 3
_CONSTANT = 0.6  # the resemblance in one column; some groups merge by chance
_LONGEST_SPAN = 12 * 365  # days, of a date that the rows are not sorted by
_LEADING = 3
_MOST_COMPARED = 20  # columns
_MOST_PAIRS = 2000
_SEARCHED_ROWS, _SEARCHED_COLUMNS = 10_000, 40  # for an unnamed id
_N_PROBES = 64
_LONGEST_KEY = 4  # columns


def stricter_plans(dataset: Dataset, originals: Indices | None) -> list[Plan]:
    """Any column repeats in copies of `originals`, so those say nothing of which is an id."""
    rows = np.arange(len(dataset))
    is_original = rows == (rows if originals is None else originals)
    tables = [dataset.table] + ([] if dataset.aside is None else [dataset.aside])
    by_id = _by_id(tables, is_original) or _by_unnamed_id(tables, is_original)
    return [plan for plan in (by_id, _by_time(tables)) if plan]


def _by_id(tables: list[Table], is_original: Mask) -> Plan | None:
    inputs = tables[0]
    codes = {name: c.codes for table in tables for name, c in table.categories.items()}
    codes |= {name: groups_of(values) for name, values in _leading_numbers(inputs)}
    ids = [n for n in codes if _is_passing_id(n, np.where(is_original, codes[n], -1), inputs)]
    if not ids:
        return None
    name = max(ids, key=lambda name: (bool(ID_NAME.search(name)), -codes[name].max()))
    return Plan("group", (name,), groups_of(codes[name]))


def _leading_numbers(table: Table) -> Iterator[tuple[str, Vector]]:
    """Those among the first columns that may count things off, as `subject` does."""
    for column in table.schema.columns[:_LEADING] if table.schema.named else ():
        if column.type != "number":
            continue
        values = table.numbers[:, table.schema.spans[column.name].start]
        is_whole, span = (values[:100] % 1 == 0).all(), np.ptp(values)
        if is_whole and len(values) ** 0.5 <= span < 2 * len(np.unique(values)):
            yield column.name, values


def _is_passing_id(name: str, codes: Indices, table: Table) -> bool:
    """Whether new rows will bring new values, as of customers, and not old ones, as of stores.

    Its name must say so, or its rows must look like measurements of one thing.
    """
    if _LASTING_NAME.search(name) or not _are_many_and_repeat(codes):
        return False
    others = [values for other, values in plain_columns(table).items() if other != name]
    if not others and not table.texts and not table.numbers.size:
        return False  # nothing could be known of a new one
    sizes = np.bincount(codes[codes >= 0])
    has_few_rows = sizes[sizes > 0].mean() <= _ROWS_OF_A_PASSING_ID
    is_number = name in table.schema.spans
    if (_PERSON_NAME.fullmatch(name) and not is_number) or (ID_NAME.search(name) and has_few_rows):
        return True
    return _resemblance(codes, others[:_MOST_COMPARED], is_number) >= _RESEMBLANCE


def _are_many_and_repeat(codes: Indices) -> bool:
    sizes = np.bincount(codes[codes >= 0])
    n_ids, n_rows = np.count_nonzero(sizes), sizes.sum()
    return bool(n_ids >= max(_FEWEST_GROUPS, n_rows**0.5) and n_rows - n_ids >= 0.1 * len(codes))


def _by_unnamed_id(tables: list[Table], is_original: Mask) -> Plan | None:
    plan = _by_text(tables[0], is_original) or _by_constants(tables[0], is_original)
    if plan is None or plan.groups is None:
        return None
    # Such as stores with their sizes: a column that names the groups is judged as an id.
    levels = (c.codes for table in tables for c in table.categories.values())
    return None if any(_are_alike(plan.groups, codes) for codes in levels) else plan


def _by_text(table: Table, is_original: Mask) -> Plan | None:
    for name, texts in table.texts.items():
        codes = first_equal_texts(texts)
        codes[np.bincount(codes)[codes] > len(codes) ** 0.5] = -1  # new rows have stock phrases too
        if _are_many_and_repeat(np.where(is_original, codes, -1)):
            return Plan("group", (name,), groups_of(codes))
    return None


def _by_constants(table: Table, is_original: Mask) -> Plan | None:
    """To curves and pairs, a customer's constant measurements are as good as an id."""
    columns = plain_columns(table) if table.schema.named else {}
    rows = np.random.default_rng(0).permutation(np.flatnonzero(is_original))[:_SEARCHED_ROWS]
    searched = {name: columns[name][rows] for name in list(columns)[:_SEARCHED_COLUMNS]}
    key = _key_among(_shared_with_twins(searched))
    return Plan("group", key, _joint_groups(columns[name] for name in key)) if key else None


def _key_among(shared: Columns) -> tuple[str, ...]:
    """Columns that single out the same small groups as the other columns do, which is no chance.

    Nor is it a formula, such as a price and its tax: that would hold for the next value too.
    """
    names = tuple(shared)
    for size in range(1, min(len(names), _LONGEST_KEY) + 1):
        groups = _joint_groups(shared[name] for name in names[:size])
        if not _are_many_and_repeat(groups):
            continue
        constants = [
            n for n in names[size:] if _resemblance(groups, [shared[n]], True) >= _CONSTANT
        ]
        if constants and _joint_groups(shared[n] for n in constants).max() > groups.max() ** 0.75:
            return (*names[:size], constants[0])
    return ()


def _shared_with_twins(columns: Columns) -> Columns:
    """The columns in which rows equal the row that is most like them, the most telling first."""
    n_rows = len(next(iter(columns.values()), []))
    if n_rows < _N_PROBES or len(columns) < 2:
        return {}
    probes, rarities = np.arange(_N_PROBES), {}
    likeness = np.zeros((_N_PROBES, n_rows), np.float32)
    for name, values in columns.items():
        if len(np.unique(values)) > 0.95 * n_rows:
            continue
        is_equal = values == values[probes, None]
        rarities[name] = np.log(n_rows / np.count_nonzero(is_equal, axis=1).clip(min=1))
        likeness += is_equal * rarities[name][:, None].astype(np.float32)
    likeness[probes, probes] = 0
    # Many rows may have no twin.
    surest = np.argsort(-likeness.max(axis=1))[: _N_PROBES // 4]
    twins = likeness[surest].argmax(axis=1)
    shared = [n for n in rarities if np.mean(columns[n][surest] == columns[n][twins]) > 0.85]
    return {n: columns[n] for n in sorted(shared, key=lambda n: -np.median(rarities[n]))}


def _joint_groups(columns: Iterable[NDArray[Any]]) -> Indices:
    """Numbered from 0, in order of value. Gaps are equal: a customer's is in all their rows."""
    groups, *others = (np.unique(values, return_inverse=True)[1] for values in columns)
    for codes in others:
        groups = np.unique(groups * len(groups) + codes, return_inverse=True)[1]
    return groups


def _are_alike(groups: Indices, codes: Indices) -> bool:
    n_groups = min(groups.max(), codes.max())
    return bool(2 * n_groups > groups.max() and 2 * n_groups > _joint_groups([groups, codes]).max())


def _resemblance(codes: Indices, columns: list[NDArray[Any]], is_number: bool) -> float:
    """How much nearer two rows of one id are than any two, from 0 to 1, in the mean column."""
    rng = np.random.default_rng(0)
    order = np.argsort(codes + rng.random(len(codes)))  # neighbours in a file are alike anyway
    pairs = np.flatnonzero((np.diff(codes[order]) == 0) & (codes[order][1:] >= 0))
    pairs = rng.permutation(pairs)[:_MOST_PAIRS]
    one, other = order[pairs], order[pairs + 1]
    strangers = next_ones = rng.permutation(other)
    if is_number:  # rows of equal age are alike too, but hardly more than those a year apart
        next_ones = order[np.searchsorted(codes[order], codes[one], side="right") % len(order)]

    def distance(values: NDArray[Any], rows: Indices) -> float:
        if values.dtype.kind != "f":
            return float(np.count_nonzero(values[one] != values[rows]))
        return float(np.nansum(np.abs(values[one] / 1e4 - values[rows] / 1e4)))

    distances = [[distance(v, rows) for rows in (other, next_ones, strangers)] for v in columns]
    nearer = [(min(beside, far) - own) / far for own, beside, far in distances if far]
    return float(np.mean(nearer or [0]))


def _by_time(tables: list[Table]) -> Plan | None:
    dates = {n: days for table in tables for n, days in table.dates.items() if _is_time(n, days)}
    if not dates:  # a number is a time only if its name says so, and the rows are in its order
        numbers = {n: v for n, v in plain_columns(tables[0]).items() if n in tables[0].schema.spans}
        dates = {n: v for n, v in numbers.items() if _TIME_NAME.fullmatch(n) and _is_sorted(v)}
    if not dates:
        return None
    name = max(dates, key=lambda name: (_is_sorted(dates[name]), np.nanmedian(dates[name])))
    return Plan("time", (name,), times=dates[name])


def _is_time(name: str, days: Vector) -> bool:
    """Whether a date may say when the row came about, as a birth date or a time of day does not."""
    known = days[~np.isnan(days)]
    if len(known) < 0.9 * len(days) or _BIRTH_NAME.search(name) or are_clock_times(days):
        return False
    early, late = np.quantile(known, [0.05, 0.95])
    is_clock = 0 <= early < late < 1
    return bool(
        early < late and not is_clock and (late - early < _LONGEST_SPAN or _is_sorted(days))
    )


def _is_sorted(days: Vector) -> bool:
    steps = np.sign(np.diff(days[~np.isnan(days)][:: len(days) // 200 + 1]))
    return bool(abs(steps.sum()) > 0.8 * np.count_nonzero(steps))
