"""Pods, gangs, teams and preemption under every fault, judged from the API server's history.

CELLSHARE_FAULTS=long runs the long form, and CELLSHARE_SEED picks another mix.
"""

import contextlib
import dataclasses
import os
import time

import pytest

from harness.api import NODES
from harness.exporter import Reading
from harness.proxy import Rewrite
from harness.replica import RECOVERY_PATIENCE
from harness.wait import until
from tests.faults.faults import (GPUS_PER_NODE, LEASE_SECONDS, NODE_NAMES, QUOTAS, WEIGHTS, Faults,
                                 cell_file, gpu_node, schedule)
from tests.faults.jobs import SPACES
from tests.faults.load import Load

FORMS = {"short": (400, len(WEIGHTS)), "long": (10_000, 200)}
POD_COUNT, FAULT_COUNT = FORMS[os.environ.get("CELLSHARE_FAULTS", "short")]
MOST_EXTRA_PODS = 2000  # for a run in which chance has left something out
SEED = int(os.environ.get("CELLSHARE_SEED", 1))
MUST_HAPPEN = ("gangs started", "members failed", "members succeeded", "members replaced",
               "gang names reused", "nodes cordoned", "nodes deleted", "bound with several demands",
               "bound to parts of several GPUs", "bound in the vendor's form")


@pytest.fixture(scope="module")
def replicas(unstarted_replicas):
    replicas, cluster = unstarted_replicas, unstarted_replicas.cluster
    cluster.exporter.report(*(Reading(name, index, 25 * index)
                              for name in NODE_NAMES for index in range(GPUS_PER_NODE)))
    cluster.prometheus.start(wait=False)
    replicas.config_file.write_text(cell_file())
    for replica in replicas.all:
        replica.backoff = [0.1]  # kubelet's would soon have every half waiting for minutes
        replica.cellshare.flags += ["--prometheus", cluster.prometheus.url,
                                    "--usage-interval", "1s"]
        replica.scheduler.config += "podMaxBackoffSeconds: 1\n"
        replica.scheduler.flags = [f"--leader-elect-lease-duration={LEASE_SECONDS}s",
                                   f"--leader-elect-renew-deadline={LEASE_SECONDS - 1}s",
                                   "--leader-elect-retry-period=500ms"]
    replicas.start()
    return replicas


@pytest.fixture
def checker(replicas, history):
    history.checker.quotas = QUOTAS
    replicas.cluster.api.create_all(NODES, map(gpu_node, NODE_NAMES))
    history.catch_up()
    replicas.wait_steady()
    return history.checker


@contextlib.contextmanager
def running(load):
    try:
        yield load
    finally:
        load.stop()


def ledger(replica, gpus):
    metrics = replica.cellshare.metrics()
    shares = {gpu: metrics.total("cellshare_gpu_booked_share", uuid=gpu) for gpu in gpus}
    return {gpu: round(1000 * share) for gpu, share in shares.items() if share is not None}


def wait_settled(replicas, history, load=None):
    """With the load, its evictions must be accounted for too."""
    def unsettled():
        history.catch_up()
        if load and load.tend():
            return ["pods are still being evicted"]
        ledgers = {each.name: ledger(each, history.checker.gpus) for each in replicas.all}
        history.catch_up()
        with history.lock:
            found = history.checker.unsettled(ledgers)
            return found or (load and history.checker.evictions.judge()[0])

    until("the cluster to settle", lambda: not unsettled(), RECOVERY_PATIENCE, unsettled)


def yet_to_happen(history, load):
    """A run with few Bindings, or few preemptions that needed no excuse, would prove little."""
    with history.lock:
        happened = history.checker.seen + load.did + history.checker.evictions.judge()[1]
    least = dict.fromkeys(MUST_HAPPEN, 1) | {
        "pods created": POD_COUNT, "pods bound": POD_COUNT // 4,
        "preemptors started": POD_COUNT // 200, "pods reclaimed": POD_COUNT // 1000}
    return [what for what, count in least.items() if happened[what] < count]


def test_no_fault_breaks_an_invariant(replicas, history, checker, capsys):
    began, cluster = time.monotonic(), replicas.cluster
    plan = schedule(SEED, FAULT_COUNT)
    with running(Load(cluster.api, history, SEED, POD_COUNT + MOST_EXTRA_PODS)) as load:
        faults = Faults(replicas, history, load, SEED)

        def run_until(what, reached):
            def probe():
                faults.end_those_due()
                assert not checker.violations
                return load.done or reached()

            until(what, probe, 2 * RECOVERY_PATIENCE)

        try:
            # Paced by the load, so that a slow machine runs the same mix.
            for number, fault in enumerate(plan):
                due = POD_COUNT * (number + 3) // (len(plan) + 3)
                run_until(f"pod {due}", lambda: load.submitted >= due)
                print(f"{time.strftime('%T')} pod {load.submitted}: {fault}")  # shown on failure
                faults.inject(*fault)
            run_until("the last pod", lambda: load.submitted >= POD_COUNT)
            run_until("some of everything", lambda: not yet_to_happen(history, load))
            load.total = load.submitted
            run_until("the load to stop", lambda: False)
        finally:
            faults.end_all()

        stopped = time.monotonic()
        cluster.apiserver.wait_ready()
        replicas.heal()
        wait_settled(replicas, history, load)

    settled = time.monotonic()
    with history.lock:
        assert not load.lost()
        _, evictions = checker.evictions.judge()
    assert not yet_to_happen(history, load)
    for space in SPACES:
        cluster.api.delete(f"/api/v1/namespaces/{space}/pods")
    wait_settled(replicas, history)
    with capsys.disabled():
        print(f"\nseed {SEED}: {history.revision - history.first} revisions, {dict(checker.seen)}"
              f"\n{len(plan)} faults in {stopped - began:.0f} s, settled {settled - stopped:.0f} s"
              f" later: {dict(faults.injected)}\n{dict(faults.struck)}"
              f"\n{dict(load.did)}\n{dict(evictions)}")
    assert not checker.violations


def test_a_cellshare_that_forgets_its_pods_at_a_restart_is_caught(replicas, history, checker):
    def list_nothing(request):
        if request.path != "/api/v1/pods" or request.is_watch:
            return None
        target = f"{request.path}?labelSelector=no-such-label"
        return Rewrite(dataclasses.replace(request, target=target))

    with running(Load(replicas.cluster.api, history, SEED, FORMS["long"][0])):
        until("a busy cluster", lambda: checker.seen["pods bound"] >= 100, RECOVERY_PATIENCE)
        assert not checker.violations
        for replica in replicas.all:
            replica.proxy.rule = list_nothing
            replica.cellshare.kill()
        until("an overbooked GPU", lambda: any("overbooked" in text for text in checker.violations),
              RECOVERY_PATIENCE)
