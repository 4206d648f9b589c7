"""A real containerd, in mount and PID namespaces that end with it."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

from . import cgroups, programs
from .api import Object
from .image import IMAGE, write_image
from .service import Service
from .wait import ClusterError

_UNSHARE = ["--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]

_CONFIG = """
version = 2
root = "{folder}/root"
state = "{folder}/state"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[grpc]
address = "{socket}"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{image}"
restrict_oom_score_adj = true
disable_apparmor = true
enable_cdi = {cdi}
containerd.snapshotter = "{snapshotter}"
cni.conf_dir = "{folder}/cni"
cni.bin_dir = "/usr/lib/cni"
"""


def why_no_containers() -> str | None:
    """What keeps this machine from running containers, as far as a quick look can tell."""
    if os.geteuid() != 0:
        return "kubelet and containerd need root"
    trial = subprocess.run([programs.system("unshare"), *_UNSHARE, "true"],
                           capture_output=True, text=True)
    if trial.returncode != 0:
        return f"namespaces cannot be made, as in an unprivileged container: {trial.stderr.strip()}"
    if not os.access(cgroups.MOUNT, os.W_OK):
        return f"{cgroups.MOUNT} is read-only, as in an unprivileged container"
    return None


class Nested(Service):
    """A service whose process is the child of one that makes or enters namespaces."""

    def children(self) -> list[int]:
        if not self.running:
            return []
        listed = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text()
        return [int(pid) for pid in listed.split()]

    def kill(self) -> None:
        # The child first, so that it is gone on return.
        for child in self.children():
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
            self.wait_exit()
        super().kill()


class Runtime(Nested):
    """Killing it is a power cut: every container, and whatever entered its namespaces, ends.

    CDI is on, as in containerd 2, unless `cdi` is false at the start.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.cgroups = cgroups.Cgroups(folder.parent.name)
        self.socket = folder / "grpc.sock"
        self.kubelet_dir = folder / "kubelet"  # /var/lib/kubelet, inside
        self.cdi_dir = folder / "cdi"  # /var/run/cdi
        self.static_cdi_dir = folder / "etc/cdi"  # /etc/cdi
        for each in (self.kubelet_dir, self.cdi_dir, self.static_cdi_dir):
            each.mkdir(parents=True)
        self.cdi = True
        self.snapshotter = "native"  # works on any file system
        # Never run while pods use the host's network; but a node without one is not ready.
        self.cni_plugin: Object = {"type": "loopback"}
        self.more_config = ""
        self.config_file = folder / "containerd.toml"
        # Where containerd finds its own shim, rather than that of another version.
        self.environment["PATH"] = f"{Path(programs.containerd()).parent}:{os.environ['PATH']}"
        (folder / "cni").mkdir()
        write_image(folder / "image.tar")

    def command(self) -> list[str]:
        self.config_file.write_text(_CONFIG.format(
            folder=self.folder, socket=self.socket, image=IMAGE, cdi=json.dumps(self.cdi),
            snapshotter=self.snapshotter) + self.more_config)
        (self.folder / "cni/pods.conflist").write_text(json.dumps(
            {"cniVersion": "0.4.0", "name": "pods", "plugins": [self.cni_plugin]}))
        return [programs.system("unshare"), *_UNSHARE,
                str(Path(__file__).with_name("sandbox.sh")), str(self.folder)]

    def ready(self) -> bool:
        return self.socket.exists() and self._ctr("version").returncode == 0

    def start(self, wait: bool = True) -> None:
        """Always waits, in order to load the image."""
        if reason := why_no_containers():
            raise ClusterError(f"containers cannot run here: {reason}")
        self.cgroups.create()
        super().start()
        self.load(self.folder / "image.tar")

    def load(self, archive: Path) -> None:
        self._images("import", "--local", f"--snapshotter={self.snapshotter}", str(archive))

    def tag(self, image: str, name: str) -> None:
        self._images("tag", "--force", image, name)

    def _images(self, *arguments: str) -> None:
        done = self._ctr("images", *arguments)
        if done.returncode != 0:
            raise ClusterError(f"containerd cannot {arguments[0]} an image: {done.stderr}")

    def kill(self) -> None:
        super().kill()
        self.cgroups.remove()
        shutil.rmtree(self.folder / "state", ignore_errors=True)
        self.socket.unlink(missing_ok=True)

    def inside(self, *command: str) -> list[str]:
        return [programs.system("nsenter"), f"--target={self.children()[0]}", "--mount", "--pid",
                programs.system("setpriv"), "--pdeathsig=KILL", *command]

    def _ctr(self, *arguments: str) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(
            self.inside(programs.containerd("ctr"), f"--address={self.socket}",
                        "--namespace=k8s.io", *arguments),
            capture_output=True, text=True, timeout=300)
