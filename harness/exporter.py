"""A stand-in for the GPU exporters, with each one's metric names, labels and units."""

from collections.abc import Callable
from dataclasses import dataclass

from . import loopback
from .objects import MIB, gpu_uuid


@dataclass(frozen=True)
class Reading:
    node: str
    index: int
    percent: float
    memory_bytes: float = 300 * MIB  # what an idle GPU shows

    @property
    def uuid(self) -> str:
        return gpu_uuid(self.node, self.index)


Format = Callable[[Reading], str]


def series(labels: dict[str, object], **values: float) -> str:
    listed = ",".join(f'{name}="{value}"' for name, value in labels.items())
    return "".join(f"{name}{{{listed}}} {value}\n" for name, value in values.items())


def dcgm(gpu: Reading) -> str:
    return series({"gpu": gpu.index, "UUID": gpu.uuid, "Hostname": gpu.node},
                  DCGM_FI_DEV_GPU_UTIL=gpu.percent, DCGM_FI_DEV_FB_USED=gpu.memory_bytes / MIB)


def amd(gpu: Reading) -> str:
    return series({"gpu_id": gpu.index, "gpu_partition_id": 0, "hostname": gpu.node},
                  gpu_gfx_activity=gpu.percent, gpu_used_vram=gpu.memory_bytes / MIB)


def rdc(gpu: Reading) -> str:
    # RDC names no node; on a real cluster the scrape adds this label.
    return series({"gpu_index": gpu.index, "instance": f"{gpu.node}:5000"},
                  gpu_util=gpu.percent, gpu_memory_usage=gpu.memory_bytes / 1e6)


def gke(gpu: Reading) -> str:
    return series({"accelerator_id": gpu.uuid, "make": "nvidia"},
                  duty_cycle_gpu_node=gpu.percent, memory_used_gpu_node=gpu.memory_bytes)


class Exporter(loopback.Server):
    def __init__(self) -> None:
        self._page = b""
        exporter = self

        class Scrape(loopback.Handler):
            def do_GET(self) -> None:
                self.reply(200, exporter._page, {"Content-Type": "text/plain; version=0.0.4"})

        super().__init__(Scrape)

    def report(self, *readings: Reading, style: Format = dcgm) -> None:
        """Replaces everything that is exported."""
        self._page = "".join(map(style, readings)).encode()
