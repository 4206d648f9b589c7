"""The node agent's resident memory and CPU time, with 8 stand-in GPUs and 100 busy pods."""

import argparse
import json
import sys
import time
from pathlib import Path

from harness import objects
from harness.agent import Agent, agent_program
from harness.api import NODES, PODS
from harness.cluster import Cluster
from harness.objects import GIB
from harness.wait import ClusterError, until
from tests.node.machines import NvidiaMachine, process

from .cluster.process import cpu_seconds, peak_megabytes
from .cluster.report import Target, exit_status, judge, positive, progress

NODE = "gpu-node"
GPUS = 8
POD_COUNT = 100
SCRAPE_SECONDS = 15


def add_running_pod(cluster: Cluster, machine: NvidiaMachine, proc: Path, number: int) -> None:
    name, index, pid = f"pod-{number}", number % GPUS, 1000 + number
    uid = cluster.submit(objects.pod(name, "0.05", spec={"nodeName": NODE}))["metadata"]["uid"]
    gpu = machine.gpus[index]
    record = {"version": 1, "podUid": uid, "node": NODE, "gpus": [
        {"index": index, "uuid": gpu["uuid"], "shareMilli": 50, "memoryBytes": GIB}]}
    container = f"{number:064x}"
    cluster.api.patch(f"{PODS}/{name}/status", {
        "metadata": {"annotations": {"sharedgpu/allocation": json.dumps(record)}},
        "status": {"phase": "Running", "containerStatuses": [
            {"name": "main", "containerID": f"containerd://{container}"}]}})
    gpu["processes"].append(process(pid, 5, GIB))
    (proc / str(pid)).mkdir(parents=True)
    (proc / f"{pid}/cgroup").write_text(f"0::/kubepods/besteffort/pod{uid}/{container}\n")


def start_agent(cluster: Cluster) -> Agent:
    cluster.start_control_plane()
    cluster.api.create(NODES, objects.node(NODE))
    host = cluster.folder / "host"
    (host / "kubelet/device-plugins").mkdir(parents=True)
    machine = NvidiaMachine(host / "machine.json", NODE, GPUS, "NVIDIA H100", 80 * GIB, 18)
    for number in range(POD_COUNT):
        add_running_pod(cluster, machine, host / "proc", number)
    machine.save()

    agent = cluster.own(Agent(cluster.folder / "agent", NODE, cluster.kubeconfig, host / "kubelet"))
    agent.environment = machine.environment
    agent.flags = ["--nvml-dir", str(Path(agent_program()).with_name("fake-nvml")),
                   *(f"--{name}-dir={host / name}"
                     for name in ("sys", "proc", "dev", "driver", "job-mapping"))]
    agent.start(wait=False)  # with no kubelet to register with, it never becomes ready
    agent.wait_log("listening")
    return agent


def reports_every_pod(agent: Agent) -> bool:
    metrics = agent.metrics()
    return (metrics.values("cellshare_agent_pod_gpu_utilization", container="main")
            == metrics.values("cellshare_agent_pod_gpu_request") == [0.05] * POD_COUNT)


def measure(scrapes: int) -> bool:
    with Cluster() as cluster:
        progress(f"Starting the agent with {GPUS} GPUs and {POD_COUNT} pods")
        agent = start_agent(cluster)
        until("every pod's use", lambda: reports_every_pod(agent), detail=agent.log_tail)
        progress(f"Measuring for {scrapes * SCRAPE_SECONDS} s")
        began, spent = time.monotonic(), cpu_seconds(agent.pid)
        for _ in range(scrapes):
            time.sleep(SCRAPE_SECONDS)
            if not reports_every_pod(agent):
                raise ClusterError(f"a scrape lacked some pods:\n{agent.log_tail()}")
        load = (cpu_seconds(agent.pid) - spent) / (time.monotonic() - began)
        return judge([Target("peak resident memory, MB", peak_megabytes(agent.pid), 50),
                      Target("CPU, % of a core", 100 * load, 1)])


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench agent", description=__doc__)
    parser.add_argument("--scrapes", type=positive, default=4,
                        help=f"how many, {SCRAPE_SECONDS} s apart (default: %(default)s)")
    scrapes = parser.parse_args().scrapes
    return exit_status(lambda: measure(scrapes))


if __name__ == "__main__":
    sys.exit(main())
