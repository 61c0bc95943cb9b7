"""Finding a column by its name, however that is spaced or capitalised."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import chain

from model_core.errors import InvalidData, did_you_mean, quote, quote_some
from service.formats.raw import name_key


def match(
    wanted: Iterable[str], present: Collection[str], taken: Iterable[str] = ()
) -> dict[str, str]:
    """The present name for each wanted one that has exactly one. `taken` names mean themselves."""
    found = {name: name for name in wanted if name in present}
    missing, spare = defaultdict(list), defaultdict(list)
    for name in set(wanted) - found.keys():
        missing[name_key(name)].append(name)
    for name in set(present).difference(found, taken) if missing else ():
        spare[name_key(name)].append(name)
    pairs = ((names, spare[key]) for key, names in missing.items())
    return found | {ours[0]: theirs[0] for ours, theirs in pairs if len(ours) == len(theirs) == 1}


def find(name: str, present: Collection[str], option: str) -> str:
    """The column that an option names."""
    if found := match([name], present):
        return found[name]
    advice = did_you_mean(name, present) or (
        f" The columns are {quote_some(present, len(present), 8)}."
        + (" To name several, repeat the option." if "," in name else "")
        + " If those are not the names, set header_row or delimiter;"
        + " with no header, header_row=0 names the columns x0, x1, …."
    )
    raise InvalidData(
        f"The option {option} names {quote(name)}, but there is no such column.{advice}",
        "unknown_column",
    )


def expand(wanted: list[str], present: Collection[str], option: str) -> list[str]:
    """The columns that an option names, each once. `*` stands for all."""
    found = (present if name == "*" else [find(name, present, option)] for name in wanted)
    return list(dict.fromkeys(chain.from_iterable(found)))
