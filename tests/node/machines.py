"""Stand-in GPUs: machines for the library in fake_nvml/, and sysfs trees as amdgpu writes them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.objects import GIB, gpu_uuid

Description = dict[str, Any]

RESERVED = 256 << 20  # of each NVIDIA GPU's memory, by its driver


def process(pid: int, utilization: int = 0, memory: int = 0, kind: str = "compute") -> Description:
    """By host PID, in percent and bytes. The kind is compute, graphics or compute+graphics."""
    return {"pid": pid, "utilization": utilization, "memoryBytes": memory, "kind": kind}


class NvidiaMachine:
    """Change `gpus` or `loaded`, then `save`. A GPU may also have:

    lost     True once it has fallen off the bus
    xids     the Xid errors so far; each is delivered once
    recoveryAction  what the driver says that it needs, 0 for nothing; left out by older drivers
    mig      its instances, as `split` makes them; the key turns MIG on
    nvlinks  each link's far end: a GPU's index, "switch", or None if the link is down
    pcie     its level to each GPU: PIX, PXB, PHB, NODE (the default) or SYS

    GPU n has the PCI address 0000:<0x10 + n>:00.0.
    """

    def __init__(self, path: Path, node: str, gpus: int, model: str = "Tesla T4",
                 memory: int = 16 * GIB, switch_links: int = 0,
                 mig: dict[int, list[str]] | None = None) -> None:
        self.path = path
        self.loaded = True
        self.driver = "550.54.15"
        # Minor numbers run backwards, to catch code that takes the index for one.
        self.gpus: list[Description] = [
            {"uuid": gpu_uuid(node, index), "model": model, "memoryBytes": memory,
             "minor": gpus - 1 - index, "nvlinks": ["switch"] * switch_links, "processes": []}
            for index in range(gpus)]
        for index, profiles in (mig or {}).items():
            self.split(index, profiles)
        self.save()

    @property
    def environment(self) -> dict[str, str]:
        return {"FAKE_NVML_MACHINE": str(self.path)}

    def device_files(self) -> list[str]:
        """What the driver would make below /dev."""
        return [*(f"nvidia{gpu['minor']}" for gpu in self.gpus), "nvidiactl", "nvidia-uvm",
                *(f"nvidia-caps/nvidia-cap{minor}" for minor in self.capabilities().values())]

    def split(self, index: int, profiles: list[str]) -> None:
        """Into MIG instances such as 1g.5gb."""
        gpu = self.gpus[index]
        gpu["mig"] = [{"uuid": "MIG" + gpu_uuid(gpu["uuid"] + profile, number)[3:],
                       "profile": profile, "memoryBytes": int(profile[3:-2]) * GIB,
                       "gi": int(profile[0]) * 3 + number, "ci": 0}
                      for number, profile in enumerate(profiles)]

    def capabilities(self, uuid: str | None = None) -> dict[str, int]:
        """Lines of /proc/driver/nvidia-caps/mig-minors, for one instance or for all."""
        return {f"gpu{gpu['minor']}/gi{each['gi']}/{part}access":
                3 + 135 * gpu["minor"] + 9 * each["gi"] + bool(part)
                for gpu in self.gpus for each in gpu.get("mig", []) for part in ("", "ci0/")
                if uuid in (None, each["uuid"])}

    def files_of(self, uuid: str) -> list[str]:
        """Those of a GPU or an instance, without the driver's common ones."""
        [gpu] = [each for each in self.gpus
                 if uuid in (each["uuid"], *(part["uuid"] for part in each.get("mig", [])))]
        return [f"nvidia{gpu['minor']}",
                *(f"nvidia-caps/nvidia-cap{minor}" for minor in self.capabilities(uuid).values())]

    def link(self, a: int, b: int, count: int = 1) -> None:
        self.gpus[a]["nvlinks"] += [b] * count
        self.gpus[b]["nvlinks"] += [a] * count

    def save(self) -> None:
        draft = self.path.with_suffix(".draft")
        draft.write_text(json.dumps(
            {"loaded": self.loaded, "driver": self.driver, "gpus": self.gpus}))
        draft.replace(self.path)


def _write(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{value}\n")


def _properties(folder: Path, **values: int) -> None:
    _write(folder / "properties", "\n".join(f"{name} {value}" for name, value in values.items()))


class AmdMachine:
    """Writes the tree below `sys`. KFD's node 0 is the CPU, and GPU n is node n + 1."""

    def __init__(self, sys: Path, gpus: int, model: str = "AMD Instinct MI210",
                 memory: int = 64 * GIB, xgmi: Sequence[tuple[int, int]] = ()) -> None:
        self._sys = sys
        self._kfd = sys / "class/kfd/kfd"
        self.uuids = [f"GPU-{0xF00D << 48 | index:016x}" for index in range(gpus)]
        nodes = self._kfd / "topology/nodes"
        (self._kfd / "proc").mkdir(parents=True)
        _write(self._kfd / "topology/generation_id", 1)
        _properties(nodes / "0", cpu_cores_count=64, simd_count=0)
        for index, uuid in enumerate(self.uuids):
            node, board = nodes / str(index + 1), self._board(index)
            _properties(node, simd_count=416, vendor_id=0x1002, device_id=0x740F, domain=0,
                        location_id=(0x10 + index) << 8, drm_render_minor=128 + index,
                        unique_id=int(uuid[4:], 16))
            _properties(node / "mem_banks/0", size_in_bytes=memory)
            _properties(node / "io_links/0", type=2, node_to=0)
            _write(node / "gpu_id", 1000 + index)
            _write(board / "product_name", model)
            _write(board / "numa_node", index * 2 // gpus)
            (board / f"drm/card{index + 1}").mkdir(parents=True)
            render = sys / f"class/drm/renderD{128 + index}"
            render.mkdir(parents=True)
            (render / "device").symlink_to(f"../../../{board.relative_to(sys)}")
            self.use(index)
        for number, pair in enumerate(xgmi, 1):
            for near, far in (pair, pair[::-1]):
                _properties(nodes / f"{near + 1}/io_links/{number}", type=11, node_to=far + 1)

    def device_files(self) -> list[str]:
        """What the driver would make below /dev."""
        return ["kfd", *(f"dri/{name}" for index in range(len(self.uuids))
                         for name in (f"renderD{128 + index}", f"card{index + 1}"))]

    def use(self, index: int, *processes: Description) -> None:
        """Replaces what runs on a GPU."""
        for file in self._kfd.glob(f"proc/*/vram_{1000 + index}"):
            file.unlink()
        for each in processes:
            _write(self._kfd / f"proc/{each['pid']}/vram_{1000 + index}", each["memoryBytes"])
        board = self._board(index)
        _write(board / "gpu_busy_percent", min(100, sum(each["utilization"] for each in processes)))
        _write(board / "mem_info_vram_used", sum(each["memoryBytes"] for each in processes))

    def _board(self, index: int) -> Path:
        return self._sys / f"bus/pci/devices/0000:{0x10 + index:02x}:00.0"
