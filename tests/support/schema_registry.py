"""A real schema registry, and a stand-in for what that one lacks: GUIDs, a login, TLS and outages on demand."""

import base64
import json
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
from confluent_kafka.schema_registry import SchemaRegistryClient

from tests.support.install import REGISTRY
from tests.support.servers import HOST, Server, require


class ApicurioRegistry(Server):
    """It keeps its schemas in memory, and serves Confluent's API at `url`."""

    def __init__(self, folder):
        require("java")
        require("Apicurio Registry", REGISTRY.is_dir())
        super().__init__(folder)
        self.url = f"http://{HOST}:{self.port}/apis/ccompat/v6"
        (self.folder / "hosts").write_text(f"{HOST} localhost {socket.gethostname()}\n")  # so that it asks no DNS

    def command(self):
        properties = {
            "jdk.net.hosts.file": "hosts",
            "java.net.preferIPv4Stack": "true",
            "registry.enable.sentry": "false",
            "quarkus.http.host": HOST,
            "quarkus.http.port": self.port,
        }
        flags = ["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        flags += [f"-D{name}={value}" for name, value in properties.items()]
        return ["java", *flags, "-jar", next(REGISTRY.glob("*-runner.jar"))]

    def answers(self):
        super().answers()
        return httpx.get(f"{self.url}/subjects", trust_env=False, timeout=30).is_success

    def client(self):
        return SchemaRegistryClient({"url": self.url})


class StandInRegistry(ThreadingHTTPServer):
    """Serves `schemas`, by path. It wants `login` if that is set, and answers with `reply` while that is."""

    def __init__(self, certificate=None, wants_certificate=False):
        super().__init__((HOST, 0), _Handler)
        self.schemas = {}
        self.login = None
        self.reply = None
        self.asked = []
        self.url = f"{'https' if certificate else 'http'}://{HOST}:{self.server_port}"
        if certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate.public)
            context.load_cert_chain(certificate.public, certificate.key)
            context.verify_mode = ssl.CERT_REQUIRED if wants_certificate else ssl.CERT_NONE
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, path, authorization):
        self.asked.append(path)
        if self.login and authorization != f"Basic {base64.b64encode(self.login.encode()).decode()}":
            return 401, {"error_code": 401}
        if self.reply:
            return self.reply
        return (200, self.schemas[path]) if path in self.schemas else (404, {"error_code": 40403})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = self.server.answer(self.path.partition("?")[0], self.headers["Authorization"])
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
