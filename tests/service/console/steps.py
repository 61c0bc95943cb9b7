"""What a person does in the console, in short forms."""

import pytest
from playwright.sync_api import expect

PHONE = {"viewport": {"width": 390, "height": 760}, "color_scheme": "dark", "has_touch": True}
DROP = """(zone, [name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""
INKED = "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean)"


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def press(page, text):
    page.get_by_role("button", name=text, exact=True).click()


def follow(page, text):
    page.get_by_role("link", name=text, exact=True).click()


def upload(page, name, body, to="input[type=file]"):
    page.locator(to).first.set_input_files({"name": name, "mimeType": "", "buffer": body})


def drop(element, name, body):
    element.evaluate(DROP, [name, body.decode()])


def hold(page, pattern):
    """Keeps the next such request from the server, until the function that it returns is called."""
    held = []
    page.route(pattern, lambda route: held.append(route), times=1)

    def release():
        while not held:
            page.wait_for_timeout(10)
        held[0].continue_()

    return release


def expect_title(page, text):
    expect(page.get_by_role("heading", level=1)).to_have_text(text)


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(40):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail("The keyboard cannot reach it.")


def is_inked(region):
    return region.locator("canvas").evaluate(INKED)
