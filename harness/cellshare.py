"""`cellshare serve`, as a service of the local cluster."""

import subprocess
from pathlib import Path
from typing import Any

from . import loopback, programs
from .api import Object
from .loopback import HOST
from .metrics import Metrics
from .service import Service
from .wait import ClusterError, until


class Cellshare(Service):
    def __init__(self, folder: Path, kubeconfig: Path | None) -> None:
        super().__init__(folder)
        self.kubeconfig = kubeconfig
        self.port = loopback.free_port()
        self.status_port = loopback.free_port()
        self.url = f"http://{HOST}:{self.port}"
        self.status_url = f"http://{HOST}:{self.status_port}"
        self.session = loopback.session()

    def command(self) -> list[str]:
        access = ["--kubeconfig", str(self.kubeconfig)] if self.kubeconfig else []
        return [programs.cellshare(), "serve", *access, "--listen", f"{HOST}:{self.port}",
                "--status-listen", f"{HOST}:{self.status_port}"]

    def ready(self) -> bool:
        return loopback.answers(self.session, f"{self.url}/readyz")

    def alive(self) -> bool:
        return loopback.answers(self.session, f"{self.url}/healthz")

    def scheduler_config(self, kubeconfig: Path) -> str:
        """What `cellshare scheduler-config` prints for a kube-scheduler that calls this server."""
        return subprocess.run(
            [programs.cellshare(), "scheduler-config", "--url", self.url,
             "--kubeconfig", str(kubeconfig)],
            check=True, stdout=subprocess.PIPE, text=True).stdout

    def call(self, verb: str, body: Object) -> Any:
        """Calls an extender verb as kube-scheduler would. Safe from several threads."""
        with loopback.session() as client:
            reply = client.post(f"{self.url}/{verb}", json=body, timeout=60)
        if reply.status_code != 200:
            raise ClusterError(f"{verb}: {reply.status_code} {reply.text}")
        return reply.json()

    def metrics(self) -> Metrics:
        reply = self.session.get(f"{self.status_url}/metrics", timeout=30)
        reply.raise_for_status()
        return Metrics(reply.text)

    def metric(self, name: str, /, **labels: object) -> float | None:
        """The sum of `cellshare_<name>` over the series that have the labels."""
        return self.metrics().total(f"cellshare_{name}", **labels)

    def wait_metric(self, name: str, value: float | None, /, **labels: object) -> None:
        until(f"cellshare_{name}{labels or ''} to be {value}",
              lambda: self.metric(name, **labels) == value,
              detail=lambda: self.metric(name, **labels))
