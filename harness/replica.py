"""Pairs of cellshare and kube-scheduler that share a Lease, as the pods of a Deployment would.

No kubelet runs here, so a thread plays its part for each pair: it restarts what has exited, and
runs kube-scheduler's liveness probe, which points at cellshare. Another is the webhook's Service.
"""

import contextlib
import os
import select
import socket
import socketserver
import threading
import time
from collections.abc import Sequence

import requests

from . import loopback, programs
from .admission import enable_admission
from .api import ApiError
from .cellshare import Cellshare
from .cluster import Cluster
from .loopback import HOST
from .proxy import Proxy
from .scheduler import Scheduler
from .service import Service
from .wait import until

LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kubeshare-scheduler"
PROBE_PERIOD, PROBE_TIMEOUT, PROBE_FAILURES = 2, 1, 3
GRACE_SECONDS = 30
KUBELET_BACKOFF = (0, 10, 20, 40, 80, 160, 300)
# Several faults can pile up, and each costs a lease or a backoff.
RECOVERY_PATIENCE = 120
# Admission asks for a slot for each GPU pod, so a node must offer them.
SLOTS = {"sharedgpu/slot": "250"}


def on_host(name: str) -> list[str]:
    """A prefix that gives a command its own host name, by which the Lease names its holder."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    return [programs.system("unshare"), "--uts", *as_root,
            "sh", "-c", 'hostname "$0" && exec "$@"', name]


class _PairedCellshare(Cellshare):
    def command(self) -> list[str]:
        return [*on_host(self.folder.parent.name), *super().command(), "--leader-elect"]


class _PairedScheduler(Scheduler):
    def command(self) -> list[str]:
        return [*on_host(self.folder.parent.name), *super().command()]


class Replica:
    """cellshare reaches the API server through `proxy`. What is in `down` is not restarted."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self.name = name
        folder = cluster.folder / name
        folder.mkdir()
        self.proxy = Proxy(cluster.apiserver.url, cluster.authority.certificate)
        kubeconfig = cluster.apiserver.write_kubeconfig(
            folder / "kubeconfig", cluster={"server": self.proxy.url})
        self.cellshare = cluster.own(_PairedCellshare(folder / f"cellshare-{name}", kubeconfig))
        self.scheduler = cluster.own(_PairedScheduler(
            folder / f"kube-scheduler-{name}", self.cellshare.scheduler_config(cluster.kubeconfig),
            cluster.authority))
        self.halves: tuple[Service, ...] = (self.cellshare, self.scheduler)
        self.admission_port = loopback.free_port()
        self.backoff: Sequence[float] = KUBELET_BACKOFF
        self.down: set[Service] = set()
        self.exits: list[int] = []  # cellshare's
        self.passes_probe = False
        self._session = loopback.session()
        self._restarts = dict.fromkeys(self.halves, 0)
        self._exited: dict[Service, float] = {}
        self._next_probe = 0.0
        self._failures = 0
        self._terminated: float | None = None
        self._stopping = threading.Event()
        self._kubelet = threading.Thread(target=self._supervise, daemon=True)

    def start(self) -> None:
        for half in self.halves:
            half.start(wait=False)
        self._kubelet.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._kubelet.is_alive():
            self._kubelet.join()
        self.proxy.stop()

    def heal(self) -> None:
        """Ends every fault, and forgets the backoff."""
        self.proxy.rule = lambda request: None
        self.proxy.thaw_watches()
        self._restarts = dict.fromkeys(self.halves, 0)
        self.down.clear()
        for half in self.halves:
            half.resume()

    def answers(self) -> bool | None:
        """Whether cellshare says that it leads; None if it says nothing."""
        try:
            return self.cellshare.metric("leader") == 1
        except requests.RequestException:
            return None

    def _supervise(self) -> None:
        while not self._stopping.wait(0.05):
            for half in self.halves:
                if not half.running:
                    self._restart(half)
            if time.monotonic() >= self._next_probe:
                self._next_probe = time.monotonic() + PROBE_PERIOD
                self._probe()

    def _restart(self, half: Service) -> None:
        if half not in self._exited:
            self._exited[half] = time.monotonic()
            if half is self.cellshare:
                self.exits.append(half.wait_exit())
        delay = self.backoff[min(self._restarts[half], len(self.backoff) - 1)]
        if half in self.down or time.monotonic() < self._exited[half] + delay:
            return
        del self._exited[half]
        self._restarts[half] += 1
        half.start(wait=False)
        if half is self.scheduler:
            self._failures, self._terminated = 0, None

    def _probe(self) -> None:
        try:
            reply = self._session.get(f"{self.cellshare.status_url}/healthz", timeout=PROBE_TIMEOUT)
            self.passes_probe = reply.ok
        except requests.RequestException:
            self.passes_probe = False
        self._failures = 0 if self.passes_probe else self._failures + 1
        if self._terminated is None and self._failures >= PROBE_FAILURES:
            self._terminated = time.monotonic()
            self.scheduler.terminate()
        elif self._terminated is not None and time.monotonic() > self._terminated + GRACE_SECONDS:
            self.scheduler.kill()


class _AdmissionService(socketserver.ThreadingTCPServer):
    """Passes each connection to the next replica that is up."""

    daemon_threads = True

    def __init__(self, port: int, replicas: Sequence[Replica]) -> None:
        super().__init__((HOST, port), socketserver.BaseRequestHandler)
        self._replicas = list(replicas)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def finish_request(self, request: object, client_address: object) -> None:
        assert isinstance(request, socket.socket)
        self._replicas = self._replicas[1:] + self._replicas[:1]
        for replica in sorted(self._replicas, key=lambda each: not each.passes_probe):
            try:
                server = socket.create_connection((HOST, replica.admission_port))
            except OSError:
                continue
            with server, contextlib.suppress(OSError):
                self._splice(request, server, replica)
            return

    @staticmethod
    def _splice(client: socket.socket, server: socket.socket, replica: Replica) -> None:
        other = {client: server, server: client}
        for end in other:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while (readable := select.select(list(other), [], [], 0.5)[0]) or replica.passes_probe:
            for end in readable:
                if not (block := end.recv(65536)):
                    return
                other[end].sendall(block)


class Replicas:
    """Two pairs with admission and one cell file, on a cluster whose control plane runs."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.config_file = cluster.folder / "kubeshare-config.yaml"
        self.config_file.write_text("scheduler: {policy: fragmentation}\n")
        self.all = [Replica(cluster, name) for name in ("east", "west")]
        address = enable_admission(cluster)
        self._service = _AdmissionService(int(address.split(":")[1]), self.all)
        for replica in self.all:
            own = f"{HOST}:{replica.admission_port}"
            replica.cellshare.flags = [
                "--config", str(self.config_file),
                *(own if flag == address else flag for flag in cluster.cellshare.flags)]

    def __enter__(self) -> "Replicas":
        return self

    def __exit__(self, *exception: object) -> None:
        self._service.shutdown()
        self._service.server_close()
        for replica in self.all:
            replica.stop()

    def start(self) -> None:
        for replica in self.all:
            replica.start()
        self.wait_steady()

    def holder(self) -> Replica | None:
        """The pair that the Lease names."""
        try:
            identity = self.cluster.api.get(LEASE)["spec"].get("holderIdentity") or ""
        except (ApiError, requests.RequestException):
            return None
        return next((each for each in self.all if identity.startswith(f"{each.name}_")), None)

    def other(self, replica: Replica) -> Replica:
        return next(each for each in self.all if each is not replica)

    def wait_steady(self) -> Replica:
        """Waits until every half is ready and the holder alone answers, and returns the holder."""
        def probe() -> Replica | None:
            if not all(each.passes_probe and half.ready()
                       for each in self.all for half in each.halves):
                return None
            holder = self.holder()
            return holder if all(each.answers() == (each is holder) for each in self.all) else None

        return until("two ready pairs and one leader", probe, RECOVERY_PATIENCE, self.log_tails)

    def heal(self) -> Replica:
        for replica in self.all:
            replica.heal()
        return self.wait_steady()

    def log_tails(self) -> str:
        return "\n".join(f"--- {half.name}\n{half.log_tail(lines)}" for each in self.all
                         for half, lines in ((each.cellshare, 25), (each.scheduler, 5)))
