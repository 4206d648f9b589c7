"""Other systems' manifests, and the form that ResourceQuota counts, on the installed chart."""

import json

import pytest

from harness.admission import dry_run
from harness.api import ApiError
from harness.full_cluster import NODE
from harness.objects import GIB
from harness.wait import until
from tests.e2e.commands import as_json
from tests.install.support import devices, gpu_pod, printed, wait_gpus
from tests.node.gpu_node import container
from tests.node.machines import RESERVED

QUOTAS = "/api/v1/namespaces/default/resourcequotas"
USABLE = 16 * GIB - RESERVED


def asking(name, limits, annotations=None, **spec):
    body = gpu_pod(name, None, spec={"containers": [container(resources={"limits": limits})]})
    body["metadata"]["annotations"] = annotations or {}
    body["spec"] |= spec
    return body


def booked(cluster, name):
    """The share and the bytes, as the running container is told them."""
    env = printed(cluster, name, "env")
    return float(env["CELLSHARE_GPU_SHARE"]), int(env["CELLSHARE_GPU_MEMORY"])


def test_each_systems_manifest_runs_as_it_is(release, driver):
    cluster = release.cluster
    machine = driver.install_nvidia(3)
    machine.gpus[2]["model"] = "NVIDIA A100-SXM4-40GB"
    machine.save()
    release.install("--set=dialects={vendor,hami,kai,aliyun,volcano}")
    wait_gpus(release)
    hami = asking("hami", {"nvidia.com/gpu": "1", "nvidia.com/gpumem-percentage": "50",
                           "nvidia.com/gpucores": "30"}, {"nvidia.com/use-gputype": "A100"})
    assert as_json(cluster, "explain", "-f-", stdin=json.dumps(hami))["place"]["gpus"] == [2]
    kai = asking("kai", {}, {"gpu-fraction": "0.25", "sharedgpu/gpu_model": "*A100*"})
    assert as_json(cluster, "explain", "-f-", stdin=json.dumps(kai))["place"]["gpus"] == [2]
    cluster.place(hami)
    # One passes the scheduler, and the other is booked on the node.
    for body in (asking("whole", {"nvidia.com/gpu": "1"}),
                 asking("pinned", {"nvidia.com/gpu": "1"}, nodeName=NODE)):
        name = cluster.submit(body)["metadata"]["name"]
        found = devices(cluster, name)
        [index] = cluster.placed(name).gpus
        assert index != 2
        assert found == ["nvidia-uvm", f"nvidia{machine.gpus[index]['minor']}", "nvidiactl"]
    cluster.delete_pod("pinned")
    expected = [
        (hami, (0.3, USABLE // 2)),
        (asking("kai", {}, {"gpu-fraction": "0.25"}, schedulerName="kai-scheduler"),
         (0.25, USABLE // 4)),
        (asking("aliyun", {"aliyun.com/gpu-mem": "2"}), (0, 2 * GIB)),
        (asking("volcano", {"volcano.sh/vgpu-number": "1", "volcano.sh/vgpu-memory": "1024"},
                schedulerName="volcano"), (0, GIB))]
    for body, amounts in expected:
        name = body["metadata"]["name"]
        [index] = (cluster.placed(name) if body is hami else cluster.place(body)).gpus
        assert booked(cluster, name) == amounts, name
        assert devices(cluster, name) == [
            "nvidia-uvm", f"nvidia{machine.gpus[index]['minor']}", "nvidiactl"]
    assert cluster.placed("hami").gpus == [2]
    told = printed(cluster, "aliyun", "env")
    assert [told[f"ALIYUN_COM_GPU_MEM_{of}"] for of in ("CONTAINER", "POD", "DEV")] == [
        "2", "2", "16"]
    assert "cannot honour nvidia.com/use-gpuuuid" in dry_run(cluster, asking(
        "pinned", {"nvidia.com/gpu": "1"}, {"nvidia.com/use-gpuuuid": machine.gpus[0]["uuid"]}))


def test_a_resource_quota_counts_our_resources(release, driver, request):
    cluster = release.cluster
    driver.install_nvidia(2)
    release.install()
    wait_gpus(release)
    untouched = dry_run(cluster, asking("off", {"aliyun.com/gpu-mem": "2"}))
    assert untouched["spec"]["schedulerName"] == "default-scheduler"
    cluster.api.create(QUOTAS, {"metadata": {"name": "gpus"},
                                "spec": {"hard": {"requests.sharedgpu/milli": "1000"}}})
    request.addfinalizer(lambda: cluster.api.delete(QUOTAS))
    until("the quota to be counted",
          lambda: cluster.api.get(f"{QUOTAS}/gpus")["status"].get("used"))

    def half(name):
        return asking(name, {"sharedgpu/milli": "500", "sharedgpu/memory": "2Gi"})

    for name in ("first", "second"):
        cluster.submit(half(name))
        assert booked(cluster, name) == (0.5, 2 * GIB)
    with pytest.raises(ApiError, match="exceeded quota"):
        cluster.submit(half("third"))
    cluster.delete_pod("first")
    until("the quota to be given back", lambda: isinstance(dry_run(cluster, half("third")), dict))
