"""A file that is read wrongly can be mended in the console, and no work is lost."""

from playwright.sync_api import expect

from tests.service.console.steps import PHONE, card, drop, press, upload
from tests.support.calls import PENGUINS


def test_a_fault_in_the_file_is_shown_before_training_and_can_be_mended(visit, server):
    page = visit(server, "train")
    upload(
        page,
        "sizes.csv",
        b"size,y\n" + b"".join(b"%d.5,%d\n" % (n, n % 2) for n in range(30)) + b"big,1\n",
    )
    page.get_by_label("Target").select_option("y")
    expect(page.get_by_role("alert")).to_contain_text("Row 31, column 'size': 'big'")
    page.get_by_label("Type of size").select_option("category")
    expect(page.get_by_text("31 rows, 2 columns, 2 classes")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_corrections_outlast_a_header_row_and_another_file(visit, server):
    page = visit(server, "train")
    upload(page, "birds.csv", PENGUINS)
    page.get_by_label("Target").select_option("species")
    page.get_by_label("Type of year").select_option("category")
    page.get_by_text("How to read the file").click()
    for row, column in (("0", "x1"), ("", "year")):
        page.get_by_label("Header row").fill(row)
        page.keyboard.press("Tab")
        expect(page.get_by_label(f"Type of {column}")).to_be_visible()
    expect(page.get_by_label("Type of year")).to_have_value("category")

    with page.expect_file_chooser() as chooser:
        press(page, "Another file")
    chooser.value.set_files({"name": "cut.xlsx", "mimeType": "", "buffer": b"PK\x03\x04 cut"})
    expect(page.get_by_role("alert")).to_contain_text("cannot be read")
    expect(page.get_by_role("alert")).not_to_contain_text("curl")
    drop(page.get_by_role("alert"), "mended.csv", PENGUINS)
    expect(card(page, "mended.csv").get_by_label("Target")).to_have_value("species")
    expect(page.get_by_label("Type of year")).to_have_value("category")


def test_an_error_comes_into_view(visit, server):
    page = visit(server, "train", **PHONE)
    upload(page, "birds.csv", PENGUINS)
    page.get_by_label("Target").select_option("species")
    expect(page.get_by_text("3 classes")).to_be_visible()
    page.get_by_label("Type of year").scroll_into_view_if_needed()
    page.set_viewport_size({"width": 390, "height": 300})
    page.get_by_label("Type of sex").scroll_into_view_if_needed()
    page.get_by_label("Type of sex").select_option("number")
    expect(page.get_by_role("alert")).to_be_in_viewport()


def test_a_message_leads_to_the_control_that_mends_it(visit, server, penguins):
    page = visit(server, "train")
    rows = "".join(f"0{1 + n % 9}/0{1 + n % 7}/2024,{['mały', 'duży'][n % 2]}\n" for n in range(30))
    upload(page, "sizes.csv", f"day,y\n{rows}".encode("cp1250"))
    page.get_by_label("Target").select_option("y")
    expect(page.get_by_role("alert")).not_to_contain_text("date_order")
    press(page.get_by_role("alert"), "Date order")
    expect(page.get_by_label("Date order")).to_be_focused()
    page.get_by_label("Date order").select_option("Day first")
    press(page.locator(".notice.warning"), "Encoding")
    page.keyboard.type("windows-1250")
    page.keyboard.press("Tab")
    expect(page.get_by_text("2 classes: duży (15), mały (15)")).to_be_visible()
    expect(page.get_by_role("button", name="Encoding")).to_have_count(0)

    page = visit(server, f"models/{penguins}/1/predict")
    upload(page, "few.csv", b"island,bill_length_mm\nDream,40\n")
    expect(page.get_by_role("alert")).not_to_contain_text("absent=")
    press(page.get_by_role("alert"), "Absent columns")
    with page.expect_download() as download:
        page.get_by_label("Absent columns").select_option("impute")
    assert download.value.path().read_text().splitlines()[1].startswith("Dream,40,")
