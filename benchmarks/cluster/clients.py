"""Lean keep-alive clients: the benchmarks share their cores with what they measure."""

import base64
import http.client
import json
import socket
import ssl
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from harness.api import Object
from harness.loopback import HOST
from harness.wait import ClusterError

TIMEOUT = 120
WRITERS = 4


def compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _send(connection: http.client.HTTPConnection, method: str, path: str, body: bytes | None,
          headers: dict[str, str]) -> http.client.HTTPResponse:
    connection.request(method, path, body, {"Content-Type": "application/json", **headers})
    reply = connection.getresponse()
    if reply.status >= 300:
        raise ClusterError(f"{method} {path}: {reply.status} {reply.read().decode()}")
    return reply


class KubeClient:
    """One connection to the API server, from a kubeconfig that harness wrote."""

    def __init__(self, kubeconfig: Path) -> None:
        try:
            access = json.loads(kubeconfig.read_text())
            cluster = access["clusters"][0]["cluster"]
            token = access["users"][0]["user"]["token"]
            trust = ssl.create_default_context(cafile=cluster["certificate-authority"])
        except (OSError, ValueError, LookupError) as error:
            raise ClusterError(f"{kubeconfig} is not a local cluster's kubeconfig: {error}")
        self._headers = {"Authorization": f"Bearer {token}"}
        self._connection = http.client.HTTPSConnection(
            urlsplit(cluster["server"]).netloc, timeout=TIMEOUT, context=trust)

    def close(self) -> None:
        self._connection.close()

    def call(self, method: str, path: str, body: Object | None = None) -> bytes:
        data = None if body is None else compact(body)
        return _send(self._connection, method, path, data, self._headers).read()

    def metadata(self, path: str) -> Object:
        """A list without its objects' specs and statuses."""
        accept = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}
        return dict(json.load(_send(self._connection, "GET", path, None, self._headers | accept)))

    def watch(self, path: str) -> Iterator[Object]:
        """Begins at once, and takes over the connection."""
        return map(json.loads, _send(self._connection, "GET", path, None, self._headers))


def create_all(kubeconfig: Path, path: str, bodies: Sequence[Object]) -> None:
    """In no particular order."""
    def create_share(writer: int) -> None:
        with closing(KubeClient(kubeconfig)) as client:
            for body in bodies[writer::WRITERS]:
                client.call("POST", path, body)

    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(create_share, range(WRITERS)))


class EtcdClient:
    """etcd's JSON gateway, for bulk work that takes minutes through the API server."""

    # Within etcd's default limits on a transaction: 128 operations and 1.5 MiB.
    BATCH = 128

    def __init__(self, url: str) -> None:
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=TIMEOUT)

    def close(self) -> None:
        self._connection.close()

    def put_all(self, entries: Iterable[tuple[str, Object]]) -> None:
        """kube-apiserver reads stored JSON as well as its own protobuf."""
        puts = []
        for key, value in entries:
            puts.append(b'{"requestPut":{"key":"%b","value":"%b"}}'
                        % (base64.b64encode(key.encode()), base64.b64encode(compact(value))))
            if len(puts) == self.BATCH:
                self._commit(puts)
                puts = []
        self._commit(puts)

    def count(self, prefix: str) -> int:
        reply = self._call("range", compact({**self._under(prefix), "count_only": True}))
        return int(reply.get("count", 0))

    def delete_all(self, prefix: str) -> None:
        self._call("deleterange", compact(self._under(prefix)))

    def _commit(self, puts: list[bytes]) -> None:
        self._call("txn", b'{"success":[%b]}' % b",".join(puts))

    def _call(self, verb: str, body: bytes) -> Object:
        return dict(json.load(_send(self._connection, "POST", f"/v3/kv/{verb}", body, {})))

    @staticmethod
    def _under(prefix: str) -> Object:
        end = prefix[:-1] + chr(ord(prefix[-1]) + 1)
        return {"key": base64.b64encode(prefix.encode()).decode(),
                "range_end": base64.b64encode(end.encode()).decode()}


class TimedSocket:
    """Times prebuilt requests, with no HTTP library between the clock and the socket."""

    LONGEST_REPLY = 16 << 20

    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection((HOST, port), TIMEOUT)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._buffer = bytearray(self.LONGEST_REPLY)
        self._view = memoryview(self._buffer)

    def close(self) -> None:
        self._socket.close()

    @staticmethod
    def post(path: str, body: bytes) -> bytes:
        return (f"POST {path} HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json\r\n"
                f"Content-Length: {len(body)}\r\n\r\n").encode() + body

    def exchange(self, request: bytes) -> tuple[float, bytes]:
        """The seconds from the first byte sent to the last received, and the reply's body."""
        began = time.perf_counter()
        self._socket.sendall(request)
        received = self._receive(0)
        while (head_end := self._buffer.find(b"\r\n\r\n", 0, received)) < 0:
            received = self._receive(received)
        head = self._buffer[:head_end].lower()
        length = int(head.partition(b"content-length:")[2].partition(b"\r")[0])
        while received < head_end + 4 + length:
            received = self._receive(received)
        taken = time.perf_counter() - began
        body = bytes(self._view[head_end + 4:received])
        if not head.startswith(b"http/1.1 200"):
            raise ClusterError(f"{request.split()[1].decode()} failed: {body.decode()}")
        return taken, body

    def _receive(self, received: int) -> int:
        more = self._socket.recv_into(self._view[received:])
        if not more:
            raise ClusterError("cellshare closed the connection")
        return received + more
