"""A throwaway certificate authority."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import programs
from .loopback import HOST


@dataclass(frozen=True)
class KeyPair:
    certificate: Path
    key: Path


class Authority:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._root = self._issue("ca", "/CN=cellshare local CA", [])
        self.certificate = self._root.certificate

    def server(self, name: str, *addresses: str) -> KeyPair:
        names = ",".join(f"IP:{address}" for address in addresses or [HOST])
        return self._leaf(name, f"/CN={name}", "extendedKeyUsage=serverAuth",
                          f"subjectAltName={names}")

    def client(self, user: str, group: str) -> KeyPair:
        return self._leaf(user, f"/CN={user}/O={group}", "extendedKeyUsage=clientAuth")

    def _leaf(self, name: str, subject: str, *extensions: str) -> KeyPair:
        options = ["-CA", str(self._root.certificate), "-CAkey", str(self._root.key)]
        for extension in ("basicConstraints=critical,CA:FALSE", *extensions):
            options += ["-addext", extension]
        return self._issue(name, subject, options)

    def _issue(self, name: str, subject: str, options: list[str]) -> KeyPair:
        pair = KeyPair(self._folder / f"{name}.crt", self._folder / f"{name}.key")
        subprocess.run(
            [programs.system("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt",
             "ec_paramgen_curve:P-256", "-noenc", "-days", "7", "-subj", subject,
             "-keyout", str(pair.key), "-out", str(pair.certificate), *options],
            check=True, capture_output=True)
        return pair
