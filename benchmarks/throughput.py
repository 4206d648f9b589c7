"""Pods bound per second on a real control plane: kube-scheduler alone, cellshare, and DRA.

Each run creates the pods and only then starts kube-scheduler. The rate is taken from the first
binding to the last, by the times in kube-scheduler's own Scheduled events, so that nothing has to
watch the pods meanwhile.
"""

import argparse
import statistics
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from harness.api import EVENTS, PODS
from harness.cluster import Cluster
from harness.wait import ClusterError, until

from .cluster.clients import EtcdClient
from .cluster.contestants import (
    DRA_GATE, Contestant, Dra, ExtendedResource, Extender, TunedExtender, Workload)
from .cluster.process import cpu_seconds
from .cluster.report import Target, exit_status, judge, positive, print_table, progress

KINDS: dict[str, type[Contestant]] = {"stock": ExtendedResource, "cellshare": Extender, "dra": Dra}
LEAST_TIMES = {"stock": 1.4, "dra": 4.0}
PROCESSES = ("kube-scheduler", "cellshare", "kube-apiserver", "etcd")

EVENT_KEYS = "/registry/events/default/"
# The Lease too, or the next kube-scheduler would wait for it to expire.
KEYS_OF_A_RUN = ("/registry/pods/", "/registry/resourceclaims/", EVENT_KEYS,
                 "/registry/leases/kube-system/kubeshare-")
PROBE_SECONDS = 0.1
STALL_SECONDS = 30


@dataclass(frozen=True)
class Run:
    bound: int
    rate: float
    cpu: dict[str, float]


class Track:
    """One control plane and its nodes, which every run shares."""

    def __init__(self, cluster: Cluster, etcd: EtcdClient, time_limit: float) -> None:
        self._cluster = cluster
        self._etcd = etcd
        self._time_limit = time_limit

    def run(self, contestant: Contestant) -> Run:
        cluster = self._cluster
        pods = len(contestant.workload.asks)
        if contestant.uses_cellshare:
            cluster.cellshare.start()
        contestant.submit()
        cluster.scheduler.config = contestant.scheduler_config()
        cluster.scheduler.flags = list(contestant.scheduler_flags)
        cluster.scheduler.start(wait=False)
        cpu = self._await_events(pods, self._time_limit if contestant.is_time_limited else None)
        cluster.scheduler.kill()
        cluster.cellshare.kill()

        bound = cluster.placements()
        times = self._binding_times()
        if len(times) < (2 if contestant.is_time_limited else pods):
            failures = cluster.api.items(EVENTS, fieldSelector="reason!=Scheduled")
            raise ClusterError(f"{contestant.name} bound {len(times)} of {pods} pods"
                               + (f": {failures[0]['message']}" if failures else ""))
        contestant.check(bound)
        self._clear()
        return Run(len(times), (len(times) - 1) / (max(times) - min(times)), cpu)

    def _await_events(self, pods: int, time_limit: float | None) -> dict[str, float]:
        """Returns the CPU seconds that each process used from the first event to the last."""
        scheduler = self._cluster.scheduler
        until("the first binding", lambda: not scheduler.running or self._etcd.count(EVENT_KEYS),
              STALL_SECONDS, scheduler.log_tail)
        before = self._cpu()
        began = last_change = time.monotonic()
        events = 0
        # A pod that is refused once and then bound has two events, so the count is only a hint.
        while events < pods or len(self._binding_times()) < pods:
            time.sleep(PROBE_SECONDS)
            if not scheduler.running:
                raise ClusterError(f"kube-scheduler exited:\n{scheduler.log_tail()}")
            now = time.monotonic()
            if (count := self._etcd.count(EVENT_KEYS)) != events:
                events, last_change = count, now
            after = self._cpu()
            if now - last_change > STALL_SECONDS or (time_limit and now - began > time_limit):
                break
        return {name: after[name] - before[name] for name in after}

    def _cpu(self) -> dict[str, float]:
        return {service.name: cpu_seconds(service.pid)
                for service in self._cluster.services if service.running}

    def _binding_times(self) -> list[float]:
        return [datetime.fromisoformat(event["eventTime"]).timestamp()
                for event in self._cluster.api.items(EVENTS, fieldSelector="reason=Scheduled")]

    def _clear(self) -> None:
        for prefix in KEYS_OF_A_RUN:
            self._etcd.delete_all(prefix)
        until("the API server's cache to lose the pods",
              lambda: not self._cluster.api.items(PODS, resourceVersion="0"))


def cpu_columns(run: Run) -> list[str]:
    return [f"{run.cpu[name]:.2f}" if name in run.cpu else "-" for name in PROCESSES]


def report(runs: dict[str, list[Run]], pods: int) -> bool:
    print_table(["run", "bound", "pods/s", *(f"{name} CPU s" for name in PROCESSES)],
                [[f"{name} {number}", str(run.bound), f"{run.rate:.1f}", *cpu_columns(run)]
                 for name, own in runs.items() for number, run in enumerate(own, 1)])
    for name, own in runs.items():
        if any(run.bound < pods for run in own):
            print(f"{name} was stopped at the time limit: its rate is that of its first pods.")
    medians = {name: statistics.median(run.rate for run in own) for name, own in runs.items()}
    stock = medians.get("stock")
    print_table(["contestant", "median pods/s", "against stock"],
                [[name, f"{rate:.1f}", f"{rate / stock:.2f}" if stock else "-"]
                 for name, rate in medians.items()])
    return judge([Target(f"cellshare against {rival}", medians["cellshare"] / medians[rival],
                         least, is_minimum=True)
                  for rival, least in LEAST_TIMES.items() if {"cellshare", rival} <= set(medians)])


def benchmark(options: argparse.Namespace) -> bool:
    workload = Workload.generate(options.nodes, options.pods)
    with Cluster() as cluster, closing(EtcdClient(cluster.etcd.url)) as etcd:
        contestants = [KINDS[name](name, cluster, workload) for name in options.contestants]
        contestants += [TunedExtender(file, cluster, workload) for file in options.also]
        runs: dict[str, list[Run]] = {contestant.name: [] for contestant in contestants}
        if len(runs) < len(contestants):
            raise ClusterError("two contestants have the same name")
        progress(f"Starting the control plane, with {options.nodes} nodes")
        cluster.apiserver.flags = [DRA_GATE]
        cluster.start_control_plane()
        workload.create_nodes(cluster)
        for contestant in contestants:
            contestant.describe_gpus()
        track = Track(cluster, etcd, options.dra_seconds)
        for lap in range(options.runs):
            first = lap % len(contestants)  # so that none always runs first
            for contestant in contestants[first:] + contestants[:first]:
                run = track.run(contestant)
                runs[contestant.name].append(run)
                progress(f"{contestant.name} {lap + 1}: {run.rate:.1f} pods/s")
    print(f"{options.pods} fractional pods on {options.nodes} nodes")
    return report(runs, options.pods)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench throughput", description=__doc__)
    parser.add_argument("--nodes", type=positive, default=1213)
    parser.add_argument("--pods", type=positive, default=1500)
    parser.add_argument("--runs", type=positive, default=3, help="for each contestant")
    parser.add_argument("--contestants", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--also", nargs="+", type=Path, default=[], metavar="FILE",
                        help="add cellshare behind each of these scheduler configurations")
    parser.add_argument("--dra-seconds", type=float, default=15, metavar="SECONDS",
                        help="stop a DRA run after this long; 0 lets it finish (default: 15)")
    options = parser.parse_args()
    if options.pods < 2:
        parser.error("a rate takes at least 2 pods")
    return exit_status(lambda: benchmark(options))


if __name__ == "__main__":
    sys.exit(main())
