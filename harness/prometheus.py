"""A real Prometheus that scrapes one exporter."""

import json
from pathlib import Path

import bcrypt
import requests

from . import loopback, programs
from .api import Object
from .loopback import HOST
from .pki import Authority
from .service import Service


class Prometheus(Service):
    """With an authority it serves TLS, and with a login (user, password) it demands that."""

    def __init__(self, folder: Path, target: str, authority: Authority | None = None,
                 login: tuple[str, str] | None = None, prefix: str = "",
                 host: str = HOST) -> None:
        super().__init__(folder)
        self._address = f"{host}:{loopback.free_port()}"
        self.url = f"{'https' if authority else 'http'}://{self._address}{prefix}"
        self._session = loopback.session(authority.certificate if authority else None)
        self._session.auth = login

        web: Object = {}
        if authority:
            pair = authority.server(self.name)
            web["tls_server_config"] = {"cert_file": str(pair.certificate),
                                        "key_file": str(pair.key)}
        if login:
            hashed = bcrypt.hashpw(login[1].encode(), bcrypt.gensalt(4))
            web["basic_auth_users"] = {login[0]: hashed.decode()}
        (folder / "web.yml").write_text(json.dumps(web))
        (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [{
            "job_name": "gpus",
            "scrape_interval": "200ms",
            "honor_labels": True,  # one exporter plays every node's
            "static_configs": [{"targets": [target]}],
        }]}))

    def command(self) -> list[str]:
        return [programs.system("prometheus"), "--config.file=prometheus.yml",
                "--web.config.file=web.yml", "--storage.tsdb.path=data",
                f"--web.listen-address={self._address}", f"--web.external-url={self.url}"]

    def query(self, promql: str) -> list[Object]:
        reply = self._session.get(f"{self.url}/api/v1/query", params={"query": promql}, timeout=10)
        reply.raise_for_status()
        return list(reply.json()["data"]["result"])

    def ready(self) -> bool:
        """Only once it scrapes, which begins some five seconds after it first answers."""
        try:
            return bool(self.query("max_over_time(up[1s]) == 1"))
        except requests.RequestException:
            return False
