"""The least of a vendor's device plugin, so that the real kubelet hands out whole GPUs."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc


def plugin_pod(image="nvcr.io/nvidia/k8s-device-plugin:v0.17.0", **spec):
    """It looks like a plugin's, and never starts."""
    return {"metadata": {"labels": {"app": "plugin"}}, "spec": {
        "containers": [{"name": "plugin", "image": image, "imagePullPolicy": "Never"}],
        "volumes": [{"name": "sockets", "hostPath": {"path": "/var/lib/kubelet/device-plugins"}}],
        "hostNetwork": True, "terminationGracePeriodSeconds": 0, **spec}}


def field(number, content):
    """Protobuf's encoding of a string or message of under 16 KiB."""
    content = content.encode() if isinstance(content, str) else content
    high, low = divmod(len(content), 128)
    return bytes([number << 3 | 2, *([low | 128, high] if high else [low])]) + content


@contextlib.contextmanager
def vendor_plugin(kubelet_dir, resource, device_ids, extras=b"", options=b"",
                  socket="vendor.sock"):
    """`extras` is Allocate's answer for each container. Gives the ids of each call so far."""
    folder = kubelet_dir / "device-plugins"
    ended = threading.Event()
    allocated = []

    def list_and_watch(request, context):
        yield b"".join(field(1, field(1, each) + field(2, "Healthy")) for each in device_ids)
        ended.wait()

    def allocate(request, context):
        allocated.append([each for each in device_ids if field(1, each) in request])
        return field(1, extras)

    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler(
        "v1beta1.DevicePlugin",
        {"GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda *call: options),
         "Allocate": grpc.unary_unary_rpc_method_handler(allocate),
         "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch)})])
    server.add_insecure_port(f"unix:{folder}/{socket}")
    server.start()
    try:
        with grpc.insecure_channel(f"unix:{folder}/kubelet.sock",
                                   [("grpc.default_authority", "localhost")]) as channel:
            channel.unary_unary("/v1beta1.Registration/Register")(
                field(1, "v1beta1") + field(2, socket) + field(3, resource), timeout=30)
        yield allocated
    finally:
        ended.set()
        server.stop(None).wait()
