"""The quick decoder of tensors agrees with the schema, or defers to it."""

import json
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from model_core.errors import SoftmaxError
from service.api import tensors
from service.formats import json_quick

NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**70), 2**70)
ODD = st.sampled_from([None, True, "1", "[", [], [1], [1, 2], {}, float("nan")])


def outcome(body):
    try:
        request, arrays = tensors.read_request(body, None)
    except SoftmaxError as error:
        return error.code
    return request.id, request.parameters, {name: repr(a.tolist()) for name, a in arrays.items()}


@settings(derandomize=True, max_examples=400, deadline=None)
@given(
    data=st.lists(NUMBERS, max_size=3) | st.lists(NUMBERS | ODD, max_size=3) | ODD,
    n_values=st.integers(1, 3),
    datatype=st.sampled_from(["FP32", "FP64", "INT64", "BYTES", ["FP32"]]),
    beside=st.sampled_from(["", '"id": "[",', '"id": "\\u005b",', '"inputs": [],', '"id": [1],']),
)
def test_both_decoders_give_one_outcome(data, n_values, datatype, beside):
    tensor = {"name": "x", "shape": [n_values], "datatype": datatype, "data": data}
    body = f'{{{beside} "inputs": [{json.dumps(tensor)}]}}'.encode().ljust(3000)
    quick = outcome(body)
    with mock.patch.object(json_quick, "split_tensor", return_value=None):
        assert quick == outcome(body)


def test_plain_floats_take_the_quick_way():
    tensor = {"name": "x", "shape": [1, 2], "datatype": "FP32", "data": [1, 2.5]}
    rest, values = json_quick.split_tensor(json.dumps({"inputs": [tensor]}).encode())
    assert (json.loads(rest), values.tolist()) == ({"inputs": [tensor | {"data": []}]}, [1, 2.5])
