"""kube-proxy's part: passes connections to a Service's address on to a pod."""

import contextlib
import select
import socket
import socketserver
import threading
from collections.abc import Callable


class Route(socketserver.ThreadingTCPServer):
    """`backend` gives a ready pod's HOST:PORT, or None, upon which the connection is closed."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, ip: str, port: int, backend: Callable[[], str | None]) -> None:
        class Relay(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                if target := backend():
                    host, _, number = target.partition(":")
                    with (contextlib.suppress(OSError),
                          socket.create_connection((host, int(number))) as pod):
                        _relay(self.request, pod)

        super().__init__((ip, port), Relay)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


def _relay(near: socket.socket, far: socket.socket) -> None:
    for end in (near, far):
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while True:
        for end in select.select([near, far], [], [])[0]:
            if not (data := end.recv(1 << 16)):
                return
            (far if end is near else near).sendall(data)
