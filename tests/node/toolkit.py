"""What NVIDIA's driver and toolkit leave on a node, and a runtime that says it is CRI-O."""

import contextlib
import shutil
from concurrent.futures import ThreadPoolExecutor

import grpc
import yaml

from tests.node.gpu_node import nvml_folder
from tests.node.vendor_plugin import field

VERSION = "550.54.15"  # the stand-in's
LIBRARIES = "/usr/lib/x86_64-linux-gnu"

# As nvidia-cdi-hook does, it reads the container's state and makes a link in its root.
HOOK = """#!/bin/sh
root=$(sed 's/.*"bundle":"\\([^"]*\\)".*/\\1/')/rootfs
ln -s "${3%%::*}" "$root${3##*::}"
"""


def install_driver(node, version=VERSION, below="driver-root" + LIBRARIES):
    """Returns the libraries' folder. Its libcuda holds the version as text."""
    folder = node.folder / below
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    shutil.copy(nvml_folder() / "libnvidia-ml.so.1", folder)
    (folder / f"libcuda.so.{version}").write_text(f"libcuda {version}\n")
    (folder / "libcuda.so.1").symlink_to(f"libcuda.so.{version}")
    node.agent.flags = [f"--nvml-dir={folder}" if each.startswith("--nvml-dir") else each
                        for each in node.agent.flags]
    return folder


def write_spec(node, libraries, kind, version=VERSION):
    """In the shape that `nvidia-ctk cdi generate` gives it, with every GPU in the device `all`."""
    hook = node.folder / "nvidia-cdi-hook"
    hook.write_text(HOOK)
    hook.chmod(0o755)
    cuda = f"libcuda.so.{version}"

    def nodes(names):
        return [{"path": f"/dev/{name}", "hostPath": f"{node.folder}/dev/{name}"} for name in names]

    (node.kubelet.runtime.cdi_dir / f"{kind.replace('/', '-')}.yaml").write_text(yaml.safe_dump({
        "cdiVersion": "0.5.0", "kind": kind,
        "devices": [{"name": "all",
                     "containerEdits": {"deviceNodes": nodes(node.machine.device_files())}}],
        "containerEdits": {
            "deviceNodes": nodes(["nvidiactl", "nvidia-uvm"]),
            "env": ["NVIDIA_VISIBLE_DEVICES=void"],
            "hooks": [{"hookName": "createContainer", "path": str(hook),
                       "env": ["NVIDIA_CTK_DEBUG=false"],
                       "args": ["nvidia-cdi-hook", "create-symlinks", "--link",
                                f"{cuda}::{LIBRARIES}/libcuda.so.1"]}],
            "mounts": [{"hostPath": str(libraries / cuda), "containerPath": f"{LIBRARIES}/{cuda}",
                        "options": ["ro", "nosuid", "nodev", "rbind", "rprivate"]}]}},
        explicit_start=True))


@contextlib.contextmanager
def answering_as_crio(socket):
    version = grpc.unary_unary_rpc_method_handler(lambda request, context: field(2, "cri-o"))
    server = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler(
        "runtime.v1.RuntimeService", {"Version": version})])
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    try:
        yield
    finally:
        server.stop(None).wait()
