import os
import shutil

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from typer.testing import CliRunner

from model_core.errors import InvalidData
from service.cli import app
from service.errors import NotFound
from service.offline import load
from tests.support.calls import BASE, PENGUIN, PENGUINS, ok, post, probabilities, train
from tests.support.server import ROOT

DOUBTFUL = PENGUINS.replace(b"Dream", b"Mars")


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "rows.csv").write_bytes(DOUBTFUL)
    return path


def test_the_answers_and_warnings_are_the_servers(server, client, penguins, file):
    version = load(server.models_dir, penguins)
    expected = ok(post(client, "/predict_proba", DOUBTFUL, model=penguins))
    for data in (file, pd.read_csv(file)):
        answers = version.predict_proba(data)
        assert_array_equal(answers, expected["probabilities"])
        assert answers.classes == version.classes == expected["classes"]
        assert answers.warnings == expected["warnings"]
        assert [notice.code for notice in answers.notices] == ["unseen"]
    assert version.explain(PENGUIN).explanations[0].prediction == "Gentoo"
    assert version.evaluate(file).metrics.n_rows == version.report.n_rows
    with pytest.raises(InvalidData) as caught:
        version.predict({"island": "Dream"})
    assert caught.value.code == "missing_column"


def test_a_version_stays_the_one_that_was_loaded(server, client, name):
    train(client, name, l2=1)
    first = load(server.models_dir, name)
    train(client, name, l2=5, promote=True)
    assert first.predict([[1]]).version == load(server.models_dir, name, 1).version == 1
    assert load(server.models_dir, name).theta().version == 2
    with pytest.raises(NotFound):
        first.predict([[1]], version=2)


def test_the_store_is_never_written(tmp_path):
    store = shutil.copytree(ROOT / "tests/service/registry/format_1", tmp_path / "models")
    (store / ".drafts").mkdir()
    (old := store / ".drafts" / "left-by-a-crash").touch()
    os.utime(old, (0, 0))

    def contents():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    before = contents()
    assert load(store, "tickets").inputs().inputs
    with pytest.raises(NotFound):
        load(tmp_path / "absent", "tickets")
    assert contents() == before


def test_a_bucket_is_read(start_server, bucket):
    server = start_server(models_dir=bucket.url)
    train(server.client, "base")
    expected = probabilities(server.client, "base", {"X": BASE["X"]})
    assert_array_equal(load(bucket.url, "base").predict_proba(BASE["X"]), expected)


@pytest.mark.parametrize("options", ["", "--proba --json", "--top-k 2 --chunk-bytes 3000"])
def test_the_command_writes_what_it_does_with_a_server(server, penguins, file, options):
    def run(*more):
        result = CliRunner().invoke(
            app, ["predict", str(file), "-m", penguins, *options.split(), *more]
        )
        return result.exit_code, result.stdout, result.stderr

    offline = run("--models-dir", str(server.models_dir))
    assert offline == run("--url", server.url)
    assert offline[0] == 0
    assert run("--models-dir", str(server.models_dir), "--version", "99")[0] == 1


def test_a_folder_may_be_named_from_the_home_folder(server, penguins, monkeypatch):
    monkeypatch.setenv("HOME", str(server.models_dir.parent))
    assert load(f"~/{server.models_dir.name}", penguins).name == penguins
