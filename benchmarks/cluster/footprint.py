"""Measures one `cellshare serve` on a loaded API server: start-up, filter time and memory."""

import json
import math
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from harness.api import NODES
from harness.cellshare import Cellshare
from harness.wait import ClusterError

from .clients import KubeClient, TimedSocket, compact
from .fleet import draw_request, new_uid
from .process import cpu_seconds, peak_megabytes

START_PATIENCE = 600
WARM_UP_CALLS = 50
# Each filter call holds a GPU for its pod, in place of that pod's last hold.
POD_UIDS = 32
FILTER_WORKERS = 16


@dataclass(frozen=True)
class Call:
    kind: str
    filter_ms: float
    echo_ms: float
    refused: bool


@dataclass(frozen=True)
class Footprint:
    nodes: int
    pods: int
    gpus: int
    booked_gpus: float
    start_seconds: float
    start_cpu_seconds: float
    ready_megabytes: float
    filtered_megabytes: float
    peak_megabytes: float
    calls: list[Call]

    @property
    def filter_ms(self) -> float:
        return statistics.median(call.filter_ms for call in self.calls)

    @property
    def echo_ms(self) -> float:
        return statistics.median(call.echo_ms for call in self.calls)


def as_filtered(names: list[str], chance: random.Random) -> list[str]:
    """kube-scheduler's workers each take a chunk of nodes, so its order differs for each pod."""
    size = max(1, min(math.isqrt(len(names)), len(names) // FILTER_WORKERS + 1))
    chunks = [names[first:first + size] for first in range(0, len(names), size)]
    chance.shuffle(chunks)
    return [name for chunk in chunks for name in chunk]


def filter_requests(names: list[str], count: int) -> Iterator[tuple[str, bytes]]:
    # The pods have a generator of their own, so that every size of cluster gets the same ones.
    pod_chance, order_chance = random.Random(2), random.Random(3)
    uids = [new_uid(pod_chance) for _ in range(POD_UIDS)]
    for number in range(count):
        kind, pod = draw_request(pod_chance, uids[number % POD_UIDS])
        pod["metadata"]["resourceVersion"] = str(number + 1)
        yield kind, compact(
            {"Pod": pod, "Nodes": None, "NodeNames": as_filtered(names, order_chance)})


def time_calls(port: int, names: list[str], count: int) -> list[Call]:
    requests = list(filter_requests(names, WARM_UP_CALLS + count))
    calls = []
    with closing(TimedSocket(port)) as server:
        for number, (kind, body) in enumerate(requests):
            paths = ("/filter", "/echo") if number % 2 else ("/echo", "/filter")
            timed = {path: server.exchange(TimedSocket.post(path, body)) for path in paths}
            (filter_seconds, verdict), (echo_seconds, echoed) = timed["/filter"], timed["/echo"]
            reply = json.loads(verdict)
            if reply.get("Error") or b"invalid GPU request" in verdict:
                raise ClusterError(f"filter failed: {verdict[:300].decode()}")
            if echoed != body:
                raise ClusterError("the echo differs from the request")
            calls.append(
                Call(kind, filter_seconds * 1e3, echo_seconds * 1e3, not reply["NodeNames"]))
    return calls[WARM_UP_CALLS:]


def time_start(cellshare: Cellshare) -> float:
    began = time.monotonic()
    cellshare.start(wait=False)
    while not cellshare.ready():
        waited = time.monotonic() - began
        if not cellshare.running or waited > START_PATIENCE:
            raise ClusterError(f"cellshare did not become ready:\n{cellshare.log_tail()}")
        time.sleep(max(0.01, waited / 100))  # within 1%, at little cost
    return time.monotonic() - began


def measure(kubeconfig: Path, calls: int) -> Footprint:
    with closing(KubeClient(kubeconfig)) as api:
        names = sorted(node["metadata"]["name"]
                       for node in api.metadata(f"{NODES}?resourceVersion=0")["items"])
        page = api.metadata("/api/v1/pods?limit=1")
    with tempfile.TemporaryDirectory(prefix="cellshare-") as folder:
        cellshare = Cellshare(Path(folder) / "cellshare", kubeconfig)
        try:
            start_seconds = time_start(cellshare)
            start_cpu_seconds = cpu_seconds(cellshare.pid)
            ready_megabytes = peak_megabytes(cellshare.pid)
            timed = time_calls(cellshare.port, names, calls)
            filtered_megabytes = peak_megabytes(cellshare.pid)
            booked = cellshare.metrics().values("cellshare_gpu_booked_share")
            return Footprint(
                nodes=len(names),
                pods=len(page["items"]) + page["metadata"].get("remainingItemCount", 0),
                gpus=len(booked), booked_gpus=sum(booked), start_seconds=start_seconds,
                start_cpu_seconds=start_cpu_seconds, ready_megabytes=ready_megabytes,
                filtered_megabytes=filtered_megabytes,
                peak_megabytes=peak_megabytes(cellshare.pid), calls=timed)
        finally:
            cellshare.kill()
