"""Ports, HTTP clients and small HTTP servers, all on 127.0.0.1."""

import random
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import requests

HOST = "127.0.0.1"

# Below the kernel's ephemeral range, so that no outgoing connection takes the port of a service
# while that restarts.
_unused_ports = iter(random.SystemRandom().sample(range(20000, 32000), 12000))


def free_port() -> int:
    for port in _unused_ports:
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        return port
    raise OSError("no free port on loopback")


def session(ca: Path | None = None) -> requests.Session:
    client = requests.Session()
    client.trust_env = False  # no proxy, and no CA bundle but ours
    if ca:
        client.verify = str(ca)
    return client


def answers(client: requests.Session, url: str) -> bool:
    try:
        return client.get(url, timeout=5).status_code == 200
    except requests.RequestException:
        return False


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def reply(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Server(ThreadingHTTPServer):
    """Serves from a thread of this process until it is stopped."""

    request_queue_size = 128

    def __init__(self, handler: type[Handler]) -> None:
        super().__init__((HOST, 0), handler)
        self.address = f"{HOST}:{self.server_port}"
        self.url = f"http://{self.address}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Peers are killed on purpose here.
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, client_address)
