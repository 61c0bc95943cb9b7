"""Marginal effects, tests and sparse models, over HTTP and from the command line."""

import csv
import json
import shutil

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from service.cli import app
from service.client import Client
from tests.integration.test_docs import blocks, run_shell_examples
from tests.support.calls import ok, probabilities, refusal, train

VOTES = sm.datasets.anes96.load_pandas().data[["age", "educ", "selfLR", "vote"]].astype(int)


@pytest.fixture(scope="module")
def votes(client):
    body = VOTES.to_csv(index=False).encode()
    return train(client, "votes", body, target="vote", l2=0)["model"]


def peer_without(*columns):
    X = sm.add_constant(VOTES.drop(columns=["vote", *columns]))
    return sm.Logit(VOTES.vote, X).fit(disp=False)


def as_csv(client, path):
    return list(csv.DictReader(client.get(path, headers={"accept": "text/csv"}).iter_lines()))


def test_margins_and_tests_match_statsmodels_with_no_stored_rows(client, votes):
    path, peer = f"/models/{votes}/versions/1", peer_without()
    margins = [row for row in ok(client.get(f"{path}/margins"))["margins"] if row["class"] == 1]
    found = [[row[key] for key in ("estimate", "std_error", "p_value")] for row in margins]
    assert_allclose(found, peer.get_margeff().summary_frame().iloc[:, [0, 1, 3]], rtol=1e-5)
    tests = ok(client.get(f"{path}/tests"))["tests"]
    assert {test["term"]: test["statistic"] for test in tests} == pytest.approx(
        {name: 2 * (peer.llf - peer_without(name).llf) for name in ("age", "educ", "selfLR")}
    )
    for route, n_rows in [("margins", 6), ("tests", 3), ("coefficients", 4)]:
        rows = as_csv(client, f"{path}/{route}")
        assert len(rows) == n_rows
        assert all(0 <= float(row["p_value"]) <= 1 and "reason" not in row for row in rows)


def test_the_python_client_reads_them_in_the_documented_shapes(server, votes):
    with Client(server.url) as client:
        assert [test.df for test in client.tests(model=votes).tests] == [1, 1, 1]
        assert sum(m.estimate for m in client.margins(model=votes).margins) == pytest.approx(
            0, abs=1e-9
        )


def test_a_penalised_version_says_why_it_has_no_p_values(client, penguins):
    path = f"/models/{penguins}/versions/1"
    first, *others = as_csv(client, f"{path}/coefficients")
    assert first["reason"] == ok(client.get(f"{path}/coefficients"))["reason"]
    assert {row["p_value"] for row in (first, *others)} == {""}
    for route in ("margins", "tests"):
        assert refusal(client.get(f"{path}/{route}"), 422)["code"] == "no_inference"


def test_the_command_prints_the_tables(server, votes):
    arguments = ["coefficients", "-m", votes, "--margins", "--tests", "--url", server.url]
    lines = CliRunner().invoke(app, arguments, catch_exceptions=False).output.splitlines()
    coefficient, _, margin, test = (line.split()[1:] for line in lines if line.startswith("selfLR"))
    peer = peer_without()
    expected = [peer.params.selfLR, peer.bse.selfLR, np.exp(peer.params.selfLR)]
    assert_allclose([float(coefficient[at]) for at in (0, 1, 5)], expected, atol=1e-4)
    assert float(margin[0]) == pytest.approx(peer.get_margeff().margeff[-1], abs=1e-4)
    assert test[1:] == ["1", "<0.0001", "***"]


def test_a_sparse_model_asks_only_for_the_columns_that_it_uses(client, name):
    rows = VOTES.to_dict("records")
    body = {"rows": rows[::2], "validation": rows[1::2]}
    report = train(client, name, body, target="vote", max_columns=1)
    types = {column["name"]: column["type"] for column in report["columns"]}
    assert types == {"age": "ignored", "educ": "ignored", "selfLR": "number"}
    assert report["validation"]["accuracy"] > 0.7
    bodies = {"rows": [{"selfLR": 6}]}, {"rows": [{"age": 1, "selfLR": 6}]}, {"X": [[40, 3, 6]]}
    first, *others = (probabilities(client, name, body) for body in bodies)
    assert_allclose(others, [first, first])


@pytest.mark.skipif(not shutil.which("curl"), reason="the examples use curl")
def test_the_worked_analysis_prints_what_it_shows(server, tmp_path):
    printed = "".join(run_shell_examples("docs/analysis.md", server, tmp_path)).splitlines()
    shown = "".join(blocks("docs/analysis.md", "text")).splitlines()
    assert set(shown) - set(printed) == {"…"}
    assert json.loads(printed[-1])["predictions"] == ["Chinstrap"]
