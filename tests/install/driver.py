"""Installs stand-in GPUs and their driver on the node, at the paths that real ones have."""

import os
import shutil
import stat
import sysconfig

from tests.node.gpu_node import MAJOR, nvml_folder
from tests.node.machines import AmdMachine, NvidiaMachine
from tests.node.toolkit import VERSION

LIBRARIES = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}"


class Driver:
    def __init__(self, node):
        self._node = node
        self._sys = node.machine_file.with_name("sys")
        self._files = []
        self._mounts = []

    def install_nvidia(self, gpus, libraries=LIBRARIES, dev="/dev"):
        machine = NvidiaMachine(self._node.machine_file, self._node.name, gpus)
        self._make_devices(machine, dev)
        self.put(f"{libraries}/libnvidia-ml.so.1",
                 (nvml_folder() / "libnvidia-ml.so.1").read_bytes())
        return machine

    def install_cuda(self, libraries=LIBRARIES):
        """Returns the library's path."""
        library = f"{libraries}/libcuda.so.{VERSION}"
        self.put(library, (nvml_folder().with_name("visible-cuda") / "libcuda.so.1").read_bytes())
        self._new(f"{libraries}/libcuda.so.1").symlink_to(f"libcuda.so.{VERSION}")
        return library

    def install_amd(self, gpus):
        """Before the agent starts, since its /sys does not follow later mounts."""
        machine = AmdMachine(self._sys, gpus)
        self._make_devices(machine, "/dev")
        for part in ("class", "bus"):
            self._node.run("mount", "--bind", f"{self._sys}/{part}", f"/sys/{part}")
            self._mounts.append(f"/sys/{part}")
        return machine

    def put(self, path, content):
        """Any other file of the node's, such as a CDI spec, for as long as the test lasts."""
        draft = self._new(path).with_name(".draft")
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(self._node.path(path))  # whole, since an agent may be looking for it

    def remove(self):
        for file in self._files:
            file.unlink(missing_ok=True)
        for path in self._mounts:
            self._node.run("umount", "--lazy", path)
        self._node.machine_file.unlink(missing_ok=True)
        shutil.rmtree(self._sys, ignore_errors=True)

    def _make_devices(self, machine, dev):
        for minor, name in enumerate(machine.device_files()):
            file = self._new(f"{dev}/{name}")
            os.mknod(file, stat.S_IFCHR, os.makedev(MAJOR, minor))
            file.chmod(0o666)

    def _new(self, path):
        file = self._node.path(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        self._files.append(file)
        return file
