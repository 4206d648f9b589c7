"""Teams lend and take back GPUs, and movable pods make way, under the real controllers."""

import json

import pytest

from harness.objects import pod
from harness.wait import until
from tests.e2e.commands import as_json, command
from tests.e2e.rules import KEPT, SLOW_TO_END, job, namespace, rank, server, stateful_set, stays

TEAMS = """
scheduler:
  minRuntime: %s
  teams:
    science: {guarantee: {gpu: 2}, limit: {gpu: 3}}
    vision: {parent: science, namespaces: ["vision-*"], guarantee: {gpu: 2}, weight: 2}
"""


@pytest.fixture
def serve_config(serve, admission_flags, workloads):
    return lambda text: serve(*admission_flags, config=text)


@pytest.fixture
def vision(cluster):
    with namespace(cluster, "vision-lab") as pods:
        yield pods


def test_a_team_takes_its_guarantee_back_from_a_job(cluster, cellshare, serve_config, workloads,
                                                    vision):
    serve_config(TEAMS % "1h")
    cluster.add_nodes(server("a", 2), server("b", 2))
    workloads.start(job(pod("loan", "1", resources={"cpu": "7"}), 4))
    workloads.running("loan", 4)
    vision.refuse(pod("back", "2", resources={"cpu": "12"}))
    stays(lambda: len(workloads.bound_of("loan")), 4, 2)

    file = cellshare.folder / "kubeshare-config.yaml"
    teams = {each["name"]: each for each in as_json(cluster, "status", "--config", file)["teams"]}
    assert [(teams[name]["guaranteedGpus"], teams[name]["borrowedGpus"], teams[name]["waiting"])
            for name in ("science", "vision", "default")] == [(2, 0, 1), (2, 0, 1), (None, 4, 0)]
    assert ["vision", "2", "0", "0", "-", "2", "1"] in [
        line.split() for line in command(cluster, "status", "--config", file).stdout.splitlines()]
    notes = as_json(cluster, "explain", "vision-lab/back", "--config", file)["notes"]
    assert any("its team vision has a guarantee of 2; it books 0 GPUs" in each for each in notes)
    cellshare.wait_metric("team_waiting_pods", 1, team="vision", parent="science")

    # A new process, which must take the borrowers' ages from their pods.
    file.write_text(TEAMS % "1s")
    cellshare.restart()
    [back] = vision.placed("back")
    assert {each.node for each in workloads.running("loan", 2)} == {"a", "b"} - {back.node}
    assert "2 pods that had borrowed" in vision.wait_event("back", "Preempting")
    told = workloads.api.items(f"{workloads.root}/events", fieldSelector="reason=Reclaimed")
    assert len(told) == 2 and "vision" not in json.dumps(told)
    cellshare.wait_metric("evictions_total", 2, reason="reclaimed")
    cellshare.wait_metric("team_booked_gpus", 2, team="science")
    cellshare.wait_metric("team_borrowed_gpus", 2, team="default")


def test_at_its_limit_an_urgent_pod_displaces_its_own_team(cluster, serve_config, vision):
    serve_config(TEAMS % "1h")
    cluster.add_nodes(server("a", 3), server("b", 2))
    vision.place(pod("small", "1", on="a"), pod("large", "2", on="a"))
    vision.refuse(pod("more", "2"), words="team's GPU limit")
    vision.place(pod("urgent", "2", on="b", spec=rank(cluster, 100)))
    assert vision.alive() == {"small", "more", "urgent"}


def test_validate_finds_guarantees_that_the_cluster_cannot_meet(cluster, workloads, tmp_path):
    (file := tmp_path / "teams.yaml").write_text(TEAMS % "5m")
    cluster.add_nodes(server("a", 1))
    said = command(cluster, "config", "validate", file, "--cluster", status=1).stdout
    assert "guaranteed more than the cluster has: 2 GPUs, of 1" in said
    cluster.add_nodes(server("b", 1))
    command(cluster, "config", "validate", file, "--cluster")


def test_a_stateful_sets_pod_is_moved_to_the_room_that_is_kept(cluster, serve_config, workloads):
    serve_config("scheduler: {minRuntime: 0s}")
    cluster.add_nodes(server("a", 2))
    workloads.start(stateful_set(
        pod("web", "1", movable="true", resources={"cpu": "2"}, spec=SLOW_TO_END), 1))
    workloads.running("web", 1)
    cluster.add_nodes(server("b", 1))
    workloads.submit(pod("large", "2"))
    assert "room is kept for its replacement" in workloads.wait_event("web-0", "Moved")
    workloads.refuse(pod("sneak", "0.5"), words=KEPT)
    workloads.api.call("DELETE", f"{workloads.path}/web-0", {"gracePeriodSeconds": 0})
    [again] = until("the replacement", lambda: workloads.bound_of("web"))
    assert (again.node, again.record["movedFrom"]) == ("b", "a")
    workloads.wait_bound("web-0", "large")


def test_status_finds_a_team_under_its_share_by_weight_alone(cluster, workloads, vision, tmp_path):
    (file := tmp_path / "teams.yaml").write_text(
        "scheduler: {teams: {vision: {namespaces: [vision-lab], weight: 3}}}")
    cluster.add_nodes(server("a", 4))
    workloads.place(pod("half", "2"))
    vision.place(pod("own", "2"))
    vision.refuse(pod("more", "1"))
    assert {each["name"]: each["state"]
            for each in as_json(cluster, "status", "--config", file)["teams"]} == {
                "vision": "under", "default": "over"}
