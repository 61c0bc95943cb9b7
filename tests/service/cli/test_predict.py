"""However a file is cut, `softmax predict` says what one upload of the whole of it would."""

import csv
import gc
import gzip
import io
import json
import os
import tracemalloc

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from service.cli.pieces.cutting import cut
from service.cli.source import opened
from tests.support.calls import PENGUINS, npy, ok, post, train

HEADER = ["amount", "day", "city", "note"]
CITIES = ["Köln", "Zürich", "Oslo", "Москва", "北京市"]
NOTES = ["please refund my order", 'she said "thanks; bye"\nand left, happy', "where is my parcel"]


@pytest.fixture(scope="module")
def orders(client):
    """A model trained on decimal points and month-first dates, in which every column counts."""
    rows = [
        [
            f"{(n * 37) % 3000}.5",
            f"{n % 12 + 1}/{n % 28 + 1}/2024",
            CITIES[n % 5],
            NOTES[n % 3],
            n % 4,
        ]
        for n in range(120)
    ]
    body = written([[*HEADER, "y"], *rows]).encode()
    return train(client, "cli-orders", body, target="y", types="note:text", l2=1)["model"]


def written(rows, delimiter=",", ending="\n"):
    csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator=ending).writerows(rows)
    return text.getvalue()


def table(changes=None, **form):
    """Thirty rows that settle no notation, with some cells changed: {(row, column): text}."""
    rows = [[f"1.{200 + n}", f"{n % 9 + 1}/10/2024", "Oslo", NOTES[n % 3]] for n in range(30)]
    for (row, column), text in (changes or {}).items():
        rows[row - 1][HEADER.index(column)] = text
    return written([HEADER, *rows], **form)


@pytest.fixture
def agrees(softmax, client):
    """Checks the command against one upload, and returns the server's reply."""

    def check(body, model, size=300, **options):
        whole = post(client, "/predict_proba", body, model=model, **options)
        arguments = [f"--set={name}={value}" for name, value in options.items()]
        command = "predict", "--proba", "-m", model, "--chunk-bytes", size, *arguments
        result, reply = softmax(*command, input=body, exit=int(whole.is_error)), whole.json()
        if whole.is_error:
            assert result.stderr.splitlines()[0] == f"Error: {reply['error']}"
            return reply
        header, *rows = csv.reader(io.StringIO(result.stdout))
        assert header == list(map(str, reply["classes"]))
        np.testing.assert_allclose(np.array(rows, float), reply["probabilities"], atol=1e-12)
        warnings = {f"Warning: {warning}" for warning in reply.get("warnings", [])}
        assert set(result.stderr.splitlines()) == warnings
        return reply

    return check


COMMAS = {(n, "amount"): f"1,{200 + n}" for n in range(1, 30)} | {(30, "amount"): "7,5"}
LATE_DAYS = {(n, "day"): f"{n}/10/2024" for n in range(28, 31)}
LATE_COMMAS = {(n, "amount"): f"1.2{n},5" for n in range(26, 31)}
READABLE = {
    "quoted line breaks": table().encode(),
    "day first, shown only at the end": table(LATE_DAYS).encode(),
    "day first, shown only at the start": table(
        {(n, "day"): f"2{n}/10/2024" for n in (1, 2)}
    ).encode(),
    "points between thousands, shown at the end": table(LATE_COMMAS).encode(),
    "decimal commas, shown at the end": table(COMMAS, delimiter=";").encode(),
    "titles, and CRLF": ("Orders\r\n\r\nExported today\r\n" + table(ending="\r\n")).encode(),
    "CR, and a BOM": table(ending="\r").replace("\n", "\r").encode("utf-8-sig"),
    "Excel's hint": ("sep=|\n" + table(delimiter="|")).encode(),
    "UTF-16": table({(9, "city"): "Москва"}, delimiter="\t").encode("utf-16"),
    "Windows-1252, shown late": table({(20, "city"): "Zürich", (30, "city"): "Köln"}).encode(
        "cp1252"
    ),
    "Windows-1251": table({(29, "city"): "Москва"}).encode("cp1251"),
    "stray quotes": table({(n, "note"): "<" for n in range(1, 31)}, delimiter="\t")
    .replace("<", '"my" parcel')
    .encode(),
    "a footnote": (table() + ",,,\nSource: us,,,\n").encode(),
    "R's write.table": "".join(
        ['"amount" "day" "city" "note"\n']
        + [f'"{n}" {n}.5 "1/10/2024" "Oslo" "my parcel"\n' for n in range(1, 31)]
    ).encode(),
    "gzip": gzip.compress(table().encode()),
    "blank lines and empty rows": (
        table().replace("parcel\n", "parcel\n\n,,,\n") + ",,,\n\n"
    ).encode(),
    "rows that end early": table({(n, "note"): "" for n in range(1, 6)})
    .replace("Oslo,\n", "Oslo\n")
    .encode(),
    "an unnamed column, filled only at the end, and empty margins": "".join(
        f",{'x' * (n == 30)},{line},\n"
        for n, line in enumerate(table({(n, "note"): "refund" for n in range(1, 31)}).splitlines())
    ).encode(),
    "warnings": table(
        {(n, "city"): "Paris" for n in range(1, 31, 2)} | {(28, "amount"): ""}
    ).encode(),
}
REFUSED = {
    "a bad cell": table({(27, "amount"): "lots"}),
    "a bad date": table({(17, "day"): "31/31/2024"}),
    "one day against the rest": table({(30, "day"): "25/10/2024"}),
    "one amount against the rest": table({(30, "amount"): "2,50"}),
    "a value too large": table({(22, "amount"): "1e308"}),
    "a long row": table() + "1,2,3,4,5\n",
    "a short row": table() + "1,1/1/2024,Oslo\n",
    "an open quote": table() + '1,1/1/2024,Oslo,"oh\n',
    "an absent column": table().replace("city", "town"),
    "only a header": ",".join(HEADER) + "\n" * 400,
}


@pytest.mark.parametrize("kind", READABLE)
def test_pieces_of_csv_get_the_answers_and_warnings_of_the_whole(agrees, orders, kind):
    assert len(agrees(READABLE[kind], orders)["probabilities"]) >= 30


@pytest.mark.parametrize("kind", REFUSED)
def test_a_refusal_names_the_row_in_the_whole_file(agrees, orders, kind):
    assert "error" in agrees(REFUSED[kind].encode(), orders)


def test_a_late_row_really_changes_how_early_ones_are_read(agrees, orders):
    plain = agrees(table().encode(), orders)["probabilities"][0]
    for change in (LATE_DAYS, LATE_COMMAS):
        assert agrees(table(change).encode(), orders)["probabilities"][0] != pytest.approx(plain)


def test_each_column_keeps_its_own_notation_in_every_piece(agrees, client, name):
    rows = [[f"{n}.5", f"{n % 7}.5", f"{n % 5}.5", n % 2] for n in range(30)]
    train(client, name, written([["a", "b", "c", "y"], *rows]).encode(), target="y", l2=1)
    late = [[f"{n}.25", f"{n},25", f"{n}.25"] for n in range(20)]
    body = written([["a", "b", "c"], *[["1.250"] * 3] * 20, *late], ";").encode()
    assert "probabilities" in agrees(body, name, size=100)


def test_options_for_reading_apply_to_every_piece(agrees, orders):
    body = table(delimiter=" ").split("\n", 1)[1].encode()
    assert "probabilities" in agrees(
        body, orders, header_row=0, delimiter="space", date_order="dmy"
    )


@settings(max_examples=30, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["1.234", "1,234", "190", "2,5", "2.5", "1.234,5", "", "NA"]),
            st.sampled_from(["01/02/2024", "25/02/2024", "02/25/2024", "2024-03-04", "1/2/24", ""]),
            st.sampled_from(["Oslo", "Paris", ""]),
            st.sampled_from(NOTES),
        ),
        min_size=2,
        max_size=4,
    ),
    st.sampled_from(",;\t"),
)
def test_any_mix_of_notations_is_answered_or_refused_as_a_whole(
    softmax, client, agrees, orders, rows, delimiter
):
    body = written([HEADER, *rows], delimiter).encode()
    if post(client, "/predict", body, model=orders).is_success:
        agrees(body, orders, size=1)
    else:
        softmax("predict", "-m", orders, "--chunk-bytes", 1, input=body, exit=1)


def test_json_lines_parquet_and_npy_are_cut_too(agrees, client, penguins, name, tmp_path):
    frame = pl.read_csv(PENGUINS, null_values="NA")
    frame.write_parquet(parquet := io.BytesIO())
    lines = frame.write_ndjson().replace("}\n", "}\n\n", 100).encode()
    X = np.random.default_rng(0).normal(size=(300, 4))
    train(client, name, {"X": X.tolist(), "y": X.argmax(axis=1).tolist()}, l2=1)
    bodies = {
        lines: penguins,
        parquet.getvalue(): penguins,
        npy(X): name,
        npy(np.asfortranarray(X)): name,
    }
    for body, model in bodies.items():
        assert "probabilities" in agrees(body, model, size=3000)
        (file := tmp_path / "data").write_bytes(body)
        with opened(file, None) as source:
            assert len(list(cut(source, {}, 3000, dict))) > 2
    assert agrees(lines + b"{oh\n", penguins, size=3000)["error"].startswith("Line 445 ")


def test_kept_cells_are_those_of_one_upload(softmax, client, orders):
    record = {"amount": 1, "day": "2024-01-31", "city": "Oslo", "note": "my parcel"}
    lines = "".join(json.dumps(record | ({"id": n} if n > 20 else {})) + "\n" for n in range(30))
    for body in *(READABLE[k] for k in READABLE if "unnamed" in k or "blank" in k), lines.encode():
        whole = post(client, "/predict", body, {"accept": "text/csv"}, model=orders, keep="*")
        cut_up = softmax("predict", "-m", orders, "--keep", "*", "--chunk-bytes", 300, input=body)
        tables = (csv.reader(io.StringIO(text)) for text in (whole.text, cut_up.stdout))
        assert all(one[:-1] == other[:-1] for one, other in zip(*tables, strict=True))
    last = softmax("predict", "-m", orders, "--keep", "id", "--json", input=lines).stdout
    assert json.loads(last.splitlines()[-1])["kept"] == {"id": 29}


def test_json_has_one_line_for_each_row(softmax, client, penguins):
    whole = ok(post(client, "/predict", PENGUINS, model=penguins, top_k=2))
    result = softmax(
        "predict", "-m", penguins, "--top-k", 2, "--json", "--chunk-bytes", 5000, input=PENGUINS
    )
    rows = list(map(json.loads, result.stdout.splitlines()))
    assert [row["prediction"] for row in rows] == whole["predictions"]
    assert [row["top_classes"] for row in rows] == whole["top_classes"]


def test_the_output_file_is_replaced_only_by_a_complete_answer(softmax, orders, tmp_path):
    (output := tmp_path / "answers.csv").write_text("earlier")
    command = "predict", "-m", orders, "--chunk-bytes", 300, "-o", output
    softmax(*command, input=REFUSED["a value too large"], exit=1)
    softmax(*command, output, exit=2)
    assert (list(tmp_path.iterdir()), output.read_text()) == ([output], "earlier")
    softmax(*command, input=table())
    assert len(output.read_text().splitlines()) == 31


def test_a_pipe_keeps_its_version_through_a_promotion_and_may_be_closed(spawn, client, name):
    for l2, promote in ((1, True), (1000, False)):
        train(client, name, PENGUINS, target="species", l2=l2, promote=promote)
    header, first = PENGUINS.splitlines(keepends=True)[:2]
    with spawn("predict", "-m", name, "--proba", "--chunk-bytes", 20_000) as process:
        process.stdin.write(header + first * 20_000)
        process.stdin.close()
        answers = [process.stdout.readline() for _ in range(2)][1:]
        ok(client.post(f"/models/{name}/promote", json={"version": 2}))  # the full pipe holds it up
        answers += [process.stdout.readline() for _ in range(8000)]
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141
    assert np.ptp([float(line.split(b",")[0]) for line in answers]) < 1e-9


def test_memory_does_not_grow_with_the_file(softmax, penguins, tmp_path):
    def peak(copies):
        header, rows = PENGUINS.split(b"\n", 1)
        (file := tmp_path / "long.csv").write_bytes(header + b"\n" + rows * copies)
        gc.disable()  # what only a collection frees can pile up for long
        tracemalloc.start()
        try:
            softmax("predict", file, "-m", penguins, "--chunk-bytes", 50_000, "-o", os.devnull)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
            gc.enable()

    peak(4)  # whatever loads on first use
    assert peak(100) < 1.3 * peak(15)
