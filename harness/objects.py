"""Builds simulated GPU nodes and the pods for them, and reads where a pod went."""

import json
import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from .api import Object

MIB = 1 << 20
GIB = 1 << 30
SCHEDULER_NAME = "kubeshare-scheduler"


def gpu_uuid(node_name: str, index: int) -> str:
    return f"GPU-{uuid.uuid5(uuid.NAMESPACE_OID, f'{node_name}/{index}')}"


def inventory(node_name: str, gpus: int, model: str = "Tesla T4", memory: int = 16 * GIB,
              unhealthy: Collection[int] = ()) -> str:
    """The value of a node's sharedgpu/gpus annotation."""
    return json.dumps({"version": 1, "gpus": [
        {"index": index, "uuid": gpu_uuid(node_name, index), "model": model,
         "memoryBytes": memory, "healthy": index not in unhealthy} for index in range(gpus)]})


def node(name: str, gpus: int = 0, model: str = "Tesla T4", memory: int = 16 * GIB, *,
         unhealthy: Collection[int] = (), links: str | Sequence[Sequence[int]] | None = None,
         labels: dict[str, str] | None = None, annotations: dict[str, str] | None = None,
         resources: dict[str, str] | None = None, taints: Sequence[Object] = ()) -> Object:
    """A Node that is schedulable without a kubelet. With no GPUs it has no inventory."""
    notes = {"sharedgpu/gpus": inventory(name, gpus, model, memory, unhealthy)} if gpus else {}
    if links is not None:
        notes["sharedgpu/topology"] = links if isinstance(links, str) else json.dumps(links)
    capacity = {"cpu": "64", "memory": "256Gi", "pods": "250", **(resources or {})}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})},
                     "annotations": {**notes, **(annotations or {})}},
        "spec": {"taints": list(taints)},
        "status": {"capacity": capacity, "allocatable": capacity,
                   "conditions": [{"type": "Ready", "status": "True"}]},
    }


def offering(gpu_node: Object) -> Object:
    """The node, with an agent that advertises its GPUs as nvidia.com/gpu."""
    notes = gpu_node["metadata"]["annotations"]
    described = json.loads(notes["sharedgpu/gpus"])
    notes["sharedgpu/gpus"] = json.dumps({**described, "offers": ["nvidia.com/gpu"]})
    for amounts in ("capacity", "allocatable"):
        gpu_node["status"][amounts].update(
            {"nvidia.com/gpu": str(len(described["gpus"])), "sharedgpu/slot": "1000"})
    return gpu_node


def pod(name: str, request: str | None = None, *, labels: dict[str, str] | None = None,
        annotations: dict[str, str] | None = None, resources: dict[str, str] | None = None,
        on: str | None = None, spec: Object | None = None, **keys: str) -> Object:
    """`request` and `keys`, such as gpu_mem="4Gi", become labels. `on` selects one node."""
    if request is not None:
        keys["gpu_request"] = request
    asked = {f"sharedgpu/{key}": value for key, value in keys.items()}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {**asked, **(labels or {})},
                     "annotations": annotations or {}},
        "spec": {
            "schedulerName": SCHEDULER_NAME,
            "terminationGracePeriodSeconds": 0,
            "nodeSelector": {"kubernetes.io/hostname": on} if on else {},
            "containers": [{"name": "main", "image": "none",
                            "resources": {"limits": resources or {}}}],
            **(spec or {}),
        },
    }


@dataclass(frozen=True)
class Placement:
    """A bound pod, as the API server has it."""

    pod: Object

    @property
    def name(self) -> str:
        return str(self.pod["metadata"]["name"])

    @property
    def node(self) -> str:
        return str(self.pod["spec"]["nodeName"])

    @property
    def annotations(self) -> dict[str, str]:
        return dict(self.pod["metadata"].get("annotations", {}))

    @property
    def record(self) -> Object:
        """The allocation record; empty for a pod without GPUs."""
        return dict(json.loads(self.annotations.get("sharedgpu/allocation") or "{}"))

    @property
    def gpus(self) -> list[int]:
        return [gpu["index"] for gpu in self.record.get("gpus", [])]

    @property
    def where(self) -> tuple[str, list[int]]:
        return self.node, self.gpus
