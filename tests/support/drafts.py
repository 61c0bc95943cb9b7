"""Small trained models, made by the pipeline that a job runs."""

import json
from functools import cache

from service.formats import Upload
from service.limits import Limits
from service.training import pipeline
from service.training.request import TrainRequest

BASE = {"X": [[0], [1], [2], [3], [4], [5]], "y": ["a", "b", "a", "c", "b", "c"]}


def train(body, live=None, **options):
    upload = Upload(json.dumps(body).encode(), "application/json")
    return pipeline.run(upload, TrainRequest(**options), Limits(), live)


@cache
def draft(l2=1.0, names=None, **options):
    """A model of BASE, with a column for each name. Its `l2` tells it from others."""
    body = dict(BASE)
    if names:
        body["X"] = [[x**power for power in range(1, len(names) + 1)] for (x,) in BASE["X"]]
        body["feature_names"] = list(names)
    return train(body, l2=l2, validate=False, **options)
