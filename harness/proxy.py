"""An HTTP proxy that injects faults between a client and one server on loopback."""

import contextlib
import http.client
import json
import select
import socket
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from . import loopback


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    authorization: str
    body: bytes = b""

    @property
    def path(self) -> str:
        return urlsplit(self.target).path

    @property
    def is_watch(self) -> bool:
        return "watch=" in self.target

    @property
    def is_binding(self) -> bool:
        return self.method == "POST" and self.path.endswith("/binding")


@dataclass(frozen=True)
class Answer:
    """Given in the server's place."""

    status: int
    body: object = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)


class LoseReply:
    """The server acts on the request, and the client's connection then breaks."""


class LoseRequest:
    """The client's connection breaks, and the server never hears of the request."""


class Hang:
    """No answer comes for as long as the proxy runs."""


@dataclass(frozen=True)
class Rewrite:
    """The server gets this request instead."""

    request: Request


class Delay:
    """The request stays in flight until it is released, even if its sender has given up."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.released = threading.Event()
        self.status: int | None = None  # the server's, once it has answered


Fault = Answer | LoseReply | LoseRequest | Hang | Rewrite | Delay


class Proxy(loopback.Server):
    """`rule` sees each request and returns a fault, or None to pass the request on."""

    def __init__(self, upstream: str, ca: Path | None = None) -> None:
        self.rule: Callable[[Request], Fault | None] = lambda request: None
        self.requests: list[Request] = []
        self._upstream = urlsplit(upstream).netloc
        self._tls = ssl.create_default_context(cafile=ca) if ca else None
        self._watches: list[socket.socket] = []
        self._stopping = threading.Event()
        self._flowing = threading.Event()
        self._flowing.set()
        self._kept = threading.local()  # a thread serves one client connection
        proxy = self

        class Relay(loopback.Handler):
            def finish(self) -> None:
                proxy._disconnect()
                super().finish()

            def do_GET(self) -> None:
                proxy._handle(self)

            do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

        super().__init__(Relay)

    def drop_watches(self) -> None:
        """Breaks the open watches off in mid-stream."""
        while self._watches:
            with contextlib.suppress(OSError):
                self._watches.pop().shutdown(socket.SHUT_RDWR)

    def freeze_watches(self) -> None:
        """They stay open and bring no news, so the client cannot tell that it is behind."""
        self._flowing.clear()

    def thaw_watches(self) -> None:
        self._flowing.set()

    def stop(self) -> None:
        self._stopping.set()
        self.thaw_watches()
        self.drop_watches()
        super().stop()

    def _handle(self, client: loopback.Handler) -> None:
        body = client.rfile.read(int(client.headers.get("Content-Length", 0)))
        request = Request(client.command, client.path, client.headers.get("Authorization", ""),
                          body)
        if request.is_watch:
            self._watches.append(client.connection)
        fault = LoseRequest() if self._stopping.is_set() else self.rule(request)
        self.requests.append(request)
        if isinstance(fault, Answer):
            client.reply(fault.status, json.dumps(fault.body).encode() + b"\n",
                         {"Content-Type": "application/json", **fault.headers})
            return
        if isinstance(fault, Hang):
            self._stopping.wait()
        elif not isinstance(fault, LoseRequest):
            if isinstance(fault, Delay):
                fault.released.wait()
            if isinstance(fault, (Rewrite, Delay)):
                request = fault.request
            server = self._connection()
            server.request(request.method, request.target, request.body,
                           {**dict(client.headers), "Content-Length": str(len(request.body))})
            reply = server.getresponse()
            if isinstance(fault, Delay):
                fault.status = reply.status
            if not isinstance(fault, LoseReply):
                self._relay(request, reply, client)
                return
        client.close_connection = True

    def _connection(self) -> http.client.HTTPConnection:
        """Kept between a client's requests: a handshake costs more than a Binding."""
        server: http.client.HTTPConnection | None = getattr(self._kept, "server", None)
        if server and server.sock and not select.select([server.sock], [], [], 0)[0]:
            return server
        self._disconnect()
        server = (http.client.HTTPSConnection(self._upstream, context=self._tls) if self._tls
                  else http.client.HTTPConnection(self._upstream))
        self._kept.server = server
        return server

    def _disconnect(self) -> None:
        if server := getattr(self._kept, "server", None):
            server.close()

    def _relay(self, request: Request, reply: http.client.HTTPResponse,
               client: loopback.Handler) -> None:
        client.send_response(reply.status)
        for name in ("Content-Type", "Content-Encoding", "Retry-After"):
            if value := reply.getheader(name):
                client.send_header(name, value)
        client.send_header("Transfer-Encoding", "chunked")
        client.end_headers()
        try:
            while block := reply.read1(65536):
                if request.is_watch:
                    self._flowing.wait()
                client.wfile.write(b"%x\r\n%s\r\n" % (len(block), block))
            reply.close()  # frees the connection for the next request
            client.wfile.write(b"0\r\n\r\n")
        except http.client.IncompleteRead:
            client.close_connection = True
