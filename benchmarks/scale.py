"""Memory, start-up time and filter time, on a large cluster and on one a tenth of its size.

The nodes and pods are written to etcd before the real kube-apiserver starts. Each filter call names
every node, and is timed beside an echo of the same request on the same connection.
"""

import argparse
import math
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from harness.cluster import Cluster
from harness.wait import ClusterError, until

from .cluster.clients import EtcdClient, KubeClient
from .cluster.fleet import REQUEST_KINDS, WHOLE_GPU, Fleet
from .cluster.footprint import Call, Footprint, measure
from .cluster.report import Target, exit_status, judge, positive, print_table, progress

GROWTH = 10
MOST_GROWTH = 12
MOST_TIMES_ECHO = 5
MOST_MEGABYTES = 150
LOAD_PATIENCE = 900

# Takes the footprints from the smallest cluster to the largest.
Targets = Callable[[list[Footprint]], list[Target]]


def filter_targets(sizes: list[Footprint]) -> list[Target]:
    large = sizes[-1]
    return [Target("median filter, in echoes", large.filter_ms / large.echo_ms, MOST_TIMES_ECHO)]


def memory_targets(sizes: list[Footprint]) -> list[Target]:
    return [Target("peak resident memory, MB", sizes[-1].peak_megabytes, MOST_MEGABYTES)]


def all_targets(sizes: list[Footprint]) -> list[Target]:
    small, large = sizes[0], sizes[-1]
    growth = {"memory": large.peak_megabytes / small.peak_megabytes,
              "start-up time": large.start_seconds / small.start_seconds,
              "filter time": large.filter_ms / small.filter_ms} if len(sizes) > 1 else {}
    return [*filter_targets(sizes), *memory_targets(sizes),
            *(Target(f"growth of {name}", times, MOST_GROWTH) for name, times in growth.items())]


def load(cluster: Cluster, nodes: int, pods: int) -> float:
    """Starts the control plane with a fleet in it, and returns how many GPUs are booked."""
    progress(f"Loading {nodes} nodes and {pods} pods")
    fleet = Fleet(nodes, pods)
    cluster.etcd.start()
    with closing(EtcdClient(cluster.etcd.url)) as etcd:
        etcd.put_all(fleet.entries())
    progress("Waiting for kube-apiserver to read them")
    cluster.apiserver.start(wait=False)
    cluster.apiserver.wait_ready(LOAD_PATIENCE)

    # It can be ready before its cache is full, and filling that would slow cellshare's start.
    def caches_pods() -> bool:
        with closing(KubeClient(cluster.kubeconfig)) as api:
            try:
                api.watch("/api/v1/namespaces/kube-system/pods?watch=1&resourceVersion=0")
            except ClusterError:
                time.sleep(0.5)
                return False
        return True

    until("kube-apiserver to cache the pods", caches_pods, LOAD_PATIENCE)
    return fleet.booked_share / WHOLE_GPU


def percentile_99(calls: Sequence[Call]) -> float:
    return sorted(call.filter_ms for call in calls)[math.ceil(0.99 * len(calls)) - 1]


def print_footprints(sizes: list[Footprint]) -> None:
    rows: dict[str, Callable[[Footprint], str]] = {
        "pods": lambda size: str(size.pods),
        "GPUs": lambda size: str(size.gpus),
        "share booked or held": lambda size: f"{size.booked_gpus / size.gpus:.1%}",
        "start-up, s": lambda size: f"{size.start_seconds:.2f}",
        "  cellshare's CPU in that, s": lambda size: f"{size.start_cpu_seconds:.2f}",
        "peak memory when ready, MB": lambda size: f"{size.ready_megabytes:.1f}",
        "  after the filter calls": lambda size: f"{size.filtered_megabytes:.1f}",
        "  after a /metrics scrape": lambda size: f"{size.peak_megabytes:.1f}",
        "echo median, ms": lambda size: f"{size.echo_ms:.3f}",
        "filter median, ms": lambda size: f"{size.filter_ms:.3f}",
        "filter 99th percentile, ms": lambda size: f"{percentile_99(size.calls):.3f}",
    }
    print_table(["nodes", *(str(size.nodes) for size in sizes)],
                [[name, *map(figure, sizes)] for name, figure in rows.items()])
    large = sizes[-1]
    kinds = {kind: [call for call in large.calls if call.kind == kind] for kind in REQUEST_KINDS}
    print_table([f"filter at {large.nodes} nodes", "calls", "refused", "median ms", "99th ms"], [
        [kind, str(len(calls)), str(sum(call.refused for call in calls)),
         f"{statistics.median(call.filter_ms for call in calls):.3f}",
         f"{percentile_99(calls):.3f}"] for kind, calls in kinds.items() if calls])


def keep(kubeconfigs: list[Path], minutes: int) -> None:
    print(f"\nThe clusters run until Ctrl-C, or for {minutes} minutes. To measure again, add:")
    print("  --kubeconfig", *kubeconfigs, flush=True)
    try:
        time.sleep(minutes * 60)
    except KeyboardInterrupt:
        pass


def benchmark(options: argparse.Namespace, divisors: Sequence[int], targets: Targets) -> bool:
    with ExitStack() as clusters:
        kubeconfigs = [path.resolve() for path in options.kubeconfig]
        sizes = [measure(kubeconfig, options.calls) for kubeconfig in kubeconfigs]
        for divisor in () if options.kubeconfig else divisors:
            cluster = clusters.enter_context(Cluster())
            booked_gpus = load(cluster, math.ceil(options.nodes / divisor),
                               math.ceil(options.pods / divisor))
            progress(f"Measuring on {cluster.kubeconfig}")
            kubeconfigs.append(cluster.kubeconfig)
            sizes.append(measure(cluster.kubeconfig, options.calls))
            if sizes[-1].booked_gpus < booked_gpus - 0.01:  # holds can only add to it
                raise ClusterError(f"the pods book {booked_gpus} GPUs, but cellshare counts"
                                   f" {sizes[-1].booked_gpus:.2f}")
        sizes.sort(key=lambda size: size.nodes)
        print_footprints(sizes)
        met = judge(targets(sizes))
        if options.keep:
            keep(kubeconfigs, options.keep)
    return met


def main(name: str, about: str | None, divisors: Sequence[int], targets: Targets) -> int:
    """Measures one cluster for each divisor of the full size."""
    parser = argparse.ArgumentParser(prog=f"./dev bench {name}", description=about)
    parser.add_argument("--nodes", type=positive, default=5000, help="of the large cluster")
    parser.add_argument("--pods", type=positive, default=100_000, help="of the large cluster")
    parser.add_argument("--calls", type=positive, default=2000, help="filter calls to time")
    reuse = parser.add_mutually_exclusive_group()
    reuse.add_argument("--keep", type=positive, nargs="?", const=60, metavar="MINUTES",
                       help="leave the loaded clusters running for this long (default: 60)")
    reuse.add_argument("--kubeconfig", type=Path, nargs="+", default=[], metavar="FILE",
                       help="measure on clusters that --keep left running")
    options = parser.parse_args()
    return exit_status(lambda: benchmark(options, divisors, targets))


if __name__ == "__main__":
    sys.exit(main("scale", __doc__, [GROWTH, 1], all_targets))
