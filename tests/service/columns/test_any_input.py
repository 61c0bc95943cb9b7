"""Whatever the table holds, reading it ends in a result or in a refusal."""

import csv
import io
import json
from contextlib import suppress

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from model_core.errors import SoftmaxError
from service.columns import ColumnOptions, Layout, parse_labelled, read_training
from service.formats import Upload, decode

cells = st.one_of(
    st.sampled_from(
        [
            *[
                "",
                "NA",
                "Male",
                "male",
                "Total",
                "a",
                "y",
                "1,5",
                "1.200",
                "12kg",
                "5%",
                "$5",
                "007",
            ],
            *[
                "01/02/2024",
                "25/02/2024",
                "0001-01-01",
                "[1, 2]",
                "[]",
                "1e999",
                "a few more words",
            ],
            *[None, True, 0, 1, 10**400, 2**63, 1.7e308, -1.7e308, [1, 2], [None, "x"], [[]], {}],
        ]
    ),
    st.floats(),
    st.text(max_size=3),
)
columns = st.lists(cells, min_size=1, max_size=3)
tables = st.fixed_dictionaries(
    {"a": columns, "y": st.just(["p", "q"]) | columns}, optional={"id": columns, "": columns}
)
options = st.fixed_dictionaries(
    {},
    optional={
        "types": st.sampled_from(["a:number", "a:category", "a:text", "a:date", "a:vector"]),
        "missing": st.just("drop"),
        "decimal": st.just(","),
        "weight": st.just("id"),
    },
)


def upload(table, n_rows, as_csv):
    rows = [[cells[row % len(cells)] for cells in table.values()] for row in range(n_rows)]
    if not as_csv:
        return Upload(json.dumps([dict(zip(table, row, strict=True)) for row in rows]).encode())
    csv.writer(text := io.StringIO()).writerows([list(table), *rows])
    return Upload(text.getvalue().encode())


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(tables, tables, st.sampled_from([2, 6, 240]), st.booleans(), st.booleans(), options)
def test_only_refusals_escape(first, later, n_rows, first_as_csv, later_as_csv, given_options):
    chosen = ColumnOptions(target="y", **given_options)
    with suppress(SoftmaxError):
        training = read_training(decode(upload(first, n_rows, first_as_csv), 1 << 26).data, chosen)
        assert not np.isinf(training.dataset.table.numbers).any()
        dataset, dropped = parse_labelled(
            decode(upload(later, n_rows, later_as_csv), 1 << 26).data,
            Layout.model_validate_json(training.layout.model_dump_json()),
            chosen,
            target=None,
            weight=None,
            absent="impute",
            model="",
            classes=training.dataset.classes,
        )
        assert len(dataset.table) == len(dataset.weights) == len(dataset) <= n_rows - dropped
        assert not np.isinf(dataset.table.numbers).any()
