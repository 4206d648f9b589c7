"""Pods that ask for parts of several GPUs, or for each container, and the ways to place them.

A way is a function like `by_keys`. Each test that takes the fixture `place` runs once for each of
WAYS, and reads from the pod's record where it went. `by_hand` is for the tests that must choose the
GPUs, or that need a pod which admission would refuse.
"""

import copy
from dataclasses import dataclass

from harness.objects import GIB
from tests.node.gpu_node import NAME, SLOT, container

WHOLE_POD = None  # in place of a container's name


@dataclass(frozen=True)
class Demand:
    """`gpus` are the indices to bind by hand; a scheduler goes only by how many there are."""

    gpus: list
    request: float
    limit: float = 1
    memory: int = GIB


def sidecar(name):
    return container(name, restartPolicy="Always")


def in_order(spec):
    """Each container, and whether it is an ordinary init container."""
    return [*((each, "restartPolicy" not in each) for each in spec.get("initContainers", [])),
            *((each, False) for each in spec["containers"])]


def ask_for_slots(spec, demands):
    """As the webhook does."""
    named = [(each, ends) for each, ends in in_order(spec)
             if WHOLE_POD in demands or each["name"] in demands]
    heirs = spec["containers"][:1] if named[-1][1] else []
    for each in [each for each, _ in named] + heirs:
        each.setdefault("resources", {"limits": {SLOT: "1"}})


def record_for(node, pod, demands):
    """As the scheduler writes it."""
    def grant(index, share, memory):
        return {"index": index, "uuid": node.machine.gpus[index]["uuid"],
                "shareMilli": round(share * 1000), "memoryBytes": memory}

    def booked(demand):
        return {"limitMilli": round(demand.limit * 1000),
                "gpus": [grant(index, demand.request, demand.memory) for index in demand.gpus]}

    def peak(index, figure):
        lasting = most = 0
        for each, ends in in_order(pod["spec"]):
            demand = demands.get(each["name"])
            own = getattr(demand, figure) if demand and index in demand.gpus else 0
            most = max(most, lasting + own)
            lasting += 0 if ends else own
        return most

    whose = {"podUid": pod["metadata"]["uid"], "node": NAME}
    if WHOLE_POD in demands:
        return {"version": 1, **whose, **booked(demands[WHOLE_POD])}
    indices = sorted({index for demand in demands.values() for index in demand.gpus})
    return {"version": 2, **whose,
            "gpus": [grant(each, peak(each, "request"), peak(each, "memory")) for each in indices],
            "containers": [{"name": name, **booked(demand)} for name, demand in demands.items()]}


def submit_unscheduled(node, pod, demands):
    """Gives the record that would bind it."""
    pod = copy.deepcopy(pod)
    pod["spec"]["schedulerName"] = "by-hand"
    ask_for_slots(pod["spec"], demands)
    return record_for(node, node.cluster.submit(pod), demands)


def by_hand(node, pod, demands):
    """`pod` asks for nothing yet. `demands` is by container's name, or has only WHOLE_POD."""
    node.bind(pod["metadata"]["name"], submit_unscheduled(node, pod, demands))


def by_keys(node, pod, demands):
    """As a user does: admission and the scheduler do the rest."""
    pod = copy.deepcopy(pod)
    for name, demand in demands.items():
        suffix = "" if name is WHOLE_POD else f".{name}"
        keys = {"gpu_request": demand.request, "gpu_limit": demand.limit, "gpu_mem": demand.memory}
        if len(demand.gpus) > 1:
            keys["gpu_count"] = len(demand.gpus)
        pod["metadata"].setdefault("annotations", {}).update(
            {f"sharedgpu/{key}{suffix}": str(value) for key, value in keys.items()})
    record = node.cluster.place(pod).record
    granted = {each.get("name"): [(gpu["shareMilli"], gpu["memoryBytes"]) for gpu in each["gpus"]]
               for each in record.get("containers", [record])}
    assert granted == {name: [(round(demand.request * 1000), demand.memory)] * len(demand.gpus)
                       for name, demand in demands.items()}


WAYS = [by_keys]
