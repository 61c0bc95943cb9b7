"""Training on a version's stored rows and a request's together, with that version's options."""

from dataclasses import replace
from typing import Any, NamedTuple

from model_core.errors import InvalidData, quote_some
from model_core.notices import Notice
from service.columns import Layout, TrainingData, bulk, names, read_training
from service.columns.joining import join
from service.formats import RawMatrix, RawTable, ReadOptions
from service.formats.archive import unpack_rows
from service.registry.manifest import Parent
from service.registry.report import Extension
from service.training.request import TrainRequest

# These speak of one request, or of one file, and not of the model.
NOT_INHERITED = {"model", "promote", "expect_live", "wait", "extend", *ReadOptions.model_fields}


class Extended(NamedTuple):
    request: TrainRequest  # with what it inherited
    rows: RawTable | RawMatrix
    data: TrainingData
    extension: Extension


def extend(parent: Parent, new: RawTable | RawMatrix, asked: TrainRequest) -> Extended:
    request = _inheriting(parent.report.options, asked)
    stored, layout = unpack_rows(parent.rows.packed), _still_read(parent.rows.layout, request)
    joined = join(stored, new, layout, parent.report.classes, request)

    # Such a column would tell the model only which rows are the new ones.
    named = [*request.ignore, *request.types, *(request.features or ())]
    if left_out := _without(joined.one_sided, named):
        request = request.model_copy(update={"ignore": [*request.ignore, *left_out]})

    kept = {c.name: c.type for c in layout.columns} if isinstance(stored, RawTable) else {}
    ids = _without(_ignored_though_varied(parent, stored), named)
    reading: dict[str, Any] = {
        "decimal": None,
        "date_order": None,
        "skip_rows": 0,
        "ignore": [*request.ignore, *ids],
        "types": kept | request.types,
    }
    options = request.model_copy(update=reading | joined.notation)
    units = {name: layout.units.get(name, "") for name in kept}  # callers rely on them
    try:
        data = read_training(joined.data, options, request.split, units)
    except InvalidData as error:
        if error.row is None:
            raise
        message = f"{error.message} Rows count through the stored ones, then the new."
        raise InvalidData(message, error.code, error.details) from None

    as_before = {"reason": f"as in version {parent.number}"}
    same = {*kept, *ids}
    columns = [column | as_before if column["name"] in same else column for column in data.columns]
    notices, known = data.notices, {column.name for column in parent.report.columns}
    if unknown := [name for name in left_out if name not in known]:
        message = (
            f"Column {quote_some(unknown, len(unknown))} was ignored, as the stored rows lack it. "
            "To learn from it, name it in `types`."
        )
        notices = [Notice("new_column", message, unknown[0]), *notices]
    extension = Extension(
        version=parent.number, added_rows=joined.n_added, replaced_rows=joined.n_replaced
    )
    return Extended(
        request, joined.data, replace(data, columns=columns, notices=notices), extension
    )


def _inheriting(options: dict[str, Any], asked: TrainRequest) -> TrainRequest:
    """What a request says of one column leaves standing what the parent said of the others."""
    inherited = {name: value for name, value in options.items() if name not in NOT_INHERITED}
    merged = inherited | asked.model_dump(mode="json", exclude_unset=True)
    if ignored := inherited.get("ignore"):
        merged["ignore"] = _without(ignored, [*asked.types, *(asked.features or ()), *asked.ignore])
        merged["ignore"] += asked.ignore
    if inherited.get("features") and asked.features is None:
        merged["features"] = _without(inherited["features"], asked.ignore)
    for name in inherited.keys() & {"types", "gaps"}:
        merged[name] = inherited[name] | merged[name]
    return TrainRequest.model_validate(merged)


def _ignored_though_varied(parent: Parent, stored: RawTable | RawMatrix) -> list[str]:
    """Ids, above all. Once the new rows count from 1 again, they would pass for inputs."""
    if isinstance(stored, RawMatrix):
        return []
    unread = {column.name for column in parent.report.columns} - {*parent.rows.layout.names}
    return [name for name in unread if len(set(map(str, bulk.sample(stored.columns[name])))) > 1]


def _without(columns: list[str], others: list[str]) -> list[str]:
    named = names.match(others, columns).values()
    return [name for name in columns if name not in named]


def _still_read(layout: Layout, request: TrainRequest) -> Layout:
    """The parent's columns, less those that the request has other plans for."""
    types = {column.name: column.type for column in layout.columns}
    roles = filter(None, (request.target, request.weight, request.id))
    changed = {*names.match([*request.ignore, *roles], types).values()}
    retyped = names.match(request.types, types)
    changed |= {name for key, name in retyped.items() if request.types[key] != types[name]}
    if request.features is not None:
        changed |= types.keys() - names.match(request.features, types).values()
    columns = [column for column in layout.columns if column.name not in changed]
    gaps = {name: request.gaps[key] for key, name in names.match(request.gaps, types).items()}
    return Layout(**dict(layout) | {"columns": columns, "gaps": layout.gaps | gaps})
