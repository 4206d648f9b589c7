"""Where the programs of the local cluster are."""

import os
import shutil
from pathlib import Path

from .wait import ClusterError

ROOT = Path(__file__).resolve().parents[1]


def cellshare() -> str:
    path = Path(os.environ.get("CELLSHARE_BIN", ROOT / "build/cellshare")).resolve()
    if not path.is_file():
        raise ClusterError(f"{path} does not exist; run ./dev build")
    return str(path)


def kubernetes(name: str) -> str:
    """From $CELLSHARE_KUBE_BIN, which ./dev sets, or else from where ./dev installs it."""
    if folder := os.environ.get("CELLSHARE_KUBE_BIN"):
        found = list(Path(folder).glob(name))
    else:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        found = list(cache.glob(f"cellshare/kubernetes-*/bin/{name}"))
    if not found:
        raise ClusterError(f"{name} is not installed; ./dev demo and ./dev test install it")
    return str(max(found))


def system(name: str) -> str:
    # Debian's own first: a conda environment on the PATH may hold another version.
    path = shutil.which(name, path=os.defpath) or shutil.which(name)
    if path is None:
        raise ClusterError(f"{name} is not installed; ./dev demo and ./dev test install it")
    return path
