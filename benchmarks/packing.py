"""How much of the GPUs gets allocated on Alibaba's 2023 trace, beside best fit and FGD."""

import argparse
import csv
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
from statistics import mean, stdev

from harness import programs
from harness.wait import ClusterError

Row = dict[str, str]

SOURCE = "https://github.com/hkust-adsl/kubernetes-scheduler-simulator"
NODE_FILE = "openb_node_list_gpu_node.csv"
POD_COLUMNS = ("name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli", "gpu_spec")
OURS, BEST_FIT, FGD = POLICIES = ("fragmentation", "best-fit", "fgd")


@dataclass(frozen=True)
class Goal:
    """The paper's two figures, and our target, in percent of the GPUs."""

    best_fit: float
    fgd: float
    target: float


GOALS = {
    "default": Goal(92.86, 95.23, 95.6),
    "gpushare60": Goal(89.06, 91.25, 91.6),
    "gpushare100": Goal(84.62, 86.64, 87.2),
    "gpuspec33": Goal(80.39, 87.84, 94.6),
    "multigpu30": Goal(94.57, 96.36, 96.5),
    "cpu100": Goal(93.26, 95.21, 95.6),
    "cpu250": Goal(91.21, 93.20, 93.6),
}
OTHER_WORKLOADS = (("cpu", "050"), ("cpu", "200"), ("gpushare", "40"), ("gpushare", "80"),
                   ("gpuspec", "10"), ("gpuspec", "20"), ("gpuspec", "25"),
                   ("multigpu", "20"), ("multigpu", "40"), ("multigpu", "50"))
LEAD_ON_OTHERS = 0.25
OTHER_CLUSTER = "default, other cluster"


@dataclass(frozen=True)
class Workload:
    name: str
    nodes: Path
    pods: Path


@dataclass(frozen=True)
class Result:
    name: str
    by_seed: list[dict[str, float]]

    def allocated(self, policy: str) -> float:
        return mean(run[policy] for run in self.by_seed)

    @property
    def lead(self) -> float:
        return self.allocated(OURS) - self.allocated(FGD)

    @property
    def lead_error(self) -> str:
        """The standard error, over seeds that give both policies the same arrivals."""
        leads = [run[OURS] - run[FGD] for run in self.by_seed]
        return f" ± {stdev(leads) / len(leads) ** 0.5:.2f}" if len(leads) > 1 else ""


def pod_file(folder: Path, name: str) -> Path:
    return folder / f"openb_pod_list_{name}.csv"


def read_rows(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def write_rows(path: Path, rows: list[Row], columns: tuple[str, ...]) -> Path:
    """Numbers the first column afresh, since rows may be copies."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows({**row, columns[0]: f"row-{number}"} for number, row in enumerate(rows))
    return path


def demand(pod: Row) -> int:
    return int(pod["num_gpu"]) * int(pod["gpu_milli"])


def draw(rows: list[Row], count: int, chance: random.Random) -> list[Row]:
    """Repeats no row until all have been used."""
    rounds, rest = divmod(count, len(rows))
    return rows * rounds + sorted(rows, key=lambda _: chance.random())[:rest]


def with_cpu_pods(pods: list[Row], tenths_of_percent: int, chance: random.Random) -> list[Row]:
    """As in cpu100 and cpu250: every GPU pod, and CPU-only ones drawn to be that part of all."""
    gpu_pods = [pod for pod in pods if demand(pod)]
    count = round(len(gpu_pods) * tenths_of_percent / (1000 - tenths_of_percent))
    return gpu_pods + draw([pod for pod in pods if not demand(pod)], count, chance)


def with_fractions(pods: list[Row], percent: int, chance: random.Random) -> list[Row]:
    """As in gpushare60: as many GPU pods, drawn so that fractions are that part of the demand."""
    fractional = [pod for pod in pods if 0 < demand(pod) < 1000]
    whole = [pod for pod in pods if demand(pod) >= 1000]
    odds = percent / (100 - percent) * mean(map(demand, whole)) / mean(map(demand, fractional))
    gpu_pods = len(fractional) + len(whole)
    count = round(gpu_pods * odds / (1 + odds))
    return ([pod for pod in pods if not demand(pod)] + draw(fractional, count, chance)
            + draw(whole, gpu_pods - count, chance))


def with_models(pods: list[Row], percent: int, chance: random.Random) -> list[Row]:
    """From gpuspec33, in which 33% of GPU pods name models: only that many keep theirs."""
    choosy = draw([pod for pod in pods if pod["gpu_spec"]],
                  round(sum(1 for pod in pods if demand(pod)) * percent / 100), chance)
    kept = {pod["name"] for pod in choosy}
    return [pod if pod["name"] in kept else {**pod, "gpu_spec": ""} for pod in pods]


def with_multi_gpu_pods(pods: list[Row], percent: int, chance: random.Random) -> list[Row]:
    """As in multigpu30: copies of multi-GPU pods are added until they are that part of demand."""
    several = [pod for pod in pods if demand(pod) > 1000]
    single_demand = sum(map(demand, pods)) - sum(map(demand, several))
    missing = single_demand * percent / (100 - percent) - sum(map(demand, several))
    copies: list[Row] = []
    while missing > 0:
        copies += chance.choices(several)
        missing -= demand(copies[-1])
    return pods + copies


# For each family of workloads: the file that it starts from, and what is done to that.
RECIPES: dict[str, tuple[str, Callable[[list[Row], int, random.Random], list[Row]]]] = {
    "cpu": ("default", with_cpu_pods),
    "gpushare": ("default", with_fractions),
    "gpuspec": ("gpuspec33", with_models),
    "multigpu": ("default", with_multi_gpu_pods),
}


def other_workload(traces: Path, scratch: Path, family: str, level: str) -> Workload:
    name = family + level
    if pod_file(traces, name).is_file():
        return Workload(name, traces / NODE_FILE, pod_file(traces, name))
    base, recipe = RECIPES[family]
    pods = recipe(read_rows(pod_file(traces, base)), int(level), random.Random(name))
    return Workload(f"{name} (reconstructed)", traces / NODE_FILE,
                    write_rows(pod_file(scratch, name), pods, POD_COLUMNS))


def other_cluster(traces: Path, scratch: Path) -> Workload:
    """As many nodes, with each GPU model equally likely, where the trace is mostly G2 and T4."""
    nodes = read_rows(traces / NODE_FILE)
    models = [node["model"] for node in nodes]
    drawn = random.Random(OTHER_CLUSTER).choices(
        nodes, [1 / models.count(model) for model in models], k=len(nodes))
    columns = ("sn", "cpu_milli", "memory_mib", "gpu", "model")
    return Workload(OTHER_CLUSTER, write_rows(scratch / NODE_FILE, drawn, columns),
                    pod_file(traces, "default"))


def simulate(workload: Workload, seed: int, plots: Path | None) -> dict[str, float]:
    command = [programs.cellshare(), "simulate", "--nodes", str(workload.nodes),
               "--pods", str(workload.pods), "--policy", ",".join(POLICIES),
               "--load", "1.3", "--seed", str(seed), "-o", "json"]
    if plots and seed == 1 and workload.name in GOALS:
        command += ["--svg", str(plots / f"packing-{workload.name}.svg")]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise ClusterError(f"simulate ended with {done.returncode}: {done.stderr.strip()}")
    return {result["policy"]: result["allocatedPercentAtFullLoad"]
            for result in json.loads(done.stdout)["results"]}


def measure(workloads: list[Workload], seeds: int, plots: Path | None) -> list[Result]:
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        runs = [[pool.submit(simulate, workload, seed, plots) for seed in range(1, seeds + 1)]
                for workload in workloads]
        results = []
        for workload, its_runs in zip(workloads, runs):
            results.append(Result(workload.name, [run.result() for run in its_runs]))
            print(f"{len(results)} of {len(workloads)}: {workload.name}", file=sys.stderr)
        return results
    finally:
        pool.shutdown(cancel_futures=True)


def print_table(results: list[Result]) -> None:
    print("| Workload | Best fit (published) | FGD (published) | cellshare | Ahead of FGD "
          "| Target |\n|---|---|---|---|---|---|")
    for result in results:
        goal = GOALS.get(result.name)
        best_fit, fgd, target = ((f" ({goal.best_fit:.2f})", f" ({goal.fgd:.2f})", goal.target)
                                 if goal else ("", "", ""))
        print(f"| {result.name} | {result.allocated(BEST_FIT):.2f}{best_fit} "
              f"| {result.allocated(FGD):.2f}{fgd} | {result.allocated(OURS):.2f} "
              f"| {result.lead:+.2f}{result.lead_error} | {target} |")


def check_targets(results: list[Result]) -> list[str]:
    """Prints the mean lead on the other workloads, and returns the targets that were missed."""
    misses = []
    other_leads = []
    for result in results:
        if result.name in GOALS:
            ours, target = result.allocated(OURS), GOALS[result.name].target
            if ours < target:
                misses.append(f"{result.name}: {ours:.3f} is below {target}")
        elif result.name != OTHER_CLUSTER:
            other_leads.append(result.lead)
        elif result.lead <= 0:
            misses.append(f"{result.name}: not ahead of FGD")
    if other_leads:
        reconstructed = sum("reconstructed" in result.name for result in results)
        summary = (f"{mean(other_leads):+.3f} points ahead of FGD on {len(other_leads)} other "
                   f"workloads, {reconstructed} of them reconstructed; the target is "
                   f"{LEAD_ON_OTHERS}")
        print(f"\nA mean of {summary}.")
        if mean(other_leads) < LEAD_ON_OTHERS:
            misses.append(summary)
    return misses


def draw_leads(results: list[Result]) -> str:
    """An SVG with a bar for each workload."""
    lowest = min(0.0, *(result.lead for result in results))
    highest = max(0.1, *(result.lead for result in results))
    height = 50 + 22 * len(results)

    def x_of(lead: float) -> float:
        return 220 + 440 * (lead - lowest) / (highest - lowest)

    parts = [f"<svg xmlns='http://www.w3.org/2000/svg' width='720' height='{height}' "
             f"font-family='sans-serif' font-size='13'>",
             f"<rect width='720' height='{height}' fill='white'/>",
             "<text x='220' y='22'>Ahead of FGD at 100% load, in points of GPU capacity</text>"]
    for number, result in enumerate(results):
        top = 38 + 22 * number
        left, right = sorted((x_of(0), x_of(result.lead)))
        parts += [f"<text x='210' y='{top + 13}' text-anchor='end'>{result.name}</text>",
                  f"<rect x='{left:.1f}' y='{top}' width='{right - left:.1f}' height='16' "
                  f"fill='{'#0072b2' if result.lead > 0 else '#d55e00'}'/>",
                  f"<text x='{right + 6:.1f}' y='{top + 13}'>{result.lead:+.2f}</text>"]
    return "\n".join([*parts, "</svg>\n"])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./dev bench packing", description=__doc__)
    parser.add_argument("traces", nargs="?", type=Path,
                        default=programs.ROOT.parent / "shared/traces",
                        help="the folder with the openb_*.csv files (default: ../shared/traces)")
    parser.add_argument("--seeds", type=int, default=10, help="default: 10")
    parser.add_argument("--only", metavar="TEXT", default="",
                        help="just the workloads with this in their name")
    parser.add_argument("--plots", nargs="?", type=Path, const=programs.ROOT / "docs/plots",
                        metavar="FOLDER", help="write SVG plots (default folder: docs/plots)")
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error("--seeds must be 1 or more")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    traces: Path = arguments.traces
    workloads = [Workload(name, traces / NODE_FILE, pod_file(traces, name)) for name in GOALS]
    for path in (traces / NODE_FILE, *(workload.pods for workload in workloads)):
        if not path.is_file():
            sys.exit(f"{path} is missing. The trace is published with {SOURCE}; "
                     "clone that, and name the folder that has its openb_*.csv files.")
    if arguments.plots:
        arguments.plots.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="cellshare-") as scratch:
        workloads += [other_workload(traces, Path(scratch), *name) for name in OTHER_WORKLOADS]
        workloads.append(other_cluster(traces, Path(scratch)))
        chosen = [workload for workload in workloads if arguments.only in workload.name]
        if not chosen:
            sys.exit(f"no workload has {arguments.only!r} in its name")
        try:
            results = measure(chosen, arguments.seeds, arguments.plots)
        except ClusterError as error:
            sys.exit(str(error))
    print(f"Percent of GPU capacity allocated at 100% load; seeds: {arguments.seeds}.\n")
    print_table(results)
    misses = check_targets(results)
    if arguments.plots:
        (arguments.plots / "packing-lead.svg").write_text(draw_leads(results))
    if misses:
        sys.exit("\n".join(f"missed: {miss}" for miss in misses))


if __name__ == "__main__":
    main()
