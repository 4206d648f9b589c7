"""What the tests of gangs, order, preemption, quotas and sharing have in common."""

import time
from contextlib import contextmanager

from harness.admission import dry_run
from harness.api import PRIORITY_CLASSES, ApiError
from harness.objects import Placement, pod
from harness.wait import until

OVER_QUOTA = "namespace's GPU quota"
KEPT_APART = "pods that the sharing rules keep apart"
KEPT = "kept for a pod that is ahead"
TOO_FEW = "gang has too few members"
NO_ROOM = "no room for the whole gang"
NO_POD_GROUP = "PodGroup was not found"

GROUP_STATE = "sharedgpu/group_state"
# With no kubelet, such a pod stays Terminating until the test deletes it.
SLOW_TO_END = {"terminationGracePeriodSeconds": 600}


def ensure(cluster, collection, body):
    """For what no controller would finish deleting, or what does no harm by staying."""
    try:
        cluster.api.create(collection, body)
    except ApiError as error:
        if error.status != 409:
            raise


def rank(cluster, value, policy="PreemptLowerPriority"):
    """The part of a pod's spec that gives it this Kubernetes priority."""
    name = f"{policy.lower()}-{value}"
    ensure(cluster, PRIORITY_CLASSES,
           {"metadata": {"name": name}, "value": value, "preemptionPolicy": policy})
    spec = {"priorityClassName": name}
    until(f"the class {name} to be usable",
          lambda: isinstance(dry_run(cluster, pod("probe", spec=spec)), dict))
    return spec


def gang(name, size, request="1", **keys):
    """Its members, all of which it needs."""
    return [pod(f"{name}-{number}", request, group_name=name, min_available=str(size), **keys)
            for number in range(size)]


def name_of(body):
    return body["metadata"]["name"]


def stays(probe, expected, seconds=0.7):
    """For what must not happen. Load can hide a fault from it, but can't make it fail."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert probe() == expected
        time.sleep(0.1)


def next_second():
    """Creation times are whole seconds, so only this makes the next pod younger for certain."""
    time.sleep(1.02 - time.time() % 1)


class Pods:
    """The pods of one namespace."""

    def __init__(self, cluster, namespace="default"):
        self.api = cluster.api
        self.root = f"/api/v1/namespaces/{namespace}"
        self.path = f"{self.root}/pods"
        self._uids = {}

    def submit(self, *bodies):
        for body in bodies:
            self._uids[name_of(body)] = self.api.create(self.path, body)["metadata"]["uid"]

    def get(self, name):
        return self.api.get(f"{self.path}/{name}")

    def note(self, name, key):
        return self.get(name)["metadata"].get("annotations", {}).get(key)

    def delete(self, *names):
        for name in names:
            self.api.delete(f"{self.path}/{name}")

    def bound(self):
        return set(map(name_of, self.api.items(self.path, fieldSelector="spec.nodeName!=")))

    def alive(self):
        """Bound or not, but neither gone nor Terminating."""
        return {name_of(each) for each in self.api.items(self.path)
                if "deletionTimestamp" not in each["metadata"]}

    def summary(self):
        return {name_of(each): each["spec"].get("nodeName") or
                [state.get("message") for state in each["status"].get("conditions", [])]
                for each in self.api.items(self.path)}

    def wait_bound(self, *names):
        """Waits until these, and no others, are bound."""
        until(f"just {names} to be bound", lambda: self.bound() == set(names), detail=self.summary)

    def placed(self, *names):
        until(f"{names} to be bound", lambda: self.bound() >= set(names), detail=self.summary)
        return [Placement(self.get(name)) for name in names]

    def place(self, *bodies):
        self.submit(*bodies)
        return self.placed(*map(name_of, bodies))

    def events(self, name, reason):
        """The messages, even of a pod that is gone."""
        selector = f"reason={reason},involvedObject.uid={self._uids[name]}"
        return [event["message"]
                for event in self.api.items(f"{self.root}/events", fieldSelector=selector)]

    def wait_event(self, name, reason):
        return until(f"a {reason} event on {name}", lambda: self.events(name, reason),
                     detail=self.summary)[0]

    def was_refused(self, name, words=""):
        # kube-scheduler may fold a new reason into an earlier event, but updates the condition.
        states = self.get(name)["status"].get("conditions", [])
        texts = [state["message"] for state in states if state.get("reason") == "Unschedulable"]
        return any(words in text for text in texts + self.events(name, "FailedScheduling"))

    def refused(self, names, words=""):
        """Waits until one of the pods is refused with the words."""
        until(f"one of {names} to be refused with {words!r}",
              lambda: any(self.was_refused(name, words) for name in names), detail=self.summary)

    def refuse(self, *bodies, words=""):
        self.submit(*bodies)
        self.refused([name_of(body) for body in bodies], words)


@contextmanager
def namespace(cluster, name):
    ensure(cluster, "/api/v1/namespaces", {"metadata": {"name": name}})
    pods = Pods(cluster, name)
    try:
        yield pods
    finally:
        cluster.api.delete(pods.path)


@contextmanager
def budget(cluster, names, allowed):
    """Protects the bound pods, which have the label app=guarded. Yields a way to change it."""
    budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
    pods = Pods(cluster)

    def allow(count):
        cluster.api.patch(f"{budgets}/guard/status", {"status": {
            "observedGeneration": 1, "disruptionsAllowed": count, "expectedPods": len(names),
            "currentHealthy": len(names), "desiredHealthy": len(names) - count}})

    for name in names:
        cluster.api.patch(f"{pods.path}/{name}/status", {"status": {
            "phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}})
    cluster.api.create(budgets, {"metadata": {"name": "guard"}, "spec": {
        "minAvailable": len(names) - allowed, "selector": {"matchLabels": {"app": "guarded"}}}})
    try:
        allow(allowed)
        cluster.settle()
        yield allow
    finally:
        cluster.api.delete(budgets)
