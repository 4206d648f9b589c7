"""An unmodified kube-proxy. Only for a cluster with a network namespace of its own."""

import json
from pathlib import Path

from . import loopback, programs
from .loopback import HOST
from .network import POD_RANGE
from .runtime import Nested, Runtime


class KubeProxy(Nested):
    """Runs in the runtime's namespaces, where the host's kernel settings are read-only."""

    def __init__(self, folder: Path, runtime: Runtime, node_name: str, kubeconfig: Path) -> None:
        super().__init__(folder)
        self._runtime = runtime
        self._health = f"{HOST}:{loopback.free_port()}"
        self._session = loopback.session()
        (folder / "config.json").write_text(json.dumps({
            "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
            "kind": "KubeProxyConfiguration",
            "clientConnection": {"kubeconfig": str(kubeconfig)},
            "hostnameOverride": node_name,
            "clusterCIDR": POD_RANGE,
            "healthzBindAddress": self._health,
            "mode": "iptables",
            "iptables": {"minSyncPeriod": "100ms", "localhostNodePorts": False},
            # These leave the host alone.
            "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s",
                          "tcpCloseWaitTimeout": "0s"},
            "oomScoreAdj": 0}))

    def command(self) -> list[str]:
        return self._runtime.inside(programs.kubernetes("kube-proxy"),
                                    f"--config={self.folder}/config.json")

    def ready(self) -> bool:
        return loopback.answers(self._session, f"http://{self._health}/healthz")
