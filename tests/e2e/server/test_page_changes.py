"""What the web page changes in the daemon: rules and cameras."""

import pytest
import yaml
from playwright.sync_api import expect

from browsing import HOSTILE, PHONE, button, camera, draw, fits_the_window
from cameras import PASSWORD, USERNAME
from viewing import query, viewers

GATE = {"name": "gate", "from": [0.45, 0.0], "to": [0.45, 1.0]}
CORNERS = [[0.1, 0.3], [0.35, 0.3], [0.35, 0.8], [0.1, 0.8]]
ROAD = [[0.1, 0.9], [0.9, 0.9], [0.7, 0.4], [0.3, 0.4]]
RULES = "/api/v1/sources/door/rules"


def door(clip, **keys):
    return {"name": "door", "url": clip, "loop": True, "fps": 5, "lines": [GATE], **keys}


def fill(form, values):
    for label, value in values.items():
        form.get_by_label(label).fill(value)


def near(points):
    return [pytest.approx(point, abs=0.005) for point in points]


def test_rules_with_every_key_are_saved_and_given_up(start_daemon, visit, clip):
    daemon = start_daemon({"sources": [door(clip)]})
    page = visit(daemon.url, camera("door"), excused="status of 400")
    form = page.locator(".form")
    expect(page.locator(".origin")).to_have_text("From the config")
    expect(page.locator(".badge")).to_have_text("Live")
    draw(page, "Zone", [*CORNERS, CORNERS[0]])
    fill(form, {"Name": HOSTILE, "Long stay": "30", "more than": "0", "for seconds": "0.2"})
    form.get_by_label("Applies to").select_option("blob")
    form.get_by_label("a clip").check()
    form.get_by_text("Hours and tuning").click()
    fill(
        form, {"Cooldown": "1.5", "Hysteresis": "0.05", "Debounce": "0", "Time zone": "Asia/Tokyo"}
    )
    form.get_by_label("Active hours").fill("00:00-24:00\n\nsometimes")
    draw(page, "Ground", ROAD)
    expect(button(page, "Save")).to_be_disabled()
    fill(form, {"Side 1": "7", "Side 2": "30"})
    page.locator(".rule", has_text="gate").click()
    form.get_by_label("Direction").select_option(label="Only out")
    hours = page.locator(".part").first
    hours.locator("summary").click()
    fill(hours, {"Time zone": "Europe/Berlin", "Active hours": "sat,sun 22:00-06:00"})

    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text(f"Not saved. {HOSTILE}: active")
    assert daemon.get(RULES).json()["origin"] == "config"
    form.get_by_label("Active hours").fill("00:00-24:00")
    button(page, "Save").click()
    expect(page.locator(".origin")).to_have_text("Saved here")
    expect(button(page, "Save")).to_be_hidden()
    saved = daemon.get(RULES).json()
    zone = {
        "name": HOSTILE,
        "points": near(CORNERS),
        "classes": ["blob"],
        "dwell": 30,
        "crowd": {"over": 0, "for": 0.2},
        "cooldown": 1.5,
        "hysteresis": 0.05,
        "debounce": 0,
        "active": ["00:00-24:00"],
        "timezone": "Asia/Tokyo",
        "evidence": ["clip"],
    }
    assert saved["zones"] == [zone]
    assert saved["lines"][0]["direction"] == "out"
    assert saved["ground"] == {"points": near(ROAD), "metres": [7, 30]}
    assert (saved["active"], saved["timezone"]) == (["sat,sun 22:00-06:00"], "Europe/Berlin")
    expect(page.locator("[data-kind=visit]").first).to_contain_text(f"entered {HOSTILE}")

    page.reload()
    page.locator(".rule", has_text="Ground").click()
    button(page, "Delete").click()
    button(page, "Save").click()
    expect(button(page, "Save")).to_be_hidden()
    del saved["ground"]
    assert daemon.get(RULES).json() == saved

    button(page, "Go back to the config's rules").click()
    button(page, "Go back").click()
    expect(page.locator(".origin")).to_have_text("From the config")
    expect(page.locator(".rule strong")).to_have_text(["gate"])
    assert "direction" not in daemon.get(RULES).json()["lines"][0]


def test_a_read_only_daemon_offers_no_change_but_gives_the_yaml(start_daemon, visit, clip):
    source = door(clip, timezone="Europe/Berlin", hide=[CORNERS])
    daemon = start_daemon({"sources": [source], "http": {"max_sources": 0}})
    page = visit(daemon.url, camera("door"))
    # A camera with something to hide is never asked for its video.
    expect(page.locator(".badge")).to_have_text("Live, as pictures")
    assert viewers(daemon)["video"] == 0
    draw(page, "Ground", ROAD)
    fill(page, {"Side 1": "7", "Side 2": "30"})
    expect(page.locator(".saving")).to_contain_text("takes no changes")
    expect(button(page, "Save")).to_be_hidden()
    assert yaml.safe_load(page.get_by_label("The rules as YAML").inner_text()) == {
        "lines": [GATE],
        "ground": {"points": near(ROAD), "metres": [7, 30]},
        "timezone": "Europe/Berlin",
    }
    with page.expect_response("**/api/v1/status"):
        page.get_by_role("link", name="All cameras").click()
    expect(page.locator(".tile .painted")).to_be_visible()
    expect(page.get_by_role("link", name="Add camera")).to_be_hidden()
    page.goto(f"{daemon.url}/#/camera/settings")
    expect(page.get_by_text("This daemon takes no changes")).to_be_visible()


def test_a_camera_is_tried_corrected_changed_and_removed(start_daemon, visit, media_server, clip):
    daemon = start_daemon({"sources": []})
    page = visit(daemon.url, excused="status of 40[034]", **PHONE)

    def sources():
        return daemon.get("/api/v1/sources").json()["sources"]

    with media_server.publish(clip, protected=True) as published:
        page.get_by_role("link", name="Add camera").tap()
        page.get_by_label("Name", exact=True).fill(HOSTILE)
        page.get_by_label("URL").fill(str(clip))
        button(page, "Try it").tap()
        expect(page.get_by_role("alert")).to_contain_text("allowed_folders")
        fill(page, {"URL": published.url(), "User name": USERNAME, "Password": "wrong"})
        button(page, "Try it").tap()
        expect(page.locator(".notice")).to_contain_text("password")
        fill(page, {"Password": PASSWORD, "Frames to analyse": "5"})
        button(page, "Try again").tap()
        expect(page.locator(".badge")).to_have_text("Live")
        assert fits_the_window(page)
        page.get_by_role("link", name="Keep").tap()
        expect(page.locator("h1")).to_have_text(HOSTILE)

        page.get_by_role("link", name="Settings").tap()
        expect(page.get_by_label("Frames to analyse")).to_have_value("5")
        page.get_by_label("Frames to analyse").fill("2")
        button(page, "Apply").tap()
        # It runs only if its password was kept.
        daemon.wait_until(lambda: any(s["fps"] == 2 and s["state"] == "running" for s in sources()))
        button(page, "Remove").tap()
        button(page, "Remove it").tap()
        expect(page.get_by_text("No cameras yet")).to_be_visible()

        page.get_by_role("link", name="Add camera").tap()
        page.get_by_label("Name", exact=True).fill("other")
        page.get_by_label("URL").fill(published.url())
        button(page, "Try it").tap()
        button(page, "Discard").tap()
        expect(page.get_by_text("No cameras yet")).to_be_visible()
        assert sources() == []

    daemon.reload({"sources": [door(clip)]})
    page.goto(f"{daemon.url}/#{query('/camera/settings', name='door')}")
    expect(page.get_by_text("This camera is in the config")).to_be_visible()
