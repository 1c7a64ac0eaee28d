"""The web page's views of the past: today's counts, the history, the charts and the heat maps."""

import csv
import re
from datetime import UTC, datetime
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

import tint
import walks
from browsing import HOSTILE, PHONE, button, camera, fits_the_window
from viewing import query

WHOLE = [[0, 0], [1, 0], [1, 1], [0, 1]]
GATE = {"name": "gate", "from": [0.5, 0], "to": [0.5, 1]}
THERE_AND_BACK = walks.ACROSS + walks.ACROSS[::-1]

CHART_DATA = """(canvas) => {
  const data = globalThis.Chart?.getChart(canvas)?.data;
  const bars = (values) => values.map((value, at) => [data.labels[at], value]);
  return data?.datasets.map((each) => Object.fromEntries(bars(each.data).filter((bar) => bar[1])));
}"""

# The middle of the pixels that are painted, as fractions of the canvas.
PAINTED_MIDDLE = """(canvas) => {
  const { width, height } = canvas;
  const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
  const pixels = [...Array(width * height).keys()].filter((pixel) => data[4 * pixel + 3] > 128);
  const mean = (value) => pixels.reduce((sum, pixel) => sum + value(pixel), 0) / pixels.length;
  return [mean((pixel) => (pixel % width) / width), mean((pixel) => pixel / width / height)];
}"""


def zone_at_noon():
    """A time zone whose day does not end during a test."""
    return f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"


def total(daemon, key, **filters):
    rows = daemon.get(query("/api/v1/counts", by="total", **filters)).json()["counts"]
    return sum(row[key] for row in rows)


@pytest.fixture(scope="module")
def daemon(saccade, blob_model, tmp_path_factory, browser):
    folder = tmp_path_factory.mktemp("history")
    walk = walks.write(folder / "walk.avi", THERE_AND_BACK)
    porch = {"name": "porch", "points": [[0.3, 0], [0.7, 0], [0.7, 1], [0.3, 1]], "dwell": 0.5}
    sources = [
        # It goes in just before midnight in Berlin, and comes out just after.
        {
            "name": HOSTILE,
            "url": walk,
            "recorded_at": "2026-05-04T21:59:58Z",
            "timezone": "Europe/Berlin",
            "zones": [{**porch, "evidence": ["picture"]}],
            "lines": [GATE],
        },
        # 120 crossings lie between its one enter and its exit.
        {
            "name": "busy",
            "url": walk,
            "recorded_at": "2026-05-01T12:00:00Z",
            "zones": [{"name": "hall", "points": WHOLE, "evidence": ["picture"]}],
            "lines": [{**GATE, "name": f"line {number}"} for number in range(60)],
        },
        {
            "name": "queue",
            "url": walks.write(folder / "stand.avi", [250] * 250),
            "loop": True,
            "fps": 5,
            "timezone": zone_at_noon(),
            "zones": [{"name": HOSTILE, "points": WHOLE, "crowd": {"over": 0}}],
        },
    ]
    classifier = tint.write(folder / "tint.onnx", metadata={"names": "['AB 123', 'AB 123']"})
    config = {
        "classifiers": [{"name": "plate", "path": classifier}],
        "sources": sources,
        "evidence": {"picture_size": 160, "draw": False},
    }
    running = saccade.daemon(folder, config, blob_model).start()
    running.wait_until(lambda: total(running, "exited", until="2026-06-01") == 3, "the files")
    yield running
    running.kill()


def downloaded_rows(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def expect_bars(daemon, page, title, bars):
    canvas = page.get_by_role("img", name=title)
    daemon.wait_until(lambda: canvas.evaluate(CHART_DATA) == bars, f"the bars {bars}")


def test_each_visit_is_one_card_with_a_crop_of_its_object(visit, daemon):
    page = visit(daemon.url, query("/history", source=HOSTILE), timezone_id="Europe/Berlin")
    stay = r"Blob 1 \(AB 123\) entered porch.*Stayed over 0.\d s.*Left after 1.\d s"
    patterns = ["Tuesday, May 5", "gate outward", stay, "Monday, May 4", "gate inward", stay]
    expect(page.locator(".events > li")).to_have_text([re.compile(each) for each in patterns])
    expect(page.locator(".event a").first).to_have_text(HOSTILE)
    picture = page.locator(".preview img").first
    expect(picture).to_have_js_property("naturalWidth", 160)
    expect(picture).to_have_attribute("style", re.compile("left"))
    shot = page.get_by_label("Show the picture").first.screenshot()
    blue, _, red = cv2.split(cv2.imdecode(np.frombuffer(shot, np.uint8), cv2.IMREAD_COLOR))
    rows, columns = np.nonzero(red.astype(int) - blue > 100)
    assert [rows.mean(), columns.mean()] == pytest.approx([len(red) / 2] * 2, abs=4)
    assert np.ptp(rows) > 0.65 * len(red)


def test_filters_narrow_the_history_and_its_csv_and_outlast_a_reload(visit, daemon):
    page = visit(daemon.url, "/history", timezone_id="America/New_York", **PHONE)
    button(page, "Filters").tap()
    page.get_by_label("From day").fill("2026-05-04")
    page.get_by_label("To day").fill("2026-05-04")
    page.get_by_label("Kind").select_option(label="Crossings")
    expect(page.locator(".event")).to_have_text([re.compile("outward"), re.compile("inward")])
    expect(page.locator(".event").first).to_contain_text(re.compile(r"6:00:01.*12:00.AM there"))
    page.get_by_label("To time").fill("17:59")
    page.reload()
    expect(page.locator(".event")).to_have_text([re.compile("inward")])
    assert [row["direction"] for row in downloaded_rows(page)] == ["in"]

    button(page, "Filters").tap()
    assert fits_the_window(page)
    page.get_by_label("Attribute").fill("XY 999")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No events")).to_be_visible()
    page.get_by_label("Attribute").fill("AB 123")
    page.keyboard.press("Enter")
    expect(page.locator(".event")).to_have_count(1)


def test_a_visit_across_two_pages_is_whole_and_shown_once(visit, daemon):
    page = visit(daemon.url, "/history?source=busy")
    expect(page.locator(".event")).to_have_count(100)
    stay = page.locator("[data-kind=visit]")
    expect(stay.get_by_label("Show the picture")).to_be_attached()
    button(page, "Show older").click()
    expect(page.locator(".event")).to_have_count(121)
    expect(stay).to_contain_text(re.compile(r"entered hall.* after 4.\d s"))
    expect(button(page, "Show older")).to_be_hidden()


def test_charts_go_by_the_cameras_clock(visit, daemon):
    days = {"from": "2026-05-04", "to": "2026-05-05"}
    page = visit(daemon.url, query("/charts", **days), timezone_id="Asia/Tokyo")
    expect_bars(daemon, page, "Crossings", [{"23:00": 1}, {"May 5": 1}])
    button(page, "By day").click()
    expect_bars(daemon, page, "Visits", [{"May 4": 1, "May 5": 1}] * 2)
    assert {row["start"][:10] for row in downloaded_rows(page)} == set(days.values())
    page.get_by_label("From day").fill("2026-05-01")
    expect_bars(daemon, page, "Crossings", [{"May 1": 60, "May 4": 1}, {"May 1": 60, "May 5": 1}])
    page.get_by_label("Camera").select_option(HOSTILE)
    button(page, "By time of day").click()
    expect_bars(daemon, page, "Crossings", [{"23:00": 1}, {"00:00": 1}])
    expect(page.locator(".totals tbody tr")).to_have_text(
        [re.compile(re.escape(HOSTILE) + rule) for rule in ("gateblob11", r"porchblob\D+22")]
    )
    page.get_by_label("To day").fill("2026-04-01")
    expect(page.get_by_text("Choose other days")).to_be_visible()


def test_someone_who_stands_is_in_the_zone_now_and_on_the_heat_map(visit, daemon):
    page = visit(daemon.url, **PHONE)
    tallies = page.locator(".tile", has_text="queue").locator(".tallies li")
    expect(tallies).to_contain_text(f"{HOSTILE}Crowd: 1 inside")
    expect(page.locator(".today")).to_contain_text("Inside zones1now")
    assert fits_the_window(page)
    heat = query("/api/v1/heatmap", source="queue", since="today")
    daemon.wait_until(lambda: daemon.get(heat).json()["labels"], "the heat map")
    page.get_by_role("link", name="Charts").tap()
    page.locator(".heat-map").scroll_into_view_if_needed()
    expect(page.locator(".heat-map .painted")).to_be_visible()
    expect(page.locator(".ramp")).to_be_visible()
    middle = page.get_by_label("Heat map of queue").evaluate(PAINTED_MIDDLE)
    assert middle == pytest.approx([250 / walks.WIDTH, 140 / walks.HEIGHT], abs=0.04)
    assert fits_the_window(page)


def test_todays_counts_outlast_a_restart_and_need_no_history(start_daemon, visit, tmp_path):
    source = {
        "name": "door",
        "url": walks.write(tmp_path / "walk.avi", walks.ACROSS + [None] * 10),
        "loop": True,
        "realtime": False,
        "max_frames": len(walks.ACROSS),
        "timezone": zone_at_noon(),
        "lines": [GATE],
    }
    # The second one keeps the daemon running once the first has ended.
    config = {"sources": [source, {"name": "idle", "url": source["url"], "loop": True, "fps": 1}]}
    daemon = start_daemon(config)
    daemon.wait_until(lambda: total(daemon, "in") == 1, "the crossing")
    assert daemon.stop() == 0
    page = visit(daemon.start().url, excused="Failed to load resource")
    expect(page.locator(".tallies li")).to_have_text("gate2 in0 out")
    expect(page.locator(".today")).to_contain_text("Crossed in2today")
    page.goto(f"{daemon.url}/#{camera('door')}")
    expect(page.locator(".rule")).to_contain_text("2 in, 0 out today")
    expect(page.locator(".event")).to_have_count(2)

    same_port = {"listen": urlsplit(daemon.url).netloc}
    assert daemon.stop() == 0
    daemon.write_config({**config, "http": same_port, "history": {"enabled": False}})
    daemon.start()
    page.get_by_role("link", name="All cameras").click()
    expect(page.locator(".today")).to_contain_text("Crossed in1since the start")
    page.get_by_role("link", name="History").click()
    expect(page.locator(".feed .problem")).to_contain_text("history", ignore_case=True)
    expect(page.locator("#banner")).to_be_empty()
