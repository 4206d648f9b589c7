"""How soon a pod that fits is bound while a long queue waits, on a real control plane.

Every GPU is booked but for a sliver. The queue is created through admission, with default settings.
Then each second a running pod ends, which makes room for just one waiting pod; one more joins the
queue; and a small pod is submitted for a sliver, which no waiting pod can use. Each time runs from
before the deletion or the creation to when a watch shows the pod bound.
"""

import argparse
import random
import statistics
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPException

from harness import objects
from harness.admission import enable_admission
from harness.api import PODS, Object
from harness.cluster import Cluster
from harness.wait import ClusterError, until

from .cluster import stored_pod
from .cluster.clients import EtcdClient, KubeClient, create_all
from .cluster.fleet import Host, Machine, new_uid, switched, two_sockets
from .cluster.process import cpu_seconds
from .cluster.report import Target, exit_status, judge, positive, print_table, progress

MOST_SECONDS = 5
PATIENCE = 120
MACHINES = (Machine("Tesla T4", 2, 16, 104, 512, two_sockets, 50),
            Machine("NVIDIA A100", 8, 80, 128, 1024, switched, 50))
HOST_RESOURCES = {"cpu": "1", "memory": "4Gi"}
RUNNING_SHARE = 950
SLIVER = "50m"
# No two fit on one GPU, so each ending lets in exactly one.
WAITING_SHARES = ("600m", "700m", "800m", "1")


def load(cluster: Cluster, nodes: int, chance: random.Random) -> list[str]:
    """Writes the nodes to etcd with a pod on each GPU, and returns those pods' names."""
    running: list[str] = []

    def entries() -> Iterator[tuple[str, Object]]:
        for number in range(nodes):
            host = Host(f"node-{number:05}", MACHINES[number % len(MACHINES)])
            node = host.node(new_uid(chance))
            for amounts in ("capacity", "allocatable"):
                node["status"][amounts]["sharedgpu/slot"] = "250"
            yield f"/registry/minions/{host.name}", node
            for gpu in range(host.machine.gpus):
                name, uid = f"running-{number:05}-{gpu}", new_uid(chance)
                pod = stored_pod.pending(
                    name, uid, {"sharedgpu/gpu_request": f"{RUNNING_SHARE}m"}, HOST_RESOURCES)
                stored_pod.run_on(pod, host.name, host.results(uid, [gpu], RUNNING_SHARE))
                running.append(name)
                yield f"/registry/pods/default/{name}", pod

    with closing(EtcdClient(cluster.etcd.url)) as etcd:
        etcd.put_all(entries())
    return running


def waiting_pod(number: int, chance: random.Random) -> Object:
    return objects.pod(f"waiting-{number:05}", chance.choice(WAITING_SHARES),
                       resources=HOST_RESOURCES)


class Bindings:
    """When each pod was first seen bound, from now on and in that order."""

    def __init__(self, cluster: Cluster) -> None:
        self._seen: list[tuple[str, float]] = []
        version = cluster.api.call("GET", PODS, limit="1")["metadata"]["resourceVersion"]
        events = KubeClient(cluster.kubeconfig).watch(
            f"{PODS}?watch=1&fieldSelector=spec.nodeName!%3D&resourceVersion={version}")
        threading.Thread(target=self._follow, args=(events,), daemon=True).start()

    def _follow(self, events: Iterator[Object]) -> None:
        try:
            for event in events:
                if event["type"] == "ADDED":
                    self._seen.append((event["object"]["metadata"]["name"], time.monotonic()))
        except (OSError, ValueError, HTTPException):
            pass  # the cluster has ended; any earlier, the wait for the bindings fails

    def of(self, prefix: str) -> dict[str, float]:
        return {name: when for name, when in self._seen if name.startswith(prefix)}


def overtakers(created: dict[str, str], bound: list[str]) -> int:
    """How many were bound although an older pod still waits at the end."""
    oldest = min(created[name] for name in created.keys() - bound)
    return sum(created[name] > oldest for name in bound)


def measure(cluster: Cluster, ending: list[str], waiting: int, chance: random.Random) -> bool:
    bindings = Bindings(cluster)
    services = (cluster.cellshare, cluster.scheduler, cluster.apiserver)
    cpu_before = [cpu_seconds(service.pid) for service in services]
    ended: list[float] = []
    submitted: dict[str, float] = {}
    began = time.monotonic()
    with closing(KubeClient(cluster.kubeconfig)) as api:
        for second, name in enumerate(ending):
            time.sleep(max(0.0, began + second - time.monotonic()))
            ended.append(time.monotonic())
            api.call("DELETE", f"{PODS}/{name}", {"gracePeriodSeconds": 0})
            api.call("POST", PODS, waiting_pod(waiting + second, chance))
            time.sleep(max(0.0, began + second + 0.5 - time.monotonic()))
            submitted[f"small-{second}"] = time.monotonic()
            api.call("POST", PODS, objects.pod(f"small-{second}", SLIVER, resources=HOST_RESOURCES))

        def counts() -> list[int]:
            return [len(bindings.of(prefix)) for prefix in ("waiting-", "small-")]

        until(f"{len(ending)} waiting and small pods each to be bound",
              lambda: min(counts()) >= len(ending), PATIENCE, counts)
        taken = time.monotonic() - began
        cores = [(cpu_seconds(service.pid) - before) / taken
                 for service, before in zip(services, cpu_before)]
        created = {each["metadata"]["name"]: each["metadata"]["creationTimestamp"]
                   for each in api.metadata(PODS)["items"]
                   if each["metadata"]["name"].startswith("waiting-")}

    admitted = bindings.of("waiting-")
    delays = {"next in the queue": [bound - end for bound, end in zip(admitted.values(), ended)],
              "new small pod": [bound - submitted[name]
                                for name, bound in bindings.of("small-").items()]}
    print_table(["seconds until bound", "pods", "median", "worst"], [
        [kind, str(len(times)), f"{statistics.median(times):.2f}", f"{max(times):.2f}"]
        for kind, times in delays.items()])
    print_table(["meanwhile", "cores used"],
                [[service.name, f"{used:.2f}"] for service, used in zip(services, cores)])
    return judge([*(Target(f"worst wait, {kind}, s", max(times), MOST_SECONDS)
                    for kind, times in delays.items()),
                  Target("pods bound out of turn", overtakers(created, list(admitted)), 0)])


def benchmark(options: argparse.Namespace) -> bool:
    chance = random.Random(1)
    with Cluster() as cluster:
        progress(f"Loading {options.nodes} full nodes")
        cluster.etcd.start()
        running = load(cluster, options.nodes, chance)
        if options.seconds > len(running):
            raise ClusterError(f"only {len(running)} pods run, too few to end one each second")
        cluster.apiserver.start()
        enable_admission(cluster)
        cluster.cellshare.start()
        cluster.scheduler.start()

        progress(f"Submitting {options.waiting} pods that must wait")
        create_all(cluster.kubeconfig, PODS,
                   [waiting_pod(number, chance) for number in range(options.waiting)])
        cluster.cellshare.wait_metric("waiting_pods", options.waiting)
        progress(f"Ending a pod each second for {options.seconds} s")
        return measure(cluster, chance.sample(running, options.seconds), options.waiting, chance)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench backlog", description=__doc__)
    parser.add_argument("--nodes", type=positive, default=1213)
    parser.add_argument("--waiting", type=positive, default=10_000, help="pods in the queue")
    parser.add_argument("--seconds", type=positive, default=60, help="for which pods end")
    options = parser.parse_args()
    return exit_status(lambda: benchmark(options))


if __name__ == "__main__":
    sys.exit(main())
