import numpy as np
import pytest
from pydantic import ValidationError

from model_core.errors import InvalidData
from model_core.options import TrainOptions
from model_core.training import fit
from service.server.query import validate
from service.training.request import TrainRequest


def test_the_defaults_are_those_of_the_library():
    assert TrainRequest().train_options() == TrainOptions()


def test_a_query_and_a_json_body_say_the_same():
    query = {"l2": "2", "validate": "false", "promote": "False", "class_weight": ["a:b:2", "c:1"]}
    body = {"l2": 2, "validate": False, "promote": False, "class_weight": {"a:b": 2, "c": 1}}
    assert TrainRequest(**query) == TrainRequest(**body)
    assert TrainRequest(**query).train_options() == TrainOptions(
        l2=2, validate=False, class_weight={"a:b": 2, "c": 1}
    )


@pytest.mark.parametrize(
    "options",
    [{"l2": -1}, {"l2": "nan"}, {"tol": 0}, {"seed": -1}, {"class_weight": "a"}, {"promote": "y"}],
)
def test_an_impossible_option_is_refused(options):
    with pytest.raises(ValidationError):
        TrainRequest(**options)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"max_iter": 1.5}, "invalid_option"),
        ({"seed": -1}, "invalid_option"),
        ({"class_weight": {"a": -1}}, "invalid_option"),
        ({"max_itr": 5}, "unknown_option"),
    ],
)
def test_the_library_refuses_what_the_service_does_in_the_same_words(options, code):
    with pytest.raises(InvalidData) as library:
        fit([[0], [1]], ["a", "b"], **options)
    with pytest.raises(InvalidData) as service:
        validate(TrainRequest, options)
    assert (library.value.code, library.value.message) == (code, service.value.message)


def test_the_library_takes_numpy_scalars_and_labels_of_any_type():
    given = {"l2": np.float32(2), "seed": np.int64(3), "class_weight": {np.int64(1): 2}}
    assert fit([[0], [1]], [0, 1], **given)[1].fit.l2 == 2
