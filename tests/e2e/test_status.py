"""`cellshare status`, and what all the commands that read a cluster share."""

import json
import os
import pty
import subprocess

import pytest

from harness import loopback, programs
from harness.exporter import Reading
from harness.objects import GIB, inventory, node, pod
from harness.wait import until
from tests.e2e.commands import as_json, command
from tests.e2e.rules import Pods, cordon, gang, namespace

RACK = """cellTypes:
  BOX: {childCellType: Tesla T4, childCellNumber: 2, isNodeLevel: true}
  RACK: {childCellType: BOX}
cells: [{cellType: RACK, cellId: r1, cellChildren: [{cellId: status-1}]}]
"""


@pytest.fixture
def team(cluster):
    with namespace(cluster, "team") as pods:
        yield pods


def test_it_draws_cells_bookings_use_and_the_queue_without_the_server(cluster, tmp_path):
    cluster.add_nodes(node("status-1", 2), node("cpu"))
    cluster.place(pod("whole", "1"))
    cluster.place(pod("part", "0.3", gpu_mem="8Gi"))
    cluster.refuse(pod("big", "0.8"))
    cluster.refuse(pod("wrong", "1.5"))
    cluster.refuse(gang("pair", 2, "0.1")[0])
    cluster.submit(pod("astray", "0.1", spec={"schedulerName": "default-scheduler"}))
    cluster.exporter.report(Reading("status-1", 0, 50), Reading("status-1", 1, 90))
    until("a scrape", lambda: cluster.prometheus.query('DCGM_FI_DEV_GPU_UTIL{Hostname="status-1"}'))
    cluster.cellshare.kill()
    (tmp_path / "cells").write_text(RACK)
    flags = ["--config", tmp_path / "cells", "--prometheus", cluster.prometheus.url]

    tree, attention, queue = command(cluster, "status", *flags).stdout.split("\n\n")
    assert [" ".join(line.split()) for line in tree.splitlines()] == [
        "r1 (rack)",
        "└── status-1",
        "├── GPU 0 Tesla T4 share ██████████ 1 memory ██████████ 16Gi/16Gi use █████░░░░░ 50%",
        "│ ██████████ 1 16Gi default/whole",
        "└── GPU 1 Tesla T4 share ███░░░░░░░ 0.3 memory █████░░░░░ 8Gi/16Gi use █████████░ 90% hot",
        "███░░░░░░░ 0.3 8Gi default/part",
        "1 node, 2 GPUs: 1.3 booked by 2 pods"]
    assert attention == "Needs attention:\n  1 hot GPU, on status-1"

    status = as_json(cluster, "status", *flags)
    gpu = status["nodes"][0]["gpus"][1]
    assert (gpu["bookedShare"], gpu["bookedBytes"], gpu["utilization"]) == (0.3, 8 * GIB, 0.9)
    assert {each["name"]: each["reasons"][0]["reason"] for each in status["waiting"]} == {
        "big": "no_share", "wrong": "invalid_request", "pair-0": "gang_incomplete",
        "astray": "other_scheduler"}
    [big] = [each for each in status["waiting"] if each["name"] == "big"]
    told = ["default/big  0.8 of a GPU", big["cause"],
            *(f"fix: {each}" for each in big["remedies"]),
            "1 node(s) had too little free GPU share"]
    assert "\n".join(filter(None, told)) in "\n".join(map(str.strip, queue.splitlines()))


def test_it_names_failed_gpus_under_pods_short_gangs_and_cordons(cluster):
    taint = {"key": "pool", "value": "a", "effect": "NoSchedule"}
    cluster.add_nodes(node("n1", 2), node("n2", 3), node("n3", 1, taints=[taint]),
                      node("s1", 1), node("s2", 1), node("s3", 1))
    pods = Pods(cluster)
    [hurt] = pods.place(pod("hurt", "2", on="n1"))
    pods.place(*gang("trio", 3, on="n2"))
    assert "Needs attention" not in command(cluster, "status").stdout

    pods.delete("trio-2")
    cluster.annotate_node("n1", {"sharedgpu/gpus": inventory("n1", 2, unhealthy=[1])})
    for name in ("n2", "s1", "s2", "s3"):
        cordon(cluster, name)
    tree, attention = command(cluster, "status").stdout.split("\n\n")
    assert {"n2  cordoned", "n3  taint pool=a:NoSchedule"} < set(tree.splitlines())
    assert attention.splitlines()[1:] == [
        "  1 failed GPU, on n1",
        "  default/hurt on n1: GPU 1 has failed under it",
        "  the gang default/trio has 2 of the 3 members that it needs, and 0 waiting",
        "  4 cordoned nodes: n2, s1, s2 and 1 more"]
    status = as_json(cluster, "status")
    assert status["shortGangs"] == [
        {"namespace": "default", "name": "trio", "present": 2, "minimum": 3, "waiting": 0}]
    assert [(each["cordoned"], each["taints"], [one["name"] for one in each["stranded"]])
            for each in status["nodes"][:3]] == [
        (False, [], [hurt.name]), (True, [], []), (False, ["pool=a:NoSchedule"], [])]
    elsewhere = command(cluster, "status", "-n", "kube-system").stdout
    assert "hurt" not in elsewhere and "trio" not in elsewhere


def test_a_namespace_narrows_the_pods_but_not_the_bookings(cluster, team):
    cluster.add_nodes(node("n1", 1))
    cluster.place(pod("theirs", "0.5"))
    team.place(pod("ours", "0.2"))
    [gpu] = as_json(cluster, "status", "-n", "team")["nodes"][0]["gpus"]
    assert (gpu["bookedShare"], [each["name"] for each in gpu["pods"]]) == (0.7, ["ours"])


def test_a_context_chooses_the_cluster_and_the_namespace(cluster, team, tmp_path):
    cluster.add_nodes(node("n1", 1))
    team.place(pod("p", "0.2"))
    config = json.loads(cluster.kubeconfig.read_text())
    config["clusters"].append({"name": "gone", "cluster": {
        "server": f"https://{loopback.HOST}:{loopback.free_port()}"}})
    config["contexts"] = [
        {"name": "local", "context": {"cluster": "gone", "user": "local"}},
        {"name": "work", "context": {"cluster": "local", "user": "local", "namespace": "team"}}]
    path = tmp_path / "kubeconfig"
    path.write_text(json.dumps(config))
    assert as_json(cluster, "explain", "p", "--context=work", kubeconfig=path)["state"] == "bound"
    for _ in range(40):  # the exit races the failed call's clean-up, which a sanitizer watches
        assert "cannot reach the API server" in command(
            cluster, "status", kubeconfig=path, status=1).stderr
    assert 'no context named "play"' in command(
        cluster, "status", "--context=play", kubeconfig=path, status=1).stderr


def test_a_user_who_may_not_list_nodes_is_told_so(cluster, tmp_path):
    pair = cluster.authority.client("guest", "guests")
    path = cluster.apiserver.write_kubeconfig(
        tmp_path / "guest", {"client-certificate": str(pair.certificate),
                             "client-key": str(pair.key)})
    assert 'cannot list resource "nodes"' in command(
        cluster, "status", kubeconfig=path, status=1).stderr


def test_a_prometheus_that_is_down_costs_only_live_use(cluster):
    cluster.add_nodes(node("n1", 1))
    done = command(cluster, "status", "--prometheus",
                   f"http://{loopback.HOST}:{loopback.free_port()}")
    assert "GPU 0 Tesla T4" in done.stdout and "live use is left out" in done.stderr


def test_colour_is_for_terminals_and_names_cannot_add_any(cluster):
    cluster.add_nodes(node("n1", 1, "T4\x1b[2J\u009b2J"))
    assert not {"\x1b", "\u009b"} & set(command(cluster, "status").stdout)

    def on_terminal(**environment):
        screen, terminal = pty.openpty()
        subprocess.run([programs.cellshare(), "status", "--kubeconfig", cluster.kubeconfig],
                       stdout=terminal, env={**os.environ, **environment}, check=True)
        os.close(terminal)
        with open(screen, "rb", buffering=0) as shown:
            return shown.read(1 << 16)

    assert b"\x1b[1mn1" in on_terminal(NO_COLOR="") and b"\x1b[2J" not in on_terminal(NO_COLOR="")
    assert b"\x1b" not in on_terminal(NO_COLOR="1")


def test_kubectl_runs_it_as_a_plugin(cluster, tmp_path):
    cluster.add_nodes(node("n1", 1))
    (tmp_path / "kubectl-cellshare").symlink_to(programs.cellshare())

    def kubectl(*arguments):
        return subprocess.run(
            [programs.kubernetes("kubectl"), "cellshare", *arguments], capture_output=True,
            env={**os.environ, "PATH": str(tmp_path), "KUBECONFIG": str(cluster.kubeconfig)},
            check=True, text=True).stdout

    assert json.loads(kubectl("status", "-o", "json"))["summary"]["gpus"] == 1
    assert "kubectl cellshare explain" in kubectl("explain", "--help")
