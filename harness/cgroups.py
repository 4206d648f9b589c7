"""A tree of control groups for one node, so that its pods' paths are as on a real one."""

import contextlib
import os
from pathlib import Path

from .wait import ClusterError

MOUNT = Path("/sys/fs/cgroup")


class Cgroups:
    def __init__(self, name: str) -> None:
        self.root = f"/{name}"
        self._unified = (MOUNT / "cgroup.controllers").exists()
        hierarchies = [MOUNT] if self._unified else [
            procs.parent for procs in MOUNT.glob("*/cgroup.procs")]
        self._trees = sorted({hierarchy.resolve() / name for hierarchy in hierarchies})

    def create(self) -> None:
        if self._unified:
            # Kubelet wants every controller; runc would turn them on with the first container.
            for controller in (MOUNT / "cgroup.controllers").read_text().split():
                with contextlib.suppress(OSError):
                    (MOUNT / "cgroup.subtree_control").write_text(f"+{controller}")
        for tree in self._trees:
            tree.mkdir(exist_ok=True)

    def remove(self) -> None:
        """Once their processes have ended."""
        for tree in self._trees:
            for folder, _, _ in os.walk(tree, topdown=False):
                with contextlib.suppress(OSError):
                    os.rmdir(folder)

    def host_pids(self) -> set[int]:
        """Of every container's processes."""
        found: set[int] = set()
        for tree in self._trees[:1]:
            for folder, _, _ in os.walk(tree):
                with contextlib.suppress(OSError):  # kubelet removes them meanwhile
                    found.update(map(int, Path(folder, "cgroup.procs").read_text().split()))
        return found

    def host_pid(self, container_id: str) -> int:
        """Of the container's first process, as a GPU driver would report it."""
        for tree in self._trees:
            for procs in tree.glob(f"**/{container_id}/cgroup.procs"):
                if pids := procs.read_text().split():
                    return min(map(int, pids))
        raise ClusterError(f"the container {container_id} is not running")
