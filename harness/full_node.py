"""A node as the chart expects it: pods have a network, and mount the host's usual folders."""

import json
import os
import re
from pathlib import Path

from . import network, programs
from .api import Object
from .cluster import Cluster
from .kube_proxy import KubeProxy
from .kubelet import Kubelet
from .wait import ClusterError

# Those of which the node has its own.
_PRIVATE = ("/dev", "/etc", "/home/kubernetes", "/run", "/usr", "/var/lib", "/var/log")

_RUNTIME = """
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.{name}]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = "{spec}"
"""

_SHARED = "/run/stand-in"
_SOCKET = "/run/containerd/containerd.sock"


class FullNode:
    """The stand-in NVML plays the file `machine_file` in every container that loads it.

    The runtime handler `nvidia` exists, and is plain runc.
    """

    def __init__(self, cluster: Cluster, name: str, images: list[Path]) -> None:
        self.name = name
        self._images = images
        self.kubelet = Kubelet(cluster, name)
        self.runtime = self.kubelet.runtime
        self.proxy = cluster.own(
            KubeProxy(cluster.folder / "kube-proxy", self.runtime, name, cluster.kubeconfig))
        self.machine_file = cluster.folder / "stand-in/machine.json"
        self.machine_file.parent.mkdir()

        spec = self.runtime.folder / "base-spec.json"
        spec.write_text(json.dumps(self._base_spec()))
        self.runtime.more_config = "".join(
            _RUNTIME.format(name=handler, spec=spec) for handler in ("runc", "nvidia"))
        self.runtime.cni_plugin = network.CNI_PLUGIN
        self.runtime.snapshotter = "overlayfs"  # or each container would copy its image
        self.runtime.flags = [str(Path(__file__).with_name("full_node.sh"))]
        self.kubelet.flags = [f"--node-ip={network.NODE_IP}"]
        self.kubelet.config.update({
            # For logs, exec and port-forward. Nothing outside the cluster can reach it.
            "enableServer": True, "address": network.NODE_IP,
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "syncFrequency": "1s"})  # how soon a mounted ConfigMap or Secret follows

    def _base_spec(self) -> Object:
        """A driver's state is in the kernel, and so needs no mount or variable in a pod's spec."""
        spec: Object = json.loads(programs.run(programs.containerd("ctr"), "oci", "spec"))
        del spec["process"]["rlimits"]  # as containerd does without a base
        spec["process"]["env"] = [f"FAKE_NVML_MACHINE={_SHARED}/{self.machine_file.name}"]
        spec["mounts"].append({"type": "bind", "source": str(self.machine_file.parent),
                               "destination": _SHARED, "options": ["bind", "ro"]})
        return spec

    def start_runtime(self) -> None:
        """With its images, and its socket also where a real node has it."""
        self.runtime.start()
        self.path(_SOCKET).parent.mkdir(exist_ok=True)
        self.path(_SOCKET).touch()
        self.run("mount", "--bind", str(self.runtime.socket), _SOCKET)
        for image in self._images:
            self.runtime.load(image)

    def start(self) -> None:
        """After `start_runtime`, once the API server is ready."""
        self.kubelet.start()
        self.proxy.start()

    def path(self, inside: str) -> Path:
        """Where this process finds a path of the node's, such as /dev or /var/run/cdi."""
        inside = re.sub("^/var/run(?=/|$)", "/run", os.path.normpath(inside))
        if not any(Path(inside).is_relative_to(each) for each in _PRIVATE):
            raise ClusterError(f"the node shares {inside} with this machine")
        return Path(f"/proc/{self.runtime.children()[0]}/root{inside}")

    def run(self, *command: str) -> str:
        """In the node's mount and PID namespaces."""
        return programs.run(*self.runtime.inside(*command))

    def pid(self, container_status: Object) -> int:
        """Of a running container's first process, to signal it from here."""
        return self.runtime.cgroups.host_pid(container_status["containerID"].split("/")[-1])

    def driver_pid(self, container_status: Object) -> int:
        """The same process, as the node's driver and its agent number it."""
        status = Path(f"/proc/{self.pid(container_status)}/status").read_text()
        return int(re.findall(r"^NSpid:\s+\d+\s+(\d+)", status, re.MULTILINE)[0])
