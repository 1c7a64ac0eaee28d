"""`saccade model list|get`. A proxy on loopback turns away every request for another host."""

import contextlib
import os
import re
import shutil
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

CATALOG = yaml.safe_load((Path(__file__).parents[3] / "models" / "catalog.yaml").read_text())
MODELS = {model["name"]: model for model in CATALOG["models"]}
DETR_PATH = MODELS["detr-r50"]["urls"][0].removeprefix("https://huggingface.co")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"not a model")

    def do_CONNECT(self):
        self.server.requests.append((self.path, self.headers["Proxy-Authorization"]))
        self.send_error(403)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.address = f"127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


@pytest.fixture
def proxy():
    with serving() as server:
        yield server


@pytest.fixture
def model(saccade, proxy, tmp_path):
    def run(*args, **variables):
        inherited = [name for name in os.environ if name.lower().endswith("_proxy")]
        env = dict.fromkeys([*inherited, "HF_ENDPOINT", "CURL_CA_BUNDLE", "SSL_CERT_FILE"])
        env |= {"SACCADE_CACHE": tmp_path, "no_proxy": "127.0.0.1"}
        env |= {"HTTPS_PROXY": f"http://me:proxysecret@{proxy.address}"}
        return saccade("model", *args, env=env | variables)

    return run


def test_every_catalog_entry_is_complete():
    assert {CATALOG["default"], CATALOG["fallback"]} <= set(MODELS)
    assert len({entry["file"] for entry in MODELS.values()}) == len(CATALOG["models"])
    for entry in MODELS.values():
        assert re.fullmatch("[0-9a-f]{64}", entry["sha256"])
        assert entry["urls"]
        assert all(url.startswith("https://") for url in entry["urls"])


def test_list_shows_every_model_and_which_are_cached(model, proxy, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "yolox_tiny.onnx").touch()
    result = model("list")
    rows = {line.split()[0]: line.split() for line in result.stdout.splitlines()[1:]}
    assert result.returncode == 0
    assert list(rows) == list(MODELS)
    assert [name for name, row in rows.items() if "yes" in row] == ["yolox-tiny"]
    assert rows["yolox-s"][-1] == "default"
    assert proxy.requests == []


def test_a_misspelt_name_gets_the_nearest_before_any_download(model, proxy):
    result = model("get", "yolox-s", "yolox-nanno")
    assert result.returncode == 2
    assert "did you mean yolox-nano?" in result.stderr
    assert proxy.requests == []


def test_offline_it_tries_the_fallback_and_says_which_file_goes_where(model, proxy, tmp_path):
    result = model("get")
    assert (result.returncode, result.stdout) == (2, "")
    assert "using detr-r50 instead of yolox-s" in result.stderr
    assert "the proxy answered with HTTP status 403" in result.stderr
    for entry in (MODELS["yolox-s"], MODELS["detr-r50"]):
        path = tmp_path / "models" / entry["file"]
        assert f"{entry['urls'][0]} elsewhere and save it as {path}" in result.stderr
    hosts = [host for host, _ in proxy.requests]
    assert hosts == ["github.com:443", "huggingface.co:443", "huggingface.co:443"]
    assert all(authorization for _, authorization in proxy.requests)
    assert "proxysecret" not in result.stderr


def test_a_wrong_file_put_in_the_cache_is_named(model, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "yolox_nano.onnx").write_bytes(bytes(MODELS["yolox-nano"]["bytes"]))
    result = model("get", "yolox-nano")
    assert result.returncode == 2
    assert "yolox_nano.onnx has the wrong checksum" in result.stderr


def test_hf_endpoint_is_asked_instead_and_its_password_is_not_shown(model, proxy):
    with serving() as hub:
        result = model("get", "detr-r50", HF_ENDPOINT=f"http://me:hubsecret@{hub.address}/")
    assert [(path, bool(authorization)) for path, authorization in hub.requests] == [
        (DETR_PATH, True)
    ]
    assert proxy.requests == []
    assert result.returncode == 2
    assert "the server sent 11 bytes" in result.stderr
    assert "hubsecret" not in result.stderr


def test_a_malformed_proxy_address_is_not_shown(model):
    result = model("get", "yolox-nano", HTTPS_PROXY="http://me:proxysecret@127.0.0.1:port")
    assert result.returncode == 2
    assert "proxy" in result.stderr
    assert "proxysecret" not in result.stderr


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl program")
@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "CURL_CA_BUNDLE"])
def test_a_private_certificate_is_trusted_only_when_named(model, tmp_path, variable):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = ["openssl", "req", "-x509", "-nodes", "-newkey", "ed25519", "-subj", "/CN=hub"]
    files = ["-out", certificate, "-keyout", key]
    subprocess.run([*request, "-addext", "subjectAltName=IP:127.0.0.1", *files], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with serving(tls) as hub:
        endpoint = {"HF_ENDPOINT": f"https://{hub.address}"}
        assert "certificate" in model("get", "detr-r50", **endpoint).stderr
        assert hub.requests == []
        model("get", "detr-r50", **endpoint, **{variable: certificate})
        assert hub.requests == [(DETR_PATH, None)]
