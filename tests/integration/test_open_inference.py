"""The Open Inference Protocol, through Triton's own client."""

import json

import numpy as np
import pytest
import tritonclient.http as triton
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.support.calls import PENGUIN, npy, npz, ok, post, probabilities, refusal, train

X, Y = load_iris(return_X_y=True)


@pytest.fixture(scope="module")
def iris(client):
    train(client, "iris", npz(X=X, y=Y), l2=100)
    return train(client, "iris", npz(X=X, y=Y), l2=1)["model"]


@pytest.fixture
def remote(server):
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as connection:
        yield connection


def tensor(name, array, **form):
    given = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    return given.set_data_from_numpy(array, **form)


def test_health_and_metadata(remote, iris, penguins):
    assert remote.is_server_live()
    assert remote.is_server_ready()
    assert remote.is_model_ready(iris, "1")
    assert not remote.is_model_ready(iris, "3")
    assert "binary_tensor_data" in remote.get_server_metadata()["extensions"]
    metadata = remote.get_model_metadata(iris)
    assert metadata["versions"] == ["1", "2"]
    assert metadata["inputs"] == [{"name": "X", "datatype": "FP64", "shape": [-1, 4]}]
    inputs = remote.get_model_metadata(penguins)["inputs"]
    assert {"name": "island", "datatype": "BYTES", "shape": [-1, 1]} in inputs


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "uint8", "int64"])
@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_binary_tensors_give_the_answer_of_predict_proba(remote, client, iris, dtype, compression):
    rows = X.astype(dtype)
    result = remote.infer(
        iris, [tensor("any", rows)], request_id="7", request_compression_algorithm=compression
    )
    expected = probabilities(client, iris, npy(rows))
    assert_allclose(result.as_numpy("predict_proba"), expected)
    assert result.as_numpy("predict").tolist() == expected.argmax(axis=1).tolist()
    assert result.as_numpy("classes").tolist() == [0, 1, 2]
    assert (result.get_response()["id"], result.get_response()["model_version"]) == ("7", "2")


def test_json_tensors_with_a_gap_a_version_and_chosen_outputs(remote, client, iris):
    rows = np.array([[5.0, np.nan, 1.4, 0.2]])
    wanted = [triton.InferRequestedOutput("predict_proba", binary_data=False)]
    result = remote.infer(iris, [tensor("X", rows, binary_data=False)], "1", outputs=wanted)
    assert_allclose(
        result.as_numpy("predict_proba"), probabilities(client, iris, npy(rows), version=1)
    )
    assert result.as_numpy("predict") is None
    assert "x1" in result.get_response()["parameters"]["warnings"]


@pytest.mark.parametrize(("binary", "shape"), [(True, (2,)), (False, (2, 1))])
def test_a_table_goes_as_one_input_for_each_column(remote, client, penguins, binary, shape):
    inputs = [
        tensor(
            name,
            np.full(shape, cell, object if isinstance(cell, str) else None),
            binary_data=binary,
        )
        for name, cell in PENGUIN.items()
    ]
    result = remote.infer(penguins, inputs)
    assert result.as_numpy("predict").tolist() == [b"Gentoo"] * 2
    assert_allclose(
        result.as_numpy("predict_proba"), probabilities(client, penguins, {"rows": [PENGUIN] * 2})
    )


def test_the_client_shows_our_message(remote, iris):
    with pytest.raises(
        InferenceServerException, match="has 3 values; model 'iris' version 2 takes 4"
    ):
        remote.infer(iris, [tensor("X", X[:, :3])])


def test_nested_data_null_and_a_version_among_the_parameters(client, iris):
    rows = [[5, None, 1.4, 0.2]]
    given = {"name": "X", "shape": [1, 4], "datatype": "FP32", "data": rows}
    body = {"model_name": iris, "parameters": {"version": "1"}, "inputs": [given]}
    reply = ok(post(client, f"/v2/models/{iris}/infer", body))
    assert reply["parameters"]["version"] == "1"
    assert_allclose(
        reply["outputs"][1]["data"], probabilities(client, iris, {"X": rows}, version=1)[0]
    )


@pytest.mark.parametrize(
    ("change", "tail", "status"),
    [
        ({"data": [1, 2, 3]}, b"", 422),
        ({"data": [[1, 2, 3], [4]]}, b"", 422),
        ({"data": [1, 2, 3, True]}, b"", 422),
        ({"data": [1, 2, 3, 10**400]}, b"", 422),
        ({"data": [1, 2, 3, 4], "shape": [-1, 4]}, b"", 422),
        ({"data": [1, 2, 3, 4]}, b"more", 400),
        ({"parameters": {"binary_data_size": 32}}, bytes(31), 422),
        ({"parameters": {"binary_data_size": 31}}, bytes(31), 422),
        ({"parameters": {"binary_data_size": 5}, "datatype": "BYTES"}, b"\xff\0\0\0a", 422),
    ],
)
def test_a_tensor_that_belies_its_description_is_refused(client, iris, change, tail, status):
    text = json.dumps({"inputs": [{"name": "X", "shape": [1, 4], "datatype": "FP64"} | change]})
    headers = {"inference-header-content-length": str(len(text))}
    refusal(post(client, f"/v2/models/{iris}/infer", text.encode() + tail, headers), status)
