"""Screens, and ways to find things on a page."""

from playwright.sync_api import expect

PHONE = {"width": 360, "height": 740}
DESKTOP = {"width": 1280, "height": 900}


def figure(within, name):
    return within.locator(f"dt:text-is('{name}') + dd")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def on_picture(page, x, y):
    """Where a point in the picture's own pixels is on the screen."""
    svg = page.locator(".view > svg").first
    on_screen = "(svg, [x, y]) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM()).toJSON()"
    point = svg.evaluate(on_screen, [x, y])
    return point["x"], point["y"]


def click_picture(page, x, y):
    page.locator(".view > svg").first.scroll_into_view_if_needed()
    page.mouse.click(*on_picture(page, x, y))


def answer(page, press, **fields):
    """Fill the open dialog by the names of its fields, and wait until it has been sent."""
    dialog = page.get_by_role("dialog")
    for name, value in fields.items():
        field = dialog.locator(f"[name={name}]")
        field.select_option(index=value) if isinstance(value, int) else field.fill(value)
    button(dialog, press).click()
    expect(dialog).to_be_hidden()
