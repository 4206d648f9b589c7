"""How soon scheduling resumes after the death or hang of either half of the leading pair."""

import argparse
import sys
import time

from harness.api import NODES
from harness.cluster import Cluster
from harness.objects import node, pod
from harness.replica import RECOVERY_PATIENCE, SLOTS, Replica, Replicas
from harness.wait import ClusterError, until

from .cluster.report import Target, exit_status, judge, positive, progress

FAULTS = ("cellshare-dies", "cellshare-hangs", "kube-scheduler-dies", "kube-scheduler-hangs")
BOUND_SECONDS = 30


def submit(cluster: Cluster, name: str) -> bool:
    """Admission fails closed until the Service has dropped a replica that hangs."""
    try:
        cluster.submit(pod(name, "0.1"))
    except ClusterError:
        return False
    return True


def seconds_to_resume(replicas: Replicas, leader: Replica, fault: str) -> float:
    """From the fault until a new pod is bound. The half stays away, so the other pair binds it."""
    half = leader.cellshare if fault.startswith("cellshare") else leader.scheduler
    leader.down.add(half)
    began = time.monotonic()
    if fault.endswith("dies"):
        half.kill()
    else:
        half.pause()
    until("admission", lambda: submit(replicas.cluster, fault), RECOVERY_PATIENCE)
    replicas.cluster.placed(fault, RECOVERY_PATIENCE)
    return time.monotonic() - began


def measure(rounds: int) -> bool:
    slowest = dict.fromkeys(FAULTS, 0.0)
    with Cluster() as cluster:
        cluster.start_control_plane()
        cluster.api.create(NODES, node("a", 1, resources=SLOTS))
        with Replicas(cluster) as replicas:
            replicas.start()
            for fault in FAULTS * rounds:
                seconds = seconds_to_resume(replicas, replicas.heal(), fault)
                progress(f"{fault}: {seconds:.1f} s")
                slowest[fault] = max(slowest[fault], seconds)
                cluster.delete_pod(fault)
    return judge([Target(f"{fault}, slowest of {rounds}, s", seconds, BOUND_SECONDS)
                  for fault, seconds in slowest.items()])


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench failover", description=__doc__)
    parser.add_argument("--rounds", type=positive, default=3,
                        help="how often each fault is tried (default: %(default)s)")
    rounds = parser.parse_args().rounds
    return exit_status(lambda: measure(rounds))


if __name__ == "__main__":
    sys.exit(main())
