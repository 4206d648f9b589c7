"""An unmodified kube-scheduler."""

from pathlib import Path

import requests

from . import loopback, programs
from .loopback import HOST
from .pki import Authority
from .service import Service


class Scheduler(Service):
    """`config` is the text of a KubeSchedulerConfiguration, and may be changed between starts."""

    def __init__(self, folder: Path, config: str, authority: Authority) -> None:
        super().__init__(folder)
        self.config = config
        self._port = loopback.free_port()
        self._serving = authority.server(self.name)
        self._session = loopback.session(authority.certificate)

    def command(self) -> list[str]:
        (self.folder / "config.yaml").write_text(self.config)
        return [programs.kubernetes("kube-scheduler"), "--config=config.yaml",
                f"--bind-address={HOST}", f"--secure-port={self._port}",
                f"--tls-cert-file={self._serving.certificate}",
                f"--tls-private-key-file={self._serving.key}"]

    def ready(self) -> bool:
        try:
            reply = self._session.get(f"https://{HOST}:{self._port}/readyz", timeout=5)
        except requests.RequestException:
            return False
        return reply.status_code in (200, 404)  # Kubernetes 1.30 has no such check
