"""How long pods wait where they come and go, on Alibaba's 2023 trace, beside best fit and FGD."""
import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from benchmarks.packing import (BEST_FIT, FGD, NODE_FILE, OURS, POD_COLUMNS, Row, demand,
                                pod_file, read_rows, write_rows)
from harness import programs
from harness.wait import ClusterError

Figures = dict[str, Any]

WORKLOADS = ("default", "gpushare60", "multigpu30", "cpu100")
CLUSTERS = ((25, 0.8), (70, 0.9))  # nodes, and the load on them
NODE_COLUMNS = ("sn", "cpu_milli", "memory_mib", "gpu", "model")
TIMED_COLUMNS = (*POD_COLUMNS, "creation_time", "deletion_time")
PODS = 20_000
SHORTEST, LONGEST = 60, 86_400
FLOOR = 10  # seconds added to each wait, so that a case where nobody waits counts as a draw
MOVING = "with moves"
TARGETS = {(OURS, "meanWaitSeconds"): 0.8, (OURS, "maxWaitSeconds"): 0.7,
           (MOVING, "meanWaitSeconds"): 0.5}
MOST_MOVES = 1  # in 100 pods


@dataclass(frozen=True)
class Case:
    workload: str
    nodes: int
    load: float
    seed: int


def could_host(node: Row, pod: Row) -> bool:
    return (all(int(node[each]) >= int(pod[each]) for each in ("cpu_milli", "memory_mib"))
            and int(node["gpu"]) >= int(pod["num_gpu"]))


def draw_case(traces: Path, case: Case, count: int = PODS) -> tuple[list[Row], list[Row]]:
    """The nodes, and the pods in the order that they arrive."""
    chance = random.Random(repr(case))
    nodes = chance.sample(read_rows(traces / NODE_FILE), case.nodes)
    kinds = list({tuple(node[each] for each in NODE_COLUMNS[1:]): node for node in nodes}.values())
    pods = chance.choices([pod for pod in read_rows(pod_file(traces, case.workload))
                           if any(could_host(node, pod) for node in kinds)], k=count)
    lives = [min(max(int(pod["deletion_time"]) - int(pod["creation_time"]), SHORTEST), LONGEST)
             for pod in chance.choices(read_rows(pod_file(traces, "default")), k=count)]
    gpu_seconds = sum(demand(pod) * life for pod, life in zip(pods, lives)) / 1000
    rate = count * case.load * sum(int(node["gpu"]) for node in nodes) / gpu_seconds
    now = 0.0
    arrivals = []
    for pod, life in zip(pods, lives):
        now += chance.expovariate(rate)
        movable = chance.random() < 0.5 and demand(pod) <= 1000
        arrivals.append({**pod, "creation_time": str(int(now)),
                         "deletion_time": str(int(now) + life), "movable": str(movable)})
    return nodes, arrivals


def simulate(nodes: Path, pods: Path, *options: str) -> list[Figures]:
    done = subprocess.run([programs.cellshare(), "simulate", "--nodes", str(nodes), "--pods",
                           str(pods), "--departures", "-o", "json", *options],
                          capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise ClusterError(f"simulate ended with {done.returncode}: {done.stderr.strip()}")
    results: list[Figures] = json.loads(done.stdout)["results"]
    return results


def run_case(traces: Path, case: Case) -> dict[str, Figures]:
    nodes, pods = draw_case(traces, case)
    with tempfile.TemporaryDirectory(prefix="cellshare-") as scratch:
        node_list = write_rows(Path(scratch, "nodes.csv"), nodes, NODE_COLUMNS)
        fixed = write_rows(Path(scratch, "fixed.csv"), pods, TIMED_COLUMNS)
        movable = write_rows(Path(scratch, "movable.csv"), pods, (*TIMED_COLUMNS, "movable"))
        results = {each["policy"]: each
                   for each in simulate(node_list, fixed, "--policy", f"{FGD},{BEST_FIT},{OURS}")}
        results[MOVING] = simulate(node_list, movable)[0]
    if any(each["neverPlaced"] for each in results.values()):
        raise ClusterError(f"some pods of {case} never started")
    print(case, file=sys.stderr)
    return results


def against_fgd(results: list[dict[str, Figures]], policy: str, figure: str) -> float:
    return geometric_mean((case[policy][figure] + FLOOR) / (case[FGD][figure] + FLOOR)
                          for case in results if case[FGD][figure] is not None)


def print_tables(cases: list[Case], results: list[dict[str, Figures]]) -> None:
    figures = ("meanWaitSeconds", "maxWaitSeconds", "meanWaitSecondsLarge", "meanWaitSecondsSmall")
    print(f"Waits as a part of FGD's, in {len(cases)} cases.\n\n"
          "| Policy | Mean | Longest | Mean, pods of several GPUs | Mean, other pods |\n"
          "|---|---|---|---|---|")
    for policy in (BEST_FIT, OURS, MOVING):
        print(f"| {policy} |", *(f"{against_fgd(results, policy, each):.2f} |" for each in figures))

    def print_part(name: str, is_in: Callable[[Case], bool]) -> None:
        part = [result for case, result in zip(cases, results) if is_in(case)]
        print(f"| {name} |", *(f"{against_fgd(part, *each):.2f} |" for each in TARGETS))

    print("\n| Cases | Mean | Longest | Mean, with moves |\n|---|---|---|---|")
    for workload in WORKLOADS:
        print_part(workload, lambda case: case.workload == workload)
    for nodes, load in CLUSTERS:
        print_part(f"{nodes} nodes at {load}", lambda case: case.nodes == nodes)


def add_traces(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("traces", nargs="?", type=Path,
                        default=programs.ROOT.parent / "shared/traces",
                        help="the folder with the openb_*.csv files (default: ../shared/traces)")


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench waiting", description=__doc__)
    add_traces(parser)
    parser.add_argument("--seeds", type=int, default=8, help="each gives 8 cases (default: 8)")
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error("--seeds must be 1 or more")
    cases = [Case(workload, nodes, load, seed) for seed in range(1, arguments.seeds + 1)
             for workload in WORKLOADS for nodes, load in CLUSTERS]
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        results = list(pool.map(lambda case: run_case(arguments.traces, case), cases))
    except (ClusterError, FileNotFoundError) as error:
        sys.exit(str(error))
    finally:
        pool.shutdown(cancel_futures=True)
    print_tables(cases, results)
    moves = 100 * sum(case[MOVING]["moved"] for case in results) / (PODS * len(cases))
    print(f"\n{moves:.2f} moves in 100 pods.")
    misses = [f"{policy}, {figure}: above {target}" for (policy, figure), target in TARGETS.items()
              if against_fgd(results, policy, figure) > target]
    if moves > MOST_MOVES:
        misses.append(f"more than {MOST_MOVES} move in 100 pods")
    if misses:
        sys.exit("\n".join(f"missed: {miss}" for miss in misses))


if __name__ == "__main__":
    main()
