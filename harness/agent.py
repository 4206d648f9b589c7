"""`cellshare-agent`, as a service of the local cluster."""

from pathlib import Path

from . import loopback, programs
from .loopback import HOST
from .metrics import Metrics
from .service import Service
from .wait import ClusterError


def agent_program() -> str:
    path = Path(programs.cellshare()).with_name("cellshare-agent")
    if not path.is_file():
        raise ClusterError(f"{path} does not exist; run ./dev build")
    return str(path)


class Agent(Service):
    def __init__(self, folder: Path, node_name: str, kubeconfig: Path, kubelet_dir: Path) -> None:
        super().__init__(folder)
        self.node_name = node_name
        self.kubeconfig = kubeconfig
        self.kubelet_dir = kubelet_dir
        self.state_dir = folder / "state"
        self.address = f"{HOST}:{loopback.free_port()}"
        self._session = loopback.session()

    def command(self) -> list[str]:
        return [agent_program(), "--node-name", self.node_name, "--listen", self.address,
                "--kubeconfig", str(self.kubeconfig), "--kubelet-dir", str(self.kubelet_dir),
                "--state-dir", str(self.state_dir)]

    def ready(self) -> bool:
        return loopback.answers(self._session, f"http://{self.address}/readyz")

    def metrics(self) -> Metrics:
        reply = self._session.get(f"http://{self.address}/metrics", timeout=30)
        reply.raise_for_status()
        return Metrics(reply.text)
