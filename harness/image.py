"""A container image of busybox alone, made without a registry."""

import hashlib
import io
import json
import platform
import subprocess
import tarfile
from pathlib import Path

from . import programs

IMAGE = "localhost/busybox:local"
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def _add_file(archive: tarfile.TarFile, name: str, content: bytes) -> None:
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode = len(content), 0o755
    archive.addfile(entry, io.BytesIO(content))


def _layer(scripts: dict[str, str]) -> bytes:
    busybox = programs.system("busybox")
    commands = subprocess.run([busybox, "--list"], check=True, capture_output=True, text=True)
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        _add_file(archive, "bin/busybox", Path(busybox).read_bytes())
        for command in sorted(set(commands.stdout.split()) - {"busybox"}):
            link = tarfile.TarInfo(f"bin/{command}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            archive.addfile(link)
        for path, text in scripts.items():
            _add_file(archive, path, f"#!/bin/sh\n{text}\n".encode())
    return layer.getvalue()


def write_image(path: Path, name: str = IMAGE, command: str = "trap exit TERM; sleep 86400 & wait",
                scripts: dict[str, str] | None = None) -> None:
    """As `docker save` would. By default its own command sleeps, and so can hold a pod open."""
    layer = _layer(scripts or {})
    config = {
        "architecture": _ARCHITECTURES.get(platform.machine(), platform.machine()),
        "os": "linux",
        "config": {"Env": ["PATH=/bin"], "Cmd": ["sh", "-c", command]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    with tarfile.open(path, "w") as archive:
        _add_file(archive, "layer.tar", layer)
        _add_file(archive, "config.json", json.dumps(config).encode())
        _add_file(archive, "manifest.json", json.dumps(manifest).encode())
