"""Pods without Kubernetes: the files that the agent would make, and probes that run with them."""

import os
import select
import struct
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest

from harness import programs
from harness.objects import GIB
from harness.wait import PATIENCE
from tests.node.machines import NvidiaMachine

SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, NOT_INITIALIZED = 0, 1, 2, 3
CAP = GIB
DEVICE_BYTES = 16 * GIB

Ledger = namedtuple("Ledger", "now own_time bytes most_bytes")


def built(name):
    return Path(programs.cellshare()).with_name(name)


class Probe:
    """Talks to a program of probe/, whose files describe its commands."""

    def __init__(self, commands, replies, process=None):
        self._commands, self._replies, self.process = commands, replies, process

    def send(self, command, word="-", *numbers):
        self._commands.write(" ".join(map(str, (command, word, *numbers))).encode() + b"\n")

    def reply(self):
        assert select.select([self._replies], [], [], PATIENCE)[0], "the probe hangs"
        line = self._replies.readline()
        assert line, "the probe has died"
        return [int(number) for number in line.split()]

    def result(self, *command):
        self.send(*command)
        return self.reply()[0]

    def do(self, *command):
        """The numbers in the reply to a command that must succeed."""
        self.send(*command)
        result, *numbers = self.reply()
        assert result == SUCCESS, f"{command} gave CUDA error {result}"
        return numbers

    def start_cuda(self, way="proc_v2", per_thread=False, version=13000):
        self.do("find", way, int(per_thread), version)
        self.do("context", "retain", 0)
        return self

    def allocate(self, size, kind="plain"):
        return self.do("alloc", kind, size)[0]

    def is_refused(self, size, kind="plain"):
        return self.result("alloc", kind, size) == OUT_OF_MEMORY

    def free_bytes(self):
        return self.do("info")[0]

    def ledger(self):
        return Ledger(*self.do("ledger"))

    def on(self, gpu):
        """Later commands go to this GPU."""
        self.do("context", "retain", gpu)
        return self

    def busy(self, call="kernel", microseconds=1000):
        self.do("busy", call, microseconds)
        return self

    def sleep(self, seconds):
        """On the stand-in's clock, this is how time passes for every probe."""
        self.do("sleep", "-", round(seconds * 1e6))

    def exit(self):
        self.send("exit")
        return self.process.wait(PATIENCE)

    def kill(self):
        self.process.kill()
        self.process.wait()


class OnGpu(namedtuple("OnGpu", "probe gpu")):
    """For `shares`, where a probe works on several GPUs."""

    def ledger(self):
        return self.probe.on(self.gpu).ledger()

    def sleep(self, seconds):
        self.probe.sleep(seconds)


def about(expected, points=1):
    return pytest.approx(expected, abs=points / 100)


def shares(*probes, settle=1, seconds=2):
    """Each one's part of the GPU's time, by the stand-in, once any saved-up credit is spent."""
    probes[0].sleep(settle)
    before = [probe.ledger() for probe in probes]
    probes[0].sleep(seconds)
    after = [probe.ledger() for probe in probes]
    return [(end.own_time - start.own_time) / (end.now - start.now)
            for start, end in zip(before, after)]


class Pod:
    def __init__(self, machine, uid, request, limit, caps):
        self.machine, self.root = machine, machine.folder / uid
        self.account = self.root / "account"
        self._accounts = [self.account, *(self.root / f"accounts/{n}" for n in range(1, len(caps)))]
        for folder in ("lib", "accounts"):
            (self.root / folder).mkdir(parents=True)
        requests = request if isinstance(request, dict) else dict.fromkeys(caps, request)
        (self.root / "lib/limits").write_text(f"pod {uid}\nlimit {limit * 1000:.0f}\n" + "".join(
            f"request {requests[gpu] * 1000:.0f}\ngpu {machine.uuids[gpu]} {cap}\n"
            for gpu, cap in caps.items()))
        (self.root / "locks").touch()
        (self.root / "peers").symlink_to(machine.folder / "peers")
        for gpu, account in zip(caps, self._accounts):
            account.write_bytes(bytes(1 << 16))
            os.link(account, self.root / f"peers/{machine.uuids[gpu]}.{uid}")

    def start(self, *command, **environment):
        """A probe that has not touched CUDA yet."""
        limited = {"LD_PRELOAD": f"{built('libcellshare-limiter.so')} {self.machine.clock}",
                   "CELLSHARE_LIMITER_ROOT": self.root}
        return self.machine.start(*command, **{**limited, **environment})

    def probe(self):
        return self.start().start_cuda()

    def throttled_seconds(self, position=0):
        return struct.unpack_from("Q", self._accounts[position].read_bytes())[0] / 1e9

    def refusals(self, position=0):
        return struct.unpack_from("Q", self.account.read_bytes(), 8 + 8 * position)[0]


class Machine:
    """Two stand-in GPUs."""

    def __init__(self, folder):
        self.folder = folder
        self.clock = ""  # a build of fake_clock/; without one the time is real
        self._nvml = NvidiaMachine(folder / "nvml.json", "node", 2)
        self.uuids = [gpu["uuid"] for gpu in self._nvml.gpus]
        self._probes = []
        self._pods = 0
        (folder / "peers").mkdir()

    def pod(self, request=0.5, limit=1, caps=None):
        """`caps` is by the GPU's index, and `request` may be."""
        self._pods += 1
        return Pod(self, f"pod-{self._pods}", request, limit, caps or {0: CAP})

    def start(self, *command, **environment):
        """Without the limiter."""
        with (self.folder / "errors").open("ab") as errors:
            process = subprocess.Popen(
                command or [built("limiter-probe")], bufsize=0, stdin=subprocess.PIPE,
                stdout=subprocess.PIPE, stderr=errors, env={
                    "LD_LIBRARY_PATH": f"{built('fake-cuda')}:{built('fake-nvml')}",
                    "FAKE_CUDA_FILE": self.folder / "gpus", "FAKE_CUDA_UUIDS": ",".join(self.uuids),
                    "LD_PRELOAD": self.clock, "FAKE_CLOCK_FILE": self.folder / "clock",
                    **self._nvml.environment, **environment})
        self._probes.append(Probe(process.stdin, process.stdout, process))
        return self._probes[-1]

    def errors(self):
        return (self.folder / "errors").read_text()

    def clear(self):
        for probe in self._probes:
            probe.kill()
            probe.process.stdin.close()
            probe.process.stdout.close()
