"""Three saturated teams of weights 1, 2 and 3, in the simulator, beside no teams at all."""
import argparse
import json
import random
import sys
import tempfile
from pathlib import Path
from statistics import mean

from benchmarks.packing import write_rows
from benchmarks.waiting import (NODE_COLUMNS, TIMED_COLUMNS, WORKLOADS, Case, add_traces,
                                draw_case, simulate)
from harness.wait import ClusterError

WEIGHTS = {"one": 1, "two": 2, "three": 3}
NODES = 25
LOAD = 2.4  # so each team asks for 0.8 of the GPUs, which is well above the largest share
PODS = 9000
MOST_OFF_SHARE, MOST_LOST = 3, 2  # points


def run_case(traces: Path, case: Case) -> tuple[list[float], float, float]:
    """Each team's percent of the GPU time; and the allocation with teams, and with none."""
    nodes, pods = draw_case(traces, case, PODS)
    chance = random.Random(case.seed)
    pods = [{**pod, "namespace": chance.choice(list(WEIGHTS))} for pod in pods]
    with tempfile.TemporaryDirectory(prefix="cellshare-") as scratch:
        config = Path(scratch, "teams.yaml")
        config.write_text(json.dumps({"scheduler": {"teams": {
            name: {"namespaces": [name], "weight": weight} for name, weight in WEIGHTS.items()}}}))
        node_list = write_rows(Path(scratch, "nodes.csv"), nodes, NODE_COLUMNS)
        apart = write_rows(Path(scratch, "apart.csv"), pods, (*TIMED_COLUMNS, "namespace"))
        [teams] = simulate(node_list, apart, "--config", str(config))
        [alone] = simulate(node_list, write_rows(Path(scratch, "one.csv"), pods, TIMED_COLUMNS))
    parts = {each["team"]: each["gpuTimePercent"] for each in teams["teams"]}
    allocated = teams["gpuTimePercent"]
    return [100 * parts[name] / allocated for name in WEIGHTS], allocated, alone["gpuTimePercent"]


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench teams", description=__doc__)
    add_traces(parser)
    traces = parser.parse_args().traces
    due = [100 * weight / sum(WEIGHTS.values()) for weight in WEIGHTS.values()]
    print("Percent of the GPU time, until the last pod arrives.\n\n| Workload |",
          *(f"Weight {weight} |" for weight in WEIGHTS.values()),
          "Allocated | With no teams |\n|---|---|---|---|---|---|")
    off, lost = [], []
    for workload in WORKLOADS:
        try:
            parts, allocated, alone = run_case(traces, Case(workload, NODES, LOAD, 1))
        except (ClusterError, FileNotFoundError) as error:
            sys.exit(str(error))
        print(f"| {workload} |", *(f"{each:.1f} |" for each in (*parts, allocated, alone)),
              flush=True)
        off += [abs(part - share) for part, share in zip(parts, due)]
        lost.append(alone - allocated)
    print(f"\nAt most {max(off):.1f} points off a share; a mean of {mean(lost):.1f} points less"
          f" allocated, and at most {max(lost):.1f}.")
    if max(off) > MOST_OFF_SHARE or max(lost) > MOST_LOST:
        sys.exit(f"missed: the targets are {MOST_OFF_SHARE} and {MOST_LOST} points")


if __name__ == "__main__":
    main()
