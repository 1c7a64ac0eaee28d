"""Other users of the machine, the state folder, and passwords that are mistyped."""

import json
import socket

import pytest

import other_user
import red_clips
from api_helpers import SOURCES, ZONE, reload, wait_for_state
from other_user import ask


@pytest.fixture
def clip(tmp_path):
    return red_clips.write(tmp_path / "me:08@door" / "red.avi", 30)


@other_user.needs_root
def test_another_user_needs_the_token_that_the_daemon_keeps(start_daemon):
    daemon = start_daemon({"log": {"level": "debug"}})
    path = daemon.state_folder / "token"
    token = path.read_text().strip()
    assert str(path) in daemon.log
    assert daemon.get("/api/v1/status").json()["token_required"] is False
    for route in ("/healthz", "/readyz", "/metrics", "/"):
        assert ask(daemon, route) == 200
    for route in (SOURCES, "/api/v1/status", "/api/v1/events", "/api/v1/viewers"):
        assert [ask(daemon, route, token=given) for given in (None, "x", token)] == [401, 401, 200]
    assert ask(daemon, SOURCES, "POST") == 401
    assert token not in daemon.log

    assert daemon.stop() == 0
    assert ask(daemon.start(), SOURCES, token=token) == 200
    path.unlink()
    reload(daemon, {})
    assert ask(daemon, SOURCES, token=token) == 401
    token = path.read_text().strip()
    assert ask(daemon, SOURCES, token=token) == 200
    reload(daemon, {"http": {"token": "c0rrect-h0rse"}})
    assert [ask(daemon, route, token=token) for route in (SOURCES, "/metrics")] == [401, 401]


def test_the_owner_is_let_in_where_no_token_can_be_kept(start_daemon, clip):
    daemon = start_daemon({"state_folder": clip / "state"})
    assert "cannot keep a token there: Not a directory" in daemon.log
    assert daemon.get(SOURCES).status == 200


@pytest.mark.parametrize(
    "writer", ["spools", "evidence", "a file", "a new volume", "an earlier run"]
)
def test_a_run_of_files_closes_the_state_folder(saccade, blob_model, clip, tmp_path, writer):
    state = tmp_path / "state"
    config = {"state_folder": "state", "sources": [{"url": str(clip)}]}
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        if writer == "spools":
            url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
            config["sinks"] = [{"type": "webhook", "url": url}]
        elif writer == "evidence":
            config["sources"][0]["zones"] = [{**ZONE, "evidence": ["picture"]}]
        elif writer == "a file":
            config["sinks"] = [{"path": "state/logs/records.log"}]
        else:
            (state / ("lost+found" if writer == "a new volume" else "spools")).mkdir(parents=True)
            state.chmod(0o755)
        (tmp_path / "site.yaml").write_text(json.dumps(config))
        saccade("run", "-c", tmp_path / "site.yaml", "--model", blob_model, "--device", "cpu")
    assert list(state.iterdir())
    assert state.stat().st_mode & 0o777 == 0o700


def test_a_mistyped_url_fails_alone_and_shows_no_password(start_daemon, saccade, clip):
    starts = ["rtsp:/", "rtsp//", "", " rtsp://", "'RTSP://"]
    urls = [f"{start}me:QQ/#QQ@127.0.0.1/{index}" for index, start in enumerate(starts)]
    sources = [*urls, "rtsp://me:QQ127.0.0.1/a", {"url": str(clip), "loop": True, "fps": 1}]
    daemon = start_daemon({"sources": sources, "log": {"level": "debug"}})
    assert "rtsp://" in wait_for_state(daemon, "rtsp:/***@127.0.0.1/0", "failed")["cause"]
    daemon.wait_for_frames(str(clip))
    shown = [daemon.get(path).text for path in (SOURCES, "/metrics", "/api/v1/events/recent")]
    for body in ({"url": urls[0]}, {"password:QQ": ""}, {"url": "a", "fps": urls[1]}):
        reply = daemon.request("POST", SOURCES, body)
        assert reply.status in (400, 403)
        shown.append(reply.text)
    daemon.stop()
    shown += [daemon.log, daemon.records_path.read_text()]
    for arguments in (
        ["check", "-c", daemon.config_path],
        [urls[0]],
        ["run", clip, "--password=QQ"],
        ["model", "list", "--password", "QQ"],
        ["run", clip, "--model", "https:/me:QQ@127.0.0.1/m.onnx"],
        ["run", "-c", urls[2]],
    ):
        result = saccade(*arguments)
        assert result.returncode != 0
        shown.append(result.stdout + result.stderr)
    assert not [text for text in shown if "QQ" in text]
