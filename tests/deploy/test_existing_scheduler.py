"""The role, the command and the configuration that docs/install.md gives for a cluster's own
kube-scheduler."""

import re

import pytest
import yaml

from harness.admission import enable_admission
from harness.api import NODES
from harness.cluster import Cluster
from harness.objects import node, pod
from harness.programs import ROOT

PAGE = (ROOT / "docs/install.md").read_text()
RBAC = "/apis/rbac.authorization.k8s.io/v1"


@pytest.fixture
def cluster():
    """Apart from the other suites' control plane, which has a scheduler of its own."""
    with Cluster() as made:
        made.start_control_plane()
        yield made


def user_pod(name, request):
    body = pod(name, request)
    del body["spec"]["schedulerName"]
    return body


def test_gpu_pods_go_through_cellshare_and_others_do_not(cluster, tmp_path):
    cellshare = cluster.cellshare
    role, config = (yaml.safe_load((ROOT / path).read_text())
                    for path in re.findall(r"\(\.\./(deploy/examples/.*?)\)", PAGE))
    cluster.api.create(f"{RBAC}/clusterroles", role)
    cluster.api.create(f"{RBAC}/clusterrolebindings", {
        "metadata": role["metadata"], "subjects": [{"kind": "User", "name": "extender"}],
        "roleRef": {"kind": "ClusterRole", "name": role["metadata"]["name"]}})
    pair = cluster.authority.client("extender", "extenders")
    cellshare.kubeconfig = cluster.apiserver.write_kubeconfig(tmp_path / "kubeconfig", user={
        "client-certificate": str(pair.certificate), "client-key": str(pair.key)})
    cellshare.flags = re.search(r"^ *cellshare serve --kubeconfig=\S+ (.*)", PAGE, re.M)[1].split()
    config["clientConnection"]["kubeconfig"] = str(cluster.kubeconfig)
    config["extenders"][0]["urlPrefix"] = cellshare.url
    cluster.scheduler.config = yaml.safe_dump(config)
    enable_admission(cluster)
    cluster.api.create(NODES, node("a", 1, resources={"sharedgpu/slot": "10"}))
    cellshare.start()
    cluster.scheduler.start()
    assert cluster.place(user_pod("shared", "0.3")).where == ("a", [0])
    assert "forbidden" not in cellshare.log()
    cellshare.kill()
    assert cluster.place(user_pod("ordinary", None)).where == ("a", [])
