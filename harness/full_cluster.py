"""A cluster of one real node, with all that the chart's pods need. It has no DNS. Needs root.

    network, images = Network(), build_images()
    with network.entered(), FullCluster(network, images) as cluster:
        cluster.start()
        Release(cluster).install()
"""

import json
import os
from pathlib import Path

from . import buildah, package, programs
from .api import ApiError
from .cluster import Cluster
from .full_node import FullNode
from .loopback import HOST
from .network import API_SERVICE_IP, NODE_IP, Network
from .runtime import why_no_containers
from .wait import ClusterError, until

NODE = "gpu"
REGISTRY = "localhost"

_STOCK_SCHEDULER = {"apiVersion": "kubescheduler.config.k8s.io/v1",
                    "kind": "KubeSchedulerConfiguration", "leaderElection": {"leaderElect": False}}


def build_images() -> list[Path]:
    """Before entering the cluster's network, since the Containerfile installs packages."""
    if reason := why_no_containers():
        raise ClusterError(f"containers cannot run here: {reason}")
    deb = package.deb()
    version = programs.run("dpkg-deb", "--field", deb, "Version").strip()
    kubernetes = programs.run(programs.kubernetes("kube-scheduler"), "--version").split()[-1]
    return [buildah.cellshare_image(f"{REGISTRY}/cellshare:{version}", deb),
            buildah.kube_scheduler_image(f"registry.k8s.io/kube-scheduler:{kubernetes}")]


class FullCluster(Cluster):
    """Use it only while its network is entered. What service accounts ask is in `audit_log`."""

    def __init__(self, network: Network, images: list[Path]) -> None:
        if not network.is_entered():
            raise ClusterError("kube-proxy would change this machine's own network")
        super().__init__()
        self.network = network
        self.audit_log = self.apiserver.folder / "audit.log"
        try:
            self._configure_control_plane()
            self.node = FullNode(self, NODE, images)
        except BaseException:
            self.close()
            raise

    def _configure_control_plane(self) -> None:
        (self.apiserver.folder / "audit.json").write_text(json.dumps({
            "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
            "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}]}))
        self.apiserver.serving = self.authority.server("kubernetes", HOST, NODE_IP, API_SERVICE_IP)
        self.apiserver.settings.update({
            "bind-address": "0.0.0.0", "advertise-address": NODE_IP,
            "endpoint-reconciler-type": "lease", "allow-privileged": "true",
            "kubelet-preferred-address-types": "InternalIP",
            "disable-admission-plugins": "TaintNodesByCondition",
            "audit-policy-file": "audit.json", "audit-log-path": str(self.audit_log)})
        # Simulated nodes may stand beside the real one, and these would taint them.
        self.controllers.selection = ["*", "-node-lifecycle-controller"]
        self.controllers.flags = [f"--root-ca-file={self.authority.certificate}"]
        self.scheduler.config = json.dumps(
            {**_STOCK_SCHEDULER, "clientConnection": {"kubeconfig": str(self.kubeconfig)}})

    def start(self, prometheus: bool = False) -> None:
        """Everything but cellshare, which is for the chart to run."""
        if prometheus:
            self.prometheus.start(wait=False)
        self.etcd.start()
        self.apiserver.start(wait=False)
        self.node.start_runtime()
        self.apiserver.wait_ready()
        self.controllers.start(wait=False)
        self.scheduler.start(wait=False)
        self.node.start()
        self.scheduler.wait_ready()
        until("the controllers to work", self._has_accounts, 120, self.controllers.log_tail)

    def _has_accounts(self) -> bool:
        try:
            return bool(self.api.get("/api/v1/namespaces/default/serviceaccounts/default"))
        except ApiError:
            return False

    @property
    def environment(self) -> dict[str, str]:
        """A user's, with kubectl on the path and this as the only cluster."""
        return {"KUBECONFIG": str(self.kubeconfig), "HOME": str(self.folder),
                "PATH": f"{Path(programs.kubernetes('kubectl')).parent}:{os.defpath}"}

    def kubectl(self, *arguments: object) -> str:
        return programs.run("kubectl", *arguments, environment=self.environment)
