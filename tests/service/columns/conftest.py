import json

import pytest

from service.columns import ColumnOptions, Layout, parse, read_training
from service.formats import ReadOptions, Upload, decode


@pytest.fixture
def raw():
    """Raw data from the text of a file, or from anything else as JSON."""

    def raw(data):
        text = data if isinstance(data, str) else json.dumps(data)
        return decode(Upload(text.encode()), 1 << 26).data

    return raw


@pytest.fixture
def train(raw):
    return lambda data, **options: read_training(
        raw(data), ColumnOptions(**{"target": "y"} | options)
    )


@pytest.fixture
def predict(raw):
    def predict(training, data, absent="error", **options):
        stored = Layout.model_validate_json(training.layout.model_dump_json())
        return parse(raw(data), stored, ReadOptions(**options), absent=absent, model="model 'm'")

    return predict
