"""How well multi-GPU pods' GPUs are linked, beside choosing the node blind and the GPUs locally."""

import argparse
import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import mean

from harness import programs

LOAD_PERCENTS = (70, 90)
SEEDS = range(1, 6)
OURS = "cellshare"


def replay(load_percent: int, machines: list[Path]) -> dict[str, dict[str, float]]:
    """Each figure's mean over the seeds, by way of choosing the node."""
    program = Path(programs.cellshare()).with_name("link_replay")
    if not program.is_file():
        sys.exit(f"{program} does not exist; ./dev bench links builds it")
    runs: dict[str, list[dict[str, float]]] = defaultdict(list)
    for seed in SEEDS:
        done = subprocess.run([program, str(seed), str(load_percent), *machines],
                              capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(done.stderr.strip() or f"link_replay ended with {done.returncode}")
        for figures in map(json.loads, done.stdout.splitlines()):
            runs[figures.pop("choice")].append(figures)
    return {choice: {key: mean(run[key] for run in its_runs) for key in its_runs[0]}
            for choice, its_runs in runs.items()}


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench links", description=__doc__)
    parser.add_argument("topologies", nargs="?", type=Path,
                        default=programs.ROOT.parent / "shared/topologies",
                        help="a folder with a .txt file for each kind of machine "
                             "(default: ../shared/topologies)")
    folder: Path = parser.parse_args().topologies
    machines = sorted(folder.glob("*.txt"))
    if not machines:
        sys.exit(f"{folder} has no .txt file. Save the output of `nvidia-smi topo -m` from each "
                 "kind of machine in a folder, and name that folder.")

    by_load = {load: replay(load, machines) for load in LOAD_PERCENTS}
    print(f"{by_load[LOAD_PERCENTS[0]][OURS]['nodes']:.0f} nodes of {len(machines)} kinds; "
          f"pods with several GPUs; a mean of {len(SEEDS)} seeds.\n")
    print("| Load | Choice of node | Mean link score | Mean weakest link | Placed |\n"
          "|---|---|---|---|---|")
    misses = []
    for load, by_choice in by_load.items():
        for choice, figures in by_choice.items():
            print(f"| {load}% | {choice} | {figures['link']:.0f} | {figures['weakest']:.0f} "
                  f"| {figures['placedPercent']:.1f}% |")
            if choice != OURS and figures["link"] >= by_choice[OURS]["link"]:
                misses.append(f"missed: at {load}% load, no better than {choice}")
    if misses:
        sys.exit("\n".join(misses))


if __name__ == "__main__":
    main()
