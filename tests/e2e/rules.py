"""What the tests of gangs, order, preemption, quotas and sharing have in common."""

import time
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone

from harness.admission import dry_run
from harness.api import NODES, PRIORITY_CLASSES, ApiError
from harness.objects import Placement, node, pod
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
# Seconds: more than the engine rests between searches (8), or waits for a pod that it called (12).
LONGEST_REST = 14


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


def nodes_of(placements):
    return sorted(each.node for each in placements)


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
def custom_type(cluster, api_version, kind):
    """Installs a type that takes any fields. Yields a way to make one from a name and a spec."""
    types = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    group, version = api_version.split("/")
    plural = f"{kind.lower()}s"
    collection = f"/apis/{api_version}/namespaces/default/{plural}"

    def served():
        try:
            return cluster.api.get(collection)
        except ApiError:
            return None

    def create(name, **spec):
        return cluster.api.create(collection, {"apiVersion": api_version, "kind": kind,
                                               "metadata": {"name": name}, "spec": spec})

    cluster.api.create(types, {"metadata": {"name": f"{plural}.{group}"}, "spec": {
        "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": True, "storage": True, "schema": {
            "openAPIV3Schema": {"type": "object",
                                "x-kubernetes-preserve-unknown-fields": True}}}]}})
    try:
        until(f"{plural} to be served", served)
        yield create
    finally:
        cluster.api.delete(f"{types}/{plural}.{group}")
        until(f"the type {kind} to go",
              lambda: f"{plural}.{group}" not in map(name_of, cluster.api.items(types)))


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


def server(name, gpus, resources=None, **labels):
    """A node with the slots that admission asks for."""
    return node(name, gpus, labels=labels,
                resources={"cpu": "16", "sharedgpu/slot": "250", **(resources or {})})


def cordon(cluster, name, cordoned=True):
    cluster.api.patch(f"{NODES}/{name}", {"spec": {"unschedulable": cordoned}})


def mounting(claim):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]}


def _template(body):
    name = name_of(body)
    return {"metadata": {"labels": {"app": name, **body["metadata"]["labels"]},
                         "annotations": body["metadata"]["annotations"]},
            # As users write it: admission names the scheduler.
            "spec": {key: value for key, value in body["spec"].items() if key != "schedulerName"}}


def job(body, parallelism=1, **spec):
    """A Job of such pods, under the pod's name."""
    template = _template(body)
    template["spec"]["restartPolicy"] = "Never"
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name_of(body)},
            "spec": {"parallelism": parallelism, "completions": parallelism, "template": template,
                     **spec}}


def stateful_set(body, replicas, policy="Parallel"):
    return {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": name_of(body)},
            "spec": {"replicas": replicas, "podManagementPolicy": policy,
                     "selector": {"matchLabels": {"app": name_of(body)}},
                     "template": _template(body)}}


class Workloads(Pods):
    """Jobs and StatefulSets in `default`. A workload's pods have its name as their label `app`."""

    COLLECTIONS = {"Job": "/apis/batch/v1/namespaces/default/jobs",
                   "StatefulSet": "/apis/apps/v1/namespaces/default/statefulsets"}

    def __init__(self, cluster):
        super().__init__(cluster)
        self.paths = {}
        self._storage = []

    def start(self, *bodies):
        for body in bodies:
            collection = self.COLLECTIONS[body["kind"]]
            self.api.create(collection, body)
            self.paths[name_of(body)] = f"{collection}/{name_of(body)}"

    def remove(self, name):
        """As `kubectl delete` does, which leaves the pods to the garbage collector."""
        self.api.call("DELETE", self.paths.pop(name), {"propagationPolicy": "Background"})
        until(f"the pods of {name} to go",
              lambda: not self.api.items(self.path, labelSelector=f"app={name}"))

    def members(self, name):
        """Those that have not ended."""
        found = [each for each in self.api.items(self.path, labelSelector=f"app={name}")
                 if each["status"]["phase"] in ("Pending", "Running")
                 and "deletionTimestamp" not in each["metadata"]]
        self._uids.update({name_of(each): each["metadata"]["uid"] for each in found})
        return found

    def bound_of(self, name):
        return [Placement(each) for each in self.members(name) if "nodeName" in each["spec"]]

    def running(self, name, count):
        """Waits until just so many members are bound, and starts them as kubelet would."""
        def probe():
            placed = self.bound_of(name)
            return placed if len(placed) == count else None

        placed = until(f"{count} pods of {name} to be bound", probe, detail=self.summary)
        for each in placed:
            self.api.patch(f"{self.path}/{each.name}/status", {"status": {
                "phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}})
        return placed

    def waiting(self, name, count, words=""):
        """Waits until just so many members are unbound, and one is refused with the words."""
        def probe():
            names = [name_of(each) for each in self.members(name) if "nodeName" not in each["spec"]]
            return names if len(names) == count else None

        names = until(f"{count} pods of {name} to wait", probe, detail=self.summary)
        self.refused(names, words)
        return names

    def end(self, placed, phase, back_off=False):
        """A Job waits 10 s from a pod's failure to replace it, so the end is dated back."""
        moment = datetime.now(timezone.utc) - timedelta(hours=0 if back_off else 1)
        ending = {"exitCode": int(phase == "Failed"), "finishedAt": f"{moment:%Y-%m-%dT%H:%M:%SZ}"}
        self.api.patch(f"{self.path}/{placed.name}/status", {"status": {
            "phase": phase, "conditions": [{"type": "Ready", "status": "False"}],
            "containerStatuses": [{"name": "main", "image": "none", "imageID": "", "ready": False,
                                   "restartCount": 0, "state": {"terminated": ending}}]}})

    def provide_claim(self, name, namespace="default", on=None, mode="ReadWriteMany"):
        """A claim that is bound to a volume, which is on just those nodes if `on` lists some."""
        volume, claims = f"{namespace}-{name}", f"namespaces/{namespace}/persistentvolumeclaims"
        size, modes = {"storage": "1Gi"}, [mode]
        affinity = on and {"required": {"nodeSelectorTerms": [{"matchExpressions": [
            {"key": "kubernetes.io/hostname", "operator": "In", "values": on}]}]}}
        self.api.create("/api/v1/persistentvolumes", {"metadata": {"name": volume}, "spec": {
            "capacity": size, "accessModes": modes, "nodeAffinity": affinity,
            "hostPath": {"path": "/data"}, "claimRef": {"namespace": namespace, "name": name}}})
        self.api.create(f"/api/v1/{claims}", {
            "metadata": {"name": name, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
            "spec": {"accessModes": modes, "resources": {"requests": size}, "volumeName": volume}})
        self._storage += [f"/api/v1/{claims}/{name}", f"/api/v1/persistentvolumes/{volume}"]

    def clear(self):
        def pods_are_gone():
            self.api.delete(self.path)  # again, as a controller may have made one meanwhile
            return not self.api.items(self.path)

        for collection in self.COLLECTIONS.values():
            self.api.call("DELETE", collection, {"propagationPolicy": "Background"})
        until("the Jobs' finalizers to be lifted", pods_are_gone, detail=self.summary)
        for path in self._storage:
            self.api.patch(path, {"metadata": {"finalizers": None}})  # nothing else would
            self.api.delete(path)
