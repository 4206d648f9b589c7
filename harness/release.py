"""The chart, installed by real Helm on a full cluster, and its pods."""

import json
import os
from pathlib import Path

from . import loopback, objects
from .admission import dry_run
from .api import Object
from .full_cluster import REGISTRY, FullCluster
from .helm import CHART, helm
from .metrics import Metrics
from .wait import until

LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kubeshare-scheduler"
PATIENCE = 120  # containers start slowly on two busy cores


def status_of(pod: Object, container: str) -> Object:
    """Empty until kubelet has reported on it."""
    statuses = pod["status"].get("containerStatuses", [])
    return next((each for each in statuses if each["name"] == container), {})


class Release:
    """A component is `scheduler` or `agent`, and has one pod."""

    def __init__(self, cluster: FullCluster, namespace: str = "cellshare") -> None:
        self.cluster = cluster
        self.namespace = namespace
        self.space = f"/api/v1/namespaces/{namespace}"
        self.apps = f"/apis/apps/v1/namespaces/{namespace}"
        self._api = cluster.api
        self._audit_start = cluster.audit_log.stat().st_size if cluster.audit_log.exists() else 0

    def helm(self, *arguments: object, values: Object | None = None) -> str:
        return helm(*arguments, f"--namespace={self.namespace}", values=values,
                    kubeconfig=self.cluster.kubeconfig)

    def apply(self, *flags: str, values: Object | None = None, chart: Path = CHART) -> None:
        """The README's command, which installs or upgrades."""
        self.helm("upgrade", "--install", "cellshare", chart, "--create-namespace",
                  f"--set=image.repository={REGISTRY}/cellshare", *flags, values=values)

    def install(self, *flags: str, values: Object | None = None, chart: Path = CHART) -> None:
        self.apply(*flags, values=values, chart=chart)
        self.wait_working()

    def uninstall(self) -> None:
        self.helm("uninstall", "cellshare", "--ignore-not-found")
        self.wait_gone()

    def wait_working(self) -> None:
        """Until what is installed, by any means, has rolled out, and admits and places GPU pods."""
        until("the pods to be current and ready", self._rolled_out, PATIENCE, self.describe)
        until("cellshare to lead", lambda: self.metrics().total("cellshare_leader") == 1, PATIENCE,
              self.describe)
        until("the webhook to answer", lambda: "denied the request" in self._probe_webhook(),
              PATIENCE, self._probe_webhook)

    def wait_gone(self) -> None:
        until("the pods to end", lambda: not self._api.items(f"{self.space}/pods"), PATIENCE,
              self.describe)
        until("the webhook to be gone", lambda: "webhook" not in self._probe_webhook())

    def pods(self, component: str) -> list[Object]:
        """Without those that are being deleted."""
        found = self._api.items(f"{self.space}/pods",
                                labelSelector=f"app.kubernetes.io/component={component}")
        return [each for each in found if "deletionTimestamp" not in each["metadata"]]

    def pod(self, component: str) -> Object:
        [found] = self.pods(component)
        return found

    def signal(self, component: str, container: str, number: int) -> None:
        """Kubelet soon restarts one that is killed. One that is stopped hangs, and fails probes."""
        os.kill(self.cluster.node.pid(status_of(self.pod(component), container)), number)

    def log(self, component: str, container: str) -> str:
        return self._log(self.pod(component), container)

    def metrics(self, component: str = "scheduler") -> Metrics:
        pod = self.pod(component)
        [port] = [each["containerPort"] for each in pod["spec"]["containers"][0]["ports"]
                  if each["name"] == "metrics"]
        with loopback.session() as client:
            return Metrics(
                client.get(f"http://{pod['status']['podIP']}:{port}/metrics", timeout=30).text)

    def requests(self) -> list[Object]:
        """The audit events of the requests of this namespace's service accounts.

        By UID, since a container of an earlier release can outlive its pod and its account.
        """
        accounts = {each["metadata"]["uid"]
                    for each in self._api.items(f"{self.space}/serviceaccounts")}
        text = self.cluster.audit_log.read_bytes()[self._audit_start:]
        return [event for event in map(json.loads, text.split(b"\n")[:-1])
                if event["user"].get("uid") in accounts]

    def describe(self) -> str:
        """For a failure: the warnings, and each container's state and last lines."""
        warnings = self._api.items(f"{self.space}/events",
                                   fieldSelector="type=Warning,reason!=MissingClusterDNS")
        lines = [f"{each['involvedObject']['name']}: {each['message']}" for each in warnings[-8:]]
        for pod in self._api.items(f"{self.space}/pods"):
            for name in (each["name"] for each in pod["spec"]["containers"]):
                lines.append(f"{pod['metadata']['name']}/{name}: "
                             f"{status_of(pod, name).get('state', pod['status'])}")
                lines += self._log(pod, name).splitlines()[-10:]
        return "\n".join(lines)

    def _log(self, pod: Object, container: str) -> str:
        restarts = status_of(pod, container).get("restartCount", 0)
        return "\n".join(self.cluster.node.kubelet.output(pod, container, restarts))

    def _rolled_out(self) -> bool:
        owners = self._api.items(f"{self.apps}/deployments") + self._api.items(
            f"{self.apps}/daemonsets")
        for owner in owners:
            status = owner["status"]
            if "replicas" in owner["spec"]:
                wanted = owner["spec"]["replicas"]
                counts = ["replicas", "updatedReplicas", "readyReplicas"]
            else:
                wanted = status["desiredNumberScheduled"]
                counts = ["currentNumberScheduled", "updatedNumberScheduled", "numberReady"]
            # A status can be from before a pod was deleted, so the pods are read as well.
            pods = self.pods(owner["metadata"]["labels"]["app.kubernetes.io/component"])
            if not (status.get("observedGeneration") == owner["metadata"]["generation"]
                    and all(status.get(count, 0) == wanted for count in counts)
                    and len(pods) == wanted
                    and all(status_of(pod, each["name"]).get("ready")
                            for pod in pods for each in pod["spec"]["containers"])):
                return False
        return bool(owners)

    def _probe_webhook(self) -> str:
        return str(dry_run(self.cluster, objects.pod("probe", "invalid")))
