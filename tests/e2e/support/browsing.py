"""What the tests of the web page share. `page` is Playwright's."""

from viewing import query

HOSTILE = '<img src=x onerror=alert(1)>/é &amp; "q" #?%+ \''
PHONE = {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True}


def camera(name):
    return query("/camera", name=name)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def spot(page, x, y):
    box = page.locator(".frame").bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def draw(page, tool, points):
    """By mouse. An outline ends with its first point again."""
    button(page, tool).click()
    for point in points:
        page.mouse.click(*spot(page, *point))


def fits_the_window(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
