import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from model_core.errors import InvalidData

PENGUINS = Path(__file__).parents[3] / "examples" / "penguins.csv"
BASE = {"X": [[0], [1], [2], [3], [4], [5]], "y": ["a", "b", "a", "c", "b", "c"]}


def said(training):
    return [(notice.code, notice.column) for notice in training.notices]


def file_of(delimiter=",", **columns):
    """CSV of the given columns, with a column `other` and a label `y` unless they are given."""
    n_rows = len(next(iter(columns.values())))
    columns = {"other": ([1, 5, 2] * n_rows)[:n_rows], "y": ("ab" * n_rows)[:n_rows]} | columns
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


def last_numbers(training):
    return training.dataset.table.numbers[:, -1].tolist()


def test_penguins_are_read_as_pandas_reads_them(train):
    training, frame = train(PENGUINS.read_text(), target=" Species"), pd.read_csv(PENGUINS)
    dataset = training.dataset
    np.testing.assert_array_equal(dataset.table.numbers, frame.select_dtypes("number"))
    assert [dataset.classes[at] for at in dataset.targets] == list(frame["species"])
    island = dataset.table.categories["island"]
    assert [island.levels[code] for code in island.codes] == list(frame["island"])


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("x", ["1", "NA", "?", "2.5"], "number"),
        ("x", ["$5", "$1,200.50", "$7"], "number"),
        ("x", ["2", "3", "4", "5more"] * 10, "category"),
        ("x", ["02134", "2134"] * 3, "category"),
        ("x", ["07", *range(10, 90, 2)], "number"),
        ("x", ["NA", "EU", "NA", "None"], "category"),
        ("x", ["3G", "4G"] * 9, "category"),
        ("x", [f"PC {n}" if n % 4 == 0 else 7 * n for n in range(50)] * 2, "category"),
        ("store_id", [7, 8, 9] * 9, "category"),
        ("x", ["2024-01-31", "", "2024-02-01"], "date"),
        ("x", ["[1, 2]", "[3.5, 4]", ""], "vector"),
        ("x", [f"where is my card number {n}" for n in range(9)], "text"),
        ("x", ["我想申请退款谢谢", "我的卡还没有收到", "请问如何修改密码"], "text"),
        ("x", ["Strongly agree with it", "Do not agree at all"] * 9, "category"),
        ("x", [f"u-{n:x}7" for n in range(99)], "ignored"),
        ("x", range(1, 99), "ignored"),
        ("CustomerID", [17, 4, 99, 23], "ignored"),
        ("", range(4), "ignored"),
        ("Unnamed: 0", [*range(30), *range(30)], "ignored"),
        ("x", range(6), "number"),
        ("x", [0.1] * 9, "ignored"),
        ("x", ["Same", "same", "SAME"], "ignored"),
        ("x", ["yes", "", "yes"], "category"),
        ("x", [""] * 4, "ignored"),
    ],
)
@pytest.mark.parametrize("delimiter", ",;")
def test_a_type_follows_from_the_evidence(train, name, cells, expected, delimiter):
    assert train(file_of(delimiter, **{name: cells})).columns[-1]["type"] == expected


def test_the_only_column_is_never_an_id(train):
    assert train([{"id": n, "y": n > 50} for n in range(99)]).columns[0]["type"] == "number"


def test_a_late_fraction_is_kept(train):
    assert last_numbers(train(file_of(x=[180, 181] * 15_000 + [181.5])))[-1] == 181.5


@pytest.mark.parametrize("good", [[1, 2, 3], [0, 1] * 9, [n / 8 for n in range(30_000)]], ids=len)
@pytest.mark.parametrize("slip", ["12kg", "inf"])
def test_a_slip_among_numbers_is_named_and_not_made_a_category(train, good, slip):
    with pytest.raises(InvalidData, match=f"Row {len(good) + 1}, column 'x': '{slip}'"):
        train(file_of(x=[*good, slip]))


def test_rows_keep_their_numbers_when_unlabelled_ones_are_dropped(train):
    with pytest.raises(InvalidData, match="Row 4,"):
        train(file_of(x=[1, 2, 3, "4kg"], y=["", "a", "b", "a"]))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (file_of(";", x=["1,5", "1.200,25"]), [1.5, 1200.25]),
        (file_of(";", w=["0,5", "2"], x=["1.200", "3"]), [1200, 3]),
        (file_of(";", w=["0.5", "2"], x=["1.200", "3"]), [1.2, 3]),
        (file_of(",", x=["1,200", "3"]), [1200, 3]),
        (file_of("\t", x=["1.200", "3"]), [1.2, 3]),
        (file_of(",", x=["1.5e3", "2.5e3"]), [1500, 2500]),
    ],
)
def test_the_decimal_mark_is_what_the_file_shows(train, text, values):
    assert last_numbers(train(text)) == values


@pytest.mark.parametrize("delimiter", ";\t")
@pytest.mark.parametrize(("cell", "value"), [("1,200", 1.2), ("1.200", 1200)])
def test_a_doubtful_decimal_mark_needs_the_option(train, delimiter, cell, value):
    text = file_of(delimiter, x=[cell, "190"])
    with pytest.raises(InvalidData, match=f"'{cell}'.*decimal=,"):
        train(text)
    assert last_numbers(train(text, decimal=",")) == [value, 190]


def test_the_date_order_is_what_the_file_shows_or_else_an_option(train):
    def first_day(cells, **options):
        days = train(file_of(x=cells), **options).dataset.table.dates["x"]
        return str(np.datetime64(int(days[0]), "D"))

    unsettled = ["01/02/2024", "03/02/2024"] * 999
    assert first_day([*unsettled, "25/02/2024"]) == "2024-02-01"
    assert first_day([*unsettled, "02/25/2024"]) == "2024-01-02"
    assert first_day(unsettled, date_order="mdy") == "2024-01-02"
    with pytest.raises(InvalidData, match=r"'01/02/2024'.*date_order=dmy"):
        first_day(unsettled)
    with pytest.raises(InvalidData, match="not a clear date"):
        first_day(["25/02/2024", "02/25/2024"])


def test_spellings_of_words_merge_but_codes_do_not(train):
    training = train(
        file_of(
            sex=["Male", "male", "Male", "NO", "no", "no"],
            gene=["AA", "Aa", "aa"] * 2,
            genes=["AABB", "AaBb", "AABb", "aabb", "AABB", "aabb"],
        )
    )
    levels = {name: c.levels for name, c in training.dataset.table.categories.items()}
    assert levels["sex"] == ["Male", "no"]
    assert (len(levels["gene"]), len(levels["genes"])) == (3, 4)
    assert said(training) == [("merged_spellings", "sex")]
    assert "'male' as 'Male', 'NO' as 'no'" in training.notices[0].message


@pytest.mark.parametrize(
    ("data", "classes"),
    [
        (BASE | {"y": [10, 2] * 3}, [2, 10]),
        (BASE | {"y": [10.0, 2, None] * 2}, [2, 10]),
        (BASE | {"y": [True, False] * 3}, [False, True]),
        (BASE | {"y": ["退款", "1", "Spam", "spam", "1", "1"]}, ["1", "Spam", "spam", "退款"]),
        (file_of(y=["10", "2", "NA", " 2"]), [2, 10]),
        (file_of(y=["01", "1"]), ["01", "1"]),
        (file_of(y=["None", "NA", "Mild", "mild", "Mild", ""]), ["Mild", "NA", "None"]),
    ],
)
def test_labels_keep_their_type(train, data, classes):
    assert repr(train(data).dataset.classes) == repr(classes)


@pytest.mark.parametrize(
    ("data", "options", "code"),
    [
        (BASE | {"y": ["a"] * 6}, {}, "one_class"),
        (BASE | {"y": [0.5, 1.5] * 3}, {}, "continuous_target"),
        (file_of(y=[0.1, 0.7, 2.5, 3]), {}, "continuous_target"),
        (file_of(y=range(50)), {}, "too_many_classes"),
        (BASE | {"y": [1, "1", 2, "2", 1, 2]}, {}, "mixed_labels"),
        (BASE | {"y": [1, True] * 3}, {}, "mixed_labels"),
        (BASE | {"y": [None] * 6}, {}, "no_labels"),
        (BASE | {"y": ["a", "b"]}, {}, "wrong_length"),
        ({"X": BASE["X"]}, {}, "missing_target"),
        (BASE | {"sample_weight": [1, 1, 1, 1, 1, -1]}, {}, "invalid_weight"),
        (BASE | {"sample_weight": [1, 1, 1, 1, 1, None]}, {}, "invalid_weight"),
        (BASE | {"sample_weight": [0] * 6}, {}, "invalid_weight"),
        (file_of(x=[1, 2]), {"target": None}, "missing_target"),
        (file_of(x=[1, 2]), {"ignore": "z"}, "unknown_column"),
        (file_of(x=[1, 2]), {"features": "y"}, "invalid_option"),
        (file_of(other=[1, 1]), {}, "no_features"),
        (file_of(x=["[1, 2]", "[1, 2]", "[1]"]), {}, "not_a_vector"),
    ],
)
def test_unusable_data_is_refused(train, data, options, code):
    with pytest.raises(InvalidData) as refusal:
        train(data, **options)
    assert refusal.value.code == code


def test_options_give_columns_their_roles(train):
    text = file_of(code=[1, 2, 1, 2], n=[3, 1, 0, 2], x=[1, 2, "", 4])
    training = train(text, types="code:category", weight="n", ignore="Other", missing="drop")
    assert [column["type"] for column in training.columns] == ["ignored", "category", "number"]
    assert (training.dataset.weights.tolist(), training.dropped_rows) == ([3, 1, 2], 1)


def test_totals_and_repeated_headers_are_not_examples(train):
    training = train("y,x\na,1\nb,2\ny,x\na,4\nTotal,7\n")
    assert (training.dataset.classes, last_numbers(training)) == (["a", "b"], [1, 2, 4])
    assert train("y,x\na,1\nb,2\nTotal,7\n").dataset.classes == ["Total", "a", "b"]


def test_a_matrix_is_used_as_it_is(train):
    training = train({"X": [[n, 1] for n in range(99)], "y": [0, 1, 2] * 33})
    assert training.dataset.table.numbers.shape == (99, 2)
    assert not training.layout.table_schema.named


def test_the_gaps_that_r_wrote_are_gaps_in_categories_too(train, predict):
    training = train(PENGUINS.read_text(), target="species", missing="drop")
    assert len(training.dataset) == len(pd.read_csv(PENGUINS).dropna()) == 333
    sex = predict(training, [{"sex": cell} for cell in ("NA", None, "male")], absent="impute")
    assert sex.categories["sex"].codes.tolist() == [-1, -1, 0]


@pytest.mark.parametrize(
    ("cells", "number", "is_gap"),
    [
        (["red", "blue"], "NA", True),
        (["TRUE", "FALSE"], 4, True),
        (["red", "blue"], 4, False),
        (["EU", "Asia"], "NA", False),
        (["EMEA", "APAC"], "NA", False),
    ],
)
def test_na_among_words_is_a_gap_only_on_evidence(train, cells, number, is_gap):
    columns = {"x": ["NA", *cells] * 2, "other": [1, 5, 2, 3, 1, 7], "n": [number, 1, 2, 3, 4, 5]}
    training = train(file_of(**columns), missing="drop", ignore="n")
    assert len(training.dataset) == (4 if is_gap else 6)
    assert any(notice.code == "na_is_a_value" for notice in training.notices) != is_gap
    assert ("NA" not in train(file_of(**columns), target="x").dataset.classes) == is_gap


def test_a_column_is_not_taken_for_an_id_in_silence_unless_it_is_named_like_one(train):
    times = [f"{hour:02}h15-{hour}" for hour in range(24)]
    assert said(train(file_of(user_id=times, time=times))) == [("ignored_column", "time")]


def records(**odd_one):
    rows = [{"spend": n % 7, "age": n % 5, "y": "ab"[n % 2]} for n in range(30)]
    rows[11] = odd_one
    return rows


@pytest.mark.parametrize(
    ("odd_one", "named"),
    [
        ({"spnd": 3, "age": 2, "y": "a"}, "'spnd' where most rows have 'spend'"),
        ({"spend": 3, "aeg": 2, "y": "a"}, "'aeg' where most rows have 'age'"),
    ],
)
def test_a_misspelt_key_is_refused(train, odd_one, named):
    with pytest.raises(InvalidData, match=f"Row 12 has the key {named}"):
        train(records(**odd_one))


def test_a_key_that_looks_misspelt_can_be_declared(train):
    training = train(records(spnd=3, age=2, y="a"), types={"spnd": "number"})
    assert training.layout.names == ["spend", "age", "spnd"]


def test_keys_of_a_series_are_no_misspellings(train):
    rows = [{f"answer{1 + (n % 10 == 0)}": n % 7, "y": "ab"[n % 2]} for n in range(30)]
    assert sorted(train(rows).layout.names) == ["answer1", "answer2"]


def test_a_stray_key_in_one_row_is_no_input(train):
    training = train(records(spend=3, age=2, note="checked", y="a"))
    assert training.layout.names == ["spend", "age"]
    assert said(training) == [("ignored_column", "note")]


@pytest.mark.parametrize(
    "form",
    [
        lambda v: str(list(v)),
        repr,
        lambda v: f"tensor({v.tolist()}, device='cuda:0')",
        lambda v: str(tuple(v.tolist())),
        lambda v: str([v.tolist()]),
        lambda v: "{" + ",".join(map(str, v)) + "}",
        lambda v: " ".join(map(str, v)),
    ],
)
def test_an_embedding_is_read_however_it_was_printed(train, form):
    vectors = (np.arange(60, dtype=np.float32) / 8).reshape(3, 20)
    training = train(file_of(x=[form(vector) for vector in vectors]))
    np.testing.assert_array_equal(training.dataset.table.numbers[:, 1:], vectors)


def test_figures_in_an_unknown_form_are_not_taken_for_prose_in_silence(train):
    training = train(file_of(x=[f"2024-07-16 15:18:{second} CET" for second in range(10, 60)]))
    assert training.notices[0].code == "doubtful_type"


@pytest.mark.parametrize("unit", ["m", "万", " CR"])
def test_a_scale_is_not_dropped_beside_bare_numbers(train, unit):
    with pytest.raises(InvalidData, match="'9500' is not a number in"):
        train(file_of(x=[f"1.2{unit}", f"3.5{unit}", "9500"]))


def test_amounts_keep_their_sign_and_lose_their_currency(train):
    assert last_numbers(train(file_of(x=["$120.50", "$(98.25)", "$ (5.00)"]))) == [
        120.5,
        -98.25,
        -5,
    ]
    assert last_numbers(train(file_of(x=["USD 5,188.50", "USD 7.25"]))) == [5188.5, 7.25]


def test_labels_merge_whichever_apostrophe_was_typed(train):
    training = train(file_of(y=["can't pay", "can't pay", "can’t pay", "Low", "Low", "low"]))
    assert training.dataset.classes == ["Low", "can't pay"]
    assert said(train(file_of(y=["Aa", "AA", "aa"]))) == [("similar_classes", "y")]


@pytest.mark.parametrize(
    "end", ["Total,$7.00\n", "Gesamtergebnis,$7.00\n", "Total,$7.00\nExported today,\n"]
)
def test_totals_are_found_with_a_unit_or_above_a_footer(train, end):
    assert train(f"y,x\na,$1.00\nb,$2.00\na,$4.00\n{end}").dataset.classes == ["a", "b"]


def test_a_database_null_is_no_label(train):
    training = train("x,y\n1,a\n2,NULL\n3,\\N\n4,?\n5,a\n")
    assert (training.dataset.classes, training.dropped_rows) == (["?", "a"], 2)
    assert training.notices[0].code == "read_as_no_label"
    assert train("x,y\n1,ALT\n2,NULL\n").dataset.classes == ["ALT", "NULL"]


def test_y_is_taken_exactly_but_near_twins_get_a_warning(train):
    training = train({"X": [[1], [2], [3], [4]], "y": ["Gentoo", " Gentoo", "a", "A"]})
    assert len(training.dataset.classes) == 4
    assert said(training) == [("similar_classes", "y")]


def test_an_id_names_rows_and_is_never_an_input(train):
    file = file_of(Code=["007", "", "3.5", "9"], y=["a", "b", "", "b"])
    training = train(file, id="code")
    assert training.layout.names == ["other"]
    assert [training.id_of(row) for row in (1, 2, 4)] == ["007", None, "9"]
    assert train(file).id_of(1) is None


@pytest.mark.parametrize(
    ("data", "options", "code"),
    [
        (file_of(code=[1, 2]), {"id": "y"}, "invalid_option"),
        (file_of(code=[1, 2]), {"id": "code", "features": ["code"]}, "invalid_option"),
        (file_of(code=[1, 2]), {"id": "kode"}, "unknown_column"),
        (BASE, {"id": "x0"}, "invalid_option"),
    ],
)
def test_an_id_that_cannot_be_one_is_refused(train, data, options, code):
    with pytest.raises(InvalidData) as refusal:
        train(data, **options)
    assert refusal.value.code == code
