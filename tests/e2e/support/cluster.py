"""A Kubernetes control plane on loopback, with no nodes: it makes pods, and nothing runs them."""

import contextlib
import json
import os
import secrets
import subprocess

import tools
from cameras import HOST, free_ports, wait_for


class Cluster(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.processes = {}
        homes = {f"HELM_{kind}_HOME": str(folder / "helm") for kind in ("CACHE", "CONFIG", "DATA")}
        self.environment = {
            **os.environ,
            **homes,
            "KUBECONFIG": str(folder / "kubeconfig"),
            "KUBECACHEDIR": str(folder / "cache"),
        }

    def start(self):
        client, peer, port = free_ports(3)
        store, peers = f"http://{HOST}:{client}", f"http://{HOST}:{peer}"
        self.write_credentials(port)
        self.launch(
            "etcd",
            f"--data-dir=etcd --listen-client-urls={store} --advertise-client-urls={store}",
            f"--listen-peer-urls={peers} --initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
        )
        self.launch(
            "kube-apiserver",
            f"--etcd-servers={store} --bind-address={HOST} --advertise-address={HOST}",
            f"--secure-port={port} --cert-dir=. --token-auth-file=tokens",
            "--service-account-key-file=key --service-account-signing-key-file=key",
            "--service-account-issuer=https://localhost --service-cluster-ip-range=10.0.0.0/24",
            "--endpoint-reconciler-type=none",
        )
        wait_for(self.is_ready, "the API server", timeout=300)
        self.launch(
            "kube-controller-manager",
            "--kubeconfig=kubeconfig --secure-port=0 --leader-elect=false",
            "--controllers=statefulset,serviceaccount",
        )
        return self

    def write_credentials(self, port):
        token = secrets.token_hex()
        (self.folder / "tokens").write_text(f"{token},tests,tests,system:masters\n")
        tools.run("openssl", "genrsa", "-out", self.folder / "key", 2048)
        server = {"server": f"https://{HOST}:{port}", "certificate-authority": "apiserver.crt"}
        config = {
            "clusters": [{"name": "tests", "cluster": server}],
            "users": [{"name": "tests", "user": {"token": token}}],
            "contexts": [{"name": "tests", "context": {"cluster": "tests", "user": "tests"}}],
            "current-context": "tests",
        }
        (self.folder / "kubeconfig").write_text(json.dumps(config))
        (self.folder / "kubeconfig").chmod(0o600)

    def launch(self, name, *flags):
        with (self.folder / f"{name}.log").open("w") as log:
            command = [tools.find(name), *" ".join(flags).split()]
            process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        self.processes[name] = process
        self.callback(process.wait)
        self.callback(process.kill)

    def is_ready(self):
        for name, process in self.processes.items():
            assert process.poll() is None, (self.folder / f"{name}.log").read_text()[-3000:]
        if "Serving securely" not in (self.folder / "kube-apiserver.log").read_text():
            return False
        return tools.attempt("kubectl", "get", "--raw=/readyz", env=self.environment).stdout == "ok"

    def helm(self, *args, **options):
        return tools.run("helm", *args, env=self.environment, **options)

    def kubectl(self, *args, **options):
        return tools.run("kubectl", *args, env=self.environment, **options)

    def get(self, *args):
        return json.loads(self.kubectl("get", *args, "--output=json"))
