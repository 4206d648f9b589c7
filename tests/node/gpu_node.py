"""The real node with stand-in GPUs, and pods that print what they were given."""

import json
import os
import signal
import stat
from dataclasses import dataclass
from pathlib import Path

from harness import objects, programs
from harness.agent import Agent
from harness.api import EVENTS, PODS
from harness.image import IMAGE
from harness.wait import until
from tests.node.machines import AmdMachine, NvidiaMachine

NAME = "gpu-node"
GPUS, TOPOLOGY, SLOT = "sharedgpu/gpus", "sharedgpu/topology", "sharedgpu/slot"
PATIENCE = 90  # twenty containers start slowly on two cores

# Set aside for local use, so no driver has it: opening fails, and in a way that tells whether the
# container was allowed to.
MAJOR = 60

REPORT = f"""
find /dev -type c | xargs stat -c '%t %T %n' | while read major minor file; do
  [ $major = {MAJOR:x} ] || continue
  case $( (true <>$file) 2>&1) in *'not permitted') minor=denied ;; esac
  echo device ${{file#/dev/}} $minor
done
env | sed 's/^/env /; s/=/ /'
"""
STAY = "trap 'exit 0' TERM USR1; sleep 86400 & wait"


def container(name="main", stays=True, script="", **fields):
    lines = [REPORT, script, "echo done", STAY if stays else ""]
    return {"name": name, "image": IMAGE, "command": ["sh", "-c", "\n".join(lines)], **fields}


def gpu_pod(name, request="0.2", *containers, annotations=None, labels=None, **spec):
    """As a user writes it: the label, and nothing else of ours."""
    asked = {"sharedgpu/gpu_request": request} if request else {}
    return {"metadata": {"name": name, "labels": {**asked, **(labels or {})},
                         "annotations": annotations or {}},
            "spec": {"hostNetwork": True, "terminationGracePeriodSeconds": 0,
                     "containers": list(containers) or [container()], **spec}}


@dataclass
class View:
    """From inside a container."""

    devices: dict  # by name below /dev, the minor number in hexadecimal or "denied"
    env: dict
    lines: list


def nvml_folder():
    return Path(programs.cellshare()).with_name("fake-nvml")


class GpuNode:
    def __init__(self, cluster, kubelet, folder):
        self.cluster, self.kubelet, self.folder = cluster, kubelet, folder
        self.machine = None
        self._minors = {}
        self.agent = Agent(folder / "agent", NAME, cluster.kubeconfig, kubelet.runtime.kubelet_dir)
        self.agent.flags = [
            "--discover-interval=100ms", "--sample-interval=100ms", f"--nvml-dir={nvml_folder()}",
            f"--sys-dir={folder}/sys", f"--dev-dir={folder}/dev", f"--driver-dir={folder}/driver",
            f"--host-root={folder}/host"]

    def install_nvidia(self, gpus, **options):
        self.install(NvidiaMachine(self.folder / "machine.json", NAME, gpus, **options))
        self.agent.environment = self.machine.environment
        return self.machine

    def install_amd(self, gpus, **options):
        self.install(AmdMachine(self.folder / "sys", gpus, **options))
        return self.machine

    def install(self, machine):
        """Again after a new partitioning."""
        self.machine = machine
        for name in machine.device_files():
            file = self.folder / "dev" / name
            if name not in self._minors:
                file.parent.mkdir(parents=True, exist_ok=True)
                os.mknod(file, stat.S_IFCHR, os.makedev(MAJOR, len(self._minors)))
                file.chmod(0o666)
                self._minors[name] = f"{len(self._minors):x}"
        if isinstance(machine, NvidiaMachine) and machine.capabilities():
            self._stand_in_for_proc(machine)
            machine.save()

    def _stand_in_for_proc(self, machine):
        """With the driver's table, and of processes only those that `pid` is asked for."""
        proc = self.folder / "proc"
        table = proc / "driver/nvidia-caps/mig-minors"
        if not proc.exists():
            table.parent.mkdir(parents=True)
            (proc / "sys").symlink_to("/proc/sys")
            self.agent.flags.append(f"--proc-dir={proc}")
        table.write_text("".join(f"{name} {minor}\n"
                                 for name, minor in machine.capabilities().items()))

    def start(self, *flags):
        self.agent.flags += map(str, flags)
        self.agent.start()
        self.wait_offering()

    def wait_offering(self):
        self.agent.wait_ready()
        until("slots on offer, and an inventory", lambda: self.slots() and self.inventory(),
              detail=self.agent.log_tail)

    def clear(self):
        self.agent.kill()
        self.cluster.api.delete(PODS)
        self.cluster.api.delete(EVENTS)
        self.cluster.annotate_node(NAME, {key: None for key in self.annotations()
                                          if key.startswith("sharedgpu/")})
        until("kubelet to withdraw the slots", lambda: not self.slots())

    def slots(self):
        return int(self.kubelet.node()["status"]["allocatable"].get(SLOT, 0))

    def annotations(self):
        return self.kubelet.node()["metadata"].get("annotations", {})

    def inventory(self):
        return json.loads(self.annotations().get(GPUS, "{}")).get("gpus")

    def events(self, reason):
        return [event["message"]
                for event in self.cluster.api.items(EVENTS, fieldSelector=f"reason={reason}")]

    def view(self, name, container_name="main", restarts=0):
        """Waits for the container to have reported."""
        pod = self.cluster.pod(name)

        def report():
            lines = self.kubelet.output(pod, container_name, restarts)
            return lines if "done" in lines else None

        lines = until(f"{name}/{container_name} to report", report, PATIENCE,
                      lambda: self.cluster.pod(name)["status"])

        def pairs(kind):
            return dict(line.split(" ", 2)[1:] for line in lines if line.startswith(f"{kind} "))

        return View(pairs("device"), pairs("env"), lines)

    def run(self, pod):
        return self.view(self.cluster.submit(pod)["metadata"]["name"])

    def status(self, name, container_name="main"):
        """Waits for the container to be running."""
        def running():
            status = self.cluster.pod(name)["status"]
            statuses = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
            return next((each for each in statuses
                         if each["name"] == container_name and "running" in each["state"]), None)

        return until(f"{name}/{container_name} to run", running, PATIENCE,
                     lambda: self.cluster.pod(name)["status"])

    def pid(self, name, container_name="main"):
        container_id = self.status(name, container_name)["containerID"].split("/")[-1]
        pid = self.kubelet.runtime.cgroups.host_pid(container_id)
        link = self.folder / f"proc/{pid}"
        if link.parent.exists() and not link.is_symlink():
            link.symlink_to(f"/proc/{pid}")
        return pid

    def end_container(self, name, container_name="main"):
        os.kill(self.pid(name, container_name), signal.SIGUSR1)

    def restart_agent(self):
        """Returns once kubelet has the new one."""
        before = self.registrations()
        self.agent.restart()
        until("the new agent to register", lambda: self.registrations() > before)
        self.wait_offering()

    def registrations(self):
        return self.agent.log().count(f"of {SLOT}\n")

    def devices(self, *names):
        return {name: self._minors[name] for name in names}

    def uuids(self, name):
        return [gpu["uuid"] for gpu in self.cluster.placed(name).record["gpus"]]

    def grants(self, name, container_name="main"):
        """A container's GPUs, by the pod's record in the API server."""
        record = self.cluster.placed(name).record
        if "containers" not in record:
            return record["gpus"]
        return next((each["gpus"] for each in record["containers"]
                     if each["name"] == container_name), [])

    def allocated_devices(self, name, container_name="main"):
        """Of an NVIDIA machine."""
        own = [file for gpu in self.grants(name, container_name)
               for file in self.machine.files_of(gpu["uuid"])]
        return self.devices("nvidiactl", "nvidia-uvm", *own) if own else {}

    def assert_has_its_devices(self, name, container_name="main", restarts=0):
        found = self.view(name, container_name, restarts).devices
        assert found == self.allocated_devices(name, container_name), f"{name}/{container_name}"

    def assert_has_its_gpus(self, name, container_name="main", restarts=0):
        view = self.view(name, container_name, restarts)
        grants = self.grants(name, container_name)
        self.assert_has_its_devices(name, container_name, restarts)
        assert view.env["NVIDIA_VISIBLE_DEVICES"] == ",".join(gpu["uuid"] for gpu in grants), name
        assert float(view.env["CELLSHARE_GPU_SHARE"]) == grants[0]["shareMilli"] / 1000
        assert int(view.env["CELLSHARE_GPU_MEMORY"]) == grants[0]["memoryBytes"]

    def bind_by_hand(self, name, *gpus, uid=None, **spec):
        """Takes the scheduler's part, for records that it would not write."""
        made = self.cluster.submit(gpu_pod(
            name, None, container(resources={"limits": {SLOT: "1"}}), schedulerName="by-hand",
            **spec))
        record = {"version": 1, "podUid": uid or made["metadata"]["uid"], "node": NAME,
                  "gpus": [{"shareMilli": 100, "memoryBytes": objects.GIB, **gpu} for gpu in gpus]}
        self.bind(name, record if gpus else None)

    def bind(self, name, record):
        notes = {"sharedgpu/allocation": json.dumps(record)} if record else {}
        self.cluster.api.create(f"{PODS}/{name}/binding", {
            "metadata": {"name": name, "annotations": notes}, "target": {"name": NAME}})

    def wait_failure(self, name, words):
        """Waits for an event on the pod, as `kubectl describe` shows it."""
        def messages():
            found = self.cluster.api.items(EVENTS, fieldSelector=f"involvedObject.name={name}")
            return [event["message"] for event in found]

        until(f"{name} to fail with {words!r}", lambda: any(words in each for each in messages()),
              detail=messages)
        assert self.kubelet.output(self.cluster.pod(name), "main") == []
