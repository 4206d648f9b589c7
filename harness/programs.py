"""Where the programs of the local cluster are, and running one to its end."""

import os
import shutil
import subprocess
from pathlib import Path

from .wait import ClusterError

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cellshare"


def cellshare() -> str:
    path = Path(os.environ.get("CELLSHARE_BIN", ROOT / "build/cellshare")).resolve()
    if not path.is_file():
        raise ClusterError(f"{path} does not exist; run ./dev build")
    return str(path)


def _fetched(name: str, variable: str, folders: str) -> str:
    """From the folder in the variable, which ./dev sets, or else from where ./dev installs it."""
    if folder := os.environ.get(variable):
        found = list(Path(folder).resolve().glob(name))
    else:
        found = list(CACHE.glob(f"{folders}/{name}"))
    if not found:
        raise ClusterError(f"{name} is not in {folder}, which {variable} names" if folder else
                           f"{name} is not installed; ./dev test installs it")
    return str(max(found))


def kubernetes(name: str) -> str:
    return _fetched(name, "CELLSHARE_KUBE_BIN", "kubernetes-*/bin")


def containerd(name: str = "containerd") -> str:
    return _fetched(name, "CELLSHARE_CONTAINERD_BIN", "containerd-*/usr/bin")


def system(name: str) -> str:
    # Debian's own first: a conda environment on the PATH may hold another version.
    path = shutil.which(name, path=f"{os.defpath}:/usr/sbin") or shutil.which(name)
    if path is None:
        raise ClusterError(f"{name} is not installed; ./dev demo and ./dev test install it")
    return path


def run(*command: object, environment: dict[str, str] | None = None) -> str:
    """Its output. `environment` replaces this process's."""
    words = [str(word) for word in command]
    done = subprocess.run(words, env=environment, stdin=subprocess.DEVNULL, capture_output=True,
                          text=True, timeout=900)
    if done.returncode != 0:
        raise ClusterError(f"{' '.join(words)} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout
