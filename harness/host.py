"""A simulated node's files, and the part of its kubelet that a device plugin talks to."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc  # type: ignore[import]

from .api import Object

SLOT = "sharedgpu/slot"


def _field(number: int, *parts: bytes | str) -> bytes:
    """Protobuf's encoding of a string or message of under 16 KiB."""
    content = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    size = len(content)
    length = [size] if size < 128 else [size & 127 | 128, size >> 7]
    return bytes([number << 3 | 2, *length]) + content


class Host:
    """`root` stands for the node's /, and `environment` is added to its containers' own."""

    def __init__(self, name: str, root: Path) -> None:
        self.name = name
        self.root = root
        self.environment: dict[str, str] = {}
        self.slots = 0  # as many as an agent last offered
        self._plugins = root / "var/lib/kubelet/device-plugins"
        resources = root / "var/lib/kubelet/pod-resources"
        for folder in (self._plugins, resources, root / "dev", root / "sys", root / "usr"):
            folder.mkdir(parents=True)
        self._holders: list[bytes] = []
        self._channel: Any = None
        self._devices: Any = None

        def service(name: str, method: str, reply: Callable[[], bytes]) -> Any:
            handler = grpc.unary_unary_rpc_method_handler(lambda request, context: reply())
            return grpc.method_handlers_generic_handler(name, {method: handler})

        self._server = grpc.server(ThreadPoolExecutor(2), [
            service("v1beta1.Registration", "Register", self._register),
            service("v1.PodResourcesLister", "List", lambda: b"".join(self._holders))])
        for folder in (self._plugins, resources):
            self._server.add_insecure_port(f"unix:{folder}/kubelet.sock")
        self._server.start()

    def close(self) -> None:
        self._server.stop(None).wait()
        if self._channel:
            self._channel.close()

    def start_container(self, pod: Object) -> list[str]:
        """Takes a slot for the pod's first container, and returns the device files that it gets."""
        slot = f"slot-{len(self._holders)}"
        with self._plugin() as call:
            call("Allocate", _field(1, _field(1, slot)))
            container = _field(3, _field(1, pod["spec"]["containers"][0]["name"]),
                               _field(2, _field(1, SLOT), _field(2, slot)))
            self._holders.append(_field(1, _field(1, pod["metadata"]["name"]),
                                        _field(2, pod["metadata"]["namespace"]), container))
            call("PreStartContainer", _field(1, slot))
        return self.device_files(slot)

    def device_files(self, slot: str) -> list[str]:
        folder = self.root / "var/lib/cellshare/slots" / slot / "dev"
        return sorted(str(file.relative_to(folder)) for file in folder.rglob("*")
                      if file.is_char_device())

    def _dial(self) -> Any:
        # A pool of its own, or it would inherit the back-off from an agent that has ended.
        return grpc.insecure_channel(
            f"unix:{self._plugins}/cellshare.sock",
            [("grpc.default_authority", "localhost"), ("grpc.use_local_subchannel_pool", 1)])

    @contextlib.contextmanager
    def _plugin(self) -> Iterator[Callable[[str, bytes], object]]:
        with self._dial() as channel:
            yield lambda method, request: channel.unary_unary(
                f"/v1beta1.DevicePlugin/{method}")(request, timeout=30)

    def _register(self) -> bytes:
        if self._channel:
            self._channel.close()
        self._channel = self._dial()
        # Kept open, since the agent registers again when nobody watches.
        self._devices = self._channel.unary_stream("/v1beta1.DevicePlugin/ListAndWatch")(b"")
        self.slots = next(self._devices).count(b"Healthy")
        return b""
