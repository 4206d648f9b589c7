"""Packing through the real kube-scheduler, against `cellshare simulate` on the same arrivals.

The trace's default workload is offered in order until it asks for all of the GPUs. No pod leaves,
and one that is refused is deleted.
"""

import argparse
import csv
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

from harness import objects, programs
from harness.api import NODES, PODS, Object
from harness.cluster import Cluster
from harness.wait import ClusterError

from .cluster.clients import KubeClient, create_all
from .cluster.report import Target, exit_status, judge, positive, print_table, progress

NODE_FILE = "openb_node_list_gpu_node.csv"
POD_FILE = "openb_pod_list_default.csv"
TRACE_SOURCE = "https://github.com/hkust-adsl/kubernetes-scheduler-simulator"
WHOLE_GPU = 1000
MOST_POINTS_APART = 0.3
# Enough pods in the queue to keep kube-scheduler busy, and few refused ones to retry.
MOST_WAITING = 16

Row = dict[str, str]


def read_rows(file: Path) -> list[Row]:
    with file.open(newline="", encoding="utf-8-sig") as text:
        return list(csv.DictReader(text))


def write_rows(file: Path, rows: list[Row]) -> Path:
    with file.open("w", newline="") as text:
        writer = csv.DictWriter(text, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return file


def simulate(*arguments: object) -> None:
    done = subprocess.run([programs.cellshare(), "simulate", *map(str, arguments)],
                          capture_output=True, text=True)
    if done.returncode:
        raise ClusterError(f"cellshare simulate failed: {done.stderr}")


def choose_nodes(rows: list[Row], count: int | None) -> list[Row]:
    """Evenly through the file, and renamed so that the API server lists them in its order."""
    count = min(count or len(rows), len(rows))
    return [{**rows[number * len(rows) // count], "sn": f"node-{number:05}"}
            for number in range(count)]


def demand(pod: Row) -> int:
    gpus = int(pod["num_gpu"])
    return int(pod["gpu_milli"]) if gpus == 1 else gpus * WHOLE_GPU


def up_to(capacity: int, arrivals: list[Row]) -> list[Row]:
    offered: list[Row] = []
    for pod in arrivals:
        if capacity <= 0:
            break
        offered.append({**pod, "name": f"pod-{len(offered):05}"})
        capacity -= demand(pod)
    return offered


def host_resources(row: Row) -> dict[str, str]:
    return {"cpu": f"{row['cpu_milli']}m", "memory": f"{row['memory_mib']}Mi"}


def node_object(row: Row) -> Object:
    # The trace has no limit on a node's pods.
    return objects.node(row["sn"], int(row["gpu"]), row["model"],
                        resources={**host_resources(row), "pods": "10000"})


def pod_object(row: Row) -> Object:
    models = {"sharedgpu/gpu_model": row["gpu_spec"]} if row.get("gpu_spec") else {}
    return objects.pod(row["name"], f"{demand(row) / WHOLE_GPU:g}" if demand(row) else None,
                       annotations=models, resources=host_resources(row))


def is_refused(pod: Object) -> bool:
    return any(condition.get("reason") == "Unschedulable"
               for condition in pod["status"].get("conditions", []))


def offer(cluster: Cluster, pods: list[Row]) -> None:
    """Creates the pods one after another, and returns once each is bound or deleted."""
    with (closing(KubeClient(cluster.kubeconfig)) as api,
          closing(KubeClient(cluster.kubeconfig)) as watcher):
        version = api.metadata(PODS)["metadata"]["resourceVersion"]
        changes = watcher.watch(f"{PODS}?watch=1&fieldSelector=spec.nodeName%3D"
                                f"&timeoutSeconds=86400&resourceVersion={version}")
        waiting: set[str] = set()

        def drain_to(most: int) -> None:
            while len(waiting) > most:
                change = next(changes, None)
                if change is None or change["type"] == "ERROR":
                    raise ClusterError(f"the watch on the pods ended: {change}")
                name = change["object"]["metadata"]["name"]
                if change["type"] == "DELETED":  # from the unbound pods, which a Binding does too
                    waiting.discard(name)
                elif name in waiting and is_refused(change["object"]):
                    api.call("DELETE", f"{PODS}/{name}", {"gracePeriodSeconds": 0})
                    waiting.remove(name)

        for number, pod in enumerate(pods, 1):
            api.call("POST", PODS, pod_object(pod))
            waiting.add(pod["name"])
            drain_to(MOST_WAITING)
            if number % 1000 == 0:
                progress(f"Offered {number} of {len(pods)} pods")
        drain_to(0)


def place_for_real(cluster: Cluster, nodes: list[Row], pods: list[Row]) -> dict[str, str]:
    """The node of each pod that was bound."""
    progress(f"Starting the control plane, with {len(nodes)} nodes")
    cluster.start_control_plane()
    create_all(cluster.kubeconfig, NODES, [node_object(row) for row in nodes])
    cluster.cellshare.start()  # now, so that it meets the nodes in list order
    cluster.scheduler.start()
    offer(cluster, pods)

    bound = cluster.placements()
    demand_of = {pod["name"]: demand(pod) for pod in pods}
    booked: Counter[tuple[str, int]] = Counter()
    for placed in bound:
        shares = {(placed.node, gpu["index"]): gpu["shareMilli"]
                  for gpu in placed.record.get("gpus", [])}
        if sum(shares.values()) != demand_of[placed.name]:
            raise ClusterError(f"{placed.name} did not get the share that it asked for")
        booked.update(shares)
    if overbooked := [gpu for gpu, share in booked.items() if share > WHOLE_GPU]:
        raise ClusterError(f"these GPUs are overbooked: {overbooked}")
    return {placed.name: placed.node for placed in bound}


def benchmark(options: argparse.Namespace) -> bool:
    for name in (NODE_FILE, POD_FILE):
        if not (options.traces / name).is_file():
            raise ClusterError(f"{options.traces / name} does not exist. Get the trace from"
                               f" {TRACE_SOURCE}, and name the folder that has its CSV files")
    nodes = choose_nodes(read_rows(options.traces / NODE_FILE), options.nodes)
    capacity = sum(int(node["gpu"]) for node in nodes) * WHOLE_GPU
    with Cluster() as cluster:
        node_file = write_rows(cluster.folder / "nodes.csv", nodes)
        arrivals, placements = cluster.folder / "arrivals.csv", cluster.folder / "placements.csv"
        simulate("--nodes", node_file, "--pods", options.traces / POD_FILE, "--load", 1.3,
                 "--seed", options.seed, "--arrivals", arrivals)
        pods = up_to(capacity, read_rows(arrivals))
        simulate("--nodes", node_file, "--pods", write_rows(arrivals, pods),
                 "--placements", placements)
        simulated = {row["pod"]: row["node"] for row in read_rows(placements) if row["node"]}
        real = place_for_real(cluster, nodes, pods)

    def allocated(node_of: dict[str, str]) -> float:
        return 100 * sum(demand(pod) for pod in pods if pod["name"] in node_of) / capacity

    print(f"{len(pods)} pods on {len(nodes)} nodes, seed {options.seed};"
          f" {len(real.items() & simulated.items())} went to the same node both ways")
    print_table(["placed by", "bound", "dropped", "GPUs allocated, %"], [
        [name, str(len(node_of)), str(len(pods) - len(node_of)), f"{allocated(node_of):.2f}"]
        for name, node_of in (("cellshare simulate", simulated), ("kube-scheduler", real))])
    return judge(
        [Target("points apart", abs(allocated(real) - allocated(simulated)), MOST_POINTS_APART)])


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench packing-real", description=__doc__)
    parser.add_argument("traces", type=Path, nargs="?", default=Path("../shared/traces"),
                        help="the folder of the trace's CSV files (default: %(default)s)")
    parser.add_argument("--nodes", type=positive, help="use only this many of the trace's nodes")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    return exit_status(lambda: benchmark(options))


if __name__ == "__main__":
    sys.exit(main())
