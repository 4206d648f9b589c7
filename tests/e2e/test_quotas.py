"""A namespace books no more than its quota."""

import pytest

from harness.objects import node, pod
from harness.wait import until
from tests.e2e.rules import OVER_QUOTA, Pods, gang, namespace, stays


@pytest.fixture
def team(cluster):
    with namespace(cluster, "team") as pods:
        yield pods


def quota(limits):
    return f"scheduler: {{quotas: {{team: {limits}}}}}"


def test_a_pod_over_the_share_quota_waits_until_another_ends(cluster, cellshare, serve, team):
    serve(config=quota("{gpu: 2.5}"))
    cluster.add_nodes(node("a", 8))
    team.place(pod("two", "2"), pod("half", "0.5"))
    team.refuse(pod("over", "1m"), words=OVER_QUOTA)
    Pods(cluster).place(pod("another-namespace", "4"))
    cellshare.restart()
    team.refuse(pod("still-over", "1m"), words=OVER_QUOTA)
    team.delete("half")
    team.wait_bound("two", "over", "still-over")


def test_memory_counts_whether_stated_or_implied(cluster, serve, team):
    serve(config=quota("{memory: 20Gi}"))
    cluster.add_nodes(node("a", 8))
    team.place(pod("implied-8", "0.5"), pod("stated-2x5", "2", gpu_mem="5Gi"))
    team.refuse(pod("over", "0.1", gpu_mem="2049Mi"), words=OVER_QUOTA)
    team.place(pod("exact", "0.1", gpu_mem="2Gi"))


@pytest.mark.parametrize("limits", ["{gpu: 1}", "{memory: 16Gi}"], ids=["share", "memory"])
def test_a_quota_on_one_model_leaves_the_others_open(cluster, serve, team, limits):
    serve(config=quota(f"{{models: {{nvidia-a100: {limits}}}}}"))
    cluster.add_nodes(node("fast", 4, "NVIDIA A100"), node("slow", 4, "Tesla T4"))
    team.place(pod("first", "0.75", gpu_model="NVIDIA-A100"))
    team.refuse(pod("second", "0.5", gpu_model="NVIDIA-A100"), words=OVER_QUOTA)
    team.refuse(pod("by-node", "0.5", on="fast"), words=OVER_QUOTA)
    assert [each.node for each in team.place(pod("any-model", "2"))] == ["slow"]


def test_a_burst_stops_at_the_quota(cluster, serve, team):
    serve(config=quota("{gpu: 1.5}"))
    cluster.add_nodes(node("a", 4), node("b", 4))
    cluster.api.create_all(team.path, [pod(f"p-{number}", "0.25") for number in range(16)])

    def decided():
        outcomes = team.summary().values()
        return all(outcomes) and len(team.bound()) >= 6

    until("every pod to be bound or refused", decided, detail=team.summary)
    stays(lambda: len(team.bound()), 6)


def test_a_gang_is_within_the_quota_as_a_whole_or_waits(cluster, serve, team):
    serve(config=quota("{gpu: 3}"))
    cluster.add_nodes(node("a", 8))
    team.place(pod("lone", "1"))
    team.refuse(*gang("g", 3))
    stays(team.bound, {"lone"})
    team.delete("lone")
    team.wait_bound("g-0", "g-1", "g-2")


def test_an_edited_quota_counts_at_once_and_evicts_nobody(cluster, cellshare, serve, team):
    serve(config=quota("{gpu: 1}"))
    file = cellshare.folder / "kubeshare-config.yaml"
    cluster.add_nodes(node("a", 8))
    team.place(pod("first", "1"))
    team.refuse(pod("second", "1"), words=OVER_QUOTA)
    file.write_text(quota("{gpu: 2}"))
    team.wait_bound("first", "second")
    serve(config=quota("{gpu: 0}"))
    team.refuse(pod("third", "0.1"), words=OVER_QUOTA)
    stays(lambda: team.bound() & team.alive(), {"first", "second"})


def test_a_pod_over_quota_is_not_ahead_of_other_namespaces(cluster, serve, team):
    serve(config=quota("{gpu: 0.5}"))
    cluster.add_nodes(node("a", 1))
    others = Pods(cluster)
    others.place(pod("holder", "1"))
    team.refuse(pod("over", "1", priority="100"))
    others.refuse(pod("next", "1"))
    others.delete("holder")
    others.wait_bound("next")


def test_no_kind_of_pod_gets_past_a_quota_of_zero(cluster, serve, team):
    serve(config=quota("{gpu: 0}"))
    cluster.add_nodes(node("a", 4))
    for body in (pod("memory", gpu_mem="1Gi"), pod("limit", gpu_limit="0.5"), pod("zero", "0"),
                 pod("closed", "0", exclusion="x")):
        team.refuse(body, words=OVER_QUOTA)
    team.place(pod("no-gpu"))
    assert team.bound() == {"no-gpu"}
