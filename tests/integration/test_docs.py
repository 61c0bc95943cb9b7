"""The manual's examples, run as a reader would run them."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def run_shell_examples(page, server, folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "SOFTMAX_URL": server.url}
    prelude = 'set -e; curl() { command curl -sS --fail --noproxy "*" -w "\\n" "$@"; }\n'
    scripts = (block.replace("localhost:8000", server.url) for block in blocks(page, "sh"))
    return [
        subprocess.check_output(
            ["sh", "-c", prelude + script], cwd=folder, env=environment, text=True
        )
        for script in scripts
    ]


@pytest.mark.skipif(not shutil.which("curl"), reason="the examples use curl")
class TestShellExamples:
    def test_the_readme_gives_the_answer_that_it_shows(self, start_server, tmp_path):
        first, second = run_shell_examples("README.md", start_server(), tmp_path)
        shown = json.loads(blocks("README.md", "json")[0])
        shown["confidence"] = pytest.approx(shown["confidence"], abs=1e-3)
        assert json.loads(first.splitlines()[-1]) == shown
        assert second.splitlines()[-1].startswith("Chinstrap,")

    def test_the_example_of_adding_rows_gives_what_it_says(self, server, tmp_path):
        (output,) = run_shell_examples("docs/rows.md", server, tmp_path)
        report = json.loads(output.splitlines()[-1])
        assert (report["n_rows"], len(report["classes"]), report["live"]) == (4, 3, True)
        assert report["extension"] == {"version": 1, "added_rows": 2, "replaced_rows": 1}

    def test_the_week_goes_as_it_is_told(self, start_server, tmp_path):
        days = run_shell_examples("docs/lifecycle.md", start_server(), tmp_path)
        launch, corrected, weighed, drifted, unsure, extended = days
        tickets = {
            path.stem: set(re.findall(r"T\d{4}", path.read_text()))
            for path in (ROOT / "examples/tickets").iterdir()
        }
        assert set(re.findall(r"T\d{4}", launch)) == tickets["corrections"]
        assert "version 2 is live" in corrected
        answer = json.loads(weighed)
        assert (answer["predictions"], answer["confidence"][0] < 0.5) == (["fraud"], True)
        assert drifted.startswith("Drift in")
        assert len(tickets["week"] & set(re.findall(r"T\d{4}", unsure))) >= 35
        assert "version 3 is live" in extended

    def test_the_worked_examples_run_in_order(self, start_server, tmp_path):
        *_, explained = run_shell_examples("docs/trust.md", start_server(), tmp_path)
        assert json.loads(explained)["version"] == 2


def test_the_python_examples_run_in_order(start_server, tmp_path, monkeypatch):
    monkeypatch.setenv("SOFTMAX_URL", start_server().url)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("docs/python.md", "python")), names := {})
    names["client"].close()
    assert names["probabilities"].sum() == pytest.approx(1)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
