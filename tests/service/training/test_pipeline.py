import json

import pytest

from model_core.errors import InvalidData, TooLarge
from service.formats import Upload
from service.limits import Limits
from service.training import pipeline
from service.training.request import TrainRequest
from tests.support.drafts import BASE, train


@pytest.mark.parametrize(
    "limit", [{"max_classes": 2}, {"max_parameters": 2}, {"max_train_memory": 9}]
)
def test_training_past_a_limit_is_refused(limit):
    with pytest.raises(TooLarge):
        pipeline.run(Upload(json.dumps(BASE).encode()), TrainRequest(), Limits(**limit))


def test_a_fault_in_the_validation_rows_is_placed_there():
    with pytest.raises(InvalidData, match=r"^In the validation rows: .*2 values"):
        train(BASE | {"validation": {"X": [[1, 2]], "y": ["a"]}})
