"""Recordings behind an HTTPS server that asks for a password."""

import base64
import functools
import http.server
import json
import shutil
import ssl
import subprocess
import threading

import pytest

import cameras
import records
from cameras import HOST, PASSWORD, USERNAME


class Guarded(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        expected = "Basic " + base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
        if self.headers.get("Authorization") == expected:
            super().do_GET()
            return
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="clips"')
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def site(tmp_path, camera_clip):
    """The port of a server, known as localhost, that has the clip as MP4 and as HLS."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    for options, name in [("-movflags +faststart", "a.mp4"), ("-hls_time 0.4", "a.m3u8")]:
        copying = ["-i", camera_clip, "-c", "copy", *options.split(), tmp_path / name]
        subprocess.run([*cameras.FFMPEG, *copying], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*cameras.write_certificate(tmp_path))
    handler = functools.partial(Guarded, directory=tmp_path)
    with http.server.ThreadingHTTPServer((HOST, 0), handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture
def run(saccade, blob_model, tmp_path):
    def run(command, url, **keys):
        login = {"username": USERNAME, "password": PASSWORD, "ca_file": "localhost.crt"}
        config = {"sources": [{"name": "clip", "url": url, **login, **keys}]}
        path = tmp_path / "site.yaml"
        path.write_text(json.dumps({**config, "device": "cpu", "model": {"path": str(blob_model)}}))
        return saccade(command, "-c", path, "--set", "http.listen=off")

    return run


@pytest.mark.parametrize("name", ["a.mp4", "a.m3u8"])
def test_reads_a_recording_whole_and_ends(run, site, name):
    result = run("run", f"https://localhost:{site}/{name}")
    assert result.returncode == 0, result.stderr
    found = records.parse(result.stdout)
    assert [record["frame"] for record in records.frames(found)] == list(range(30))
    assert records.of_type(found, "source")[-1]["state"] == "done"


def test_fails_a_recording_whose_password_is_refused(run, site):
    result = run("run", f"https://localhost:{site}/a.mp4", password="tiger-lily")
    assert result.returncode == 1
    assert "refused the username or password" in result.stderr
    assert "tiger-lily" not in result.stdout + result.stderr


def test_verifies_the_certificates_of_segments_too(run, site, tmp_path):
    playlist = tmp_path / "a.m3u8"
    playlist.write_text(playlist.read_text().replace("a0.ts", f"https://{HOST}:{site}/a0.ts"))
    result = run("check", f"https://localhost:{site}/a.m3u8")
    assert result.returncode != 0
    assert "certificate is not trusted" in result.stdout + result.stderr
