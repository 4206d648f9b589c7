"""The chart, installed by real Helm and run as it was rendered. Needs root.

    with ReleaseCluster() as cluster, Release(cluster) as release:
        release.install()
        release.add_node(objects.node("gpu-1"))
        release.cellshare.stop()

This plays the controllers, kubelet and kube-proxy, for one replica. Init containers and security
contexts are left out. Pods and Services have addresses on loopback, so there are no
EndpointSlices, and the API server refuses to proxy to them.
"""

import itertools
import json
import os
import random
from collections.abc import Callable

from . import objects
from .admission import dry_run
from .api import NODES, PODS, ApiError, Object
from .cluster import Cluster
from .helm import CHART, helm
from .host import SLOT, Host
from .pod import Container, Pod
from .route import Route
from .wait import ClusterError, until

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
LEASE = f"{LEASES}/kubeshare-scheduler"
SYSTEM_NODE = "system"


class ReleaseCluster(Cluster):
    """A running control plane that admits the chart, and logs what service accounts ask of it."""

    def __init__(self) -> None:
        if os.geteuid() != 0:
            raise ClusterError("running the chart's pods needs root")
        super().__init__()
        # On loopback, and by chance apart from any other run's.
        network = f"127.{random.randrange(1, 255)}"
        third = random.randrange(0, 256, 8)
        self.pod_ips = (f"{network}.{third + high}.{low}"
                        for high in range(1, 8) for low in range(1, 255))
        self.numbers = itertools.count()
        self.audit_log = self.apiserver.folder / "audit.log"
        (self.apiserver.folder / "audit.json").write_text(json.dumps({
            "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
            "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}]}))
        self.apiserver.flags += [
            "--allow-privileged", f"--service-cluster-ip-range={network}.{third}.0/24",
            "--audit-policy-file=audit.json", f"--audit-log-path={self.audit_log}"]
        try:
            self.start_control_plane()
        except BaseException:
            self.close()
            raise


class Release:
    """Leaving `with` uninstalls it, and removes the nodes and the pods of `default`."""

    def __init__(self, cluster: ReleaseCluster, namespace: str = "cellshare") -> None:
        self.cluster = cluster
        self.namespace = namespace
        self.hosts: dict[str, Host] = {}
        self.pods: dict[tuple[str, str], Pod] = {}  # by their owner's kind and their node
        self._api = cluster.api
        self._folder = cluster.folder / f"r{next(cluster.numbers)}"
        self._space = f"/api/v1/namespaces/{namespace}"
        self._apps = f"/apis/apps/v1/namespaces/{namespace}"
        self._route: Route | None = None
        self._audit_start = cluster.audit_log.stat().st_size if cluster.audit_log.exists() else 0
        self.add_node(objects.node(SYSTEM_NODE))

    def __enter__(self) -> "Release":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def pod(self) -> Pod:
        """The Deployment's."""
        return self.pods["Deployment", SYSTEM_NODE]

    @property
    def cellshare(self) -> Container:
        return self.pod.containers["cellshare"]

    @property
    def kube_scheduler(self) -> Container:
        return self.pod.containers["kube-scheduler"]

    def agent(self, node: str) -> Container:
        return self.pods["DaemonSet", node].containers["agent"]

    def helm(self, *arguments: object, values: Object | None = None) -> str:
        return helm(*arguments, f"--namespace={self.namespace}", values=values,
                    kubeconfig=self.cluster.kubeconfig)

    def install(self, *flags: str, values: Object | None = None) -> None:
        """Installs or upgrades, and returns once GPU pods are admitted and placed."""
        self.helm("upgrade", "cellshare", CHART, "--install", "--create-namespace", *flags,
                  values=values)
        self.run()

    def uninstall(self) -> None:
        self.helm("uninstall", "cellshare", "--ignore-not-found")
        self.run()

    def add_node(self, node: Object, equip: Callable[[Host], object] | None = None) -> Host:
        """`equip` gives it GPUs. Its agent, if the DaemonSet selects it, is ready on return."""
        name = node["metadata"]["name"]
        node["metadata"]["labels"]["kubernetes.io/os"] = "linux"
        host = self.hosts[name] = Host(name, self._folder / name)
        if equip:
            equip(host)
        self._api.create(NODES, node)
        if self.pods:
            self._roll_out()
        return host

    def run(self) -> None:
        """Follows what is installed, by any means. A pod whose template is unchanged stays."""
        self._roll_out()
        if self._route:
            self._route.stop()
            self._route = None
        if self.pods:
            self._route = self._route_webhook()
            self.wait_leading()
            until("the webhook to answer", lambda: "denied the request" in self._probe_webhook(),
                  detail=self._probe_webhook)
        else:
            until("the webhook to be gone", lambda: "webhook" not in self._probe_webhook())

    def wait_leading(self) -> None:
        until("cellshare to lead", lambda: self.pod.metrics().total("cellshare_leader") == 1,
              detail=lambda: (self.cellshare.log_tail(), self.kube_scheduler.log_tail(5)))

    def sync(self) -> None:
        """Makes mounted files and all statuses true. Starting or ending a process calls it."""
        for (kind, node), pod in self.pods.items():
            try:
                pod.project()
            except ApiError as error:  # kubelet keeps the files of an object that is deleted
                if error.status != 404:
                    raise
            pod.report()
            if kind == "DaemonSet":
                self._report_slots(pod.host, self.agent(node).running)
        for kind, owner in self._owners():
            own = [pod for (of, _), pod in self.pods.items() if of == kind]
            ready = sum(pod.ready for pod in own)
            self._api.patch(
                f"{self._apps}/{kind.lower()}s/{owner['metadata']['name']}/status",
                {"status": {"observedGeneration": owner["metadata"]["generation"],
                            **_counts(kind, len(own), ready)}})

    def requests(self) -> list[Object]:
        """The audit events of the service accounts' requests."""
        text = self.cluster.audit_log.read_bytes()[self._audit_start:]
        return [json.loads(line) for line in text.split(b"\n")[:-1]]

    def close(self) -> None:
        try:
            for pod in self.pods.values():
                pod.changed = lambda: None
                for container in pod.containers.values():
                    container.kill()
            self.uninstall()
        finally:
            for host in self.hosts.values():
                host.close()
            if self._route:
                self._route.stop()
            for collection in (f"{self._space}/pods", PODS, NODES, LEASES):
                self._api.delete(collection)

    def _owners(self) -> list[tuple[str, Object]]:
        return [(kind, owner) for kind in ("Deployment", "DaemonSet")
                for owner in self._api.items(f"{self._apps}/{kind.lower()}s")]

    def _roll_out(self) -> None:
        for quota in self._api.items(f"{self._space}/resourcequotas"):
            self._api.patch(f"{self._space}/resourcequotas/{quota['metadata']['name']}/status",
                            {"status": {"hard": quota["spec"]["hard"], "used": {"pods": "0"}}})
        wanted = {(kind, node): owner for kind, owner in self._owners() for node in (
            [SYSTEM_NODE] if kind == "Deployment" else self._nodes_for(owner))}
        for key, pod in list(self.pods.items()):
            if key not in wanted or wanted[key]["spec"]["template"] != pod.template:
                self.pods.pop(key).delete()
                if key[0] == "DaemonSet":
                    self._report_slots(pod.host, False)
        new = []
        for key in wanted.keys() - self.pods.keys():
            folder = self.cluster.folder / f"p{next(self.cluster.numbers)}"
            pod = self.pods[key] = Pod(self.cluster, wanted[key], folder, self.hosts[key[1]],
                                       next(self.cluster.pod_ips), lambda: None)
            for container in pod.containers.values():
                new.append(self.cluster.own(container))
                container.start(wait=False)
            pod.changed = self.sync
        for container in new:
            container.wait_ready(60)
        self.sync()

    def _nodes_for(self, owner: Object) -> list[str]:
        spec = owner["spec"]["template"]["spec"]
        terms = [f"{key}={value}" for key, value in spec["nodeSelector"].items()]
        if affinity := spec.get("affinity"):
            required = affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
            [term] = required["nodeSelectorTerms"]
            terms += [{"Exists": ""}[each["operator"]] + each["key"]
                      for each in term["matchExpressions"]]
        selected = self._api.items(NODES, labelSelector=",".join(terms))
        return [name for node in selected if (name := node["metadata"]["name"]) in self.hosts]

    def _report_slots(self, host: Host, offered: bool) -> None:
        if host.slots:
            self._api.patch(f"{NODES}/{host.name}/status", {"status": {
                "capacity": {SLOT: str(host.slots)},
                "allocatable": {SLOT: str(host.slots if offered else 0)}}})

    def _route_webhook(self) -> Route:
        service = self._api.get(f"{self._space}/services/cellshare")["spec"]
        [port] = [each for each in service["ports"] if each["name"] == "admission"]

        def backend() -> str | None:
            return next((pod.address(port["targetPort"]) for pod in list(self.pods.values())
                         if pod.ready and service["selector"].items()
                         <= pod.template["metadata"]["labels"].items()), None)

        return Route(service["clusterIP"], port["port"], backend)

    def _probe_webhook(self) -> str:
        return str(dry_run(self.cluster, objects.pod("probe", "invalid")))


def _counts(kind: str, pods: int, ready: int) -> Object:
    if kind == "Deployment":
        return {"replicas": pods, "updatedReplicas": pods, "readyReplicas": ready,
                "availableReplicas": ready, "unavailableReplicas": pods - ready,
                "conditions": [{"type": "Available", "status": str(ready > 0)}]}
    return {"desiredNumberScheduled": pods, "currentNumberScheduled": pods,
            "updatedNumberScheduled": pods, "numberMisscheduled": 0, "numberReady": ready,
            "numberAvailable": ready, "numberUnavailable": pods - ready}
