"""A generated cluster whose GPUs are half booked, at random, and requests to put to it."""

import json
import random
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from harness import objects
from harness.api import Object
from harness.objects import GIB, MIB
from harness.wait import ClusterError

from . import stored_pod

WHOLE_GPU = 1000
FRACTIONS = (50, 100, 100, 125, 200, 250, 250, 300, 330, 400, 470, 500, 500, 650, 750, 810)
PLACEMENT_TRIES = 1000


def switched(first: int, second: int) -> int:
    return 1200


def cube_mesh(first: int, second: int) -> int:
    """Two boards of four, with one or two NVLinks between neighbours."""
    return {1: 100, 2: 100, 3: 200, 4: 200}.get(first ^ second, 10)


def bridged_pairs(first: int, second: int) -> int:
    return 400 if first ^ second == 1 else two_sockets(first, second)


def two_sockets(first: int, second: int) -> int:
    return 30 if first // 2 == second // 2 else 10


@dataclass(frozen=True)
class Machine:
    model: str
    gpus: int
    gpu_gib: int
    cpus: int
    memory_gib: int
    link: Callable[[int, int], int]
    percent_of_fleet: int

    @cached_property
    def links(self) -> list[list[int]]:
        return [[-1 if row == column else self.link(row, column) for column in range(self.gpus)]
                for row in range(self.gpus)]


MACHINES = (
    Machine("NVIDIA A100", 8, 80, 128, 1024, switched, 30),
    Machine("NVIDIA H100", 8, 80, 192, 2048, switched, 15),
    Machine("Tesla V100", 8, 32, 96, 768, cube_mesh, 25),
    Machine("NVIDIA A40", 4, 48, 64, 512, bridged_pairs, 10),
    Machine("NVIDIA L4", 4, 24, 96, 384, two_sockets, 8),
    Machine("Tesla T4", 2, 16, 104, 512, two_sockets, 12),
)


@dataclass(frozen=True)
class Shape:
    gpus: int
    share: int
    cpu_milli: int
    memory_mib: int

    @staticmethod
    def draw(chance: random.Random, gpus: int, share: int) -> "Shape":
        """CPU and memory grow with the GPU request, and vary fourfold around that."""
        size = max(gpus * share, 200) / WHOLE_GPU
        return Shape(gpus, share, 100 * round(size * chance.uniform(30, 120)),
                     256 * round(size * chance.uniform(48, 192)))

    @property
    def labels(self) -> dict[str, str]:
        request = f"{self.gpus * self.share / WHOLE_GPU:g}"
        return {"sharedgpu/gpu_request": request} if self.gpus else {}

    @property
    def resources(self) -> dict[str, str]:
        return {"cpu": f"{self.cpu_milli}m", "memory": f"{self.memory_mib}Mi"}


def new_uid(chance: random.Random) -> str:
    return str(uuid.UUID(int=chance.getrandbits(128), version=4))


class Host:
    def __init__(self, name: str, machine: Machine) -> None:
        self.name = name
        self.machine = machine
        self._free_shares = [WHOLE_GPU] * machine.gpus
        self._free_cpu_milli = machine.cpus * 1000
        self._free_memory_mib = machine.memory_gib * 1024

    def take(self, shape: Shape, chance: random.Random) -> list[int] | None:
        """Books the shape on any GPUs that have room, and returns them."""
        roomy = [index for index, free in enumerate(self._free_shares) if free >= shape.share]
        if (len(roomy) < shape.gpus or shape.cpu_milli > self._free_cpu_milli
                or shape.memory_mib > self._free_memory_mib):
            return None
        chosen = sorted(chance.sample(roomy, shape.gpus))
        for index in chosen:
            self._free_shares[index] -= shape.share
        self._free_cpu_milli -= shape.cpu_milli
        self._free_memory_mib -= shape.memory_mib
        return chosen

    def node(self, uid: str) -> Object:
        machine = self.machine
        node = objects.node(
            self.name, machine.gpus, machine.model, machine.gpu_gib * GIB, links=machine.links,
            labels={"kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux"},
            resources={"cpu": str(machine.cpus), "memory": f"{machine.memory_gib}Gi"})
        node["metadata"].update(uid=uid, creationTimestamp=stored_pod.CREATED)
        return node

    def results(self, pod_uid: str, gpus: list[int], share: int) -> dict[str, str]:
        """The annotations that cellshare's Binding leaves on a pod."""
        if not gpus:
            return {}
        uuids = [objects.gpu_uuid(self.name, index) for index in gpus]
        memory = self.machine.gpu_gib * GIB * share // WHOLE_GPU
        record = {"version": 1, "podUid": pod_uid, "node": self.name, "limitMilli": WHOLE_GPU,
                  "gpus": [{"index": index, "shareMilli": share, "memoryBytes": memory,
                            "uuid": identity} for index, identity in zip(gpus, uuids)],
                  "score": {"heat": 0, "link": 0, "packing": 0, "load": 0}}
        return {"sharedgpu/allocation": json.dumps(record, separators=(",", ":")),
                "sharedgpu/gpu_uuid": ",".join(uuids),
                "sharedgpu/cell_id": ",".join(f"{self.name}/{index}" for index in gpus)}


class Fleet:
    """GPU pods book half of the share; the rest of the pods need no GPU."""

    def __init__(self, nodes: int, pods: int) -> None:
        self._chance = random.Random(1)
        self._pods = pods
        machines = self._chance.choices(
            MACHINES, [machine.percent_of_fleet for machine in MACHINES], k=nodes)
        self._hosts = [Host(f"gpu-node-{number:05}", machine)
                       for number, machine in enumerate(machines)]
        self._host_of_gpu = [host for host in self._hosts for _ in range(host.machine.gpus)]
        self.booked_share = 0

    def entries(self) -> Iterator[tuple[str, Object]]:
        """Every node and pod, under its key in etcd."""
        for host in self._hosts:
            yield f"/registry/minions/{host.name}", host.node(new_uid(self._chance))
        for number in range(self._pods):
            shape, host, gpus = self._place_next()
            uid = new_uid(self._chance)
            pod = stored_pod.pending(f"job-{uid[:8]}-{number}", uid, shape.labels, shape.resources)
            stored_pod.run_on(pod, host.name, host.results(uid, gpus, shape.share))
            yield f"/registry/pods/default/{pod['metadata']['name']}", pod

    def _place_next(self) -> tuple[Shape, Host, list[int]]:
        chance = self._chance
        for _ in range(PLACEMENT_TRIES):
            if 2 * self.booked_share >= len(self._host_of_gpu) * WHOLE_GPU:
                shape = Shape.draw(chance, 0, 0)
            elif chance.random() < 0.85:
                shape = Shape.draw(chance, 1, chance.choice(FRACTIONS))
            else:
                shape = Shape.draw(chance, chance.choices((1, 2, 4, 8), (80, 12, 6, 2))[0],
                                   WHOLE_GPU)
            host = chance.choice(self._host_of_gpu)
            if (gpus := host.take(shape, chance)) is not None:
                self.booked_share += shape.gpus * shape.share
                return shape, host, gpus
        raise ClusterError(f"{self._pods} pods do not fit on {len(self._hosts)} nodes")


# For each kind of request: its percentage of all, and its GPUs (None for part of one).
REQUEST_KINDS: dict[str, tuple[int, int | None]] = {
    "fraction": (35, None), "fraction, model": (8, None), "fraction, memory": (8, None),
    "fraction, guaranteed": (8, None), "1 GPU": (15, 1), "1 GPU, model": (3, 1), "2 GPUs": (6, 2),
    "2 GPUs, guaranteed": (2, 2), "4 GPUs": (3, 4), "8 GPUs": (2, 8), "no GPU": (10, 0),
}


def draw_request(chance: random.Random, uid: str) -> tuple[str, Object]:
    """A pending pod, and the name of its kind."""
    kind = chance.choices(list(REQUEST_KINDS), [often for often, _ in REQUEST_KINDS.values()])[0]
    gpus = REQUEST_KINDS[kind][1]
    shape = (Shape.draw(chance, 1, chance.choice(FRACTIONS)) if gpus is None
             else Shape.draw(chance, gpus, WHOLE_GPU))
    labels = shape.labels
    if kind.endswith("model"):
        labels["sharedgpu/gpu_model"] = chance.choice(MACHINES).model.replace(" ", "-")
    elif kind.endswith("memory"):
        labels["sharedgpu/gpu_mem"] = str(chance.randrange(1024, 24577, 512) * MIB)
    elif kind.endswith("guaranteed"):
        labels["sharedgpu/priority"] = "100"
    return kind, stored_pod.pending(f"new-{uid[:8]}", uid, labels, shape.resources)
