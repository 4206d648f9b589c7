"""Two pairs, with the shipped lease. The harness plays kubelet: see harness/replica.py."""

import dataclasses
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.failover import FAULTS, seconds_to_resume
from harness import loopback
from harness.admission import GROUP, dry_run
from harness.api import NODES, PODS
from harness.objects import gpu_uuid, node, pod
from harness.proxy import Delay, LoseRequest
from harness.replica import RECOVERY_PATIENCE, SLOTS
from harness.wait import until

WEBHOOKS = f"{GROUP}/mutatingwebhookconfigurations"
BY_HAND = "by-hand"


@pytest.fixture(scope="module")
def replicas(unstarted_replicas):
    cluster = unstarted_replicas.cluster
    unstarted_replicas.start()
    hooks = cluster.api.get(f"{WEBHOOKS}/cellshare")
    for hook in hooks["webhooks"]:
        hook["objectSelector"] = {
            "matchExpressions": [{"key": BY_HAND, "operator": "DoesNotExist"}]}
    cluster.api.call("PUT", f"{WEBHOOKS}/cellshare", hooks)
    until("the webhook to pass over marked pods", lambda: isinstance(
        dry_run(cluster, pod("probe", "invalid", labels={BY_HAND: ""})), dict))
    return unstarted_replicas


@pytest.fixture
def leader(replicas, history):
    """Of a cluster with one free GPU."""
    replicas.wait_steady()
    for replica in replicas.all:
        replica.cellshare.wait_metric("gpu_booked_share", None)
    replicas.cluster.api.create(NODES, node("a", 1, resources=SLOTS))
    for replica in replicas.all:
        replica.cellshare.wait_metric("gpu_booked_share", 0)
    return replicas.wait_steady()


def by_hand(cluster, name, request):
    """A pod that kube-scheduler leaves alone. It skips the webhook, which would hand it over."""
    return cluster.submit(pod(name, request, labels={BY_HAND: ""}, spec={"schedulerName": BY_HAND}))


def ask_filter(replica, created):
    return replica.cellshare.call("filter", {"Pod": created, "NodeNames": ["a"]})


def ask_bind(replica, created):
    meta = created["metadata"]
    return replica.cellshare.call("bind", {"PodName": meta["name"], "PodUID": meta["uid"],
                                           "PodNamespace": "default", "Node": "a"}).get("Error")


def submit_rival(cluster):
    """Gated, so that it passes admission now and is scheduled only by the next leader."""
    cluster.submit(pod("rival", "0.7", spec={"schedulingGates": [{"name": "test"}]}))


def succeed(replicas, old):
    """The other pair takes the Lease, and gives the GPU to the rival."""
    old.down.add(old.scheduler)
    old.scheduler.stop()
    replicas.cluster.api.patch(f"{PODS}/rival", {"spec": {"schedulingGates": None}})
    replicas.cluster.placed("rival", RECOVERY_PATIENCE)


def test_only_the_leader_answers_and_both_serve_admission_and_status(replicas, leader):
    cluster, follower = replicas.cluster, replicas.other(leader)
    created = by_hand(cluster, "p", "0.7")
    assert ask_filter(follower, created)["Error"]
    assert ask_bind(follower, created)
    assert "nodeName" not in cluster.pod("p")["spec"]
    assert ask_filter(leader, created)["NodeNames"] == ["a"]
    assert not ask_bind(leader, created)

    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1", "operation": "CREATE", "kind": {"kind": "Pod"}, "namespace": "default",
        "object": pod("q", "0.5")}}
    client = loopback.session(cluster.authority.certificate)
    for replica in replicas.all:
        assert loopback.answers(client, f"{replica.cellshare.status_url}/readyz")
        replica.cellshare.wait_metric("gpu_booked_share", 0.7, uuid=gpu_uuid("a", 0))
        url = f"https://{loopback.HOST}:{replica.admission_port}/mutate"
        response = client.post(url, json=review, timeout=30).json()["response"]
        assert response["allowed"] and response["patch"]


@pytest.mark.parametrize("fault", FAULTS)
def test_scheduling_resumes(replicas, leader, fault, capsys):
    seconds = seconds_to_resume(replicas, leader, fault)
    assert replicas.holder() is replicas.other(leader)
    with capsys.disabled():
        print(f" {fault}: {seconds:.1f} s ", end="")


def without_version(request):
    binding = json.loads(request.body)
    del binding["metadata"]["resourceVersion"]
    return dataclasses.replace(request, body=json.dumps(binding).encode())


@pytest.mark.parametrize("fault, fenced", [
    ("paused", True), ("partitioned", True), ("paused", False),
], ids=["paused", "partitioned", "but-it-does-with-the-fence-removed"])
def test_an_old_leaders_binding_cannot_land_late(replicas, history, leader, fault, fenced):
    cluster, held = replicas.cluster, []

    def hold(request):
        if not request.is_binding:
            return None
        held.append(Delay(request if fenced else without_version(request)))
        return held[-1]

    # kube-scheduler leaves this pod alone, so nothing but the fence changes its version.
    late = by_hand(cluster, "late", "0.7")
    submit_rival(cluster)
    leader.proxy.rule = hold
    assert ask_filter(leader, late)["NodeNames"] == ["a"]
    with ThreadPoolExecutor(1) as pool:
        pool.submit(ask_bind, leader, late)
        try:
            until("the Binding to be in flight", lambda: held)
            if fault == "paused":
                leader.cellshare.pause()
            else:
                leader.proxy.freeze_watches()
                leader.proxy.rule = lambda request: LoseRequest()
            succeed(replicas, leader)
        finally:
            for delay in held:
                delay.released.set()
            leader.heal()
    assert until("the API server's answer", lambda: held[0].status) == (409 if fenced else 201)
    history.catch_up()
    assert bool(history.checker.violations) != fenced


def test_an_old_leader_that_has_not_heard_of_the_new_one_binds_nothing(replicas, history, leader):
    cluster = replicas.cluster
    submit_rival(cluster)
    leader.proxy.freeze_watches()
    succeed(replicas, leader)

    late = by_hand(cluster, "late", "0.7")  # made after the fence, which so cannot help
    ask_filter(leader, late)
    assert ask_bind(leader, late)
    history.catch_up()
    assert history.checker.pods["default/late"].waits
    assert not history.checker.violations
