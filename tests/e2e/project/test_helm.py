"""The Helm chart, installed on a real API server, with the real program run for its pods."""

import base64
import json
import re

import pytest
import yaml

import tools
from cameras import wait_for
from cluster import Cluster
from daemon import Daemon

CHART = tools.ROOT / "packaging/helm/saccade"
PASSWORD = 'p@:/#?%+ x"$(SHARD)'


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    tools.find("helm")
    with Cluster(tmp_path_factory.mktemp("cluster")) as plane:
        plane.start()
        # The API server then refuses any pod that falls short of the strictest standard.
        plane.kubectl("label", "namespace/default", "pod-security.kubernetes.io/enforce=restricted")
        yield plane


def install(cluster, name, values):
    cluster.helm("upgrade", "--install", name, CHART, "--values=-", input=json.dumps(values))


def wait_for_pods(cluster, name, count):
    def made():
        pods = cluster.get("pods", f"--selector=app.kubernetes.io/instance={name}")["items"]
        return pods if len(pods) == count else None

    return wait_for(made, f"{count} pods", timeout=180)


def template(values):
    return tools.attempt("helm", "template", "site", CHART, "--values=-", input=json.dumps(values))


def render(values):
    result = template(values)
    assert result.returncode == 0, result.stderr
    return {item["kind"]: item for item in yaml.safe_load_all(result.stdout) if item}


class Pod(Daemon):
    """Does a kubelet's work for one pod, with folders for its volumes and loopback for its port."""

    def __init__(self, saccade, folder, cluster, pod):
        super().__init__([], folder, {})
        self.saccade = saccade
        self.cluster = cluster
        self.pod = pod
        [self.container] = pod["spec"]["containers"]
        self.mounts = {
            mount["mountPath"]: self.folder / mount["name"]
            for mount in self.container["volumeMounts"]
        }
        self.versions = 0
        self.sync_config()

    def local(self, text):
        for path in ("/etc/saccade", "/var/lib/saccade"):
            text = text.replace(path, str(self.mounts[path]))
        return text.replace(f"0.0.0.0:{self.container['ports'][0]['containerPort']}", "127.0.0.1:0")

    def sync_config(self):
        """As a kubelet does it: a new folder, and one link swapped."""
        [volume] = [each for each in self.pod["spec"]["volumes"] if "configMap" in each]
        mount = self.folder / volume["name"]
        self.versions += 1
        version = mount / f"..{self.versions}"
        version.mkdir(parents=True)
        for name, text in self.cluster.get("cm", volume["configMap"]["name"])["data"].items():
            (version / name).write_text(self.local(text))
            if not (mount / name).is_symlink():
                (mount / name).symlink_to(f"..data/{name}")
        (mount / "..data_tmp").symlink_to(version.name)
        (mount / "..data_tmp").replace(mount / "..data")

    def variables(self):
        secret = self.cluster.get("secret", self.container["envFrom"][0]["secretRef"]["name"])
        found = {name: base64.b64decode(value).decode() for name, value in secret["data"].items()}
        for variable in self.container["env"]:
            label = variable["valueFrom"]["fieldRef"]["fieldPath"].split("'")[1]
            found[variable["name"]] = self.pod["metadata"]["labels"][label]
        return found

    def run(self):
        variables = self.variables()
        self.token = variables["SACCADE_TOKEN"]
        arguments = [
            re.sub(r"\$\((\w+)\)", lambda name: variables[name[1]], self.local(argument))
            for argument in self.container["args"]
        ]
        self.command = [self.saccade.path, *arguments]
        self.environment = self.saccade.environment(variables)
        self.start(ready=False)

    def passes(self, probe):
        headers = {"Authorization": None, "Host": "10.1.2.3:8470"}
        return self.get(self.container[probe]["httpGet"]["path"], headers).status == 200

    def states(self, state):
        return [each["source"] for each in self.records("source") if each["state"] == state]


def test_pods_share_the_cameras_and_take_up_a_new_one(
    cluster, saccade, blob_model, camera_clip, tmp_path, request
):
    def values(count):
        source = {"url": str(camera_clip), "loop": True, "fps": 1, "password": "${DOOR}"}
        sources = [{"name": f"camera-{number}", **source} for number in range(count)]
        config = {"model": {"path": str(blob_model)}, "device": "cpu", "sources": sources}
        return {"shards": 3, "secrets": {"DOOR": PASSWORD}, "config": config}

    def wait_for_cameras(count):
        def started():
            return sorted(name for pod in pods for name in pod.states("running"))

        pods[0].wait_until(lambda: len(started()) >= count, f"{count} cameras")
        assert started() == [f"camera-{number}" for number in range(count)]

    install(cluster, "site", values(6))
    made = wait_for_pods(cluster, "site", 3)
    pods = [Pod(saccade, tmp_path / pod["metadata"]["name"], cluster, pod) for pod in made]
    for pod in pods:
        request.addfinalizer(pod.kill)
        pod.run()
    for pod in pods:
        assert pod.container["resources"]["limits"]["nvidia.com/gpu"] == "1"
        assert pod.variables()["DOOR"] == PASSWORD
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            pod.wait_until(lambda pod=pod, probe=probe: pod.passes(probe), probe)
        assert pod.get("/metrics", {"Authorization": None}).status == 401
        assert pod.get("/metrics").status == 200
    wait_for_cameras(6)
    assert len(cluster.get("persistentvolumeclaims")["items"]) == 3
    before = cluster.get("statefulset/site-saccade")["spec"]
    assert "p@:" not in json.dumps([before, cluster.get("configmap/site-saccade")])

    # An unchanged StatefulSet restarts nothing. Its checksum shows that the token was kept.
    install(cluster, "site", values(7))
    assert cluster.get("statefulset/site-saccade")["spec"] == before
    for pod in pods:
        pod.sync_config()
    wait_for_cameras(7)
    assert not any(pod.states("stopped") for pod in pods)
    assert [pod.stop() for pod in pods] == [0, 0, 0]

    install(cluster, "site", {**values(7), "secrets": {"DOOR": "another"}})
    assert cluster.get("statefulset/site-saccade")["spec"]["template"] != before["template"]


def test_a_list_of_10000_cameras_fits(cluster):
    sources = [
        {"name": f"camera-{n:05}", "url": f"rtsp://camera-{n:05}.example/stream1"}
        for n in range(10_000)
    ]
    install(cluster, "large", {"config": {"sources": sources}, "persistence": {"enabled": False}})
    assert cluster.get("configmap/large-saccade")["data"]["saccade.yaml"].count("rtsp:") == 10_000


def test_the_service_monitor_finds_the_pods_and_the_token():
    assert "ServiceMonitor" not in render({})
    made = render({"serviceMonitor": {"enabled": True}, "existingSecret": "mine"})
    assert "Secret" not in made
    monitor, service = made["ServiceMonitor"]["spec"], made["Service"]
    pod = made["StatefulSet"]["spec"]["template"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    [endpoint] = monitor["endpoints"]
    assert endpoint["port"] == service["spec"]["ports"][0]["name"]
    assert endpoint["authorization"]["credentials"] == {"name": "mine", "key": "SACCADE_TOKEN"}
    assert pod["spec"]["containers"][0]["envFrom"] == [{"secretRef": {"name": "mine"}}]


@pytest.mark.parametrize(("enabled", "device"), [(True, "cuda"), (False, "cpu")])
def test_a_pod_insists_on_the_device_that_it_asks_for(enabled, device):
    made = render({"gpu": {"enabled": enabled}})
    [container] = made["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    assert ("nvidia.com/gpu" in container["resources"]["limits"]) == enabled
    assert yaml.safe_load(made["ConfigMap"]["data"]["saccade.yaml"])["device"] == device


def test_a_pod_fits_a_node_of_four_cores_beside_the_systems_own():
    [container] = render({})["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    assert container["resources"]["requests"]["cpu"] <= 3
    assert "cpu" not in container["resources"]["limits"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"shards": 0}, "shards"),
        ({"replicas": 3}, "replicas"),
        ({"secrets": {"PIN": 1234}}, "PIN"),
        ({"config": {"http": {"token": "in the open"}}}, "the chart sets"),
        ({"existingSecret": "mine", "secrets": {"A": "b"}}, "in that Secret"),
    ],
)
def test_bad_values_are_refused(values, cause):
    result = template(values)
    assert result.returncode != 0
    assert cause in result.stderr


def test_the_chart_is_clean_and_has_the_programs_version(saccade):
    tools.run("helm", "lint", "--strict", CHART)
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert saccade("--version").stdout.split() == ["saccade", chart["appVersion"]]
