import json
import shutil
from pathlib import Path
from typing import get_args

from numpy.testing import assert_allclose

from model_core.table import ColumnType

STORE = Path(__file__).parent / "format_1"


def test_a_model_stored_in_format_1_still_gives_its_answers(server, client, name):
    shutil.copytree(STORE / "tickets", server.models_dir / name)
    answers = json.loads((STORE / "answers.json").read_text())
    reply = client.post("/predict_proba", json={"model": name, "rows": answers["rows"]}).json()
    assert reply["classes"] == ["billing", "login", "other"]
    assert_allclose(reply["probabilities"], answers["probabilities"], atol=1e-6)
    report = client.get(f"/models/{name}/versions/1").json()
    assert {column["type"] for column in report["columns"]} == set(get_args(ColumnType))
