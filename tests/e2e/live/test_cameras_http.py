"""An HTTP source is live, a recording or a snapshot address by what its server answers."""

import itertools
import json
import re
import subprocess

import pytest

import cameras
import records
from cameras import PASSWORD, USERNAME, wait_for
from web_cameras import serve

FRAMES = 20
RATE = 10
H264 = "-c:v libx264 -preset ultrafast -g 5 -bf 0"
ENCODINGS = {
    "late_index.mp4": f"{H264} -crf 0",
    "fragments.mp4": f"{H264} -movflags empty_moov+default_base_moof+frag_every_frame",
    "a.webm": "-c:v libvpx -deadline realtime -g 5 -live 1 -cluster_size_limit 1",
    "a.ts": H264,
    "a.mjpg": "-f mpjpeg",
    "raw.mjpg": "-f mjpeg",
    "a.jpg": "-frames:v 1",
    "a.png": "-frames:v 1",
}
FRAME_STARTS = {
    "fragments.mp4": rb"....moof",
    "a.webm": rb"\x1f\x43\xb6\x75",
    "a.ts": rb"\x47\x41\x00[\x10-\x3f]",
    "a.mjpg": rb"--ffmpeg\r\nContent",
    "raw.mjpg": rb"\xff\xd8\xff",
}


@pytest.fixture(scope="module")
def media(tmp_path_factory):
    folder = tmp_path_factory.mktemp("media")
    scene = f"-f lavfi -i testsrc2=s=320x192:r={RATE}:d={FRAMES / RATE}"
    for name, encoding in ENCODINGS.items():
        arguments = [*scene.split(), *encoding.split(), folder / name]
        subprocess.run([*cameras.FFMPEG, *arguments], check=True)
    return {name: (folder / name).read_bytes() for name in ENCODINGS}


def by_frame(media, name):
    data = media[name]
    starts = [found.start() for found in re.finditer(FRAME_STARTS[name], data, re.S)]
    assert len(starts) == FRAMES
    return [data[start:end] for start, end in itertools.pairwise([0, *starts[1:], len(data)])]


@pytest.fixture
def run(saccade, blob_model):
    def run(url, *args, command="run"):
        flags = ["--model", blob_model, "--device", "cpu", "--set", "http.listen=off"]
        return saccade(command, url, *flags, *args, timeout=60)

    return run


@pytest.fixture
def watch(start_daemon):
    def watch(url, **keys):
        source = {"name": "door", "url": url, "reconnect_min": 0.1, "reconnect_max": 0.1, **keys}
        return start_daemon({"sources": [source]})

    return watch


def states(found):
    return [record["state"] for record in records.of_type(found, "source")]


def assert_read_once(result, count=FRAMES):
    assert result.returncode == 0, result.stderr
    found = records.parse(result.stdout)
    assert [record["frame"] for record in records.frames(found)] == list(range(count))
    assert states(found)[-1] == "done"


@pytest.mark.parametrize(
    ("name", "path", "how", "keys"),
    [
        ("fragments.mp4", "/stream.mp4", {}, {}),
        ("fragments.mp4", "/stream.mp4", {"ends": True}, {"loop": True}),
        ("a.webm", "/stream.webm", {"framing": "close"}, {}),
        ("a.ts", "/live", {"framing": 10**9}, {}),
        ("a.ts", "/live", {"ends": True}, {}),
        ("a.mjpg", "/video.jpg", {"framing": "close"}, {}),
        ("raw.mjpg", "/video.jpg", {}, {}),
    ],
)
def test_a_live_stream_is_followed_through_a_drop(watch, media, name, path, how, keys):
    parts = by_frame(media, name)

    def answer(request):
        if request.number < 2:
            request.stream(parts, 1 / RATE, **how)
        else:
            request.whole(b"", status=503)

    with serve(answer) as server:
        daemon = watch(server.url + path, **keys)
        wait_for(lambda: states(daemon.records()).count("reconnecting") >= 2, "the second drop")
        daemon.stop()
    assert states(daemon.records())[:5] == ["connecting", *["running", "reconnecting"] * 2]
    last = records.of_type(daemon.records(), "source")[-1]
    assert last["state"] == "stopped"
    # Each drop may take the frame that had only begun.
    assert last["received"] >= 2 * (FRAMES - 1)


DOWNLOADS = {
    "length": lambda request, data: request.whole(data),
    "ranges": lambda request, data: request.ranged(data),
    "short ranges": lambda request, data: request.ranged(data, most=len(data) // 3),
    "chunks": lambda request, data: request.stream([data[:999], data[999:]], ends=True),
    "cut once": lambda request, data: request.whole(
        data, cut=None if request.number else len(data) // 2
    ),
}


@pytest.mark.parametrize("path", ["/clip.mp4", "/export?id=7"])
@pytest.mark.parametrize("name", ["late_index.mp4", "a.ts"])
@pytest.mark.parametrize("way", DOWNLOADS)
def test_a_download_is_read_once_and_is_done(run, media, way, name, path):
    with serve(lambda request: DOWNLOADS[way](request, media[name])) as server:
        assert_read_once(run(server.url + path))
    assert way not in ("length", "chunks") or len(server.requests) == 1


def test_a_chunked_download_that_is_cut_goes_on_where_it_was(run, media):
    parts = by_frame(media, "fragments.mp4")

    def answer(request):
        request.stream(parts if request.number else parts[:12], ends=request.number > 0)

    with serve(answer) as server:
        assert_read_once(run(server.url + "/export"))


def test_a_download_that_is_slower_than_its_video_still_ends(run, media):
    parts = by_frame(media, "fragments.mp4")[:8]
    with serve(lambda request: request.stream(parts, 3 / RATE, ends=True)) as server:
        assert_read_once(run(server.url + "/export"), 8)


@pytest.mark.parametrize("chunked", [False, True])
def test_a_file_that_is_always_cut_fails(run, media, chunked):
    parts = by_frame(media, "fragments.mp4")

    def answer(request):
        if chunked:
            request.stream(parts[:12])
        else:
            request.whole(b"".join(parts), cut=sum(map(len, parts[:12])))

    with serve(answer) as server:
        result = run(server.url + "/clip.mp4")
    assert result.returncode == 1
    assert states(records.parse(result.stdout)) == ["failed"]
    assert "closed the connection" in result.stderr


def test_a_redirected_recording_takes_start_output_and_resume(run, media, tmp_path):
    def answer(request):
        if request.path == "/clip.mp4":
            request.whole(b"", status=302, Location="/store/7")
        else:
            request.stream([media["late_index.mp4"]], ends=True)

    output = tmp_path / "out.jsonl"
    with serve(answer) as server:
        for more in ([], ["--resume"]):
            result = run(server.url + "/clip.mp4", "--start", 1, "-o", output, *more)
            assert result.returncode == 0, result.stderr
    assert [frame["frame"] for frame in records.frames(records.read(output))] == [*range(10, 20)]


def test_check_follows_a_live_stream_that_is_named_as_a_picture(run, media):
    with serve(lambda request: request.stream(by_frame(media, "a.mjpg"), 1 / RATE)) as server:
        result = run(server.url + "/video.jpg", command="check")
    assert result.returncode == 0, result.stdout
    assert "mjpeg, 320x192" in result.stdout
    assert len(server.requests) == 1


def test_an_answer_that_breaks_the_rules_of_http_still_plays(watch, media):
    def answer(request):
        request.wfile.write(b"HTTP/1.0 200 OK\r\nCamera of old\r\n\r\n" + media["a.mjpg"])

    with serve(answer) as server:
        daemon = watch(server.url + "/video")
        wait_for(lambda: records.frames(daemon.records()), "a frame")


def test_a_recording_from_such_a_server_is_read_whole_however_fast_it_plays(run, tmp_path):
    scene = f"-f lavfi -i testsrc2=s=320x192:r=1000:d=0.1 {H264}"
    subprocess.run([*cameras.FFMPEG, *scene.split(), tmp_path / "fast.ts"], check=True)
    clip = (tmp_path / "fast.ts").read_bytes()
    head = b"HTTP/1.0 200 OK\r\nCamera of old\r\nContent-Length: %d\r\n\r\n" % len(clip)
    with serve(lambda request: request.wfile.write(head + clip)) as server:
        assert_read_once(run(server.url + "/clip.mp4"), 100)


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_snapshot_is_one_picture_unless_it_loops(run, media, name):
    with serve(lambda request: request.stream([media[name]], framing="close")) as server:
        assert_read_once(run(server.url + "/snapshot.cgi"), 1)


@pytest.mark.parametrize(
    ("name", "algorithm", "nonce_lasts"), [("a.jpg", "MD5", True), ("a.png", "SHA-256", False)]
)
def test_a_snapshot_address_is_polled_at_fps_through_faults(
    watch, media, name, algorithm, nonce_lasts
):
    polls = []

    def answer(request):
        if not request.has_digest("n" if nonce_lasts else f"n{len(polls)}", algorithm):
            return
        polls.append(request.number)
        if len(polls) == 3:
            request.whole(b"", status=503)
        elif len(polls) == 5:
            request.stream([media[name][:2000]])
        else:
            request.whole(media[name])

    with serve(answer) as server:
        login = {"username": USERNAME, "password": PASSWORD}
        daemon = watch(server.url + "/picture", loop=True, fps=5, **login)
        wait_for(lambda: len(records.frames(daemon.records())) >= 8, "eight pictures")
        daemon.stop()
    assert states(daemon.records()) == ["connecting", "running", "stopped"]
    last = records.of_type(daemon.records(), "source")[-1]
    assert (last["skipped"], last["undecoded"]) == (0, 0), json.dumps(last)
    assert len(polls) - 3 <= last["received"] <= len(polls) - 2
    times = [frame["pts"] for frame in records.frames(daemon.records())]
    assert min(later - earlier for earlier, later in itertools.pairwise(times)) > 0.15
    assert not nonce_lasts or len(server.requests) <= len(polls) + 4
