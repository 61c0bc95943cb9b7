import pytest
from pydantic import ValidationError

from model_core.options import TrainOptions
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
