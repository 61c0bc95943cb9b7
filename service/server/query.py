"""Options, from the query string or from beside the data. One model checks both."""

from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import parse_qs

from pydantic import BaseModel, ValidationError

from model_core.errors import InvalidData, quote
from model_core.options import refusal_of
from service.caches import remembered

Given = TypeVar("Given", bound=BaseModel)


@remembered
def from_query(shape: type[Given], query: bytes) -> Given:
    return validate(shape, split_query(query))


def combine(shape: type[Given], query: bytes, beside_data: Mapping[str, Any]) -> Given:
    in_query = split_query(query) if query else {}
    options = validate(shape, {**in_query, **beside_data})
    for name in in_query.keys() & beside_data.keys():
        if validate(shape, {**in_query, **beside_data, name: in_query[name]}) != options:
            raise InvalidData(
                f"Option {name} is {quote(in_query[name])} in the query, but "
                f"{quote(beside_data[name])} in the body. Give it once.",
                "invalid_option",
            )
    return options


def split_query(query: bytes) -> dict[str, str | list[str]]:
    lists = parse_qs(query.decode(errors="replace"), keep_blank_values=True)
    return {name: values if len(values) > 1 else values[0] for name, values in lists.items()}


def validate(shape: type[Given], given: Mapping[str, Any]) -> Given:
    try:
        return shape.model_validate(given)
    except ValidationError as error:
        known = [field.alias or name for name, field in shape.model_fields.items()]
        raise refusal_of(error.errors(include_url=False), known) from None
