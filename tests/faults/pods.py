"""Reads a pod from the documented keys alone.

What it takes is worked out from its request, not from cellshare's record of it.
"""

import json
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal

WHOLE = 1000
ASKING = ("sharedgpu/gpu_request", "sharedgpu/gpu_count")
EVICTED = ("EvictionByEvictionAPI", "PreemptionByScheduler")


@dataclass(frozen=True)
class Demand:
    """Of the whole pod, or of one container."""

    count: int  # of GPUs
    share: int  # of each
    memory: int | None
    early: bool  # an init container's, which ends before the others start
    gpus: tuple[str, ...]
    vendors: bool = False

    def bytes_of(self, size):
        return self.memory or size * self.share // WHOLE


@dataclass(frozen=True)
class Pod:
    name: str  # NAMESPACE/NAME
    uid: str
    demands: tuple[Demand, ...]
    priority: int
    may_preempt: bool
    gang: str | None
    minimum: int
    controller: str | None
    node: str | None
    reserved: tuple[str, ...]  # the node and GPUs that preemption clears for it
    ended: str | None  # Succeeded or Failed
    evicted: bool
    terminating: bool

    @property
    def space(self):
        return self.name.split("/")[0]

    @property
    def holds(self):
        return bool(self.node) and not self.ended

    @property
    def runs(self):
        return self.holds and not self.terminating

    @property
    def waits(self):
        return not self.node and not self.ended

    def takes(self, sizes):
        """UUID to the most thousandths and bytes that it uses there at one time."""
        stages = defaultdict(lambda: [(0, 0)])  # the containers together, then each early one
        for demand in self.demands:
            for gpu in sizes.keys() & demand.gpus:
                share, memory = demand.share, demand.bytes_of(sizes[gpu])
                if demand.early:
                    stages[gpu].append((share, memory))
                else:
                    stages[gpu][0] = stages[gpu][0][0] + share, stages[gpu][0][1] + memory
        return {gpu: tuple(map(max, zip(*each))) for gpu, each in stages.items()}


def _demands(keys, spec):
    for container in spec.get("containers", []):
        if count := container.get("resources", {}).get("limits", {}).get("nvidia.com/gpu"):
            gpus = keys.get("sharedgpu/gpu_uuid")
            yield Demand(int(count), WHOLE, None, False, tuple(gpus.split(",")) if gpus else (),
                         vendors=True)
    early = {f".{each['name']}" for each in spec.get("initContainers", [])
             if each.get("restartPolicy") != "Always"}
    for suffix in sorted({key.removeprefix(asking) for key in keys for asking in ASKING
                          if key.startswith(asking)}):
        request, count, memory, gpus = (keys.get(f"sharedgpu/gpu_{word}{suffix}")
                                        for word in ("request", "count", "mem", "uuid"))
        milli = int(Decimal(request or 1) * WHOLE)
        yield Demand(int(count or -(-milli // WHOLE)), min(milli, WHOLE), memory and int(memory),
                     suffix in early, tuple(gpus.split(",")) if gpus else ())


def _room(record):
    return record["node"], *(gpu["uuid"] for gpu in record["gpus"])


def read_pod(name, body):
    meta, spec, status = body["metadata"], body["spec"], body.get("status", {})
    keys = {**meta.get("labels", {}), **meta.get("annotations", {})}
    gang, reserved = keys.get("sharedgpu/group_name"), keys.get("sharedgpu/reserved")
    return Pod(
        name=name, uid=meta["uid"], demands=tuple(_demands(keys, spec)),
        priority=spec.get("priority", 0), may_preempt=spec.get("preemptionPolicy") != "Never",
        gang=gang and f"{name.split('/')[0]}/{gang}",
        minimum=int(keys.get("sharedgpu/min_available", 1)),
        controller=next((each["uid"] for each in meta.get("ownerReferences", [])), None),
        node=spec.get("nodeName"), reserved=_room(json.loads(reserved)) if reserved else (),
        ended=status["phase"] if status.get("phase") in ("Succeeded", "Failed") else None,
        evicted=any(each.get("reason") in EVICTED for each in status.get("conditions", [])),
        terminating="deletionTimestamp" in meta)
