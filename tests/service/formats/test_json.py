import json
import math
from unittest import mock

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from model_core.errors import SoftmaxError, TooLarge
from service.formats import Upload, body_options, decode, json_quick
from service.formats.raw import as_list

LIMIT = 1 << 26


def read(body, content_type="application/json"):
    return decode(Upload(body if isinstance(body, bytes) else body.encode(), content_type), LIMIT)


def test_options_stand_beside_the_data():
    body = b'{"model": "m", "X": [[1, 2.5]], "y": ["a"], "validation": {"X": [[3, 4]], "y": [1]}}'
    payload = read(body, "application/x-www-form-urlencoded")
    assert payload.data.X.tolist() == [[1, 2.5]]
    assert (payload.data.y, payload.validation.y) == (["a"], [1])
    assert payload.options == body_options(Upload(body), LIMIT) == {"model": "m"}
    assert json_quick.load(body) is not None


def test_null_and_nan_are_gaps():
    assert np.isnan(read('{"X": [[null, NaN]], "l2": 1}').data.X).all()
    assert body_options(Upload(b'{"X": [[NaN]], "l2": 1}'), LIMIT) == {"l2": 1}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    ['{"rows": [{"a": "é"}, {"a": 2}]}', '[{"a": "é"}, {"a": 2}]', '{"a": "é"}\r\n\n{"a": 2}'],
)
def test_records_come_in_three_forms(text, encoding):
    content_type = "application/x-ndjson" if "\n" in text and encoding == "utf-16" else ""
    assert read(text.encode(encoding), content_type).data.columns == {"a": ["é", 2]}


@pytest.mark.parametrize(
    ("body", "code", "place"),
    [
        ('{"X": [[1], [2, 3, 4]]}', "wrong_feature_count", "Row 2"),
        ('{"X": [[[1, 2]]]}', "not_a_number", "Row 1, column 1"),
        ('{"X": [[1, true]]}', "not_a_number", "Row 1, column 2"),
        ('{"X": [[1], [1e999]]}', "not_finite", "Row 2, column 1"),
        ('{"X": [1, 2]}', "invalid_body", "[[…]]"),
        ('{"X": []}', "no_rows", "no rows"),
        ("[]", "no_rows", "no rows"),
        ('{"X": [[1, 2', "invalid_json", "column 12"),
        ('{"x": [[1]]}', "invalid_body", "'x'"),
        ('{"X": [[1]], "rows": [{"a": 1}]}', "invalid_body", "cannot go with"),
        ('{"X": [[1]], "y": [[1]]}', "invalid_body", "Item 1 of y"),
        ('{"X": [[1, 2]], "feature_names": ["a", "a"]}', "duplicate_column", "1 and 2"),
        ('{"X": [[1]], "validation": {"X": [["a"]]}}', "not_a_number", "In validation"),
        ('{"X": [[1]], "a": ' + "[" * 500 + "]" * 500 + "}", "invalid_json", "recursion"),
        ('{"a": 1}\n{"a": 2}\n{"a": }', "invalid_json", "Line 3"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_named_with_its_place(body, code, place):
    with pytest.raises(SoftmaxError) as refusal:
        read(body)
    assert refusal.value.code == code
    assert place in refusal.value.message


def test_many_wrong_cells_give_a_count_and_a_few_places():
    with pytest.raises(SoftmaxError, match="10,000 such cells") as refusal:
        read(json.dumps({"X": [["a"] * 100] * 100}))
    assert len(refusal.value.details) == 5


def test_records_that_share_no_keys_cannot_ask_for_a_huge_table():
    with pytest.raises(TooLarge):
        read(json.dumps([{f"k{row}": 1} for row in range(10_000)]))


def array_of(items, **sizes):
    return st.lists(items, **sizes).map(lambda texts: f"[{','.join(texts)}]")


def object_of(pairs):
    return pairs.map(lambda items: "{" + ",".join(f'"{k}":{v}' for k, v in items) + "}")


numbers = (st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**63), 2**64)).map(str)
oddities = st.sampled_from(
    [
        *["null", "true", "NaN", "1e999", "-0", "1E-400", str(10**30), "{}", '{"a":1,"a":2.0}'],
        *['"["', '"\\u005b"', '"1"', '"ab"', "[]", "[1]", "[1,2]", "[[1],[2]]"],
    ]
)
matrices = st.one_of(
    st.integers(0, 3).flatmap(lambda n: array_of(array_of(numbers, min_size=n, max_size=n))),
    array_of(array_of(numbers | oddities, min_size=1, max_size=2) | oddities, max_size=3),
)
keys = st.sampled_from(["X", "\\u0058", "X\\u0000", "y", "sample_weight", "rows", "model", "é"])
extras = st.lists(st.tuples(keys, numbers | oddities | array_of(numbers) | matrices), max_size=2)
fields = st.tuples(matrices, extras).flatmap(lambda p: st.permutations([("X", p[0]), *p[1]]))
bodies = object_of(fields) | object_of(
    st.tuples(fields, object_of(fields)).map(lambda p: [*p[0], ("validation", p[1])])
)


def outcome(body):
    try:
        payload = read(body)
    except SoftmaxError as refusal:
        return refusal.args
    parts = [part for part in (payload.data, payload.validation) if part is not None]
    assert repr(body_options(Upload(body.encode()), LIMIT)) == repr(payload.options)
    return repr(
        [(m.X.tolist(), m.y and as_list(m.y), m.sample_weight) for m in parts] + [payload.options]
    )


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(bodies)
@example('{"X":[[1,2],[3],[4,5,6]]}')
@example('{"X":[[[1],2]],"model":"\\u005b"}')
@example('{"X":[[1]],"X":[[2]]}')
@example(json.dumps({"X": [[math.pi] * 64] * 20 + [[[1]] * 64]}))
def test_the_quick_path_agrees_with_the_schema_or_declines(body):
    quick = outcome(body)
    with mock.patch.object(json_quick, "load", return_value=None):
        assert quick == outcome(body)


def test_the_keys_of_a_body_with_no_data_are_not_taken_for_options():
    with pytest.raises(SoftmaxError, match=r"It has 'columns', 'data'.*records"):
        body_options(Upload(b'{"columns": ["age"], "data": [[31]]}'), LIMIT)


@pytest.mark.parametrize("first", ["```json", "// exported today"])
def test_a_line_above_the_json_is_named(first):
    with pytest.raises(SoftmaxError, match="code fence or a comment"):
        read(first + '\n{"X": [[1]]}', "")
