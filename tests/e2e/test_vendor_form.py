"""Unedited pods that ask for nvidia.com/gpu, made by real controllers."""

import pytest

from harness.api import ApiError
from harness.objects import node, offering, pod
from harness.wait import until
from tests.e2e.commands import as_json, command
from tests.e2e.rules import OVER_QUOTA, job, rank, server

QUOTAS, GPUS = "/api/v1/namespaces/default/resourcequotas", "requests.nvidia.com/gpu"


def whole(name, count=1, **fields):
    body = pod(name, resources={"nvidia.com/gpu": str(count)}, **fields)
    del body["spec"]["schedulerName"]
    return body


def test_a_jobs_gang_takes_the_best_linked_gpus_and_the_vendors_node(cluster, workloads):
    links = [[-1, 10, 10, 200], [10, -1, 10, 10], [10, 10, -1, 10], [200, 10, 10, -1]]
    cluster.add_nodes(offering(node("ours", 4, links=links)),
                      node("theirs", resources={"nvidia.com/gpu": "2"}))
    workloads.place(pod("share", "0.5"))
    workloads.start(job(whole("train", 2, gang="true"), 2))
    workloads.running("train", 2)
    assert sorted(each.where for each in cluster.placements() if each.name != "share") == [
        ("ours", [0, 3]), ("theirs", [])]

    workloads.refuse(whole("late", 2), words="too little free GPU share")
    said = command(cluster, "explain", "late").stdout
    assert "asked for 2 whole GPUs; wholly free: 1" in said
    assert "set nvidia.com/gpu to 1: it then fits on ours" in said
    assert as_json(cluster, "status")["waiting"][0]["request"] == "2 of nvidia.com/gpu"
    workloads.delete("share")
    assert cluster.placed("late").where == ("ours", [1, 2])


def test_it_preempts_the_lowest_priority_though_that_is_a_share(cluster, workloads):
    cluster.add_nodes(offering(server("a", 1)), offering(server("b", 1)))
    workloads.place(whole("middle", spec=rank(cluster, 50)), pod("low", "0.5"))
    workloads.place(whole("urgent", spec=rank(cluster, 100)))
    assert sorted(each.name for each in cluster.placements()) == ["middle", "urgent"]


def test_it_preempts_on_the_vendors_node(cluster, workloads):
    cluster.add_nodes(node("theirs", resources={"nvidia.com/gpu": "1"}))
    workloads.place(whole("low"))
    workloads.place(whole("urgent", spec=rank(cluster, 100)))
    assert [each.name for each in cluster.placements()] == ["urgent"]


def test_a_resource_quota_caps_shares_and_whole_gpus_together(cluster, workloads, request):
    cluster.add_nodes(offering(server("a", 4)))
    cluster.api.create(QUOTAS, {"metadata": {"name": "gpus"}, "spec": {"hard": {GPUS: "1"}}})
    cluster.api.create(QUOTAS, {"metadata": {"name": "scoped"},
                                "spec": {"hard": {GPUS: "0"}, "scopes": ["Terminating"]}})
    request.addfinalizer(lambda: cluster.api.delete(QUOTAS))
    until("the quota to be counted",
          lambda: cluster.api.get(f"{QUOTAS}/gpus")["status"].get("used"))
    cluster.cellshare.restart()
    workloads.place(pod("first", "0.5"), pod("second", gpu_mem="8Gi"))
    workloads.refuse(pod("third", "0.5"), words=OVER_QUOTA)
    assert "ResourceQuota default/gpus" in command(cluster, "explain", "third").stdout
    workloads.delete("third")
    workloads.refuse(whole("whole"), words=OVER_QUOTA)
    with pytest.raises(ApiError, match="exceeded quota"):
        cluster.submit(whole("another"))
    workloads.delete("first", "second")
    cluster.placed("whole")
    workloads.refuse(pod("fourth", "0.1"), words=OVER_QUOTA)
