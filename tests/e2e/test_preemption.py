"""cellshare chooses victims for a pod that only it refused."""

import pytest

from harness.objects import node, pod
from harness.proxy import Answer
from harness.wait import until
from tests.e2e.rules import OVER_QUOTA, SLOW_TO_END, Pods, budget, gang, namespace, rank, stays

GUARDED = {"app": "guarded"}


@pytest.fixture
def pods(cluster):
    return Pods(cluster)


@pytest.fixture
def urgent(cluster):
    return rank(cluster, 100)


def assert_spared(pods, *preemptors):
    before = pods.bound()
    pods.refuse(*preemptors)
    stays(lambda: pods.bound() & pods.alive(), before)


def test_the_victim_is_evicted_with_its_grace_and_both_are_told(cluster, cellshare, pods, urgent):
    cluster.add_nodes(node("a", 1))
    pods.place(pod("victim", "1", spec=SLOW_TO_END))
    pods.submit(pod("preemptor", "0.5", spec=urgent))
    until("the eviction", lambda: pods.alive() == {"preemptor"}, detail=pods.summary)

    victim = pods.get("victim")
    assert victim["metadata"]["deletionGracePeriodSeconds"] == 600
    reasons = [each.get("reason") for each in victim["status"]["conditions"]]
    assert "EvictionByEvictionAPI" in reasons
    assert pods.get("preemptor")["metadata"]["uid"] in pods.wait_event("victim", "Preempted")
    pods.wait_event("preemptor", "Preempting")
    stays(pods.bound, {"victim"})  # it has its GPU until it has ended
    pods.delete("victim")
    pods.wait_bound("preemptor")
    cellshare.wait_metric("evictions_total", 1, reason="preempted")


def test_only_a_lower_kubernetes_priority_makes_a_victim(cluster, pods, urgent):
    cluster.add_nodes(node("a", 2))
    pods.place(pod("equal", "1", spec=urgent), pod("higher", "1", spec=rank(cluster, 200)))
    assert_spared(pods, pod("p", "1", priority="100", spec=urgent))


def test_a_pod_that_never_preempts_waits(cluster, pods):
    cluster.add_nodes(node("a", 1))
    pods.place(pod("low", "1"))
    assert_spared(pods, pod("p", "1", spec=rank(cluster, 100, "Never")))


def test_the_fewest_victims_are_chosen(cluster, pods, urgent):
    cluster.add_nodes(node("a", 1), node("b", 1))
    pods.place(*(pod(f"a-{number}", "0.25", on="a") for number in range(4)),
               pod("b-0", "0.25", on="b"), pod("half", "0.5", on="b"), pod("b-1", "0.25", on="b"))
    before = pods.alive()
    pods.place(pod("p", "0.5", spec=urgent))
    assert before - pods.alive() == {"half"}


def test_the_lowest_victims_are_chosen(cluster, pods, urgent):
    cluster.add_nodes(node("a", 1), node("b", 2))
    for name, value, where in (("20", 20, "a"), ("10", 10, "b"), ("30", 30, "b")):
        pods.place(pod(f"rank-{name}", "1", on=where, spec=rank(cluster, value)))
    pods.place(pod("p", "1", spec=urgent))
    assert pods.alive() == {"rank-20", "rank-30", "p"}


def test_gpu_memory_is_preempted_for_too(cluster, pods, urgent):
    cluster.add_nodes(node("a", 1))
    pods.place(pod("lean", "0.5", gpu_mem="1Gi"), pod("hog", "0.1", gpu_mem="14Gi"))
    pods.place(pod("p", "0.1", gpu_mem="8Gi", spec=urgent))
    assert pods.alive() == {"lean", "p"}


def test_victims_are_on_a_node_that_kube_scheduler_would_take(cluster, pods, urgent):
    cluster.add_nodes(node("a", 1), node("b", 1))
    pods.place(pod("lowest", "1", on="a"), pod("low", "1", on="b", spec=rank(cluster, 10)))
    pods.place(pod("p", "1", on="b", spec=urgent))
    assert pods.alive() == {"lowest", "p"}


def test_nobody_is_evicted_unless_that_makes_enough_room(cluster, pods, urgent):
    cluster.add_nodes(node("a", 1))
    pods.place(pod("low", "0.5"), pod("high", "0.5", spec=rank(cluster, 200)))
    assert_spared(pods, pod("p", "0.6", spec=urgent))


def test_nobody_is_evicted_for_a_pod_over_its_quota(cluster, serve, pods, urgent):
    serve(config="scheduler: {quotas: {team: {gpu: 0.5}}}")
    cluster.add_nodes(node("a", 1))
    pods.place(pod("low", "1"))
    with namespace(cluster, "team") as team:
        team.refuse(pod("p", "1", spec=urgent), words=OVER_QUOTA)
        stays(pods.alive, {"low"})
        team.place(pod("within", "0.5", spec=urgent))


def test_a_budget_sends_the_choice_elsewhere(cluster, pods, urgent):
    cluster.add_nodes(node("a", 2))
    pods.place(pod("guarded", "1", labels=GUARDED), pod("dearer", "1", spec=rank(cluster, 10)))
    with budget(cluster, ["guarded"], allowed=0):
        pods.place(pod("p", "1", spec=urgent))
        assert pods.alive() == {"guarded", "p"}


def test_a_budget_must_cover_all_the_victims_before_any_goes(cluster, pods, urgent):
    cluster.add_nodes(node("a", 1))
    pods.place(pod("one", "0.5", labels=GUARDED), pod("two", "0.5", labels=GUARDED))
    with budget(cluster, ["one", "two"], allowed=1) as allow:
        assert_spared(pods, pod("p", "1", spec=urgent))
        allow(2)
        pods.wait_bound("p")


def test_a_gang_is_evicted_whole(cluster, pods, urgent):
    cluster.add_nodes(node("a", 1), node("b", 1))
    keys = {"group_name": "g", "min_available": "3"}
    pods.place(pod("on-a", "1", **keys), pod("on-b", "1", **keys), pod("launcher", **keys))
    pods.submit(pod("p", "1", spec=urgent))
    pods.wait_bound("p")
    for name in ("on-a", "on-b", "launcher"):
        pods.wait_event(name, "Preempted")


def test_a_gang_with_a_guarded_member_is_spared_whole(cluster, pods, urgent):
    cluster.add_nodes(node("a", 1), node("b", 1))
    keys = {"group_name": "g", "min_available": "2"}
    pods.place(pod("open", "1", on="a", **keys),
               pod("guarded", "1", labels=GUARDED, on="b", **keys))
    with budget(cluster, ["guarded"], allowed=0):
        assert_spared(pods, pod("p", "1", on="a", spec=urgent))


def test_a_gang_preempts_only_if_all_of_it_then_fits(cluster, pods, urgent):
    cluster.add_nodes(node("a", 1), node("b", 1))
    pods.place(pod("low-1", "1"), pod("low-2", "1"))
    assert_spared(pods, *gang("three", 3, spec=urgent))
    pods.submit(*gang("two", 2, spec=urgent))
    pods.wait_bound("two-0", "two-1")


def test_the_freed_share_is_kept_for_the_preemptor_across_a_restart(
        cluster, cellshare, pods, urgent):
    cluster.add_nodes(node("a", 1), node("b", 1))
    pods.place(pod("quick", "0.5", on="a"), pod("slow", "0.5", on="a", spec=SLOW_TO_END),
               *(pod(f"next-{number}", "0.5", on="b", spec=rank(cluster, 10)) for number in (1, 2)))
    pods.submit(pod("p", "1", spec=urgent))
    until("both evictions", lambda: pods.alive() == {"next-1", "next-2", "p"}, detail=pods.summary)
    assert pods.note("p", "sharedgpu/reserved")
    cellshare.wait_metric("gpu_booked_share", 0.5, node="a")

    pods.refuse(pod("before", "0.5"))
    cellshare.restart()
    pods.refuse(pod("after", "0.5"))
    stays(lambda: pods.bound() & pods.alive(), {"next-1", "next-2"})
    pods.delete("slow")
    pods.wait_bound("next-1", "next-2", "p")


def test_a_deleted_preemptor_keeps_nothing(cluster, pods, urgent):
    cluster.add_nodes(node("a", 1))
    pods.place(pod("quick", "0.5"), pod("slow", "0.5", spec=SLOW_TO_END))
    pods.submit(pod("p", "1", spec=urgent))
    until("both evictions", lambda: pods.alive() == {"p"}, detail=pods.summary)
    pods.refuse(pod("small", "0.5"))
    pods.delete("p")
    pods.placed("small")


def test_gpu_victims_are_added_to_those_of_kube_scheduler(cluster, cellshare, pods, urgent):
    cluster.add_nodes(node("a", 2, resources={"cpu": "4"}))
    pods.place(pod("cpu-hog", resources={"cpu": "4"}), pod("gpu-hog", "1"),
               pod("dearer", "1", spec=rank(cluster, 10)))
    pods.place(pod("p", "1", resources={"cpu": "2"}, spec=urgent))
    assert pods.alive() == {"dearer", "p"}
    assert "by pod" in pods.wait_event("gpu-hog", "Preempted")  # kube-scheduler's wording
    assert not cellshare.metric("evictions_total", reason="preempted")


def test_no_guarded_gpu_victim_is_added_to_those_of_kube_scheduler(cluster, pods, urgent):
    cluster.add_nodes(node("a", 1, resources={"cpu": "4"}))
    pods.place(pod("cpu-hog", resources={"cpu": "4"}), pod("guarded", "1", labels=GUARDED))
    with budget(cluster, ["guarded"], allowed=0):
        assert_spared(pods, pod("p", "1", resources={"cpu": "2"}, spec=urgent))


def replace_once(api_proxy, pods, name, method, target):
    """Gives the name to a new pod just before the API server gets this request."""
    def rule(request):
        if request.method == method and request.target.endswith(target):
            api_proxy.rule = lambda request: None
            pods.delete(name)
            pods.submit(pod(name, spec={"nodeName": "a"}))
            # For a Pending pod, the API server would retry an eviction's conflict for 10 s.
            pods.api.patch(f"{pods.path}/{name}/status", {"status": {"phase": "Running"}})

    api_proxy.rule = rule


def test_a_victim_replaced_under_its_name_counts_as_gone(cluster, api_proxy, pods, urgent):
    cluster.add_nodes(node("a", 1))
    pods.place(pod("victim", "1"))
    replace_once(api_proxy, pods, "victim", "POST", "/victim/eviction")
    pods.place(pod("p", "1", spec=urgent))
    pods.wait_event("p", "Preempting")
    assert pods.alive() == {"victim", "p"}


def test_any_other_conflict_is_no_eviction(cluster, cellshare, api_proxy, pods, urgent):
    cluster.add_nodes(node("a", 1))
    pods.place(pod("victim", "1"))
    api_proxy.rule = lambda request: (
        Answer(409, {"message": "UID"}) if request.target.endswith("/eviction") else None)
    pods.submit(pod("p", "1", spec=urgent))
    cellshare.wait_log("cannot preempt for default/p: 409")


def test_a_preemptor_replaced_under_its_name_evicts_nobody(
        cluster, cellshare, api_proxy, pods, urgent):
    cluster.add_nodes(node("a", 1))
    pods.place(pod("victim", "1"))
    replace_once(api_proxy, pods, "p", "PATCH", "/pods/p")
    pods.submit(pod("p", "1", spec=urgent))
    cellshare.wait_log("cannot preempt for default/p: the pod is gone")
    assert "victim" in pods.alive()
