"""Three ways to give a pod part of a GPU, on the same nodes and for the same requests."""

import json
import random
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

from harness import objects
from harness.api import NODES, PODS, Object
from harness.cluster import Cluster
from harness.objects import GIB, SCHEDULER_NAME, Placement
from harness.wait import ClusterError

from .clients import create_all

WHOLE_GPU = 1000
GPU_BYTES = 16 * GIB
# The contestants share nodes, and cellshare leaves a node where another's name says "gpu".
EXTENDED_RESOURCE = "example.com/card-milli"
DRA_DRIVER = "card.example.com"
DRA_GATE = "--feature-gates=DRAConsumableCapacity=true"
DRA_API = "/apis/resource.k8s.io/v1"
CLAIMS = f"{DRA_API}/namespaces/default/resourceclaims"


@dataclass(frozen=True)
class Ask:
    name: str
    share: int
    host: dict[str, str]


@dataclass(frozen=True)
class Workload:
    gpus_of_node: dict[str, int]
    asks: list[Ask]

    @staticmethod
    def generate(nodes: int, pods: int) -> "Workload":
        chance = random.Random(1)
        return Workload(
            {f"node-{number:05}": 8 if number % 2 else 2 for number in range(nodes)},
            [Ask(f"pod-{number:05}", chance.choice((100, 200, 250, 300, 500, 700)),
                 {"cpu": chance.choice(("500m", "1", "2")),
                  "memory": chance.choice(("1Gi", "2Gi", "4Gi"))}) for number in range(pods)])

    def create_nodes(self, cluster: Cluster) -> None:
        create_all(cluster.kubeconfig, NODES, [
            objects.node(name, gpus, memory=GPU_BYTES,
                         resources={EXTENDED_RESOURCE: str(gpus * WHOLE_GPU)})
            for name, gpus in self.gpus_of_node.items()])


class Contestant(ABC):
    uses_cellshare = False
    is_time_limited = False
    scheduler_flags: tuple[str, ...] = ()

    def __init__(self, name: str, cluster: Cluster, workload: Workload) -> None:
        self.name = name
        self.cluster = cluster
        self.workload = workload

    def describe_gpus(self) -> None:
        """Creates whatever it needs beside the nodes, once for all runs."""

    def scheduler_config(self) -> str:
        """The default plugins, with the client limits and the Lease of cellshare's profile."""
        ours = yaml.safe_load(self.cluster.cellshare.scheduler_config(self.cluster.kubeconfig))
        kept = ("apiVersion", "kind", "clientConnection", "leaderElection")
        return json.dumps({**{key: ours[key] for key in kept}, "percentageOfNodesToScore": 100,
                           "profiles": [{"schedulerName": SCHEDULER_NAME}]})

    def submit(self) -> None:
        create_all(self.cluster.kubeconfig, PODS, [self.pod(ask) for ask in self.workload.asks])

    @abstractmethod
    def pod(self, ask: Ask) -> Object:
        """The pod that makes the request in this contestant's way."""

    @abstractmethod
    def grants(self, bound: list[Placement]) -> Iterator[tuple[str, str, int]]:
        """Each pod's name, the GPU or the node that it draws on, and that one's capacity."""

    def check(self, bound: list[Placement]) -> None:
        share_of = {ask.name: ask.share for ask in self.workload.asks}
        lacking = {placed.name for placed in bound}
        booked: Counter[str] = Counter()
        for pod, source, capacity in self.grants(bound):
            lacking.discard(pod)
            booked[source] += share_of[pod]
            if booked[source] > capacity:
                raise ClusterError(f"{self.name} overbooked {source}")
        if lacking:
            raise ClusterError(f"{self.name} bound {min(lacking)} without a GPU")


class ExtendedResource(Contestant):
    """kube-scheduler alone. It counts share by the node, and so never chooses a GPU."""

    def pod(self, ask: Ask) -> Object:
        return objects.pod(ask.name, resources={**ask.host, EXTENDED_RESOURCE: str(ask.share)})

    def grants(self, bound: list[Placement]) -> Iterator[tuple[str, str, int]]:
        for placed in bound:
            yield placed.name, placed.node, self.workload.gpus_of_node[placed.node] * WHOLE_GPU


class Extender(Contestant):
    """cellshare, with `scheduler-config`'s output as it is."""

    uses_cellshare = True

    def scheduler_config(self) -> str:
        return self.cluster.cellshare.scheduler_config(self.cluster.kubeconfig)

    def pod(self, ask: Ask) -> Object:
        return objects.pod(ask.name, f"{ask.share}m", resources=ask.host)

    def grants(self, bound: list[Placement]) -> Iterator[tuple[str, str, int]]:
        for placed in bound:
            for index in placed.gpus:
                yield placed.name, f"{placed.node}/{index}", WHOLE_GPU


class TunedExtender(Extender):
    """cellshare behind another configuration, which is pointed at this cluster."""

    def __init__(self, file: Path, cluster: Cluster, workload: Workload) -> None:
        super().__init__(file.name, cluster, workload)
        try:
            self._config = yaml.safe_load(file.read_text())
            self._config["clientConnection"]["kubeconfig"] = str(cluster.kubeconfig)
            self._config["extenders"][0]["urlPrefix"] = cluster.cellshare.url
        except (yaml.YAMLError, LookupError, TypeError) as error:
            raise ClusterError(f"{file} is not an edited copy of scheduler-config's output:"
                               f" {error!r}")

    def scheduler_config(self) -> str:
        return json.dumps(self._config)


class Dra(Contestant):
    """Dynamic resource allocation with consumable capacity, and a ready-made claim for each pod."""

    is_time_limited = True
    scheduler_flags = (DRA_GATE,)

    def describe_gpus(self) -> None:
        self.cluster.api.create(f"{DRA_API}/deviceclasses", {"metadata": {"name": DRA_DRIVER},
                                                             "spec": {}})
        capacity = {"share": {"value": str(WHOLE_GPU)}, "memory": {"value": str(GPU_BYTES)}}
        create_all(self.cluster.kubeconfig, f"{DRA_API}/resourceslices", [
            {"metadata": {"name": node}, "spec": {
                "driver": DRA_DRIVER, "nodeName": node,
                "pool": {"name": node, "generation": 1, "resourceSliceCount": 1},
                "devices": [{"name": f"gpu-{index}", "allowMultipleAllocations": True,
                             "capacity": capacity} for index in range(gpus)]}}
            for node, gpus in self.workload.gpus_of_node.items()])

    def submit(self) -> None:
        create_all(self.cluster.kubeconfig, CLAIMS, [self.claim(ask) for ask in self.workload.asks])
        super().submit()

    @staticmethod
    def claim(ask: Ask) -> Object:
        wanted = {"share": str(ask.share), "memory": str(GPU_BYTES * ask.share // WHOLE_GPU)}
        return {"metadata": {"name": ask.name}, "spec": {"devices": {"requests": [
            {"name": "gpu",
             "exactly": {"deviceClassName": DRA_DRIVER, "capacity": {"requests": wanted}}}]}}}

    def pod(self, ask: Ask) -> Object:
        pod = objects.pod(ask.name, resources=ask.host, spec={
            "resourceClaims": [{"name": "gpu", "resourceClaimName": ask.name}]})
        pod["spec"]["containers"][0]["resources"]["claims"] = [{"name": "gpu"}]
        return pod

    def grants(self, bound: list[Placement]) -> Iterator[tuple[str, str, int]]:
        for claim in self.cluster.api.items(CLAIMS):
            if allocation := claim.get("status", {}).get("allocation"):
                for result in allocation["devices"]["results"]:
                    if "consumedCapacity" not in result:
                        raise ClusterError("DRA gave out a whole GPU, and not a share of one")
                    gpu = f"{result['pool']}/{result['device']}"
                    yield claim["metadata"]["name"], gpu, WHOLE_GPU
