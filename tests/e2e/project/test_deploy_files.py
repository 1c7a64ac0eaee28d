"""The files under docker/ and .github/, held to the real program and the tools that read them.

scripts/check-image builds and runs the images themselves.
"""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import urllib.parse

import pytest
import yaml

import red_clips
import tools
from cameras import HOST, find_mediamtx, free_ports, wait_for

DOCKER = tools.ROOT / "docker"
DEMO = DOCKER / "demo"


def load(path):
    return yaml.safe_load(path.read_text())


@contextlib.contextmanager
def serving(command, folder, ready, env=None):
    """Starts a server, waits until its log says that it is ready, and ends it afterwards."""
    log = folder / "server.log"
    with log.open("w") as file:
        process = subprocess.Popen(
            command, cwd=folder, env=env, stdout=file, stderr=file, start_new_session=True
        )
    try:
        wait_for(lambda: ready in log.read_text() or process.poll() is not None, ready)
        assert process.poll() is None, log.read_text()
        yield
    finally:
        process.send_signal(signal.SIGINT)
        process.wait(60)


@pytest.fixture
def demo_camera(tmp_path):
    """The port of the demo's camera, which plays the red rectangle in place of the sample."""
    program = find_mediamtx() or pytest.skip("needs mediamtx")
    tools.find("ffmpeg")
    red_clips.write(tmp_path / "camera/yard.avi", frames=30)
    [port] = free_ports()
    environment = {**os.environ, "MTX_RTSPADDRESS": f"{HOST}:{port}"}
    command = [program, DEMO / "camera/mediamtx.yml"]
    with serving(command, tmp_path / "camera", "[RTSP]", environment):
        yield port


def ask_prometheus(port, expression):
    expression = expression.replace("$__rate_interval", "1m").replace("$instance", ".*")
    with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=60)) as connection:
        connection.request("GET", "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
        reply = json.load(connection.getresponse())
    assert reply["status"] == "success", (expression, reply)
    return reply["data"]["result"]


def test_the_demo_fills_every_panel_of_the_dashboard(demo_camera, start_daemon, device, tmp_path):
    config = load(DEMO / "saccade/saccade.yaml")
    [source] = config["sources"]
    source["url"] = source["url"].replace("//camera:8554/", f"//{HOST}:{demo_camera}/")
    assert HOST in source["url"]
    config["model"]["classes"] = ["blob"]
    config["device"] = device
    config["http"]["listen"] = f"{HOST}:0"
    daemon = start_daemon(config)
    daemon.wait_until(lambda: daemon.records("event"), "an event")

    scraping = load(DEMO / "prometheus.yaml")
    [targets] = [each["targets"] for each in scraping["scrape_configs"][0]["static_configs"]]
    assert daemon.get("/metrics", {"Host": targets[0]}).status == 200
    targets[0] = f"{HOST}:{daemon.address[1]}"
    scraping["global"]["scrape_interval"] = "1s"
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(scraping))

    panels = json.loads((DEMO / "grafana/saccade.json").read_text())["panels"]
    empty = {target["expr"] for panel in panels for target in panel["targets"]}
    empty = {each for each in empty if device == "cuda" or "saccade_gpu_" not in each}
    assert len(empty) > 15
    [port] = free_ports()
    command = [tools.find("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with serving([*command, f"--web.listen-address={HOST}:{port}"], tmp_path, "Server is ready"):

        def all_have_data():
            empty.difference_update([each for each in empty if ask_prometheus(port, each)])
            return not empty

        with contextlib.suppress(AssertionError):
            wait_for(all_have_data, "data")
        assert all_have_data(), empty


@pytest.mark.parametrize("files", [["compose.yaml"], ["compose.yaml", "compose.cpu.yaml"]])
def test_compose_files_name_only_what_exists(files):
    options = [f"--file={DOCKER / name}" for name in files]
    project = json.loads(tools.run("docker-compose", *options, "config", "--format=json"))
    services = project["services"]
    for service in services.values():
        if build := service.get("build"):
            assert os.path.isfile(os.path.join(build["context"], build["dockerfile"]))
        for volume in service.get("volumes", []):
            assert volume["type"] != "bind" or os.path.exists(volume["source"])
        assert {port["host_ip"] for port in service.get("ports", [])} <= {HOST}
    assert services["saccade"]["read_only"]
    assert ("video" in json.dumps(services["saccade"].get("deploy"))) == (len(files) == 1)

    urls = [load(DEMO / "saccade/saccade.yaml")["sources"][0]["url"]]
    urls += [load(DEMO / "grafana/datasources.yaml")["datasources"][0]["url"]]
    assert {urllib.parse.urlsplit(url).hostname for url in urls} <= services.keys()


def test_the_images_config_needs_a_token_and_passes_the_health_check(saccade, start_daemon):
    config = load(DOCKER / "saccade.yaml")
    del config["state_folder"]
    config["http"]["listen"] = f"{HOST}:0"
    refused = start_daemon(config, env={"SACCADE_TOKEN": None}, ready=False)
    assert refused.wait() == 2
    assert "SACCADE_TOKEN" in refused.log

    def is_healthy(port):
        environment = {**os.environ, "SACCADE_HEALTH_PORT": str(port)}
        return tools.attempt(DOCKER / "healthcheck", env=environment).returncode == 0

    daemon = start_daemon(config, env={"SACCADE_TOKEN": "0123456789abcdef0123"})
    daemon.wait_until(lambda: is_healthy(daemon.address[1]), "health")
    with socket.socket() as closed:
        closed.bind((HOST, 0))
        assert not is_healthy(closed.getsockname()[1])


def test_the_health_check_fails_on_an_unhealthy_answer():
    with socket.create_server((HOST, 0)) as server:
        environment = {**os.environ, "SACCADE_HEALTH_PORT": str(server.getsockname()[1])}
        check = subprocess.Popen([DOCKER / "healthcheck"], env=environment)
        with server.accept()[0] as client:
            client.sendall(b"HTTP/1.1 503 Service Unavailable\r\n\r\n")
            assert check.wait() == 1


def test_the_two_dockerfiles_differ_only_for_the_gpu():
    def steps(name):
        lines = (DOCKER / name).read_text().splitlines()
        for_gpu = "#|ARG .*_IMAGE=|ARG CUDA|ENV NVIDIA|.*_CUDA=|RUN rm -rf /usr/local/cuda"
        return [line for line in lines if not re.match(for_gpu, line)]

    assert steps("Dockerfile") == steps("Dockerfile.cpu")
    assert "NVIDIA_DRIVER_CAPABILITIES=compute,utility,video" in (DOCKER / "Dockerfile").read_text()


def test_the_image_has_code_for_blackwell_and_takes_any_driver_of_its_major_version():
    text = (DOCKER / "Dockerfile").read_text()
    [(major, minor)] = set(re.findall(r"nvidia/cuda:(\d+)\.(\d+)", text))
    assert (int(major), int(minor)) >= (12, 8)
    assert "-DSACCADE_RELEASE=ON" in text
    assert f'ARG CUDA_DRIVER={major}.0\nENV NVIDIA_REQUIRE_CUDA="cuda>=${{CUDA_DRIVER}}"' in text


def test_the_workflow_is_valid():
    workflow = tools.ROOT / ".github/workflows/test.yml"
    tools.run("actionlint", workflow)
    assert {"run": "./test"} in load(workflow)["jobs"]["test"]["steps"]


def test_the_workflow_compiles_the_cuda_code_in_the_images_own_base():
    job = load(tools.ROOT / ".github/workflows/test.yml")["jobs"]["cuda"]
    assert f"BUILD_IMAGE={job['container']}\n" in (DOCKER / "Dockerfile").read_text()
    assert {"-DSACCADE_CUDA=ON", "saccade", "gpu_tests"} <= set(job["steps"][-1]["run"].split())
