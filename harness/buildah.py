"""The chart's two images, built without Docker or a registry, and kept beside the programs."""

import hashlib
import io
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

from . import programs
from .wait import ClusterError

CONTAINERFILE = programs.ROOT / "Containerfile"
BASE = "docker.io/library/debian:12-slim"
BASE_FILES = programs.CACHE / "debian-12.tar"  # from mmdebstrap


class _Buildah:
    """With a store of its own in `folder`, in which Debian's own packages make up the base."""

    def __init__(self, folder: Path) -> None:
        if not BASE_FILES.exists():
            raise ClusterError(f"{BASE_FILES} does not exist; ./dev test install makes it")
        self.folder = folder
        base = self("from", "scratch")
        self("add", base, BASE_FILES, "/")
        self("config", "--env=PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
             base)
        self("commit", "--rm", base, BASE)

    def __call__(self, *arguments: object) -> str:
        # In a mount namespace, so that even a killed build leaves no mount behind.
        return programs.run(
            programs.system("unshare"), "--mount", programs.system("buildah"),
            f"--root={self.folder}/root", f"--runroot={self.folder}/run", "--storage-driver=vfs",
            *arguments).strip()


def _archive(kind: str, name: str, inputs: bytes, build: Callable[[_Buildah], object]) -> Path:
    """Built only when the inputs differ from last time."""
    folder = Path(programs.cellshare()).with_name("images")
    path = folder / f"{kind}-{hashlib.sha256(name.encode() + inputs).hexdigest()[:16]}.tar"
    if not path.exists():
        folder.mkdir(exist_ok=True)
        for stale in folder.glob(f"{kind}-*.tar"):
            stale.unlink()
        with tempfile.TemporaryDirectory(prefix="cellshare-buildah-") as work:
            buildah = _Buildah(Path(work))
            build(buildah)
            buildah("push", name, f"docker-archive:{work}/image.tar:{name}")
            Path(shutil.move(f"{work}/image.tar", folder / "draft")).rename(path)
    return path


def _programs_in(deb: Path) -> bytes:
    """Their checksums and libraries. The rest of the package does nothing in a container."""
    control = subprocess.run(["dpkg-deb", "--ctrl-tarfile", deb], check=True, capture_output=True)
    with tarfile.open(fileobj=io.BytesIO(control.stdout)) as archive:
        sums = archive.extractfile("./md5sums")
        assert sums
        lines = sorted(line for line in sums if b" usr/share/" not in line)
    return b"".join(lines) + programs.run("dpkg-deb", "--field", deb, "Depends").encode()


def cellshare_image(name: str, deb: Path) -> Path:
    """The Containerfile's last stage, with `deb` in place of what the first would compile."""
    def build(buildah: _Buildah) -> None:
        stage = buildah.folder / "stage"
        (stage / "src/build").mkdir(parents=True)
        shutil.copy(deb, stage / "src/build")
        buildah("build", "--pull-never", "--isolation=chroot", f"--build-context=build={stage}",
                f"--file={CONTAINERFILE}", f"--tag={name}", stage)

    return _archive("cellshare", name, CONTAINERFILE.read_bytes() + _programs_in(deb), build)


def kube_scheduler_image(name: str) -> Path:
    program = programs.kubernetes("kube-scheduler")

    def build(buildah: _Buildah) -> None:
        container = buildah("from", "--pull-never", BASE)
        buildah("copy", container, program, "/usr/local/bin/")
        buildah("commit", "--rm", container, name)

    return _archive("kube-scheduler", name, program.encode(), build)
