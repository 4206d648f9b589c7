"""Large gangs on a real control plane, with default settings, on nodes of 8 GPUs.

start: from the first pod's creation to the last binding, for a gang and for as many lone pods.
answers: cellshare's own filter calls, made by hand, for a gang and for one a tenth of its size.
preempt: the longest hold of the engine while a gang of whole nodes preempts on a full cluster.
"""

import argparse
import json
import random
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from harness import loopback, objects
from harness.admission import dry_run, enable_admission
from harness.api import PODS, PRIORITY_CLASSES, Object
from harness.cluster import Cluster
from harness.wait import ClusterError, until

from .backlog import Bindings
from .cluster import stored_pod
from .cluster.clients import TIMEOUT, EtcdClient, TimedSocket, compact, create_all
from .cluster.fleet import WHOLE_GPU, Host, Machine, new_uid, switched
from .cluster.process import cpu_seconds
from .cluster.report import Target, exit_status, judge, positive, print_table, progress

MOST_TIMES_LONE = 2
GROWTH = 10
MOST_GROWTH = 15
MOST_TIMES_FILTER = 100

MACHINE = Machine("NVIDIA A100", 8, 80, 128, 1024, switched, 100)
HOST_RESOURCES = {"cpu": "4", "memory": "16Gi"}
FILTER_CALLS = 101
POLL_SECONDS = 0.02
# Well within the minute for which the metric remembers a hold.
SCRAPE_SECONDS = 15


def gang_keys(name: str, members: int) -> dict[str, str]:
    return {"sharedgpu/group_name": name, "sharedgpu/min_available": str(members)}


class Site:
    """Writes nodes and pods straight to etcd. Each of those pods is for one GPU."""

    def __init__(self, cluster: Cluster, nodes: int) -> None:
        self.cluster = cluster
        self.hosts = [Host(f"node-{number:05}", MACHINE) for number in range(nodes)]
        self.gpus = [(host, index) for host in self.hosts for index in range(MACHINE.gpus)]
        self._chance = random.Random(1)

    def store_nodes(self) -> None:
        nodes = [host.node(new_uid(self._chance)) for host in self.hosts]
        for node in nodes:
            for amounts in ("capacity", "allocatable"):
                node["status"][amounts]["sharedgpu/slot"] = "250"
        self._store("minions", nodes)

    def pods(self, job: str, count: int, as_gang: bool = False) -> list[Object]:
        labels = {"sharedgpu/gpu_request": "1", **(gang_keys(job, count) if as_gang else {})}
        pods = [stored_pod.pending(f"{job}-{number}", new_uid(self._chance), labels, HOST_RESOURCES)
                for number in range(count)]
        for pod in pods:
            pod["metadata"]["ownerReferences"] = pods[0]["metadata"]["ownerReferences"]
            pod["spec"]["terminationGracePeriodSeconds"] = 0  # no kubelet would confirm its end
        return pods

    def store_pods(self, pods: list[Object]) -> None:
        self._store("pods/default", pods)

    def store_running(self, job: str, gpus: list[tuple[Host, int]], as_gang: bool = False) -> None:
        pods = self.pods(job, len(gpus), as_gang)
        state = {"sharedgpu/group_state": "started"} if as_gang else {}
        for pod, (host, index) in zip(pods, gpus):
            stored_pod.run_on(
                pod, host.name, host.results(pod["metadata"]["uid"], [index], WHOLE_GPU) | state)
        self.store_pods(pods)

    def time_filters(self, pods: list[Object], passing: bool) -> list[float]:
        """The seconds of each pod's call, which names every node."""
        names = [host.name for host in self.hosts]
        calls = [TimedSocket.post("/filter", compact({"Pod": pod, "NodeNames": names}))
                 for pod in pods]
        with closing(TimedSocket(self.cluster.cellshare.port)) as socket:
            answers = [socket.exchange(call) for call in calls]
        for _, body in answers:
            reply = json.loads(body)
            if reply.get("Error") or bool(reply.get("NodeNames")) != passing:
                raise ClusterError(f"expected a {'node' if passing else 'refusal'} from filter,"
                                   f" and got {body[:300].decode(errors='replace')}")
        return [seconds for seconds, _ in answers]

    def _store(self, collection: str, bodies: Iterable[Object]) -> None:
        with closing(EtcdClient(self.cluster.etcd.url)) as etcd:
            etcd.put_all((f"/registry/{collection}/{body['metadata']['name']}", body)
                         for body in bodies)


@contextmanager
def new_site(nodes: int) -> Iterator[Site]:
    with Cluster() as cluster:
        site = Site(cluster, nodes)
        cluster.etcd.start()
        site.store_nodes()
        cluster.apiserver.start()
        yield site


def start_schedulers(cluster: Cluster) -> str:
    """With admission and the Lease, as the chart has them. Returns the webhook's address."""
    cluster.cellshare.kill()
    cluster.cellshare.flags = ["--leader-elect"]
    webhook = enable_admission(cluster)
    cluster.scheduler.start()
    cluster.cellshare.start()
    cluster.cellshare.wait_metric("leader", 1)
    return webhook


def time_binding(cluster: Cluster, pods: list[Object], patience: float) -> list[float]:
    """Creates the pods. Returns the seconds until that is done, and the first and last bound."""
    bindings = Bindings(cluster)
    began = time.monotonic()
    create_all(cluster.kubeconfig, PODS, pods)
    created = time.monotonic()
    until(f"{len(pods)} pods to be bound", lambda: len(bindings.of("")) == len(pods), patience,
          lambda: f"{len(bindings.of(''))} bound\n{cluster.cellshare.log_tail(10)}")
    bound = bindings.of("").values()
    return [moment - began for moment in (created, min(bound), max(bound))]


def start(options: argparse.Namespace) -> list[Target]:
    rows, taken = [], {}
    kinds: dict[str, dict[str, str]] = {
        "lone pods": {}, "gang": gang_keys("train", options.members)}
    for kind, keys in kinds.items():
        progress(f"Binding {options.members}: {kind}")
        with new_site(options.nodes) as site:
            cluster = site.cluster
            start_schedulers(cluster)
            services = (cluster.cellshare, cluster.scheduler, cluster.apiserver)
            before = [cpu_seconds(service.pid) for service in services]
            times = time_binding(cluster, [
                objects.pod(f"train-{number}", "1", labels=keys, resources=HOST_RESOURCES)
                for number in range(options.members)], options.patience)
            cpu = [cpu_seconds(service.pid) - used for service, used in zip(services, before)]
            if len({(each.node, *each.gpus) for each in cluster.placements()}) != options.members:
                raise ClusterError(f"the {kind} did not end up with one GPU for each pod")
        taken[kind] = times[-1]
        rows.append([kind, *(f"{seconds:.2f}" for seconds in times + cpu)])
    print_table([f"{options.members} pods, s", "all created", "first bound", "last bound",
                 *(f"{service.name} CPU" for service in services)], rows)
    return [Target("gang's time, against lone pods", taken["gang"] / taken["lone pods"],
                   MOST_TIMES_LONE)]


def time_answers(nodes: int, members: int, runs: int) -> dict[str, float]:
    """Median seconds. No kube-scheduler runs, and each run has a new cellshare."""
    progress(f"Seating and refusing a gang of {members}")
    with new_site(nodes) as site:
        cellshare = site.cluster.cellshare
        gang = site.pods("train", members, as_gang=True)
        # A complete gang is seated unasked, so cellshare first hears of the last member in filter.
        site.store_pods(gang[:-1])
        seatings, rounds = [], []
        for _ in range(runs):
            cellshare.restart()
            if cellshare.metric("gpu_booked_share"):
                raise ClusterError("the gang was seated before the call that is timed")
            seatings += site.time_filters(gang[-1:], passing=True)
            if cellshare.metric("gpu_booked_share") != members:
                raise ClusterError("the last member's call did not seat the whole gang")
        cellshare.kill()
        site.store_pods(gang[-1:])
        site.store_running("other", site.gpus[members - 1:])
        for _ in range(runs):
            cellshare.restart()
            cellshare.wait_metric("gpu_booked_share", len(site.gpus) - members + 1)
            rounds.append(sum(site.time_filters(gang, passing=False)))
    return {"seating": statistics.median(seatings),
            "a round of refusals": statistics.median(rounds)}


def answers(options: argparse.Namespace) -> list[Target]:
    sizes = (options.members // GROWTH, options.members)
    small, large = (time_answers(options.nodes, size, options.runs) for size in sizes)
    print_table(["members", *map(str, sizes)],
                [[f"{name}, ms", f"{1000 * small[name]:.2f}", f"{1000 * large[name]:.2f}"]
                 for name in small])
    return [Target(f"growth of {name}", large[name] / small[name], MOST_GROWTH) for name in small]


@contextmanager
def polling(probe: Callable[[], float], period: float) -> Iterator[list[float]]:
    """Gathers its results in a thread, with a last one after the block."""
    results: list[float] = []
    done = threading.Event()

    def poll() -> None:
        while not done.wait(period):
            results.append(probe())
        results.append(probe())

    with ThreadPoolExecutor(1) as pool:
        poller = pool.submit(poll)
        try:
            yield results
        finally:
            done.set()
        poller.result()


def timed_request(cluster: Cluster, url: str, body: Object | None = None) -> Callable[[], float]:
    session = loopback.session(cluster.authority.certificate)

    def request() -> float:
        began = time.perf_counter()
        reply = session.request("POST" if body else "GET", url, json=body, timeout=TIMEOUT)
        taken = time.perf_counter() - began
        if not reply.ok or (body and not reply.json()["response"]["allowed"]):
            raise ClusterError(f"{url}: {reply.status_code} {reply.text}")
        return taken

    request()  # opens the connection
    return request


def preempt(options: argparse.Namespace) -> list[Target]:
    progress(f"Preempting for {options.preemptors} nodes, beside a gang of {options.members}")
    with new_site(options.nodes) as site:
        cluster, cellshare = site.cluster, site.cluster.cellshare
        site.store_running("train", site.gpus[:options.members], as_gang=True)
        site.store_running("other", site.gpus[options.members:])
        cluster.api.create(PRIORITY_CLASSES, {"metadata": {"name": "high"}, "value": 1000})
        cellshare.start()
        cellshare.wait_metric("gpu_booked_share", len(site.gpus))
        median = statistics.median(site.time_filters(site.pods("probe", FILTER_CALLS), False))
        webhook = start_schedulers(cluster)  # a new cellshare, without those pods and holds

        gang = [objects.pod(f"urgent-{number}", str(MACHINE.gpus), resources=HOST_RESOURCES,
                            labels=gang_keys("urgent", options.preemptors),
                            spec={"priorityClassName": "high"})
                for number in range(options.preemptors)]
        until("a member to be admitted", lambda: isinstance(dry_run(cluster, gang[0]), dict),
              detail=lambda: dry_run(cluster, gang[0]))
        # Straight to the webhook, so that the API server's own load is not counted.
        admit = timed_request(cluster, f"https://{webhook}/mutate", {
            "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
            "request": {"uid": "probe", "operation": "CREATE", "namespace": "default",
                        "kind": {"group": "", "version": "v1", "kind": "Pod"},
                        "object": objects.pod("probe", "1")}})
        health = timed_request(cluster, f"{cellshare.status_url}/healthz")

        def longest_hold() -> float:
            if (seconds := cellshare.metric("engine_longest_hold_seconds")) is None:
                raise ClusterError("cellshare does not report the engine's longest hold")
            return seconds

        at_start = longest_hold()
        with (polling(longest_hold, SCRAPE_SECONDS) as holds,
              polling(health, POLL_SECONDS) as healths, polling(admit, POLL_SECONDS) as admissions):
            taken = time_binding(cluster, gang, options.patience)[-1]
        evicted = cellshare.metric("evictions_total")
    print_table(["preempting", "ms"], [[name, f"{1000 * seconds:.2f}"] for name, seconds in {
        "median filter call, refusing a lone pod": median,
        "longest hold of the engine": max(holds),
        "  before the gang came, with start-up": at_start,
        f"worst of {len(healths)} calls to /healthz": max(healths),
        f"worst of {len(admissions)} calls to admission": max(admissions),
        f"until bound whole, with {evicted:g} pods evicted": taken}.items()])
    return [Target("longest hold, in median filter calls", max(holds) / median, MOST_TIMES_FILTER)]


CASES = {case.__name__: case for case in (start, answers, preempt)}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench gangs", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--nodes", type=positive, default=500)
    parser.add_argument("--members", type=positive, default=2000,
                        help="of the large gang, with one GPU each")
    parser.add_argument("--preemptors", type=positive, default=32,
                        help="members of the gang that preempts, with a whole node each")
    parser.add_argument("--runs", type=positive, default=5, help="of each timing in `answers`")
    parser.add_argument("--patience", type=positive, default=300, metavar="SECONDS",
                        help="to wait for the bindings, once the pods are created")
    options = parser.parse_args()
    if options.members > options.nodes * MACHINE.gpus or (
            "preempt" in options.cases and options.preemptors > options.nodes):
        parser.error(f"{options.nodes} nodes of {MACHINE.gpus} GPUs are too few for that gang")
    if "answers" in options.cases and options.members < 2 * GROWTH:
        parser.error(f"`answers` takes at least {2 * GROWTH} members")
    return exit_status(lambda: judge(
        [target for name in options.cases for target in CASES[name](options)]))


if __name__ == "__main__":
    sys.exit(main())
