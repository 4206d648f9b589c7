"""Distributed training as real Jobs, whose pods kube-controller-manager makes and replaces."""

import pytest

from harness.objects import pod
from tests.e2e.rules import (
    KEPT, LONGEST_REST, NO_ROOM, job, mounting, nodes_of, rank, server, stateful_set, stays)

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
RACK = "example.com/rack"
RDMA = "rdma/hca"
OF_THE_GANG = {"matchLabels": {"sharedgpu/group_name": "train"}}


def member(name, request, minimum, resources=None, **fields):
    return pod(name, request, group_name="train", min_available=str(minimum),
               resources={"cpu": "2", "memory": "8Gi", **(resources or {})}, **fields)


def apart(key):
    return {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
        {"topologyKey": key, "labelSelector": OF_THE_GANG}]}}}


def spread(key):
    return {"topologySpreadConstraints": [{"topologyKey": key, "labelSelector": OF_THE_GANG,
                                           "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]}


def listening(port):
    return {"containers": [{"name": "main", "image": "none",
                            "ports": [{"containerPort": port, "hostPort": port}]}]}


@pytest.mark.parametrize("fields", [
    {"spec": apart(HOST)}, {"spec": spread(ZONE)}, {"spec": listening(29500)},
    {"resources": {RDMA: "1"}}], ids=["anti-affinity", "spread", "port", "device"])
def test_members_that_exclude_each_other_get_a_node_each(cluster, workloads, fields):
    cluster.add_nodes(*(server(name, 4, {RDMA: "1"}, **{ZONE: name}) for name in "abc"))
    workloads.start(job(member("worker", "1", 3, **fields), 3))
    assert nodes_of(workloads.running("worker", 3)) == ["a", "b", "c"]


def test_unequal_members_with_a_hard_spread_and_a_claim_find_the_only_fit(cluster, workloads):
    cluster.add_nodes(server("a", 5), server("b", 2))
    workloads.provide_claim("data", on=["a"])
    workloads.start(job(member("small", "1", 3, spec=spread(HOST) | mounting("data"))),
                    job(member("middle", "2", 3, spec=spread(HOST))),
                    job(member("large", "4", 3, spec=spread(HOST))))
    assert [workloads.running(name, 1)[0].node for name in ("small", "middle", "large")] == [
        "a", "b", "a"]


def test_members_that_succeeded_count_toward_the_minimum(cluster, workloads):
    cluster.add_nodes(server("a", 2))
    workloads.start(job(member("worker", "1", 2), 2, completions=3))
    for placed in workloads.running("worker", 2):
        workloads.end(placed, "Succeeded")
    [last] = workloads.running("worker", 1)
    workloads.end(last, "Failed")
    assert workloads.running("worker", 1)[0].name != last.name


def test_a_failed_members_place_is_kept_through_the_jobs_back_off(cluster, workloads):
    cluster.add_nodes(server("a", 2), server("b", 1))
    workloads.start(job(member("worker", "1", 3), 3))
    lost, *_ = workloads.running("worker", 3)
    workloads.refuse(pod("small", "0.1"))
    workloads.end(lost, "Failed", back_off=True)
    workloads.refuse(pod("later", "0.1"), words=KEPT)
    now = workloads.running("worker", 3)
    assert lost.where in [each.where for each in now if each.name != lost.name]
    assert not workloads.bound() & {"small", "later"}


def test_recreated_workers_start_together_or_not_at_all(cluster, workloads):
    cluster.add_nodes(server("a", 2), server("b", 2), server("login", 0))
    workers = job(member("worker", "1", 5), 4)
    workloads.start(job(member("launcher", None, 5, on="login")), workers)
    workloads.running("worker", 4)
    [launcher] = workloads.running("launcher", 1)
    workloads.remove("worker")
    workloads.place(pod("high", "2", spec=rank(cluster, 1000)))  # outranks the kept places
    workloads.start(workers)
    workloads.waiting("worker", 4, NO_ROOM)
    stays(workloads.bound, {launcher.name, "high"}, LONGEST_REST)
    workloads.delete("high")
    assert nodes_of(workloads.running("worker", 4)) == ["a", "a", "b", "b"]


def test_a_gang_preempts_for_the_cpu_and_the_device_that_it_needs(cluster, workloads):
    cluster.add_nodes(*(server(name, 2, {RDMA: "1"}) for name in "ab"))
    workloads.place(pod("on-all", "2", resources={"cpu": "12", RDMA: "1"}, on="a"),
                    pod("on-cpu", resources={"cpu": "12"}, on="b"),
                    pod("on-device", resources={RDMA: "1"}, on="b"),
                    pod("bystander", "1", resources={"cpu": "1"}, on="b"))
    workloads.start(job(
        member("worker", "1", 2, {"cpu": "12", RDMA: "1"}, spec=rank(cluster, 1000)), 2))
    placed = workloads.running("worker", 2)
    assert nodes_of(placed) == ["a", "b"]
    assert workloads.alive() == {"bystander", *(each.name for each in placed)}


def test_a_label_as_the_level_binds_the_workers_and_not_the_launcher(cluster, workloads):
    cluster.add_nodes(server("east-1", 2, **{RACK: "east"}), server("west-1", 2, **{RACK: "west"}),
                      server("login", 0, pool="cpu"))
    level = {"annotations": {"sharedgpu/group_level": RACK}}
    workloads.start(
        job(member("launcher", None, 3, spec={"nodeSelector": {"pool": "cpu"}}, **level)),
        stateful_set(member("worker", "2", 3, **level), 2))
    workloads.waiting("launcher", 1)
    workloads.waiting("worker", 2, NO_ROOM)
    cluster.add_nodes(server("west-2", 2, **{RACK: "west"}))
    assert nodes_of(workloads.running("worker", 2)) == ["west-1", "west-2"]
    assert nodes_of(workloads.running("launcher", 1)) == ["login"]
