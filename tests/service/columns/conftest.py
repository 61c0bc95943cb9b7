import json

import pytest

from service.columns import ColumnOptions, Layout, parse, read_training
from service.formats import ReadOptions, Upload, decode


@pytest.fixture
def raw():
    """Raw data from the bytes or the text of a file, or from anything else as JSON."""

    def raw(data, options=None):
        if not isinstance(data, bytes):
            data = (data if isinstance(data, str) else json.dumps(data)).encode()
        return decode(Upload(data), 1 << 26, options).data

    return raw


@pytest.fixture
def train(raw):
    def train(data, **options):
        given = ColumnOptions(**{"target": "y"} | options)
        return read_training(raw(data, given), given)

    return train


@pytest.fixture
def predict(raw):
    def predict(training, data, absent="error", **options):
        stored = Layout.model_validate_json(training.layout.model_dump_json())
        return parse(raw(data), stored, ReadOptions(**options), absent=absent, model="model 'm'")

    return predict
