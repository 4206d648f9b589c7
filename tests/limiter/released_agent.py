"""A stand-in for the agent of commit b7a8153: what it told kubelet, and the state that it left."""

import contextlib
import os
import shutil
from pathlib import Path

from harness.wait import until
from tests.limiter.pods import built
from tests.node.gpu_node import SLOT
from tests.node.vendor_plugin import field, vendor_plugin

LIBRARY = "libcellshare-limiter.so"
ACCOUNT_BYTES = 36_000
# Protobuf's encoding of true, as field 1 and as field 3.
PRE_START_REQUIRED, READ_ONLY = b"\x08\x01", b"\x18\x01"


def allocate_reply(state, slot):
    """The same for every container that the slot served."""
    def mount(inside, on_host, mode=b""):
        return field(2, field(1, inside) + field(2, str(on_host)) + mode)

    return b"".join([
        mount("/opt/cellshare/lib", slot / "limiter/lib", READ_ONLY),
        mount("/opt/cellshare/account", slot / "limiter/account"),
        mount("/opt/cellshare/locks", slot / "limiter/locks"),
        mount("/opt/cellshare/peers", state / "accounts", READ_ONLY),
        mount("/etc/ld.so.preload", slot / "limiter/preload", READ_ONLY),
        field(3, field(1, "/dev") + field(2, str(slot / "dev")) + field(3, "rw"))])


def fill(node, slot, record):
    state, (gpu,) = node.agent.state_dir, record["gpus"]
    for folder in (slot / "limiter/lib", state / "accounts", state / "locks"):
        folder.mkdir(parents=True)
    for name in (f"nvidia{node.machine.gpus[gpu['index']]['minor']}", "nvidiactl", "nvidia-uvm"):
        os.link(node.folder / "dev" / name, slot / "dev" / name)
    (state / "boot_id").write_text(Path("/proc/sys/kernel/random/boot_id").read_text())
    os.link(shutil.copy(built(LIBRARY), state), slot / "limiter/lib" / LIBRARY)
    for folder, link, size in (("accounts", "account", ACCOUNT_BYTES), ("locks", "locks", 0)):
        file = state / folder / f"{gpu['uuid']}.{record['podUid']}"
        file.write_bytes(bytes(size))
        os.link(file, slot / "limiter" / link)
    (slot / "limiter/lib/limits").write_text(
        f"pod {record['podUid']}\nrequest {gpu['shareMilli']}\nlimit {record['limitMilli']}\n"
        f"gpu {gpu['uuid']} {gpu['memoryBytes']}\n")
    (slot / "limiter/preload").write_text(f"/opt/cellshare/lib/{LIBRARY}\n")


@contextlib.contextmanager
def released_agent(node, record):
    """Serves the one pod of the record, with the limiter. It starts none whose record is newer."""
    slot = node.agent.state_dir / "slots/slot-7"
    (slot / "dev").mkdir(parents=True)
    readable = record["version"] == 1
    if readable:
        fill(node, slot, record)
    with vendor_plugin(node.kubelet.runtime.kubelet_dir, SLOT, [slot.name],
                       allocate_reply(node.agent.state_dir, slot),
                       b"" if readable else PRE_START_REQUIRED):
        until("the slot to be on offer", node.slots)
        yield
    until("kubelet to withdraw the slot", lambda: not node.slots())
