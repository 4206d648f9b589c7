"""An unmodified kube-controller-manager, which makes the pods of Jobs and StatefulSets."""

from pathlib import Path

from . import loopback, programs
from .loopback import HOST
from .pki import Authority
from .service import Service

# No others: with no kubelet, the node controllers would taint every node and evict its pods.
CONTROLLERS = ("job-controller", "statefulset-controller", "garbage-collector-controller",
               "resourcequota-controller")


class ControllerManager(Service):
    def __init__(self, folder: Path, kubeconfig: Path, authority: Authority) -> None:
        super().__init__(folder)
        self.selection = list(CONTROLLERS)
        self._kubeconfig = kubeconfig
        self._port = loopback.free_port()
        self._serving = authority.server(self.name)
        self._session = loopback.session(authority.certificate)

    def command(self) -> list[str]:
        return [programs.kubernetes("kube-controller-manager"), f"--kubeconfig={self._kubeconfig}",
                f"--controllers={','.join(self.selection)}", "--leader-elect=false",
                "--kube-api-qps=500", "--kube-api-burst=1000",
                f"--bind-address={HOST}", f"--secure-port={self._port}",
                f"--tls-cert-file={self._serving.certificate}",
                f"--tls-private-key-file={self._serving.key}"]

    def ready(self) -> bool:
        return loopback.answers(self._session, f"https://{HOST}:{self._port}/healthz")
