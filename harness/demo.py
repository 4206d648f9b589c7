"""Shows a real kube-scheduler placing pods through cellshare, and checks what it shows."""

import argparse
import signal
import sys
import time
from pathlib import Path
from shlex import quote

from . import loopback, programs
from .admission import enable_admission
from .api import EVENTS, Object
from .cluster import Cluster
from .exporter import Reading
from .objects import GIB, Placement, node, offering, pod
from .wait import ClusterError, until

KEEP_HOURS = 2
HOT_PERCENT = 95
CELL_FILE = Path(__file__).with_name("demo.yaml").resolve()

# As `nvidia-smi topo -m` prints it. The bridged pair is not the first that would be tried.
TRAIN_LINKS = """\
      GPU0  GPU1  GPU2  GPU3
GPU0   X    PHB   SYS   SYS
GPU1  PHB    X    SYS   SYS
GPU2  SYS   SYS    X    NV12
GPU3  SYS   SYS   NV12   X
"""


def progress(text: str) -> None:
    print(text, file=sys.stderr)


def check(holds: bool, claim: str) -> None:
    if not holds:
        raise ClusterError(f"expected {claim}")


def show(placed: Placement, why: str) -> None:
    gpus = ",".join(map(str, placed.gpus))
    print(f"  {placed.name:<12} {placed.node:<6} GPU {gpus:<4} {why}")


def show_wait(name: str, event: str) -> None:
    # What follows the first sentence is kube-scheduler's account of preemption.
    print(f"  {name:<12} waits: {event.split('. ')[0]}")


def set_up(cluster: Cluster, page: str) -> None:
    progress("Starting etcd, kube-apiserver, kube-scheduler, Prometheus and cellshare on loopback")
    cluster.exporter.report(Reading("small", 0, 0), Reading("video", 0, HOT_PERCENT),
                            Reading("video", 1, 3),
                            *(Reading(name, i, 0) for name in ("train", "lab") for i in range(4)))
    cluster.cellshare.flags = ["--config", str(CELL_FILE), "--ui-listen", page,
                               "--prometheus", cluster.prometheus.url, "--usage-interval", "500ms"]
    cluster.prometheus.start(wait=False)
    cluster.start_control_plane()
    enable_admission(cluster)
    cluster.cellshare.start()
    cluster.scheduler.start()
    cluster.prometheus.wait_ready()
    cluster.add_nodes(*map(offering, [node("small", 1, "Tesla T4", 16 * GIB),
                                      node("video", 2, "NVIDIA L4", 24 * GIB),
                                      node("train", 4, "NVIDIA A100", 80 * GIB, links=TRAIN_LINKS),
                                      node("lab", 4, "Tesla V100", 32 * GIB)]))
    print(f"Kubernetes {cluster.api.get('/version')['gitVersion']} with four simulated GPU nodes")
    print("  small  1 x Tesla T4")
    print("  video  2 x NVIDIA L4, GPU 0 busy with work that no pod booked")
    print("  train  4 x NVIDIA A100, NVLink between GPUs 2 and 3")
    print("  lab    4 x Tesla V100")


def share_one_gpu(cluster: Cluster) -> None:
    print("\n1. Eleven pods each ask for 0.1 of a Tesla T4")
    for number in range(1, 11):
        placed = cluster.place(pod(f"notebook-{number}", "0.1", gpu_model="Tesla-T4"))
        check(placed.where == ("small", [0]), f"{placed.name} on the T4, not on {placed.where}")
        grant = placed.record["gpus"][0]
        booked = cluster.cellshare.metric("gpu_booked_share", node="small")
        check(booked == number / 10, f"{number / 10} of the T4 to be booked, not {booked}")
        show(placed, f"share {grant['shareMilli'] / 1000:g} and {grant['memoryBytes'] / GIB:.1f}"
                     f" GiB; the GPU is now {number / 10:.0%} booked")
    show_wait("notebook-11",
              cluster.refuse(pod("notebook-11", "0.1", gpu_model="Tesla-T4"), "free GPU share"))


def use_nvlink(cluster: Cluster) -> None:
    print("\n2. A pod asks for two GPUs of any model")
    placed = cluster.place(pod("trainer", "2"))
    check(placed.where == ("train", [2, 3]), f"trainer on the NVLink pair, not on {placed.where}")
    show(placed, f"the NVLink pair: link score {placed.record['score']['link']},"
                 " the best in the cluster")


def avoid_heat(cluster: Cluster) -> None:
    print("\n3. A pod asks for 0.5 of an L4, and both L4s are unbooked")
    until("cellshare to learn of the hot GPU",
          lambda: cluster.cellshare.metric("gpu_heat", node="video", gpu=0))
    for sample in cluster.prometheus.query('sort_desc(DCGM_FI_DEV_GPU_UTIL{Hostname="video"})'):
        print(f"  Prometheus reports video GPU {sample['metric']['gpu']} at {sample['value'][1]}%")
    placed = cluster.place(pod("encoder", "0.5", gpu_model="NVIDIA-L4"))
    check(placed.where == ("video", [1]), f"encoder on the cool L4, not on {placed.where}")
    score = placed.record["score"]
    show(placed, f"steered away from hot GPU 0: here the heat is {score['heat']}"
                 f" and the load {score['load'] / 1000:.0%}")


def start_together(cluster: Cluster) -> None:
    print("\n4. A gang of two pods asks for a V100 each, and all four V100s are free")
    first, second = (pod(f"ring-{number}", "1", gpu_model="Tesla-V100", group_name="ring",
                         min_available="2") for number in (1, 2))
    show_wait("ring-1", cluster.refuse(first, "gang"))
    cluster.submit(second)
    for placed in map(cluster.placed, ("ring-1", "ring-2")):
        check(placed.node == "lab", f"{placed.name} on a V100, not on {placed.where}")
        show(placed, "bound with the rest of its gang, now that ring-2 exists")


def take_back(cluster: Cluster) -> None:
    print("\n5. The team vision is guaranteed two GPUs, and another namespace borrows them")
    loan = cluster.place(pod("sweep", "2", gpu_model="Tesla-V100"))
    show(loan, "takes the last two V100s while vision is idle")
    cluster.api.create("/api/v1/namespaces", {"metadata": {"name": "vision"}})
    pods = "/api/v1/namespaces/vision/pods"
    cluster.api.create(pods, pod("detector", "2", gpu_model="Tesla-V100"))
    until("detector to be bound",
          lambda: "nodeName" in cluster.api.get(f"{pods}/detector")["spec"])
    placed = Placement(cluster.api.get(f"{pods}/detector"))
    check(placed.where == loan.where, f"detector on the GPUs of sweep, not on {placed.where}")
    until("sweep to be told why it was evicted", lambda: cluster.api.items(
        EVENTS, fieldSelector="reason=Reclaimed,involvedObject.name=sweep"))
    print(f"  {'sweep':<12} is evicted, with the event Reclaimed, when vision asks for two V100s")
    show(placed, "vision has its guarantee back")


def run_unedited(cluster: Cluster) -> None:
    print("\n6. An unedited pod asks for nvidia.com/gpu, with no label and no scheduler's name")
    container = {"name": "main", "image": "none", "resources": {"limits": {"nvidia.com/gpu": "1"}}}
    unedited: Object = {"metadata": {"name": "unedited"},
                        "spec": {"containers": [container], "terminationGracePeriodSeconds": 0}}
    placed = cluster.place(unedited)
    shares = [grant["shareMilli"] for grant in placed.record.get("gpus", [])]
    check(shares == [1000], f"one whole GPU for unedited, not {shares} thousandths")
    show(placed, "a whole GPU, booked beside the shares so that no other pod gets it")


def keep_running(cluster: Cluster, page: str) -> None:
    print(f"\nThe cluster runs until Ctrl-C, or for {KEEP_HOURS} hours. In another terminal:")
    folders = [Path(programs.cellshare()).parent, Path(programs.kubernetes("kubectl")).parent]
    print(f"  export KUBECONFIG={cluster.kubeconfig} CELLSHARE_CONFIG={quote(str(CELL_FILE))}")
    print(f"  export PATH={quote(':'.join(map(str, folders)))}:$PATH")
    print("  cellshare status")
    print("  kubectl get pods -A -o wide")
    print("  kubectl delete pod notebook-1    # notebook-11 takes its share")
    print(f"Metrics: {cluster.cellshare.status_url}/metrics    Log: {cluster.cellshare.log_file}")
    print(f"The page: http://{page}", flush=True)
    try:
        time.sleep(KEEP_HOURS * 3600)
    except KeyboardInterrupt:
        pass


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("--keep", action="store_true",
                        help="leave the cluster running, for kubectl and the page")
    keep = parser.parse_args().keep
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        with Cluster() as cluster:
            page = f"{loopback.HOST}:{loopback.free_port()}"
            try:
                set_up(cluster, page)
                for step in (share_one_gpu, use_nvlink, avoid_heat, start_together, take_back,
                             run_unedited):
                    sys.stdout.flush()
                    step(cluster)
                check("nodeName" not in cluster.pod("notebook-11")["spec"], "notebook-11 to wait")
            except ClusterError:
                progress(f"cellshare's log ends:\n{cluster.cellshare.log_tail()}")
                raise
            if keep:
                keep_running(cluster, page)
    except ClusterError as error:
        progress(f"The demo failed: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    progress("\nThe cluster is stopped and its files are removed.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
