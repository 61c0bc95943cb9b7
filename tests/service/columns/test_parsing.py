import numpy as np
import pytest

from model_core.errors import InvalidData
from service.columns import parse_labelled
from service.formats import ReadOptions

SPEND = "age,spend,y\n30,1.5,a\n40,2.5,b\n"
MATRIX = {"X": [[1, 2], [3, 5]], "y": [0, 1]}


@pytest.mark.parametrize(
    "data",
    [
        [{"spend": 7, "age": 3, "extra": {}}],
        [{"Age": "3", " spend": 7.0}],
        "spend;AGE\n7,0;3\n",
        {"X": [[3, 7]]},
        {"X": [[7, 0, 3]], "feature_names": ["spend", "extra", "age"]},
    ],
)
def test_columns_match_by_name_in_any_form(train, predict, data):
    assert predict(train(SPEND), data).numbers.tolist() == [[3, 7]]


@pytest.mark.parametrize(
    "data", [[{"x1": 7, "x0": 3}], "x1,x0\n7,3", "p,q\n3,7", "0,1\n3,7", ",p,q\n0,3,7"]
)
def test_a_matrix_model_takes_rows_and_files(train, predict, data):
    assert predict(train(MATRIX), data).numbers.tolist() == [[3, 7]]


def test_a_first_row_of_numbers_is_not_lost_as_a_header(train, predict):
    with pytest.raises(InvalidData, match="header_row=0"):
        predict(train(MATRIX), "3,7\n4,8\n")


def test_a_matrix_keeps_its_width_when_options_change_its_columns(train, predict):
    training = train({"X": [[1, 2, 3], [4, 5, 6]], "y": [0, 1]}, ignore="x0", types="x1:category")
    table = predict(training, {"X": [[9, 5, 7]]})
    assert (table.numbers.tolist(), table.categories["x1"].levels) == ([[7]], ["5"])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([{"age": 3, "spnd": 7}], "'spnd'. Did you mean 'spend'?"),
        ([{"age": 3, "spend": 7}, {"age": 3}], "Row 2 has no column 'spend'"),
        ([{"age": 3, "spend": "12kg"}], "Row 1, column 'spend': '12kg'"),
        ([{"age": True, "spend": 1}], "Row 1, column 'age': True"),
        ({"X": [[1, 2, 3]]}, "Row 1 has 3 values; model 'm' takes 2."),
    ],
)
def test_what_does_not_fit_is_named(train, predict, data, message):
    with pytest.raises(InvalidData) as refusal:
        predict(train(SPEND), data)
    assert message in refusal.value.message


def test_an_absent_column_is_a_gap_only_on_request(train, predict):
    table = predict(train(SPEND), [{"age": 3}, {"AGE": 4}], absent="impute")
    np.testing.assert_array_equal(table.numbers, [[3, np.nan], [4, np.nan]])


@pytest.mark.parametrize("copies", [1, 100])
def test_levels_come_back_in_the_training_spelling(train, predict, copies):
    training = train("x,y\nMale,a\n3,b\nAa,a\nMale,b\n")
    cells = ["MALE ", 3, 3.0, "3", "aa", "new", None] * copies
    found = predict(training, [{"x": cell} for cell in cells]).categories["x"]
    assert found.levels == ["Male", "3", "aa", "new"]
    assert found.codes.tolist() == [0, 1, 1, 1, 2, 3, -1] * copies


def test_texts_keep_their_order_and_their_gaps(train, predict):
    training = train("x,y\nhello,a\nbye,b\n", types={"x": "text"})
    rows = [{"x": text} for text in ["refund", "", "two\nlines", "refund\n"]]
    assert predict(training, rows).texts["x"] == ["refund", "", "two lines", "refund"]


def test_vectors_and_numbers_share_one_matrix(train, predict):
    training = train([{"v": [1, 2], "n": 3, "y": "a"}, {"v": [4, 5], "n": 6, "y": "b"}])
    table = predict(training, [{"n": 9, "v": [7, 8]}, {"n": 1, "v": None}])
    np.testing.assert_array_equal(table.numbers, [[7, 8, 9], [np.nan, np.nan, 1]])
    assert predict(training, {"X": [[7, 8, 9]]}).numbers.tolist() == [[7, 8, 9]]


def test_a_file_shows_its_own_notation_or_takes_the_training_one(train, predict):
    training = train("x;day;y\n1,5;25/02/2024;a\n2,5;26/02/2024;b\n")

    def first_row(data):
        table = predict(training, data)
        return table.numbers[0, 0], str(np.datetime64(int(table.dates["day"][0]), "D"))

    assert first_row("x;day\n1,250;01/02/2024\n") == (1.25, "2024-02-01")
    shown = "x;day\n1,250;01/02/2024\n0.5;01/25/2024\n1.5;01/26/2024\n"
    assert first_row(shown) == (1250, "2024-01-02")
    assert first_row([{"x": 1.25, "day": "01/02/2024"}]) == (1.25, "2024-02-01")
    with pytest.raises(InvalidData, match="decimal="):
        first_row("x,day\n1.250,2024-02-01\n")
    with pytest.raises(InvalidData, match="Row 2, column 'day'"):
        first_row([{"x": 1, "day": "01/02/2024"}, {"x": 1, "day": "01/25/2024"}])


@pytest.mark.parametrize(
    ("known", "cells", "labels"),
    [
        ([3, 4], ["3", "4.0", "5", "NA"], [3, 4, 5]),
        (["3", "b"], ["3", "b", "c", ""], ["3", "b", "c"]),
        ([False, True], ["true", "FALSE", "True", ""], [True, False, True]),
        (["Spam", "spam", "Eggs"], ["spam", "Spam", "EGGS", ""], ["spam", "Spam", "Eggs"]),
    ],
)
def test_labels_denote_the_classes_of_the_model(train, raw, known, cells, labels):
    layout = train("x,n,y\n1,1,a\n2,1,b\n", weight="n").layout
    data = raw("x,n,y\n" + "".join(f"{row},2,{cell}\n" for row, cell in enumerate(cells)))
    dataset, dropped = parse_labelled(
        data,
        layout,
        ReadOptions(),
        target=None,
        weight=None,
        absent="error",
        model="",
        classes=known,
    )
    assert repr([dataset.classes[at] for at in dataset.targets]) == repr(labels)
    assert (dataset.table.numbers.ravel().tolist(), dropped) == ([0, 1, 2], 1)
    assert dataset.weights.tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("data", "warns"),
    [
        ("q,p\n3,7", True),
        ({"X": [[3, 7]], "feature_names": ["q", "p"]}, True),
        ("0,1\n3,7", False),
    ],
)
def test_names_that_a_matrix_model_cannot_check_get_a_warning(train, predict, data, warns):
    codes = [notice.code for notice in predict(train(MATRIX), data).notices]
    assert codes == ["columns_by_position"] * warns


def test_an_index_does_not_stand_in_for_a_missing_input(train, predict):
    with pytest.raises(InvalidData, match="no column 'x0'"):
        predict(train(MATRIX), ",p\n0,3")


@pytest.mark.parametrize(("no", "yes"), [("f", "t"), ("False", "True"), ("N", "Y")])
def test_every_way_to_write_no_and_yes_matches(train, predict, no, yes):
    rows = [{"paid": cell} for cell in (True, 1, "yes", yes.upper(), False, 0.0, "No", "maybe")]
    found = predict(train(f"paid,y\n{no},a\n{yes},b\n"), rows).categories["paid"]
    assert [found.levels[code] for code in found.codes] == [yes] * 4 + [no] * 3 + ["maybe"]


def test_a_code_with_a_decimal_comma_is_the_whole_number(train, predict):
    training = train("store_id;x;y\n" + "101,0;1;a\n102,0;2;b\n;3;b\n" * 3)
    assert predict(training, [{"store_id": 101, "x": 1}]).categories["store_id"].levels == ["101,0"]


@pytest.mark.parametrize(("levels", "sent"), [(("1", "1,0"), "1"), (("F", "T"), "N")])
def test_codes_that_only_look_like_others_stay_apart(train, predict, levels, sent):
    training = train([{"c": level, "y": level} for level in levels], types={"c": "category"})
    assert predict(training, [{"c": sent}]).categories["c"].levels == [sent]


@pytest.mark.parametrize("last", ["03/12/2023", "04/14/2023"])
def test_a_file_that_overrules_the_trained_order_says_so(train, predict, last):
    training = train("d,y\n25/12/2023,a\n26/11/2023,b\n")
    table = predict(training, f"d\n01/12/2023\n04/13/2023\n{last}\n")
    assert [(n.code, n.column) for n in table.notices] == [("date_order_changed", "d")]


@pytest.mark.parametrize("labels", [["0", "1", "NULL"], ["N", "Yes", "\\N"]])
def test_labels_for_no_and_yes_match_a_model_of_booleans(train, raw, labels):
    layout = train({"X": [[1], [2]], "y": [False, True]}).layout
    data = raw("x0,y\n" + "".join(f"1,{label}\n" for label in labels))
    roles = {"target": "y", "weight": None, "classes": [False, True]}
    rows, n_dropped = parse_labelled(data, layout, ReadOptions(), absent="error", model="", **roles)
    assert (repr(rows.classes), rows.targets.tolist(), n_dropped) == ("[False, True]", [0, 1], 1)
