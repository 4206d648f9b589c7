"""How many pods land on GPUs that are hot from unbooked work, with and without Prometheus."""

import argparse
import itertools
import random
import sys

from harness import objects
from harness.cluster import Cluster
from harness.exporter import Reading
from harness.wait import ClusterError, until

NODES = 16
GPUS_PER_NODE = 4
HOT_GPUS = 16
SHARES_MILLI = (100, 250, 300, 500, 700, 1000)
# The second is more than the cool GPUs hold, so some pods have to go on hot ones.
LOAD_PERCENTS = (60, 85)
SEEDS = range(1, 4)


def draw_readings(prefix: str, chance: random.Random) -> list[Reading]:
    """Hot GPUs first. Their memory is idle, so nothing but preference keeps a pod away."""
    gpus = sorted(itertools.product(range(NODES), range(GPUS_PER_NODE)),
                  key=lambda _: chance.random())
    return [Reading(f"{prefix}-{node}", index,
                    round(chance.uniform(60, 100) if rank < HOT_GPUS else chance.uniform(0, 5)))
            for rank, (node, index) in enumerate(gpus)]


def draw_shares(load_percent: int, chance: random.Random) -> list[int]:
    shares: list[int] = []
    while sum(shares) < NODES * GPUS_PER_NODE * 10 * load_percent:
        shares += chance.choices(SHARES_MILLI)
    return shares


def place_pods(cluster: Cluster, load_percent: int, seed: int, watched: bool) -> list[bool]:
    """For each pod, whether it went on a hot GPU. A seed gives the same GPUs and pods each time."""
    chance = random.Random(seed)
    # New names, since Prometheus remembers the series of earlier rounds.
    prefix = f"{'watched' if watched else 'blind'}-{load_percent}-{seed}"
    readings = draw_readings(prefix, chance)
    shares = draw_shares(load_percent, chance)

    cluster.clear()
    cluster.exporter.report(*readings)
    cluster.cellshare.flags = ["--prometheus", cluster.prometheus.url] if watched else []
    cluster.cellshare.restart()
    cluster.add_nodes(*(objects.node(f"{prefix}-{node}", GPUS_PER_NODE) for node in range(NODES)))
    if watched:
        until("a figure for every GPU", lambda: len(readings) == len(
            cluster.cellshare.metrics().values("cellshare_gpu_utilization")))

    for number, share in enumerate(shares):
        cluster.submit(objects.pod(f"pod-{number}", f"{share}m"))
    hot = [(reading.node, [reading.index]) for reading in readings[:HOT_GPUS]]
    return [cluster.placed(f"pod-{number}").where in hot for number in range(len(shares))]


def percent_on_hot(cluster: Cluster, load_percent: int, watched: bool) -> float:
    print(f"{load_percent}% load, {'with' if watched else 'without'} Prometheus", file=sys.stderr)
    on_hot = [each for seed in SEEDS for each in place_pods(cluster, load_percent, seed, watched)]
    return 100 * sum(on_hot) / len(on_hot)


def main() -> None:
    argparse.ArgumentParser("./dev bench live-use", description=__doc__).parse_args()
    try:
        with Cluster() as cluster:
            cluster.start()
            rows = [(load, percent_on_hot(cluster, load, watched=False),
                     percent_on_hot(cluster, load, watched=True)) for load in LOAD_PERCENTS]
    except ClusterError as error:
        sys.exit(str(error))
    print(f"Pods put on hot GPUs; {HOT_GPUS} of {NODES * GPUS_PER_NODE} GPUs are hot; "
          f"{len(SEEDS)} seeds.\n")
    print("| Load | Without Prometheus | With Prometheus |\n|---|---|---|")
    for load, blind, watched in rows:
        print(f"| {load}% | {blind:.1f}% | {watched:.1f}% |")
    if any(watched >= blind for _, blind, watched in rows):
        sys.exit("missed: the share is not lower with Prometheus")


if __name__ == "__main__":
    main()
