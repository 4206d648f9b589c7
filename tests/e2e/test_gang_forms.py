"""Gangs that a controller or another system describes."""

import json

import pytest

from harness.admission import dry_run
from harness.objects import pod
from harness.wait import until
from tests.e2e.commands import as_json
from tests.e2e.rules import (
    NO_POD_GROUP, NO_ROOM, TOO_FEW, custom_type, job, server, stateful_set)

LWS = "leaderworkerset.sigs.k8s.io"
VOLCANO_GROUP = "scheduling.k8s.io/group-name"
VOLCANO = {"annotations": {VOLCANO_GROUP: "train"}}
KUEUE = {"labels": {"kueue.x-k8s.io/pod-group-name": "train"},
         "annotations": {"kueue.x-k8s.io/pod-group-total-count": "2"}}


def of_set(group, worker, **keys):
    """A pod of the LeaderWorkerSet `serve`, whose groups are of three. Worker 0 leads."""
    return pod(f"serve-{group}-{worker}", "1", annotations={f"{LWS}/size": "3"}, **keys, labels={
        f"{LWS}/name": "serve", f"{LWS}/group-index": str(group),
        f"{LWS}/group-key": f"key-{group}", f"{LWS}/worker-index": str(worker)})


@pytest.fixture
def create_set(cluster):
    with custom_type(cluster, "leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet") as create:
        yield lambda policy: create("serve", startupPolicy=policy, leaderWorkerTemplate={"size": 3})


def advice(cluster, name):
    return " ".join(as_json(cluster, "explain", name)["remedies"])


@pytest.mark.parametrize("workload", [
    job(pod("train", "1", gang="true"), 3, completions=9),
    job(pod("train", "1", annotations={"sharedgpu/gang": "true"}), 9, completions=3),
    stateful_set(pod("train", "1", gang="true"), 3),
], ids=["parallelism", "completions", "replicas"])
def test_the_controller_gives_the_minimum(cluster, workloads, workload):
    cluster.add_nodes(server("a", 2))
    workloads.start(workload)
    names = workloads.waiting("train", 3, NO_ROOM)
    assert "whose minimum is 3" in advice(cluster, names[0])
    cluster.add_nodes(server("b", 1))
    workloads.running("train", 3)


@pytest.mark.parametrize("kind, field", [(job, "parallelism"), (stateful_set, "replicas")])
def test_the_minimum_follows_an_edit(cluster, workloads, kind, field):
    cluster.add_nodes(server("a", 2))
    workloads.start(kind(pod("train", "1", gang="true"), 3))
    workloads.waiting("train", 3, NO_ROOM)
    cluster.api.patch(workloads.paths["train"], {"spec": {field: 2}})
    workloads.running("train", 2)


def test_successes_count_after_their_pods_are_deleted_and_a_restart(cluster, cellshare, workloads):
    cluster.add_nodes(server("a", 3))
    workloads.start(job(pod("train", "1", gang="true"), 3))
    *done, last = workloads.running("train", 3)
    for placed in done:
        workloads.end(placed, "Succeeded")
    until("the Job to count them",
          lambda: cluster.api.get(workloads.paths["train"])["status"].get("succeeded") == 2)
    workloads.delete(*(placed.name for placed in done))
    cellshare.restart()
    workloads.end(last, "Failed")
    assert workloads.running("train", 1)[0].name != last.name


def test_a_stateful_set_that_makes_its_pods_in_turn_is_told_so(cluster, workloads):
    cluster.add_nodes(server("a", 2))
    workloads.start(stateful_set(pod("train", "1", gang="true"), 2, "OrderedReady"))
    workloads.waiting("train", 1, "podManagementPolicy")
    assert "podManagementPolicy: Parallel" in advice(cluster, "train-0")


def test_admission_refuses_a_pod_whose_controller_has_no_minimum(cluster, workloads):
    body = pod("p", "1", gang="true")
    assert "has no controller" in dry_run(cluster, body)
    body["metadata"]["ownerReferences"] = [  # as a Deployment's pods have
        {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "1",
         "controller": True}]
    assert "belongs to a ReplicaSet" in dry_run(cluster, body)


def test_volcanos_pod_group_gives_the_minimum(cluster, workloads):
    cluster.add_nodes(server("a", 4))
    with custom_type(cluster, "scheduling.volcano.sh/v1beta1", "PodGroup") as create_pod_group:
        workloads.refuse(pod("solo", "1", annotations={VOLCANO_GROUP: "solo"}), words=NO_POD_GROUP)
        assert "create the PodGroup default/solo" in advice(cluster, "solo")
        create_pod_group("train", minMember=3)
        create_pod_group("solo", minMember=1)
        workloads.wait_bound("solo")
        for name in ("first", "second"):
            workloads.refuse(pod(name, "1", **VOLCANO), words=TOO_FEW)
        assert "2 members waiting, and needs 3" in advice(cluster, "first")
        workloads.submit(pod("third", "1", **VOLCANO))
        workloads.wait_bound("solo", "first", "second", "third")


def test_kueues_pod_group_waits_for_its_count(cluster, workloads):
    cluster.add_nodes(server("a", 2))
    workloads.refuse(pod("first", "1", **KUEUE), words=TOO_FEW)
    assert "1 member waiting, and needs 2" in advice(cluster, "first")
    workloads.submit(pod("second", "1", **KUEUE))
    workloads.wait_bound("first", "second")


def test_each_group_of_a_leader_worker_set_is_a_gang(cluster, workloads, create_set):
    cluster.add_nodes(server("a", 9))
    workloads.refuse(*(of_set(0, worker) for worker in range(3)))
    assert "default/serve (LeaderWorkerSet), which was not found" in advice(cluster, "serve-0-0")
    create_set("LeaderCreated")
    workloads.wait_bound("serve-0-0", "serve-0-1", "serve-0-2")
    for body in (of_set(1, 0), of_set(2, 0), of_set(2, 1), of_set(1, 1)):
        workloads.refuse(body, words=TOO_FEW)
    workloads.submit(of_set(1, 2))
    workloads.wait_bound(*(f"serve-{group}-{worker}" for group in (0, 1) for worker in range(3)))


def test_a_leader_that_must_be_ready_first_starts_alone(cluster, workloads, create_set):
    cluster.add_nodes(server("a", 4))
    create_set("LeaderReady")
    workloads.place(of_set(0, 0))
    workloads.refuse(of_set(0, 1), words=TOO_FEW)
    workloads.submit(of_set(0, 2))
    workloads.wait_bound("serve-0-0", "serve-0-1", "serve-0-2")
    workloads.refuse(of_set(1, 0, gang="true"), words="startupPolicy")
    assert "startupPolicy: LeaderCreated" in advice(cluster, "serve-1-0")


def test_false_opts_out_of_other_systems_forms(cluster, workloads):
    cluster.add_nodes(server("a", 4))
    workloads.submit(
        pod("volcano", "1", gang="false", **VOLCANO), pod("kueue", "1", gang="false", **KUEUE),
        pod("coscheduling", "1", gang="false", labels={"scheduling.x-k8s.io/pod-group": "train"}),
        of_set(0, 1, gang="false"))
    workloads.wait_bound("volcano", "kueue", "coscheduling", "serve-0-1")


def test_explain_judges_a_jobs_manifest_as_a_whole_gang(cluster, workloads):
    def explain(parallelism, completions):
        manifest = job(pod("train", "1", gang="true"), parallelism, completions=completions)
        return as_json(cluster, "explain", "-f", "-", stdin=json.dumps(manifest), status=None)

    cluster.add_nodes(server("a", 2))
    assert explain(3, 2)["place"]["node"] == "a"
    too_large = explain(3, 3)
    assert too_large["place"] is None
    assert "whose minimum is 3" in " ".join(too_large["remedies"])
