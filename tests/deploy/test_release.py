"""Real Helm and an API server, with cellshare run beside them under the chart's account."""

import shlex
import subprocess

import pytest

from harness import programs
from harness.admission import dry_run
from harness.api import NODES, PODS
from harness.cluster import Cluster
from harness.helm import CHART, helm
from harness.objects import node, pod
from harness.wait import until
from tests.e2e.commands import command
from tests.e2e.support import by_hand, filter_nodes

SPACE = "/api/v1/namespaces/cellshare"
FILE = "kubeshare-config.yaml"
GOOD = "scheduler: {quotas: {default: {gpu: 1}}}"
BAD = GOOD.replace("gpu", "gpus")


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as made:
        made.start_control_plane()
        yield made


def run_helm(cluster, *arguments, values=None):
    return helm(*arguments, "--namespace=cellshare", values=values, kubeconfig=cluster.kubeconfig)


def upgrade(cluster, config):
    run_helm(cluster, "upgrade", "--install", "cellshare", CHART, "--create-namespace",
             values={"config": config, "agent": {"enabled": False}})


def data(cluster, name):
    return cluster.api.get(f"{SPACE}/configmaps/{name}").get("data", {})


def restart(cluster, folder):
    """As a new pod, which has only what the ConfigMaps hold."""
    (folder / FILE).write_text(data(cluster, "cellshare-config")[FILE])
    token = cluster.api.create(f"{SPACE}/serviceaccounts/cellshare/token", {})["status"]["token"]
    cellshare = cluster.cellshare
    cellshare.kubeconfig = cluster.apiserver.write_kubeconfig(folder / "config", {"token": token})
    deployment = cluster.api.get("/apis/apps/v1/namespaces/cellshare/deployments/cellshare")
    [flag] = [each for each in deployment["spec"]["template"]["spec"]["containers"][0]["args"]
              if each.startswith("--config-backup=")]
    cellshare.flags = [f"--config={folder / FILE}", flag]
    cellshare.restart()
    return cellshare


def test_a_broken_upgrade_restarts_on_the_last_good_file(cluster, tmp_path):
    cluster.api.create(NODES, node("a", 2))
    small, large = by_hand(cluster, "small", "1"), by_hand(cluster, "large", "2")

    def assert_the_quota_holds():
        assert restart(cluster, tmp_path).metric("config_valid") == 0
        assert not filter_nodes(cluster, large, "a")["NodeNames"]
        assert filter_nodes(cluster, small, "a")["NodeNames"] == ["a"]
        assert "the last good cell file is in use" in command(cluster, "status").stderr

    upgrade(cluster, GOOD)
    upgrade(cluster, BAD)  # before any scheduler has kept a copy, as with the last release
    assert_the_quota_holds()

    (tmp_path / FILE).write_text(GOOD)
    cluster.cellshare.wait_metric("config_valid", 1)
    until("a copy to be kept", lambda: FILE in data(cluster, "cellshare-config-backup"))
    upgrade(cluster, BAD)
    assert data(cluster, "cellshare-config-backup") == {FILE: GOOD}
    assert_the_quota_holds()
    cluster.cellshare.kill()
    run_helm(cluster, "uninstall", "cellshare")
    cluster.api.delete(PODS)


def test_uninstalling_names_a_notice_whose_commands_release_the_waiting_pods(cluster):
    gated = {"schedulingGates": [{"name": "sharedgpu/queue"}]}
    for name, spec in {"ours": gated, "running": {"nodeName": "a"},
                       "theirs": gated | {"schedulerName": "default-scheduler"}}.items():
        until("the webhook to be gone", lambda: not isinstance(
            dry_run(cluster, pod(name, "0.5", spec=spec)), str))
        cluster.submit(pod(name, "0.5", spec=spec))
    upgrade(cluster, GOOD)
    notice = "cellshare-read-me-if-gpu-pods-are-pending"
    assert notice in run_helm(cluster, "uninstall", "cellshare")

    for line in data(cluster, notice)["README"].splitlines():
        if line.startswith("  kubectl "):
            words = shlex.split(line.replace("NAMESPACE", "default").replace("NAME", "theirs"))
            subprocess.run([programs.kubernetes("kubectl"), "--kubeconfig", cluster.kubeconfig,
                            *words[1:]], check=True, capture_output=True, timeout=60)
    assert {each["metadata"]["name"]: each["spec"].get("schedulingGates")
            for each in cluster.api.items(PODS)} == {"running": None, "theirs": None}
    assert not cluster.api.items(f"{SPACE}/configmaps")
