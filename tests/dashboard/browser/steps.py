"""Screens, and ways to find things on a page."""

from playwright.sync_api import expect

PHONE = {"width": 360, "height": 740}
DESKTOP = {"width": 1280, "height": 900}
PATIENCE_MS = 120_000

_ON_SCREEN = "(svg, [x, y]) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM()).toJSON()"
_IN_ELEMENT = f"""(svg, point) => {{
    const [{{ x, y }}, corner] = [({_ON_SCREEN})(svg, point), svg.getBoundingClientRect()];
    return {{ x: x - corner.x, y: y - corner.y }};
}}"""


def new_page(context):
    """A live page may show a change before its form has the answer, so each step awaits that."""
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()
    page.add_locator_handler(page.locator("[aria-busy]").first, lambda: None)
    return page


def figure(within, name):
    return within.locator(f"dt:text-is('{name}') + dd")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def width_of(page):
    """Of all its content, once its style has come."""
    page.wait_for_load_state()
    return page.evaluate("document.documentElement.scrollWidth")


def on_picture(page, x, y):
    """Where a point in the picture's own pixels is on the screen."""
    point = page.locator(".view > svg").first.evaluate(_ON_SCREEN, [x, y])
    return point["x"], point["y"]


def click_picture(page, x, y, how="click"):
    """By its place in the picture, which holds even if the page moves meanwhile."""
    page.wait_for_load_state()
    svg = page.locator(".view > svg").first
    expect(svg).to_be_visible()
    getattr(svg, how)(position=svg.evaluate(_IN_ELEMENT, [x, y]))


def answer(page, press, **fields):
    """Fill the open dialog by the names of its fields, and wait until it has been sent."""
    dialog = page.get_by_role("dialog")
    for name, value in fields.items():
        field = dialog.locator(f"[name={name}]")
        field.select_option(index=value) if isinstance(value, int) else field.fill(value)
    button(dialog, press).click()
    expect(dialog).to_be_hidden()
