"""Small servers on loopback, which end with their block."""

import contextlib
import select
import socket
import socketserver
import threading

from harness.loopback import HOST


@contextlib.contextmanager
def listening(talk):
    """Gives the port of a server that calls `talk` with each connection."""
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.settimeout(30)
            with contextlib.suppress(OSError):
                talk(self.request)

    with socketserver.ThreadingTCPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def tunnel_to(port, asked):
    """An HTTP and SOCKS5 proxy that notes what it is asked for, and always leads to `port`."""
    def talk(client):
        request = client.recv(4096)
        if request.startswith(b"\x05"):
            client.sendall(b"\x05\x00")
            request = client.recv(4096)
            client.sendall(b"\x05\x00\x00\x01" + bytes(6))
        else:
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        asked.append(request)
        with socket.create_connection((HOST, port)) as server:
            other = {client: server, server: client}
            while ready := select.select(list(other), [], [], 30)[0]:
                if not (data := ready[0].recv(65536)):
                    return
                other[ready[0]].sendall(data)

    return talk
