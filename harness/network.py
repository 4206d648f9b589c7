"""A network namespace for a whole cluster, with a bridge for its pods and no way out."""

import contextlib
import ctypes
import os
from collections.abc import Iterator

from . import programs
from .api import Object
from .wait import ClusterError

NODE_IP = "10.244.0.1"
POD_RANGE = "10.244.0.0/24"
API_SERVICE_IP = "10.96.0.1"

_BRIDGE = "pods"
CNI_PLUGIN: Object = {
    "type": "bridge", "bridge": _BRIDGE, "isDefaultGateway": True, "hairpinMode": True,
    "ipam": {"type": "host-local", "subnet": POD_RANGE}}

_CLONE_NEWNET = 0x40000000
_OWN = "/proc/thread-self/ns/net"


def _call(function: str, *arguments: int) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) != 0:
        raise ClusterError(f"no network namespace: {function}: {os.strerror(ctypes.get_errno())}")


@contextlib.contextmanager
def _returning() -> Iterator[None]:
    with open(_OWN, "rb") as before:
        try:
            yield
        finally:
            _call("setns", before.fileno(), _CLONE_NEWNET)


class Network:
    """Has no name, and so ends with this process and its children."""

    def __init__(self) -> None:
        with _returning():
            _call("unshare", _CLONE_NEWNET)
            self._namespace = open(_OWN, "rb")
            for command in (
                    "link set lo up",
                    # A bridge without an address of its own changes it as pods come and go.
                    f"link add {_BRIDGE} address 02:00:00:00:00:01 type bridge",
                    f"address add {NODE_IP}/24 dev {_BRIDGE}", f"link set {_BRIDGE} up",
                    # A Service's address must have a route before kube-proxy's rules rewrite it.
                    f"route add default dev {_BRIDGE}"):
                programs.run(programs.system("ip"), *command.split())

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """For this thread, and for good for the sockets, threads and processes that it makes."""
        with _returning():
            _call("setns", self._namespace.fileno(), _CLONE_NEWNET)
            yield

    def is_entered(self) -> bool:
        return os.stat(_OWN).st_ino == os.fstat(self._namespace.fileno()).st_ino
