"""One case of `./dev bench waiting` through the real kube-scheduler, on a shortened clock.

Each pod is made at its time, and deleted when it has been bound for its lifetime. The clock runs so
fast that a real Binding takes many of the trace's seconds, which adds to every wait.
"""

import argparse
import heapq
import queue
import sys
import threading
import time
from contextlib import closing
from statistics import mean

from harness.api import NODES, PODS
from harness.cluster import Cluster
from harness.wait import ClusterError

from . import waiting
from .cluster.clients import KubeClient, create_all
from .cluster.report import exit_status, positive, print_table, progress
from .packing import FGD, OURS, Row, demand, write_rows
from .packing_real import node_object, pod_object

CASE = waiting.Case("default", 25, 0.8, 1)
# The least that the setting allows. The simulator is given the same in the trace's time.
RESERVE_AFTER = 1
MOST_BEHIND = 5  # seconds


def watch_bindings(cluster: Cluster, bound: "queue.Queue[tuple[str, float]]") -> None:
    with closing(KubeClient(cluster.kubeconfig)) as api:
        for change in api.watch(f"{PODS}?watch=1&fieldSelector=spec.nodeName!%3D"
                                "&timeoutSeconds=86400"):
            if change["type"] == "ADDED":
                bound.put((change["object"]["metadata"]["name"], time.monotonic()))


def replay(cluster: Cluster, pods: list[Row], speed: int) -> dict[str, float]:
    """Each pod's wait, in the trace's seconds."""
    bound: queue.Queue[tuple[str, float]] = queue.Queue()
    threading.Thread(target=watch_bindings, args=(cluster, bound), daemon=True).start()
    by_name, zero = {pod["name"]: pod for pod in pods}, time.monotonic()
    steps = [(zero + int(pod["creation_time"]) / speed, "POST", pod["name"]) for pod in pods]
    heapq.heapify(steps)
    made: dict[str, float] = {}
    waits: dict[str, float] = {}
    with closing(KubeClient(cluster.kubeconfig)) as api:
        while len(waits) < len(pods):
            patience = steps[0][0] - time.monotonic() if steps else 60
            if patience < -MOST_BEHIND:
                raise ClusterError("this machine cannot keep up with the clock; lower --speed")
            try:
                name, at = bound.get(timeout=max(0, patience))
            except queue.Empty:
                if not steps:
                    raise ClusterError("pods wait on an empty cluster") from None
                _, method, name = heapq.heappop(steps)
                if method == "POST":
                    made[name] = time.monotonic()
                    api.call(method, PODS, pod_object(by_name[name]))
                else:
                    api.call(method, f"{PODS}/{name}", {"gracePeriodSeconds": 0})
                continue
            waits[name] = (at - made[name]) * speed
            life = int(by_name[name]["deletion_time"]) - int(by_name[name]["creation_time"])
            heapq.heappush(steps, (at + life / speed, "DELETE", name))
            if len(waits) % 1000 == 0:
                progress(f"Started {len(waits)} of {len(pods)} pods")
    return waits


def benchmark(options: argparse.Namespace) -> bool:
    nodes, pods = waiting.draw_case(options.traces, CASE, options.pods)
    nodes = [{**node, "sn": f"node-{number:02}"} for number, node in enumerate(nodes)]
    pods = [{**pod, "name": f"pod-{number}"} for number, pod in enumerate(pods)]
    with Cluster() as cluster:
        settings = cluster.folder / "settings.yaml"
        settings.write_text(f"scheduler: {{queue: {{reserveAfter: {options.speed}s}}}}")
        simulated = waiting.simulate(
            write_rows(cluster.folder / "nodes.csv", nodes, waiting.NODE_COLUMNS),
            write_rows(cluster.folder / "pods.csv", pods, waiting.TIMED_COLUMNS),
            "--config", str(settings), "--policy", f"{FGD},{OURS}")
        settings.write_text(f"scheduler: {{queue: {{reserveAfter: {RESERVE_AFTER}s}}}}")
        cluster.start_control_plane()
        create_all(cluster.kubeconfig, NODES, [node_object(row) for row in nodes])
        cluster.cellshare.flags += ["--config", str(settings)]
        cluster.cellshare.start()
        cluster.scheduler.start()
        waits = replay(cluster, pods, options.speed)

    large = [waits[pod["name"]] for pod in pods if demand(pod) > 1000]
    rows = [[f"{each['policy']}, simulated", each["meanWaitSeconds"], each["meanWaitSecondsLarge"],
             each["maxWaitSeconds"]] for each in simulated]
    rows.append(["kube-scheduler", mean(waits.values()), mean(large), max(waits.values())])
    print(f"{len(pods)} pods on {len(nodes)} nodes, {options.speed} times as fast; in seconds")
    print_table(["placed by", "mean wait", "of pods of several GPUs", "longest"],
                [[name, *(f"{each:.0f}" for each in figures)] for name, *figures in rows])
    return bool(rows[-1][1] < rows[0][1])


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench waiting-real", description=__doc__)
    waiting.add_traces(parser)
    parser.add_argument("--pods", type=positive, default=8000, help="default: %(default)s")
    parser.add_argument("--speed", type=positive, default=500,
                        help="of the clock, up to 3600 (default: %(default)s)")
    options = parser.parse_args()
    return exit_status(lambda: benchmark(options))


if __name__ == "__main__":
    sys.exit(main())
