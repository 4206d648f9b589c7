"""The chart as containers, from installation to removal."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from harness import loopback, programs
from harness.admission import dry_run
from harness.api import NODES, PODS, ApiError
from harness.full_cluster import NODE, REGISTRY
from harness.helm import helm_program, render
from harness.objects import gpu_uuid, node
from harness.programs import ROOT
from harness.release import status_of
from harness.wait import until
from tests.deploy.support import one
from tests.install.support import (NVIDIA_FILES, RBAC, devices, drop_permission, gpu_pod, printed,
                                   running, wait_gpus)

SECRET = "/api/v1/namespaces/cellshare/secrets/cellshare-certificate"
MANIFESTS = ROOT / "deploy/manifests"


def follow_the_readme(cluster):
    text = (ROOT / "README.md").read_text().replace("\\\n", "")
    line = re.search(r"^helm (upgrade --install .*)", text, re.MULTILINE)[1]
    subprocess.run([helm_program(), *shlex.split(line.replace("REGISTRY", REGISTRY))], cwd=ROOT,
                   env=cluster.environment, check=True, timeout=120)


def pod_names(release):
    return {release.pod(each)["metadata"]["name"] for each in ("scheduler", "agent")}


def test_after_the_readmes_command_a_deployment_with_one_label_gets_a_gpu(release, driver):
    cluster = release.cluster
    follow_the_readme(cluster)
    release.wait_working()
    assert "sharedgpu/gpus" not in cluster.node.kubelet.node()["metadata"]["annotations"]
    driver.install_nvidia(1)

    template = gpu_pod("", "0.3")
    cluster.api.create("/apis/apps/v1/namespaces/default/deployments", {
        "metadata": {"name": "first"},
        "spec": {"replicas": 2, "selector": {"matchLabels": template["metadata"]["labels"]},
                 "template": template}})
    until("its pods", lambda: len(cluster.api.items(PODS)) == 2)
    for name in (each["metadata"]["name"] for each in cluster.api.items(PODS)):
        assert devices(cluster, name) == NVIDIA_FILES
        assert printed(cluster, name, "env")["CELLSHARE_GPU_SHARE"] == "0.3"
        annotations = cluster.placed(name).annotations
        assert annotations["sharedgpu/gpu_uuid"] == gpu_uuid(NODE, 0)
        assert annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false"
    for pod in map(release.pod, ("scheduler", "agent")):
        assert {each["restartCount"] for each in pod["status"]["containerStatuses"]} == {0}


def test_the_scheduler_runs_confined_and_its_page_is_behind_port_forward(release, request):
    cluster = release.cluster
    release.install()
    pod = release.pod("scheduler")
    for name in ("cellshare", "kube-scheduler"):
        process = Path(f"/proc/{cluster.node.pid(status_of(pod, name))}")
        status = dict(re.findall(r"(\w+):\t(\S+)", (process / "status").read_text()))
        assert [status[key] for key in ("Uid", "CapEff", "NoNewPrivs", "Seccomp")] == [
            "65532", "0" * 16, "1", "2"]
        assert os.statvfs(process / "root").f_flag & os.ST_RDONLY

    client = loopback.session()
    assert not loopback.answers(client, f"http://{pod['status']['podIP']}:8891/")
    forward = subprocess.Popen(
        ["kubectl", "-n", "cellshare", "port-forward", "deployment/cellshare", "8891"],
        env=cluster.environment)
    request.addfinalizer(forward.wait)
    request.addfinalizer(forward.kill)
    until("the page", lambda: loopback.answers(client, "http://127.0.0.1:8891/"))
    assert "<title>" in client.get("http://127.0.0.1:8891/", timeout=30).text


def test_upgrades_and_removal_leave_pods_alone(release, driver):
    cluster = release.cluster
    driver.install_nvidia(1)
    release.install()
    cluster.submit(gpu_pod("first", "0.6"))
    first = running(cluster, "first")

    # A new cell file restarts nothing.
    certificate, names = cluster.api.get(SECRET)["data"], pod_names(release)
    release.install(f"--set-file=config={ROOT}/config/desktop.yaml")
    until("the file to be loaded",
          lambda: "1 node, 2 GPUs" in release.log("scheduler", "cellshare"))
    assert pod_names(release) == names

    cluster.node.runtime.tag(release.pod("agent")["spec"]["containers"][0]["image"],
                             f"{REGISTRY}/cellshare:next")
    release.install("--set=image.tag=next")
    assert not pod_names(release) & names
    assert cluster.api.get(SECRET)["data"] == certificate
    cluster.refuse(gpu_pod("second", "0.6"), "too little free GPU share")
    cluster.submit(gpu_pod("third", "0.4"))
    assert devices(cluster, "third") == NVIDIA_FILES

    release.uninstall()
    assert running(cluster, "first") == first
    assert cluster.kubectl("exec", "first", "--", "ls", "/dev/nvidia0") == "/dev/nvidia0\n"
    assert isinstance(dry_run(cluster, gpu_pod("later")), dict)


def test_an_upgrade_replaces_a_deleted_certificate_and_undoes_an_edit(release):
    api = release.cluster.api
    release.install()
    before = api.get(SECRET)["data"]
    api.delete(SECRET)
    drop_permission(release, "cellshare", "pods/eviction")
    release.install("--force-conflicts")  # which waits for the webhook to answer
    assert api.get(SECRET)["data"]["ca.crt"] != before["ca.crt"]
    assert "pods/eviction" in str(api.get(f"{RBAC}/clusterroles/cellshare"))


@pytest.mark.parametrize("release", ["gpus"], indirect=True)
def test_a_restricted_namespace_with_no_agent_and_hidden_gpus(release):
    cluster = release.cluster
    cluster.api.create("/api/v1/namespaces", {"metadata": {
        "name": "gpus", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}})
    release.install(values={"agent": {"enabled": False}, "webhook": {"hideGpus": True}})
    assert release.pods("agent") == []
    cluster.api.create(NODES, node("a", 1))
    assert cluster.place(gpu_pod("p")).where == ("a", [0])

    def admit(path, owner):
        spec = {**owner["spec"]["template"]["spec"], "serviceAccountName": "default"}
        return str(cluster.api.call("POST", path, {"metadata": {"name": "q"}, "spec": spec},
                                    dryRun="All"))

    scheduler = cluster.api.get(f"{release.apps}/deployments/cellshare")
    until("GPUs to be hidden", lambda: "void" in admit(PODS, scheduler))
    assert "void" not in admit(f"{release.space}/pods", scheduler)
    with pytest.raises(ApiError, match="violates PodSecurity"):
        admit(f"{release.space}/pods", one(render(), "DaemonSet", "cellshare-agent"))


def test_the_plain_manifests_work_with_the_certificate_from_the_script(release, driver, tmp_path):
    cluster = release.cluster
    driver.install_nvidia(1)
    version = cluster.api.get("/version")["gitVersion"]
    for file in MANIFESTS.glob("*.yaml"):
        text = file.read_text()
        if file.stem == "kustomization":  # as its comments say
            text = text.replace("newName: cellshare", f"newName: {REGISTRY}/cellshare")
            text = re.sub(r"newTag: \S+", f"newTag: {version}", text)
        (tmp_path / file.name).write_text(text)
    try:
        cluster.kubectl("apply", "-k", tmp_path)
        programs.run(MANIFESTS / "certificate.sh", environment=cluster.environment)
        cluster.kubectl("apply", "-k", tmp_path)  # an upgrade keeps the authority
        release.wait_working()
        wait_gpus(release)
        cluster.submit(gpu_pod("p"))
        assert devices(cluster, "p") == NVIDIA_FILES
    finally:
        # All but the namespace, which later tests would have to wait for.
        files = [f"--filename={file}" for file in MANIFESTS.glob("*.yaml")
                 if file.stem not in ("namespace", "kustomization")]
        for targets in (files, ["--namespace=cellshare", "secret/cellshare-certificate"]):
            cluster.kubectl("delete", "--ignore-not-found", "--wait=false", *targets)
