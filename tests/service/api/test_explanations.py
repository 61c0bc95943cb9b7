"""The reply that is written from arrays is the JSON of the objects that Python users get."""

from dataclasses import replace

import numpy as np
import orjson
import pytest

from model_core import model as scoring
from model_core.explain import explain, explain_blocks
from model_core.features.encoded import Notes
from model_core.options import TrainOptions
from model_core.training import train
from service.api import explanations
from tests.support.tables import dataset_of

RANDOM = np.random.default_rng(0)
A, B = RANDOM.normal(size=(2, 300))
LABELS = np.array(['100%b "x"', "é", "c,d"])[np.digitize(A * B, [-0.3, 0.3])]
COLUMNS = {
    'a "%b",': ("number", A),
    "b": ("number", B),
    "kind": ("category", RANDOM.choice(["u", "v"], len(A))),
    "note": ("text", [f"{'big' if a > 0 else 'small'} 50% off" for a in A]),
}


@pytest.mark.parametrize(("form", "n_columns"), [("linear", 1), ("pairs", 4)])
@pytest.mark.parametrize("against", [None, "é"])
def test_the_bytes_are_those_of_the_objects_in_any_blocks(monkeypatch, form, n_columns, against):
    rows = dataset_of(LABELS, **dict(list(COLUMNS.items())[:n_columns]))
    whole, _ = train(rows, TrainOptions(form=form))
    at_once, _ = explain(whole, rows.table, against)
    monkeypatch.setattr(scoring, "_BLOCK_VALUES", 400)
    monkeypatch.setattr(explanations, "CHUNK_VALUES", 50)
    model = replace(whole)
    objects, _ = explain(model, rows.table, against)
    blocks = list(explain_blocks(model, rows.table, Notes(), against, 10))
    assert len(blocks) > 1
    assert bool(objects[0].pairs) == (form == "pairs")
    assert orjson.dumps(explanations.write(blocks, model.classes)) == orjson.dumps(objects)
    for ours, theirs in zip(objects, at_once, strict=True):
        assert ours.contributions[0].log_odds == pytest.approx(theirs.contributions[0].log_odds)
