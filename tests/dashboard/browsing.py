"""Screens, and ways to find things on a page."""

PHONE = {"width": 360, "height": 740}
DESKTOP = {"width": 1280, "height": 900}


def figure(within, name):
    return within.locator(f"dt:text-is('{name}') + dd")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def click_picture(page, x, y):
    """At a point in the picture's own pixels."""
    svg = page.locator(".view > svg")
    svg.scroll_into_view_if_needed()
    on_screen = "(svg, [x, y]) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM()).toJSON()"
    point = svg.evaluate(on_screen, [x, y])
    page.mouse.click(point["x"], point["y"])
