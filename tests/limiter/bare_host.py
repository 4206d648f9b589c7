"""A root folder with only glibc 2.28, busybox, the stand-in drivers and the hardware kit."""

import copy
import os
import re
import shutil
import subprocess
from collections import namedtuple
from pathlib import Path

from harness import programs
from harness.objects import GIB, MIB
from tests.limiter.pods import built
from tests.node.machines import NvidiaMachine, process

SCRIPTS = Path(__file__).with_name("kit_host")
CSV = " --format=csv,noheader,nounits"
RESERVED = 256 * MIB  # by the stand-in NVML
CONTEXT = 400 * MIB
BUSY_PID, IDLE_PID = 4_000_001, 4_000_002  # as the host of a container would know them
ENTER = 'mount --rbind /proc "$0/proc" && mount --rbind /dev "$0/dev" && exec chroot "$0" "$@"'

Run = namedtuple("Run", "status verdicts figures text")


def table(rows):
    return "".join(", ".join(map(str, row)) + "\n" for row in rows)


def link_table(gpus, link):
    names = [f"GPU{index}" for index in range(gpus)]
    rows = [["", "\x1b[4m" + names[0], *names[1:], "CPU Affinity\x1b[0m"],
            *([a, *(" X " if a == b else link for b in names), "0-7"] for a in names)]
    return "".join("\t".join(row) + "\n" for row in rows)


class BareHost:
    """NVML plays `nvml.gpus`, and nvidia-smi `smi_gpus` and `smi_link`. At first they agree."""

    def __init__(self, root, kit, old_system):
        self.root = root
        shutil.copytree(kit, root / "the kit", copy_function=os.link)
        for folder in ("bin", "dev", "driver", "lib64", "proc", "smi", "tmp"):
            (root / folder).mkdir()
        loader = re.search(r"(/\S+) \(", subprocess.getoutput("ldd /bin/true | grep -v '=>'"))[1]
        (root / loader[1:]).parent.mkdir(exist_ok=True)
        shutil.copy(old_system / "loader", root / loader[1:])
        for name in ("libc.so.6", "libdl.so.2", "libpthread.so.0"):
            shutil.copy(old_system / name, root / "lib64")
        for name in ("libcuda.so.1", "libfake-clock.so", "probe"):
            shutil.copy(old_system / name, root / "driver")
        shutil.copy(built("fake-nvml") / "libnvidia-ml.so.1", root / "driver")
        shutil.copy(programs.system("busybox"), root / "bin")
        for name in ("sh", "dirname", "env", "cat", "awk", "head", "sed", "yes"):
            (root / "bin" / name).symlink_to("busybox")
        shutil.copy(SCRIPTS / "nvidia-smi.sh", root / "bin/nvidia-smi")

        self.nvml = NvidiaMachine(root / "nvml.json", "node", 2, "NVIDIA A100-SXM4-40GB", 40 * GIB)
        self.nvml.link(0, 1, 4)
        self.nvml.gpus[0]["processes"] = [process(BUSY_PID, 99, 256 * MIB + CONTEXT),
                                          process(IDLE_PID, 0, 1536 * MIB + CONTEXT)]
        self.smi_gpus = copy.deepcopy(self.nvml.gpus)
        self.smi_link = "NV4"
        self._uuids = ",".join(gpu["uuid"] for gpu in self.nvml.gpus)

    def install_python(self):
        shutil.copy(SCRIPTS / "python.sh", self.root / "bin/python3")

    def replace(self, name, content):
        """A file of the kit's, which is shared with other tests."""
        (self.root / "the kit/bin" / name).unlink()
        (self.root / "the kit/bin" / name).write_bytes(content)
        (self.root / "the kit/bin" / name).chmod(0o755)

    def smi_answers(self):
        gpus = self.smi_gpus
        return {
            "--query-gpu=index,name,driver_version" + CSV:
                table((index, gpu["model"], "550.54.15") for index, gpu in enumerate(gpus)),
            "--query-gpu=uuid,name" + CSV: table((gpu["uuid"], gpu["model"]) for gpu in gpus),
            "--query-gpu=memory.total,memory.reserved" + CSV:
                table((gpu["memoryBytes"] // MIB, RESERVED // MIB) for gpu in gpus),
            "--query-compute-apps=gpu_uuid,pid,used_memory" + CSV:
                table((gpu["uuid"], each["pid"], each["memoryBytes"] // MIB)
                      for gpu in gpus for each in gpu["processes"]),
            "topo -m": link_table(len(gpus), self.smi_link),
        }

    def run(self, *arguments, without=None, **environment):
        """`without` is a command line for which nvidia-smi gets no answer."""
        self.nvml.save()
        for asked, answer in self.smi_answers().items():
            if asked != without:
                (self.root / "smi" / asked).write_text(answer)
        environment = {
            "PATH": "/bin", "LD_LIBRARY_PATH": "/driver", "LD_PRELOAD": "/driver/libfake-clock.so",
            "FAKE_CLOCK_FILE": "/clock", "FAKE_CUDA_FILE": "/gpus", "FAKE_CUDA_UUIDS": self._uuids,
            "FAKE_NVML_MACHINE": "/nvml.json", **environment}
        done = subprocess.run(
            ["unshare", "--map-root-user", "--mount", "sh", "-c", ENTER, self.root,
             "/bin/env", "-i", *(f"{name}={value}" for name, value in environment.items()),
             "/the kit/run", "--seconds", "1", *arguments],
            capture_output=True, text=True, timeout=480, check=False)
        checks = re.findall(r"^(pass|FAIL|skipped) +(\S+)\n((?: .*\n)*)", done.stdout, re.M)
        return Run(done.returncode, {name: verdict for verdict, name, _ in checks},
                   {name: figures for _, name, figures in checks}, done.stdout + done.stderr)
