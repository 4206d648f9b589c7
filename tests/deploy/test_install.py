"""The chart, from installation to removal."""

import pytest

from harness import loopback
from harness.admission import dry_run
from harness.api import NODES, PODS, ApiError
from harness.helm import preset
from harness.objects import gpu_uuid, node, pod
from harness.programs import ROOT
from harness.release import SYSTEM_NODE, Release
from harness.wait import until
from tests.deploy.support import RBAC, add_gpu_node, drop_permission, gpu_pod

NVIDIA_FILES = ["nvidia-uvm", "nvidia0", "nvidiactl"]
TAINT = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}


def test_the_defaults_work_and_upgrades_and_removal_leave_pods_alone(release):
    cluster = release.cluster
    release.install()
    add_gpu_node(release, "workstation", 1)
    idle = cluster.api.get(f"{NODES}/{SYSTEM_NODE}")
    assert release.agent(SYSTEM_NODE).ready() and "annotations" not in idle["metadata"]
    for each in release.pods.values():
        for container in each.containers.values():
            assert container.passes("startup") and container.passes("liveness")

    placed = cluster.place(gpu_pod("first", "0.6"))
    assert placed.annotations["sharedgpu/gpu_uuid"] == gpu_uuid("workstation", 0)
    assert placed.annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false"
    host = release.hosts["workstation"]
    assert host.start_container(placed.pod) == NVIDIA_FILES
    running = cluster.pod("first")
    page = loopback.session().get(f"http://{release.pod.address(8891)}/", timeout=30,
                                  headers={"Host": "127.0.0.1:8891"})  # as by port-forward
    assert page.ok and "<title>" in page.text

    def certificate():
        return cluster.api.get("/api/v1/namespaces/cellshare/secrets/cellshare-certificate")["data"]

    # A new cell file restarts nothing.
    before, names = certificate(), {each.name for each in release.pods.values()}
    release.install(f"--set-file=config={ROOT}/config/desktop.yaml")
    release.cellshare.wait_log("loaded", "1 node, 2 GPUs")
    assert {each.name for each in release.pods.values()} == names

    release.install("--set=image.tag=next")
    assert not {each.name for each in release.pods.values()} & names
    assert certificate() == before
    cluster.refuse(gpu_pod("second", "0.6"), "too little free GPU share")

    release.uninstall()
    assert cluster.pod("first") == running
    assert host.device_files("slot-0") == NVIDIA_FILES
    assert isinstance(dry_run(cluster, gpu_pod("later")), dict)


def test_an_upgrade_replaces_a_deleted_certificate_and_undoes_an_edit(release):
    release.install()
    secret = "/api/v1/namespaces/cellshare/secrets/cellshare-certificate"
    before = release.cluster.api.get(secret)["data"]
    release.cluster.api.delete(secret)
    drop_permission(release, "cellshare", "pods/eviction")
    release.install("--force-conflicts")  # which waits for the webhook to answer
    assert release.cluster.api.get(secret)["data"]["ca.crt"] != before["ca.crt"]
    assert "pods/eviction" in str(release.cluster.api.get(f"{RBAC}/clusterroles/cellshare"))


def test_without_cellshare_its_kube_scheduler_fails_and_only_gpu_pods_are_refused(release):
    release.install()
    release.cellshare.kill()
    assert release.kube_scheduler.running and not release.kube_scheduler.passes("liveness")
    assert "failed calling webhook" in dry_run(release.cluster, gpu_pod("p"))
    assert isinstance(dry_run(release.cluster, pod("plain")), dict)
    release.cellshare.start()
    assert isinstance(dry_run(release.cluster, gpu_pod("p")), dict)


def test_another_namespace_with_no_agent_and_hidden_gpus(release_cluster):
    with Release(release_cluster, "gpus") as release:
        release.install(values={"agent": {"enabled": False}, "webhook": {"hideGpus": True}})
        release.add_node(node("a", 1))
        assert list(release.pods) == [("Deployment", SYSTEM_NODE)]
        assert release_cluster.place(gpu_pod("p")).where == ("a", [0])

        def hidden(path):
            return "void" in str(release_cluster.api.call("POST", path, pod("q"), dryRun="All"))

        until("GPUs to be hidden", lambda: hidden(PODS))
        assert not hidden("/api/v1/namespaces/gpus/pods")


def test_the_scheduler_meets_the_restricted_pod_security_standard(release):
    api = release.cluster.api
    api.create("/api/v1/namespaces", {"metadata": {
        "name": "restricted", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}})
    release.install()

    def admit(template):
        body = {"metadata": {"name": "p"}, "spec": template["spec"]}
        return api.call("POST", "/api/v1/namespaces/restricted/pods", body, dryRun="All")

    assert admit(release.pod.template)["kind"] == "Pod"
    with pytest.raises(ApiError, match="violates PodSecurity"):
        admit(release.agent(SYSTEM_NODE).pod.template)


@pytest.mark.parametrize("name, flags, machine, runtime, files", [
    ("gke", ["--set=gke.driverInstaller.enabled=true"],
     dict(nvml="home/kubernetes/bin/nvidia/lib64", taints=[TAINT],
          labels={"cloud.google.com/gke-accelerator": "nvidia-tesla-t4"}), None, NVIDIA_FILES),
    ("gpu-operator", [],
     dict(nvml="run/nvidia/driver/usr/lib/x86_64-linux-gnu", dev="run/nvidia/driver/dev",
          labels={"nvidia.com/gpu.present": "true"}), "nvidia", NVIDIA_FILES),
    ("k3s", [], dict(nvml="usr/lib64"), "nvidia", NVIDIA_FILES),
    ("amd", [], dict(amd=True, labels={"feature.node.kubernetes.io/amd-gpu": "true"}), None,
     ["dri/card1", "dri/renderD128", "kfd"]),
])
def test_a_preset_takes_a_node_over_from_the_vendors_plugin(release, name, flags, machine, runtime,
                                                            files):
    cluster = release.cluster
    classes = "/apis/node.k8s.io/v1/runtimeclasses"
    cluster.api.delete(classes)
    if runtime:
        cluster.api.create(classes, {"metadata": {"name": runtime}, "handler": runtime})
    release.install(preset(name), *flags)
    assert (("DaemonSet", SYSTEM_NODE) in release.pods) == (name == "k3s")

    add_gpu_node(release, "gpu", 1, **machine)
    resource = "amd.com/gpu" if name == "amd" else "nvidia.com/gpu"

    def offer(count):
        cluster.api.patch(f"{NODES}/gpu/status", {"status": {
            "capacity": {resource: count}, "allocatable": {resource: count}}})

    offer("1")
    until("the node to be the vendor's",
          lambda: not release.pod.metrics().values("cellshare_gpu_booked_share"))
    cluster.refuse(gpu_pod("p"))
    offer("0")  # as kubelet does five minutes after the plugin has stopped
    placed = cluster.placed("p")
    assert placed.pod["spec"].get("runtimeClassName") == runtime
    assert release.hosts["gpu"].start_container(placed.pod) == files
