import csv
import io
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from model_core.errors import SoftmaxError
from service.formats import Upload, decode, delimited, write_csv
from service.formats.raw import as_list


def read(body, content_type="text/csv", **options):
    body = body if isinstance(body, bytes) else body.encode()
    table = decode(Upload(body, content_type), 1 << 26, options).data
    return {
        name: [(cell or "").lstrip(" ") for cell in as_list(c)] for name, c in table.columns.items()
    }


@pytest.mark.parametrize(
    "text",
    [
        'name,n,kind\n"a, b",1,x\nc,2,y\n',
        'name,n,kind\r"a, b",1,x\rc,2,y',
        '\ufeff"name","n","kind"\r\n"a, b","1","x"\r\n"c","2","y"\r\n\r\n',
        "name;n;kind\na, b;1;x\nc;2;y\n;;\n;;\n",
        "'name'\t'n'\t'kind'\na, b\t1\tx\nc\t2\ty\n",
        "sep=|\nname|n|kind\na, b|1|x\nc|2|y\n",
        'name , n, kind\n "a, b", 1, x\n  \nc, 2, y\n',
        'Sales, by name\n\nname,n,kind\n"a, b",1,x\nc,2,y\n',
        'Exported,today,\nname,n,kind\n"a, b",1,x\nc,2,y\n',
        'name,n,kind\n"a, b",1,x,\nc,2,y,\n',
        ',name,n,kind,\n,"a, b",1,x,\n,c,2,y,\n',
    ],
)
def test_a_file_as_people_save_it_is_the_clean_file(text):
    assert read(text) == {"name": ["a, b", "c"], "n": ["1", "2"], "kind": ["x", "y"]}


def test_a_single_column_keeps_its_commas_and_its_empty_rows():
    texts = read('text\nwell, a refund\n\n"two\nlines"\nthanks\n')["text"]
    assert texts == ["well, a refund", "", "two\nlines", "thanks"]


def test_one_column_of_decimal_commas_is_not_split():
    assert read(b"x\n1,5\n8\n2,25\n") == {"x": ["1,5", "8", "2,25"]}


def test_an_unnamed_column_does_not_hide_the_header():
    assert list(read(",a,,b\n0,x,p,u\n1,x,q,v\n")) == ["Unnamed: 0", "a", "Unnamed: 2", "b"]


def test_options_settle_the_header_and_the_delimiter():
    assert read("1 2\n3 4\n", header_row=0, delimiter="space") == {
        "x0": ["1", "3"],
        "x1": ["2", "4"],
    }


def test_rows_may_end_early_where_the_last_column_is_often_empty():
    assert read("a,b,note\n1,2\n3,4,late\n5,6\n")["note"] == ["", "late", ""]


@pytest.mark.parametrize("n_good", [3, 3000])
@pytest.mark.parametrize(
    ("row", "code"),
    [("1,2", "ragged_row"), ("1,2,3,4", "ragged_row"), ('1,2,"x\n1,2,3', "bad_quotes")],
)
def test_a_broken_row_is_named(n_good, row, code):
    place = f"Line {n_good + 2} " if code == "bad_quotes" else f"Row {n_good + 1} "
    with pytest.raises(SoftmaxError, match=place) as refusal:
        read("a,b,c\n" + "10,20,30\n" * n_good + row)
    assert refusal.value.code == code


@pytest.mark.parametrize(
    ("text", "cause"), [("a,a\n1,2", "both named"), ("a,b1,2", "--data-binary")]
)
def test_a_header_fault_is_named(text, cause):
    with pytest.raises(SoftmaxError, match=cause):
        read(text)


def outcome(text, **options):
    try:
        return {name: [cell.strip() for cell in c] for name, c in read(text, **options).items()}
    except SoftmaxError as refusal:
        return refusal.args


fields = st.text('a1 ,"\n', max_size=4) | st.text('a ,"\n', max_size=4).map(
    lambda text: '"' + text.replace('"', '""') + '"'
)


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(
    st.integers(1, 3).flatmap(
        lambda n: st.lists(st.lists(fields, min_size=n, max_size=n), min_size=1, max_size=3)
    ),
    st.sampled_from(["", "\n", "\n\n\n"]),
    st.sampled_from(["", '"A\ntitle"\n\n']),
    st.booleans(),
    st.sampled_from([{}, {"quoting": "none"}, {"quoting": "standard"}]),
    st.integers(0, 2),
)
def test_polars_agrees_with_the_csv_module_or_declines(rows, end, title, first, options, skipped):
    options = options | {"skip_rows": skipped // 2, "skip_footer": skipped}
    header, plain = list("abc")[: len(rows[0])], [["12345678"] * len(rows[0])] * 210
    lines = [header, *(rows + plain if first else plain + rows)]
    text = title + "\n".join(map(",".join, lines)) + end
    quick = outcome(text, **options)
    with mock.patch.object(delimited, "_read_regular", return_value=None):
        assert quick == outcome(text, **options)


def test_a_long_regular_file_does_not_need_the_csv_module():
    with mock.patch.object(delimited.Outline, "rows", side_effect=AssertionError):
        table = read("Title\n\na,b\n" + '1234,"x,\n\n""y"""\n\n' * 500 + "\n\n", quoting="standard")
    assert table == {"a": ["1234"] * 500, "b": ['x,\n\n"y"'] * 500}


def test_written_text_never_becomes_a_formula():
    labels = ["=SUM(A1)", " @x", "-1", "-1+A1", 'a,"b"\n']
    body = write_csv(["=name", "p", "p"], [labels, np.arange(5) - 0.5, [True] * 5])
    header, *rows = csv.reader(io.StringIO(body.decode()))
    assert header == ["'=name", "p", "p"]
    assert [row[0] for row in rows] == ["'=SUM(A1)", "' @x", "-1", "'-1+A1", 'a,"b"\n']
    assert rows[0][1:] == ["-0.5", "true"]


@pytest.mark.parametrize("delimiter", " \t;")
@pytest.mark.parametrize("n_rows", [2, 900])
def test_the_row_names_of_rs_write_table_are_an_unnamed_column(delimiter, n_rows):
    text = '"x"|"y"\n' + "".join(f'"{row}"|1.5|"a b"\n' for row in range(n_rows))
    assert read(text.replace("|", delimiter)) == {
        "Unnamed: 0": [str(row) for row in range(n_rows)],
        "x": ["1.5"] * n_rows,
        "y": ["a b"] * n_rows,
    }


def test_an_unquoted_decimal_comma_is_not_taken_for_row_names():
    with pytest.raises(SoftmaxError, match="Row 1 has 3 fields"):
        read('"name","x"\n"a",1,5\n"b",2,5\n')


def reviews(delimiter, n_plain, *texts):
    texts = [*["fine thing"] * n_plain, *texts, "the end"]
    return texts, f"y{delimiter}text\n" + "".join(f"pos{delimiter}{text}\n" for text in texts)


SWALLOWING = '"best ever they said', "in between", 'too small at 15"'


@pytest.mark.parametrize("n_plain", [1, 1000])
@pytest.mark.parametrize("quoted", [SWALLOWING, ['"best ever" they said'], ['"never closed']])
def test_stray_quotes_in_tsv_are_characters(n_plain, quoted):
    texts, file = reviews("\t", n_plain, *quoted)
    table = decode(Upload(file.encode()), 1 << 26).data
    assert as_list(table.columns["text"]) == texts
    assert [notice.code for notice in table.notices] == ["plain_quotes"]


@pytest.mark.parametrize("n_plain", [1, 1000])
def test_quotes_that_swallow_rows_of_csv_need_the_option(n_plain):
    texts, file = reviews(",", n_plain, *SWALLOWING)
    with pytest.raises(SoftmaxError, match=f"Line {n_plain + 2} .*quoting=none"):
        read(file)
    assert read(file, quoting="none")["text"] == texts
    assert len(read(file, quoting="standard")["text"]) == len(texts) - 2


@pytest.mark.parametrize(
    "text",
    ['y,t\na,"Dear Al\nthanks, Bo"\n', 'y,t\nb,"1,5"\na,"Paid\n1,000"\n', 'y\tt\na\t"x\ny"\n'],
)
def test_a_cell_of_several_lines_is_not_taken_for_rows(text):
    assert "\n" in read(text)["t"][-1]


@pytest.mark.parametrize("n_rows", [2, 2000])
def test_rows_below_the_header_and_at_the_end_can_be_skipped(n_rows):
    text = 'a,b,c\n"How\nold?",B\n' + "10,20,30\n" * n_rows + "\nSource: us\n,,\n\n"
    assert read(text, skip_rows=1, skip_footer=2)["c"] == ["30"] * n_rows


@pytest.mark.parametrize("text", ["7,1,1,aa\n4,2,1,bb\n6,2,3,aa\n", "Adelie,39.1\nAdelie,40\n"])
def test_a_first_row_of_data_is_not_taken_for_names(text):
    with pytest.raises(SoftmaxError) as refusal:
        read(text)
    assert refusal.value.code == "missing_header"
    assert len(read(text, header_row=0)["x0"]) == text.count("\n")


@pytest.mark.parametrize("text", ["text,spam\nhi,spam\n", "2023,2024\n1,2\n", "a,b\nx,y\na,b\n"])
def test_names_may_be_numbers_or_values(text):
    assert ",".join(read(text)) == text.split("\n")[0]


@pytest.mark.parametrize(
    ("text", "format"),
    [("% Iris\n\n@RELATION iris\n@data\n1,a\n", "ARFF"), ("+1 1:0.7 3:-1e-2\n-1 2:1\n", "LIBSVM")],
)
def test_other_text_formats_are_named(text, format):
    with pytest.raises(SoftmaxError, match=format) as refusal:
        read(text)
    assert refusal.value.code == "unknown_format"
