"""The page of `--report`, in a real browser."""

import html.parser
import re
import shutil
import subprocess
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

NAME = "<img src=x>&amp;.onnx"
BAR_COLOUR = (0xF6, 0x82, 0x3B)  # Blue, green, red.


class Document(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags = set()
        self.addresses = set()
        self.texts = []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses |= {value for name, value in attrs if name.endswith(("src", "href"))}

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    program = shutil.which("chromium")
    if not program:
        pytest.skip("chromium is not installed")
    profile = tmp_path_factory.mktemp("profile")

    def browse(path, *flags):
        # Its sandbox cannot start as root, and the rules keep it from calling its maker.
        fixed = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"]
        fixed += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
        fixed += ["--disable-background-networking", f"--user-data-dir={profile}"]
        command = [program, *fixed, *flags, path.as_uri()]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)

    return browse


@pytest.fixture(scope="module")
def page(saccade, blob_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    model = shutil.copy(blob_model, folder / NAME)
    path = folder / "report.html"
    flags = ("--device", "cpu", "--batch", 1, 2, "--seconds", 0.1, "--report", path)
    result = saccade("bench", "model", "--model", model, *flags)
    assert result.returncode == 0, result.stderr
    return path


def test_a_name_stays_text_and_the_page_asks_for_nothing(chromium, page):
    source = chromium(page, "--dump-dom").stdout
    document = Document(source)
    assert NAME in document.texts
    assert {"svg", "table"} <= document.tags
    assert not {"img", "script"} & document.tags
    assert document.addresses == {"data:,"}
    assert not re.search(r"url\(|@import", source)


@pytest.mark.parametrize("dark", [False, True])
def test_the_chart_is_drawn_within_a_narrow_window(chromium, page, tmp_path, dark):
    path = tmp_path / "page.png"
    scheme = f"--blink-settings=preferredColorScheme={0 if dark else 1}"
    chromium(page, f"--screenshot={path}", "--window-size=500,900", scheme)
    picture = cv2.imread(str(path))
    bars = np.all(picture == BAR_COLOUR, axis=2)
    # By their height, since their length depends on what was measured.
    assert bars.any(axis=1).sum() >= 8
    assert not bars[:, -20:].any()
    beside_bars = picture[bars.any(axis=1), -40]
    assert (np.median(picture) < 128) == dark
    assert (np.median(beside_bars) < 128) == dark


def test_a_chart_is_a_whole_svg_file(page):
    (chart,) = re.findall(r"<svg .*?</svg>", page.read_text(), re.DOTALL)
    root = ElementTree.fromstring(chart)
    assert root.tag == "{http://www.w3.org/2000/svg}svg"
    assert "batch 2" in root.itertext()
