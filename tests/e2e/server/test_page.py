"""The web page, in one real browser."""

import re
import statistics
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml
from playwright.sync_api import expect

import other_user
import tint
import viewing
import walks
from browsing import HOSTILE, PHONE, button, camera, draw, fits_the_window, spot
from viewing import STEP, viewers, wait_for_no_viewers

PORCH = {
    "name": HOSTILE,
    "points": [[0.5, 0.5], [0.95, 0.5], [0.95, 0.9], [0.5, 0.9]],
    "dwell": 30,
    "crowd": {"over": 3, "for": 20},
    "debounce": 0,
    "active": ["mon-sun 00:00-24:00", "sat,sun 22:00-06:00"],
    "evidence": ["picture", "clip"],
}

# For frames as they are shown: how far the drawn box's sides are from the red rectangle's, in the
# camera's pixels. The page's own callback for a frame comes before this one.
#
# On a slow machine the first results come late, and the player slows down to drop back for them. It
# has settled once it shows 25 frames in a row with a box, wherever that is, and without slowing.
MEASURE = """async (wanted) => {
  const [video, picture, boxes] = document.querySelectorAll(".frame > video, .frame > canvas");
  const span = (image, width, height, test) => {
    const row = new OffscreenCanvas(width, 1).getContext("2d");
    row.drawImage(image, 0, -height >> 1, width, height);
    const { data } = row.getImageData(0, 0, width, 1);
    const found = [...Array(width).keys()].filter((x) => test(data.subarray(4 * x, 4 * x + 4)));
    return [found[0] / width, (found.at(-1) + 1) / width];
  };
  const drawnSpan = () => span(boxes, boxes.width, boxes.height, (pixel) => pixel[3] > 128);
  const samples = [];
  const measure = (image, { width, height }) => {
    const red = span(image, width, height, ([r, g]) => r - g > 100);
    const drawn = drawnSpan();
    const error = width * Math.max(...red.map((side, at) => Math.abs(side - drawn[at])));
    return { error: Number.isNaN(error) ? width : error, left: width * red[0] };
  };
  let awaited = "the player to settle";
  const late = new Promise((_, reject) => {
    setTimeout(() => reject(new Error(`waited 90 s for ${awaited}`)), 90000);
  });
  const next = (schedule) => Promise.race([late, new Promise(schedule)]);
  const nextFrame = (use) =>
    next((resolve) => video.requestVideoFrameCallback((_, shown) => resolve(use(shown))));

  const isSteady = () => video.playbackRate >= 1 && !Number.isNaN(drawnSpan()[0]);
  for (let steady = 0; video.checkVisibility() && steady < 25; ) {
    steady = (await nextFrame(isSteady)) ? steady + 1 : 0;
  }
  awaited = "frames";
  while (samples.length < wanted) {
    if (video.checkVisibility()) {
      await nextFrame((shown) => {
        const image = new VideoFrame(video);
        if (Math.abs(image.timestamp / 1e6 - shown.mediaTime) < 0.001) {
          samples.push(measure(image, shown));
        }
        image.close();
      });
    } else {
      await next((resolve) => setTimeout(resolve, 100));
      const sample = measure(picture, picture);
      if (sample.left !== samples.at(-1)?.left) {
        samples.push(sample);
      }
    }
  }
  return samples;
}"""

# Whether there is ink at some places, halfway between two results for a person who walks right.
SKELETON = """async (places) => {
  const { drawBoxes } = await import("./js/draw.js");
  const { BoxHistory } = await import("./js/boxes.js");
  const history = new BoxHistory();
  for (const stamp of [0, 1]) {
    const keypoints = Array(17).fill([0, 0, 0]);
    const x = 40 + 80 * stamp;
    keypoints.splice(5, 3, [x, 40, 1], [x + 40, 40, 0.6], [x, 120, 0.4]);
    const detections = [{ box: [4, 4, 196, 196], track: 1, keypoints }];
    history.add({ stream: 0, stamp, width: 200, height: 200, detections });
  }
  const context = new OffscreenCanvas(100, 100).getContext("2d");
  drawBoxes(context, history.at(0, 0.5), { width: 100, height: 100 }, false);
  return places.map(([x, y]) => context.getImageData(x, y, 1, 1).data[3] > 0);
}"""

NEXT_CAPTION = """() => new Promise((resolve) => {
  CanvasRenderingContext2D.prototype.fillText = resolve;
})"""


@pytest.fixture(scope="module")
def daemon(saccade, blob_model, clip, browser):
    old = viewing.write_clip(clip.with_name("old.avi"), viewing.MJPEG)
    sources = [
        {"name": "door", "url": clip, "fps": 5},
        {"name": "old", "url": old, "fps": 4},
        {"name": HOSTILE, "url": clip, "fps": 8, "tags": {HOSTILE: HOSTILE}, "zones": [PORCH]},
        {"name": "broken", "url": clip.with_name("<b>missing.mp4"), "loop": False},
    ]
    classifier = tint.write(clip.with_name("tint.onnx"), metadata={"names": "['<i>a', '<i>a']"})
    config = {
        "classifiers": [{"name": HOSTILE, "path": classifier}],
        "source_defaults": {"loop": True},
        "sources": sources,
        "evidence": {"pre_roll": 0.5, "post_roll": 0.5},
        "http": {"allowed_hosts": ["plain.test"]},
    }
    running = saccade.daemon(clip.parent, config, blob_model).start()
    yield running
    running.kill()


def expect_boxes_on_the_rectangle(page, frames):
    samples = page.evaluate(MEASURE, frames)
    assert len({round(sample["left"]) for sample in samples}) >= 3, samples
    assert statistics.median(sample["error"] for sample in samples) < 0.6 * STEP, samples


def shown_rules(page):
    return yaml.safe_load(page.get_by_label("The rules as YAML").text_content())


def test_a_camera_that_sleeps_is_shown_as_asleep(start_daemon, visit, clip, tmp_path):
    walks.to_h264(walks.write(tmp_path / "empty.avi", [None] * 10), tmp_path / "empty.mp4")
    sources = [{"name": "yard", "url": tmp_path / "empty.mp4"}, {"name": "door", "url": clip}]
    defaults = {"loop": True, "sleep": True, "fps": 5}
    page = visit(start_daemon({"source_defaults": defaults, "sources": sources}).url)
    page.get_by_text(re.compile(r"^Asleep\s*1$")).click()
    expect(page.locator(".tile h2")).to_have_text(["yard"])
    expect(page.locator(".tile .pill")).to_have_text("Asleep")
    page.locator(".tile").click()
    expect(page.locator(".heading.camera")).to_contain_text(re.compile("Asleep.*slept through"))


def test_video_plays_with_boxes_between_analysed_frames_and_makes_no_picture(visit, daemon):
    wait_for_no_viewers(daemon)
    made = viewers(daemon)["pictures_made"]
    page = visit(daemon.url, camera("door"))
    expect(page.locator(".badge")).to_have_text("Live")
    # Two passes of the clip, after which the start must have left the browser's buffer.
    has_trimmed = "(video) => video.buffered.length > 0 && video.buffered.start(0) > 1"
    daemon.wait_until(lambda: page.locator("video").evaluate(has_trimmed), "a trimmed buffer")
    expect_boxes_on_the_rectangle(page, 30)
    assert viewers(daemon) == {"video": 1, "pictures": 0, "limit": 32, "pictures_made": made}
    page.get_by_role("link", name="Pipeline").click()
    wait_for_no_viewers(daemon)
    expect(page.locator(".verdict h3")).to_have_text(
        re.compile("No bottleneck|Bottleneck: the (CPU|decoder|sink)")
    )
    expect(page.get_by_role("row", name="Network")).to_contain_text(re.compile(r"[1-9].* ms"))
    expect(page.get_by_role("row", name="evidence")).to_contain_text("Healthy")


def test_a_skeleton_joins_the_points_that_are_seen_and_moves_with_its_box(visit, daemon):
    between_shoulders, earlier, to_hidden_elbow = [50, 20], [30, 20], [40, 40]
    ink = visit(daemon.url).evaluate(SKELETON, [between_shoulders, earlier, to_hidden_elbow])
    assert ink == [True, False, False]


def test_a_codec_that_the_browser_lacks_comes_as_pictures(visit, daemon):
    page = visit(daemon.url, camera("old"))
    expect(page.locator(".badge")).to_have_text("Live, as pictures")
    expect_boxes_on_the_rectangle(page, 12)
    assert re.fullmatch(r"blob \d+ · <i>a", page.evaluate(NEXT_CAPTION))


def test_the_wall_filters_and_users_text_stays_text(visit, daemon):
    page = visit(daemon.url, **PHONE)
    expect(page.locator(".tile .painted")).to_have_count(3)
    assert fits_the_window(page)
    page.get_by_role("button", name="Down").click()
    expect(page.locator(".tile h2")).to_have_text(["broken"])
    page.get_by_role("searchbox").fill("ONERROR é")
    expect(page.get_by_text("No camera matches")).to_be_visible()
    wait_for_no_viewers(daemon)
    page.get_by_role("button", name="All").click()
    expect(page.locator(".tile h2")).to_have_text([HOSTILE])
    page.locator(".tile").press("Enter")
    expect(page.locator("h1")).to_have_text(HOSTILE)
    expect(page.locator(".heading p")).to_contain_text(f"{HOSTILE}: {HOSTILE}")
    expect(page.locator(".caption b")).to_have_text(HOSTILE)
    expect(page.locator(".rule")).to_contain_text(re.compile(r"[1-9]\d* entered"))
    expect(page.locator(".event").first).to_contain_text(HOSTILE)
    assert page.locator("img[src=x]").count() == 0
    assert fits_the_window(page)


def test_an_event_shows_its_picture_and_plays_its_clip(visit, daemon):
    page = visit(daemon.url, "/history?kind=visit")
    event = page.locator(".event").last
    expect(event).to_contain_text(re.compile(r"Blob \d+ \(<i>a\) entered <img"))
    event.scroll_into_view_if_needed()
    expect(event.locator("img")).to_have_js_property("naturalWidth", 320)
    button(event, "Clip").click()
    video = page.locator("dialog video")
    first_played = "({ played }) => played.length && played.end(0) > played.start(0) + 0.1"
    daemon.wait_until(lambda: video.evaluate(first_played), "the clip")
    address, start = video.evaluate("(video) => [video.currentSrc, video.played.start(0)]")
    path = parse_qs(urlsplit(address).query)["path"][0]
    shown = next(each for each in daemon.records("event") if each.get("clip") == path)
    assert start == pytest.approx(shown["clip_offset"], abs=0.05)
    assert start >= 0.45
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)


def test_crowds_and_speeds_are_told_in_words(start_daemon, visit, tmp_path):
    whole = [[0, 0], [1, 0], [1, 1], [0, 1]]
    source = {
        "url": walks.write(tmp_path / "walk.avi", walks.ACROSS + [None] * 75),
        "loop": True,
        "realtime": False,
        "ground": {"points": whole, "metres": [6.4, 4]},
        "zones": [{"name": "hall", "points": whole, "crowd": {"over": 0}}],
        "lines": [{"name": "gate", "from": [0.5, 0], "to": [0.5, 1]}],
    }
    page = visit(start_daemon({"sources": [source]}).url, "/history")
    expect(page.locator("[data-kind=cross]").last).to_contain_text("gate inward at 2.5 m/s")
    page.get_by_label("Kind").select_option(label="Crowds")
    expect(page.locator("[data-kind=cross]")).to_have_count(0)
    crowd = page.locator("[data-kind=crowd]").last
    expect(crowd).to_contain_text(re.compile("Crowd of 1 in hall.*Cleared after 2"))


def test_the_copied_yaml_loads_and_means_what_was_drawn(visit, daemon, start_daemon, clip):
    page = visit(daemon.url.replace("127.0.0.1", "plain.test"), camera(HOSTILE))
    assert page.evaluate("navigator.clipboard") is None
    expect(page.locator(".badge")).to_have_text("Live")
    corners = [[0.1, 0.3], [0.35, 0.3], [0.35, 0.8], [0.1, 0.8]]
    draw(page, "Zone", [*corners, corners[0]])
    page.get_by_text("YAML", exact=True).click()
    page.get_by_label("Name").fill(HOSTILE)
    expect(button(page, "Copy")).to_be_disabled()
    name = "no: ${HOME} $${x} \\ \u2028 [#1]"
    page.get_by_label("Name").fill(name)

    button(page, "Line").click()
    page.mouse.move(*spot(page, 0.45, 0.1))
    page.mouse.down()
    page.mouse.move(*spot(page, 0.45, 0.9), steps=2)
    page.mouse.up()
    page.get_by_label("Name").fill("null")
    page.get_by_label("Applies to").select_option(label="blob")
    button(page, "Swap in and out").click()
    arrow = page.evaluate("document.querySelector('.shape text').getBoundingClientRect().right")
    assert arrow < spot(page, 0.45, 0.5)[0]

    button(page, "Copy").click()
    expect(button(page, "Copied")).to_be_visible()
    page.evaluate("document.body.append(document.createElement('textarea'))")
    page.locator("body > textarea").press("Control+v")
    copied = page.locator("body > textarea").input_value()

    pasted = start_daemon({"sources": []})
    head = pasted.config_path.read_text().replace("sources: []\n", "")
    entry = f"sources:\n  - name: door\n    url: {clip}\n{copied}"
    pasted.config_path.write_text(head + entry, encoding="utf-8")
    pasted.reload()
    pasted.wait_until(lambda: pasted.records("source"), "the clip's end")
    source = pasted.get("/api/v1/sources/door").json()
    kept, zone = source["zones"]
    original = daemon.get("/api/v1/sources").json()["sources"]
    (original,) = next(each["zones"] for each in original if each["name"] == HOSTILE)
    assert {key: kept[key] for key in PORCH} == {key: original[key] for key in PORCH}
    assert zone["name"] == name
    assert zone["points"] == [pytest.approx(corner, abs=0.005) for corner in corners]
    assert source["lines"][0]["classes"] == ["blob"]
    # The rectangle goes right, against the arrow, and then comes back.
    crossings = [event for event in pasted.records("event") if event["rule"] == "null"]
    assert [event["direction"] for event in crossings] == ["out", "in"]


def test_rules_are_drawn_by_touch_and_by_keyboard(visit, daemon):
    page = visit(daemon.url, camera("door"), **PHONE)
    expect(page.locator(".badge")).to_have_text("Live")
    button(page, "Ignore").tap()
    for corner in ((0.2, 0.2), (0.8, 0.8), (0.8, 0.2), (0.2, 0.8)):
        page.touchscreen.tap(*spot(page, *corner))
    button(page, "Done").tap()
    expect(page.locator(".rule")).to_contain_text("crosses itself")
    button(page, "Delete").tap()

    button(page, "Line").press("Enter")
    for key in ("Shift+ArrowUp", "Space", "Shift+ArrowDown", "Shift+ArrowDown", "Space"):
        page.keyboard.press(key)
    page.get_by_label("Corner 2").press("ArrowRight")
    line = {"name": "line-1", "from": [0.5, 0.4], "to": [0.51, 0.6]}
    assert shown_rules(page) == {"lines": [line]}
    page.get_by_label("Corner 1").hover()
    page.mouse.down()
    page.mouse.move(*spot(page, 0.25, 0.001))
    page.mouse.up()
    assert shown_rules(page)["lines"][0]["from"] == pytest.approx([0.25, 0], abs=0.005)
    assert fits_the_window(page)


def test_of_300_cameras_only_those_on_screen_get_thumbnails(visit, daemon):
    page = visit(daemon.url, "/pipeline")
    door = daemon.get("/api/v1/sources/door").json()
    sources = [{**door, "name": f"camera {number}"} for number in range(299)] + [door]
    page.route("**/api/v1/sources", lambda route: route.fulfill(json={"sources": sources}))
    with page.expect_request("**/thumbnails?*") as first:
        page.get_by_role("link", name="Cameras").click()
    expect(page.locator(".tile")).to_have_count(300)
    assert 3 <= first.value.url.count("source=") <= 12
    assert "door" not in first.value.url
    page.locator(".tile").last.scroll_into_view_if_needed()
    expect(page.locator(".tile:has(.painted) h2")).to_have_text(["door"])
    daemon.wait_until(lambda: viewers(daemon)["pictures"] == 1, "the first stream's end")


def test_it_signs_in_and_outlasts_changes_of_camera_and_daemon(
    visit, start_daemon, media_server, clip, tmp_path
):
    square = viewing.write_clip(tmp_path / "square.mp4", size=(320, 320))
    with media_server.publish(clip) as published:
        source = {"name": "door", "url": published.url(), "fps": 8, "reconnect_max": 0.5}
        config = {"sources": [source], "http": {"token": "sesame-0123456789"}}
        daemon = start_daemon(config)
        page = visit(daemon.url, camera("door"), excused="Failed to load resource")
        page.get_by_label("Token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That is not the token.")
        page.get_by_label("Token").fill(daemon.token)
        page.keyboard.press("Enter")
        expect(page.locator(".badge")).to_have_text("Live")

        published.stop()
        expect(page.locator(".notice")).to_contain_text("Reconnecting")
        published.start(square)
        expect(page.locator("video")).to_have_js_property("videoHeight", 320)
        expect_boxes_on_the_rectangle(page, 30)
        frame = page.locator(".frame").bounding_box()
        assert frame["width"] == pytest.approx(frame["height"], abs=1)

        config["http"]["listen"] = daemon.url.removeprefix("http://")
        assert daemon.stop() == 0
        expect(page.locator("#banner")).to_contain_text("does not answer")
        daemon.write_config(config)
        daemon.start()
        expect(page.locator("#banner")).to_be_empty()
        expect(page.locator(".badge")).to_have_text("Live")
        button(page, "Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
        wait_for_no_viewers(daemon)


@other_user.needs_root
def test_another_user_signs_in_with_the_token_that_the_daemon_keeps(daemon, visit):
    with other_user.tunnel(daemon.address) as origin:
        page = visit(origin, camera("door"), excused="Failed to load resource")
        expect(page.locator(".sign-in")).to_contain_text("state folder")
        page.get_by_label("Token").fill((daemon.state_folder / "token").read_text())
        page.keyboard.press("Enter")
        expect(page.locator(".badge")).to_have_text("Live")
        button(page, "Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
    wait_for_no_viewers(daemon)
