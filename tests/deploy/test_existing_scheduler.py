"""The role, the command and the configuration in docs/existing-scheduler.md."""

import re

import yaml

from harness.admission import disable_admission, enable_admission
from harness.api import NODES, PODS
from harness.objects import node
from harness.programs import ROOT
from harness.release import LEASES
from tests.deploy.support import RBAC, gpu_pod

PAGE = (ROOT / "docs/existing-scheduler.md").read_text()


def test_gpu_pods_go_through_cellshare_and_others_do_not(release_cluster, tmp_path):
    cluster, cellshare = release_cluster, release_cluster.cellshare
    role, config = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL))
    cluster.api.create(f"{RBAC}/clusterroles", role)
    cluster.api.create(f"{RBAC}/clusterrolebindings", {
        "metadata": role["metadata"], "subjects": [{"kind": "User", "name": "extender"}],
        "roleRef": {"kind": "ClusterRole", "name": role["metadata"]["name"]}})
    pair = cluster.authority.client("extender", "extenders")
    cellshare.kubeconfig = cluster.apiserver.write_kubeconfig(tmp_path / "kubeconfig", user={
        "client-certificate": str(pair.certificate), "client-key": str(pair.key)})
    cellshare.flags = re.search(r"^cellshare serve --kubeconfig=\S+ (.*)", PAGE, re.M)[1].split()
    config["clientConnection"]["kubeconfig"] = str(cluster.kubeconfig)
    config["extenders"][0]["urlPrefix"] = cellshare.url
    cluster.scheduler.config = yaml.safe_dump(config)
    try:
        enable_admission(cluster)
        cluster.api.create(NODES, node("a", 1, resources={"sharedgpu/slot": "10"}))
        cellshare.start()
        cluster.scheduler.start()
        assert cluster.place(gpu_pod("shared")).where == ("a", [0])
        assert "forbidden" not in cellshare.log()
        cellshare.kill()
        assert cluster.place(gpu_pod("ordinary", None)).where == ("a", [])
    finally:
        cellshare.kill()
        cluster.scheduler.kill()
        disable_admission(cluster)
        for collection in (PODS, NODES, LEASES):
            cluster.api.delete(collection)
