"""etcd and kube-apiserver."""

import json
import secrets
from pathlib import Path

from . import loopback, programs
from .api import Api, Object
from .loopback import HOST
from .pki import Authority
from .service import Service


class Etcd(Service):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.url = f"http://{HOST}:{loopback.free_port()}"
        self._peer_url = f"http://{HOST}:{loopback.free_port()}"

    def command(self) -> list[str]:
        return [programs.system("etcd"), "--data-dir=data", "--unsafe-no-fsync", "--logger=zap",
                f"--listen-client-urls={self.url}", f"--advertise-client-urls={self.url}",
                f"--listen-peer-urls={self._peer_url}",
                f"--initial-advertise-peer-urls={self._peer_url}",
                f"--initial-cluster=default={self._peer_url}",
                # A lone member still waits out one election before it serves.
                "--heartbeat-interval=20", "--election-timeout=200"]

    def ready(self) -> bool:
        return loopback.answers(loopback.session(), f"{self.url}/health")


class ApiServer(Service):
    """`settings` are the flags that a cluster may want otherwise."""

    def __init__(self, folder: Path, etcd: Etcd, authority: Authority) -> None:
        super().__init__(folder)
        self.port = loopback.free_port()
        self.url = f"https://{HOST}:{self.port}"
        self.token = secrets.token_hex(16)
        self.api = Api(self.url, authority.certificate, self.token)
        self._etcd = etcd
        self._ca = authority.certificate
        self.serving = authority.server("kube-apiserver")
        self._signing = authority.server("service-accounts")
        self.settings = {
            "bind-address": HOST, "advertise-address": HOST, "endpoint-reconciler-type": "none",
            # No controller runs that would make service accounts or lift the not-ready taint.
            "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition"}
        (folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self.kubeconfig = self.write_kubeconfig(folder / "kubeconfig")

    def write_kubeconfig(self, path: Path, user: Object | None = None,
                         cluster: Object | None = None) -> Path:
        """The administrator's, unless `user` replaces its credentials or `cluster` some fields."""
        cluster = {"server": self.url, "certificate-authority": str(self._ca), **(cluster or {})}
        path.write_text(json.dumps({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "local",
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "local", "user": {"token": self.token} if user is None else user}],
        }, indent=2))
        return path

    def command(self) -> list[str]:
        return [programs.kubernetes("kube-apiserver"), f"--etcd-servers={self._etcd.url}",
                f"--secure-port={self.port}", "--cert-dir=.",
                f"--tls-cert-file={self.serving.certificate}",
                f"--tls-private-key-file={self.serving.key}", f"--client-ca-file={self._ca}",
                "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
                f"--service-account-issuer={self.url}",
                f"--service-account-key-file={self._signing.certificate}",
                f"--service-account-signing-key-file={self._signing.key}",
                "--service-cluster-ip-range=10.96.0.0/24",
                *(f"--{name}={value}" for name, value in self.settings.items())]

    def ready(self) -> bool:
        return all(loopback.answers(self.api.session, self.url + path)
                   for path in ("/readyz", "/api/v1/namespaces/default"))
