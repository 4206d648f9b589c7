"""A real kubelet, which makes this machine a node of the local cluster."""

import json

from . import loopback, programs
from .api import NODES, ApiError, Object
from .cluster import Cluster
from .loopback import HOST
from .runtime import Nested, Runtime


class Kubelet(Nested):
    """Start `runtime` first. Pods need `hostNetwork`, and the image that image.py names."""

    def __init__(self, cluster: Cluster, node_name: str) -> None:
        super().__init__(cluster.folder / "kubelet")
        self.node_name = node_name
        self.runtime = cluster.own(Runtime(cluster.folder / "containerd"))
        self._cluster = cluster
        self._health_port = loopback.free_port()
        self._session = loopback.session()
        self.config = self._config()
        cluster.own(self)

    def _config(self) -> Object:
        return {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": f"unix://{self.runtime.socket}",
            "enableServer": False,  # logs are read from their files
            "address": HOST,
            "healthzBindAddress": HOST,
            "healthzPort": self._health_port,
            "podLogsDir": str(self.folder / "pods"),
            "volumePluginDir": str(self.folder / "volume-plugins"),
            "resolvConf": "",
            # These leave the host alone.
            "cgroupRoot": self.runtime.cgroups.root,
            "enforceNodeAllocatable": [],
            "failSwapOn": False,
            "makeIPTablesUtilChains": False,
            "oomScoreAdj": 0,
            "featureGates": {"KubeletInUserNamespace": True},
            # A full disk or a busy machine evicts nothing.
            "evictionHard": {"memory.available": "0%"},
            "imageGCHighThresholdPercent": 100,
            "nodeStatusUpdateFrequency": "1s",
            "kubeAPIQPS": 500,
            "kubeAPIBurst": 500,
        }

    def command(self) -> list[str]:
        (self.folder / "config.json").write_text(json.dumps(self.config))
        return self.runtime.inside(
            programs.kubernetes("kubelet"), f"--config={self.folder}/config.json",
            f"--kubeconfig={self._cluster.kubeconfig}", f"--hostname-override={self.node_name}")

    def node(self) -> Object:
        return self._cluster.api.get(f"{NODES}/{self.node_name}")

    def ready(self) -> bool:
        if not loopback.answers(self._session, f"http://{HOST}:{self._health_port}/healthz"):
            return False
        try:
            conditions = self.node()["status"].get("conditions", [])
        except ApiError:
            return False
        return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)

    def output(self, pod: Object, container: str, restarts: int = 0) -> list[str]:
        """The lines that one run of a container has printed so far."""
        folder = "{namespace}_{name}_{uid}".format(**pod["metadata"])
        file = self.folder / "pods" / folder / container / f"{restarts}.log"
        lines = file.read_text().split("\n")[:-1] if file.exists() else []
        return [line.split(" ", 3)[3] for line in lines]  # after the time, stream and a flag
