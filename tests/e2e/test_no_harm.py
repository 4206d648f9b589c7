"""Nobody is evicted, and nothing is kept, for a pod that cannot run.

Cases that must outlast the engine's rest stand side by side, each in a pool of its own. After the
wait the obstacle is taken away, to show that it alone was what held the pod back.
"""

from harness.api import NODES
from harness.objects import pod
from harness.wait import until
from tests.e2e.rules import (
    KEPT, LONGEST_REST, SLOW_TO_END, cordon, custom_type, job, mounting, namespace, rank, server,
    stays)

RESERVED = "sharedgpu/reserved"


def in_pool(name):
    return {"nodeSelector": {"pool": name}}


def gang_job(name, size, request, spec):
    return job(pod(name, request, spec=spec, group_name=name, min_available=str(size)), size)


def test_nobody_is_evicted_for_a_pod_that_cannot_run(cluster, cellshare, workloads):
    high = rank(cluster, 1000)
    pools = ("cordon", "claim", "few", "spare")
    cluster.add_nodes(*(server(name, 2, pool=name) for name in pools))
    workloads.place(*(pod(f"low-{name}", "2", on=name) for name in pools))
    with namespace(cluster, "other") as others:
        # kube-scheduler passes these two on the nodes, which says nothing of their like.
        workloads.refuse(pod("waiter", "2", spec=in_pool("cordon")))
        workloads.provide_claim("data", "other")
        others.refuse(pod("waiter", "2", spec=in_pool("claim") | mounting("data")))
        cordon(cluster, "cordon")
        cluster.settle()

        workloads.start(job(pod("cordoned", "2", spec=high | in_pool("cordon"))),
                        job(pod("unclaimed", "2", spec=high | in_pool("claim") | mounting("data"))),
                        gang_job("wide", 2, "2", high | in_pool("few")))
        sizes = {"cordoned": 1, "unclaimed": 1, "wide": 2}
        for name, size in sizes.items():
            workloads.waiting(name, size)
        stays(workloads.bound, {f"low-{name}" for name in pools}, LONGEST_REST)
        assert cellshare.metric("evictions_total") == 0

        cordon(cluster, "cordon", False)
        workloads.provide_claim("data")
        cluster.api.patch(f"{NODES}/spare", {"metadata": {"labels": {"pool": "few"}}})
        for name, size in sizes.items():
            workloads.running(name, size)
        cellshare.wait_metric("evictions_total", 4)


def test_another_schedulers_pod_group_is_left_alone(cluster, cellshare, workloads):
    def theirs(name, **spec):
        return pod(name, resources={"cpu": "4"}, labels={"scheduling.x-k8s.io/pod-group": "theirs"},
                   spec={"schedulerName": "another", **spec})

    cluster.add_nodes(server("a", 1))
    with custom_type(cluster, "scheduling.x-k8s.io/v1alpha1", "PodGroup") as create_pod_group:
        create_pod_group("theirs", minMember=4)
        workloads.submit(*(theirs(f"theirs-{number}", nodeName="a") for number in range(4)),
                         theirs("their-waiter"))
        cluster.settle()
        # Their scheduler preempts one, and then ours another.
        cluster.api.patch(f"{workloads.path}/theirs-0/status", {"status": {"conditions": [
            {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}]}})
        workloads.delete("theirs-0")
        workloads.start(job(pod("high", "1", resources={"cpu": "8"}, spec=rank(cluster, 1000))))
        workloads.running("high", 1)
        stays(lambda: sum(name.startswith("theirs-") for name in workloads.alive()), 2,
              LONGEST_REST)
        assert cellshare.metric("waiting_pods") == 0


def test_nothing_is_kept_for_a_pod_that_cannot_run(cluster, serve, admission_flags, workloads):
    serve(*admission_flags,
          config="scheduler: {queue: {reserveAfter: 1s}, quotas: {team: {gpu: 8}}}")
    pools = ("typo", "claim", "sound")
    cluster.add_nodes(*(server(name, 8, pool=name) for name in (*pools, "team")))
    workloads.place(*(pod(f"crumb-{name}", "0.1", on=name) for name in pools))
    with namespace(cluster, "team") as team:
        team.place(pod("crumb", "0.1", on="team"))
        team.refuse(pod("mistyped", "8", spec=in_pool("taem")))
        workloads.start(job(pod("mistyped", "8", spec=in_pool("tpyo"))),
                        gang_job("unclaimed", 8, "1", in_pool("claim") | mounting("missing")),
                        job(pod("sound", "8", spec=in_pool("sound"))))
        for name, size in (("mistyped", 1), ("unclaimed", 8), ("sound", 1)):
            workloads.waiting(name, size)
        stays(workloads.bound, {f"crumb-{name}" for name in pools}, LONGEST_REST)

        workloads.refuse(pod("behind-sound", "0.1", on="sound"), words=KEPT)
        for pods, name in ((workloads, "typo"), (workloads, "claim"), (team, "team")):
            pods.place(pod(f"small-{name}", "0.1", on=name))
            assert not pods.was_refused(f"small-{name}")


def test_pods_with_missing_claims_do_not_delay_a_good_one(cluster, workloads):
    cluster.add_nodes(server("a", 1))
    workloads.start(job(pod("unclaimed", "1", spec=mounting("missing")), 25))
    workloads.waiting("unclaimed", 25, "not found")
    workloads.place(pod("good", "1"))
    assert not workloads.was_refused("good")


def test_members_that_share_a_claim_for_one_pod_are_told_so(cluster, workloads):
    cluster.add_nodes(server("a", 2))
    workloads.provide_claim("single", mode="ReadWriteOncePod")
    workloads.start(gang_job("sharing", 2, "1", mounting("single")))
    workloads.waiting("sharing", 2, "share a ReadWriteOncePod volume claim")
    workloads.place(pod("good", "2"))


def test_a_gated_pod_starts_when_its_node_is_uncordoned(
        cluster, cellshare, serve, admission_flags, workloads):
    serve(*admission_flags, config="scheduler: {queue: {gateAfter: 1}}")
    cluster.add_nodes(server("a", 1))
    workloads.refuse(pod("too-large", "8"))
    cellshare.wait_metric("waiting_pods", 1)
    cordon(cluster, "a")
    cluster.settle()
    workloads.submit(pod("gated", "1"))
    workloads.wait_event("gated", "Queued")
    stays(lambda: workloads.get("gated")["spec"].get("schedulingGates"),
          [{"name": "sharedgpu/queue"}])
    cordon(cluster, "a", False)
    workloads.wait_bound("gated")


def test_a_cancelled_preemption_leaves_no_record(cluster, workloads):
    cluster.add_nodes(server("a", 1))
    workloads.place(pod("low", "1", spec=SLOW_TO_END))
    workloads.start(job(pod("high", "1", spec=rank(cluster, 1000))))
    [high] = workloads.waiting("high", 1)
    until("the room to be recorded", lambda: workloads.note(high, RESERVED))
    cordon(cluster, "a")
    until("the record to go", lambda: workloads.note(high, RESERVED) is None)
