"""What the sinks' tests deliver to, all on loopback: Mosquitto, Kafka's mock cluster, a webhook."""

import contextlib
import ctypes
import getpass
import http.server
import json
import os
import shutil
import socket
import ssl
import subprocess
import threading
import time
from dataclasses import dataclass

import paho.mqtt.client as paho
import pytest


def wait_until(condition, what, timeout=90):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.02)
    return value


def reserve_port():
    """A socket that refuses connections, and keeps its port for a server that reuses addresses."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """NAME.pem and NAME.key of `ca`, a `server` and a `client` that it signed, and `stranger`."""
    folder = tmp_path_factory.mktemp("certificates")
    make = "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    for name, more in {
        "ca": "",
        "stranger": "",
        "server": f"{signed} -addext subjectAltName=IP:127.0.0.1",
        "client": signed,
    }.items():
        command = f"{make} -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


class Mosquitto:
    """`port` is for the program, with the settings given. Subscribers have an open one."""

    def __init__(self, folder):
        self.folder = folder
        self.holders = [reserve_port(), reserve_port()]
        self.port, self.open_port = (holder.getsockname()[1] for holder in self.holders)
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.process = None
        self.clients = []

    def start(self, settings=("allow_anonymous true",), general=()):
        lines = [f"user {getpass.getuser()}", "per_listener_settings true", *general]
        lines += ["max_queued_messages 0", "max_inflight_messages 0"]
        lines += [f"listener {self.port} 127.0.0.1", *settings]
        lines += [f"listener {self.open_port} 127.0.0.1", "allow_anonymous true"]
        config = self.folder / "mosquitto.conf"
        config.write_text("\n".join(lines) + "\n")
        program = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin")
        assert program, "these tests need mosquitto"
        with (self.folder / "mosquitto.log").open("ab") as log:
            self.process = subprocess.Popen([program, "-c", config], stdout=log, stderr=log)
        wait_until(lambda: is_listening(self.open_port), "mosquitto")
        return self

    def subscribe(self, into=None):
        """A list that gets every message from now on, and the retained ones."""
        messages = [] if into is None else into
        subscribed = threading.Event()
        client = paho.Client(paho.CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        client.on_message = lambda _client, _data, message: messages.append(message)
        client.on_subscribe = lambda *_: subscribed.set()
        client.connect("127.0.0.1", self.open_port)
        client.subscribe("#")
        client.loop_start()
        self.clients.append(client)
        assert subscribed.wait(90)
        return messages

    def kill(self):
        """Returns when the subscribers have read all that it sent."""
        if self.process is not None:
            self.process.kill()
            self.process.wait()
        for client in self.clients:
            wait_until(lambda client=client: not client.is_connected(), "a subscriber's end")
            client.loop_stop()
        self.clients.clear()


@pytest.fixture
def mosquitto(tmp_path):
    broker = Mosquitto(tmp_path)
    yield broker
    broker.kill()
    for holder in broker.holders:
        holder.close()


class KafkaMessage(ctypes.Structure):
    _fields_ = [
        ("error", ctypes.c_int),
        ("topic", ctypes.c_void_p),
        ("partition", ctypes.c_int32),
        ("payload", ctypes.c_void_p),
        ("length", ctypes.c_size_t),
        ("key", ctypes.c_void_p),
        ("key_length", ctypes.c_size_t),
    ]


class Kafka:
    """librdkafka's mock cluster, in this process so that it outlives the program."""

    PARTITIONS = 3
    PRODUCE = 0

    def __init__(self):
        self.library = ctypes.CDLL("librdkafka.so.1")
        self.owner = self.client({})
        self.cluster = self.pointer("mock_cluster_new", self.owner, 1)
        self.call("mock_topic_create", self.cluster, b"saccade", self.PARTITIONS, 1)
        address = self.pointer("mock_cluster_bootstraps", self.cluster)
        self.brokers = ctypes.string_at(address).decode()

    def call(self, name, *args, result=ctypes.c_int):
        function = getattr(self.library, f"rd_kafka_{name}")
        function.restype = result
        return function(*args)

    def pointer(self, name, *args):
        return ctypes.c_void_p(self.call(name, *args, result=ctypes.c_void_p))

    def client(self, properties):
        consumer, no_text = 1, (None, ctypes.c_size_t(0))
        config = self.pointer("conf_new")
        for name, value in {"log_level": "0", **properties}.items():
            assert self.call("conf_set", config, name.encode(), value.encode(), *no_text) == 0
        return self.pointer("new", consumer, config, *no_text)

    def set_up(self, up):
        assert (
            self.call("mock_broker_set_up" if up else "mock_broker_set_down", self.cluster, 1) == 0
        )

    def answer_with_errors(self, codes):
        array = (ctypes.c_int * len(codes))(*codes)
        count = ctypes.c_size_t(len(codes))
        self.call("mock_push_request_errors_array", self.cluster, self.PRODUCE, count, array)

    def read(self):
        """The partition, the key and the record of every message."""
        ending = {"enable.partition.eof": "true", "fetch.wait.max.ms": "10"}
        reader = self.client({"bootstrap.servers": self.brokers, **ending})
        topic = self.pointer("topic_new", reader, b"saccade", None)
        found = [row for part in range(self.PARTITIONS) for row in self.read_partition(topic, part)]
        self.call("topic_destroy", topic)
        self.call("destroy", reader)
        return found

    def read_partition(self, topic, partition):
        self.call("consume_start", topic, partition, ctypes.c_int64(0))
        kind = ctypes.POINTER(KafkaMessage)
        while not (pointer := self.call("consume", topic, partition, 90_000, result=kind))[0].error:
            message = pointer[0]
            record = json.loads(ctypes.string_at(message.payload, message.length))
            yield partition, ctypes.string_at(message.key, message.key_length).decode(), record
            self.call("message_destroy", pointer)
        self.call("message_destroy", pointer)
        self.call("consume_stop", topic, partition)


@pytest.fixture
def kafka():
    cluster = Kafka()
    yield cluster
    cluster.call("mock_cluster_destroy", cluster.cluster)
    cluster.call("destroy", cluster.owner)


@dataclass
class Request:
    path: str
    headers: dict
    body: dict | list
    client_port: int
    status: int = 0


class WebhookHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, dict(self.headers), body, self.client_address[1])
        self.server.requests.append(request)
        request.status = self.server.answer(request)
        self.send_response(request.status)
        for name, value in {"Content-Length": "0", **self.server.reply_headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


class Webhook(http.server.ThreadingHTTPServer):
    """Set `answer` to a function from a Request to a status."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), WebhookHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.reply_headers = {}
        self.answer = lambda _request: 204
        self.tls = None
        self.closing = threading.Event()

    def use_tls(self, certificates):
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificates / "server.pem", certificates / "server.key")
        self.tls.load_verify_locations(certificates / "ca.pem")
        self.tls.verify_mode = ssl.CERT_REQUIRED
        self.url = self.url.replace("http:", "https:")

    def finish_request(self, request, client_address):
        with contextlib.suppress(OSError):
            stream = self.tls.wrap_socket(request, server_side=True) if self.tls else request
            with stream:
                super().finish_request(stream, client_address)

    def hang(self, _request):
        self.closing.wait()
        return 503

    def accepted(self):
        bodies = [request.body for request in list(self.requests) if request.status // 100 == 2]
        return [each for body in bodies for each in (body if isinstance(body, list) else [body])]


@pytest.fixture
def webhook():
    with Webhook() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()
