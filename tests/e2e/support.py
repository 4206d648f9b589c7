"""What several test files need: the books as the API server has them, and verbs called by hand."""

from collections import Counter

from harness.api import PODS
from harness.objects import pod
from harness.wait import until

NO_SHARE = "too little free GPU share"
NO_MEMORY = "too little free GPU memory"
NOT_MANAGED = "no GPUs that cellshare manages"


def booked(cluster, field="shareMilli"):
    """Sums by (node, GPU index), from the pods' records rather than from cellshare's ledger."""
    sums = Counter()
    for placed in cluster.placements():
        for gpu in placed.record.get("gpus", []):
            sums[placed.node, gpu["index"]] += gpu[field]
    return dict(sums)


def wait_decided(cluster, bound):
    """Waits until at least `bound` pods are bound, and every other one was refused."""
    def outcome(each):
        if "nodeName" in each["spec"]:
            return "bound"
        return next((state.get("reason") for state in each["status"].get("conditions", [])), None)

    def outcomes():
        return Counter(map(outcome, cluster.api.items(PODS)))

    def decided():
        counts = outcomes()
        return counts["bound"] >= bound and set(counts) <= {"bound", "Unschedulable"}

    until(f"{bound} pods to be bound and the rest refused", decided, detail=outcomes)


def by_hand(cluster, name, request=None, **keys):
    """Creates a pod that kube-scheduler leaves alone, so that the test can take its part."""
    return cluster.submit(pod(name, request, spec={"schedulerName": "by-hand"}, **keys))


def filter_nodes(cluster, created, *nodes):
    return cluster.cellshare.call("filter", {"Pod": created, "Nodes": None, "NodeNames": nodes})


def bind(cluster, created, node):
    """The reply's Error, which is empty on success."""
    meta = created["metadata"]
    reply = cluster.cellshare.call("bind", {"PodName": meta["name"], "PodUID": meta["uid"],
                                            "PodNamespace": meta["namespace"], "Node": node})
    return reply.get("Error") or ""
