"""Each preset, on a node whose labels and driver are where that platform puts them."""

import contextlib
import json

import pytest

from harness.helm import preset
from harness.image import write_image
from harness.release import PATIENCE
from harness.wait import until
from tests.install.driver import LIBRARIES
from tests.install.support import (NVIDIA_FILES, change_node, devices, doctor_on, gpu_pod, printed,
                                   slots, wait_gpus)
from tests.node.vendor_plugin import vendor_plugin

TAINT = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}
OPERATOR = "/run/nvidia/driver"
# The programs that the chart counts on in Google's image.
INSTALLER = {"cos-gpu-installer": "echo ran >/usr/local/nvidia/installer",
             "bin/bash": 'exec sh "$@"'}
BRISK = "--set=agent.extraArgs={--take-over-after=500ms}"


@contextlib.contextmanager
def taken_over(release, resource="nvidia.com/gpu", socket="nvidia-gpu.sock"):
    """From the vendor's plugin, which runs during the block. The pod `p` waits until then."""
    cluster = release.cluster
    with vendor_plugin(cluster.node.runtime.kubelet_dir, resource, ["0"], socket=socket):
        yield
        until("the agent to report", lambda: slots(cluster) and "sharedgpu/gpus" in
              cluster.node.kubelet.node()["metadata"]["annotations"], PATIENCE)
        cluster.refuse(gpu_pod("p"))
    assert "runtimeClassName" not in cluster.placed("p").pod["spec"]


def install_and_label(release, labels, *flags, taints=()):
    release.install(BRISK, *flags)
    assert release.pods("agent") == []
    change_node(release.cluster, labels, taints)


def assert_probe_passes(release, way):
    [how] = doctor_on(release.cluster, "driver")
    assert way in how
    [probed] = doctor_on(release.cluster, "probe", "--probe")
    assert probed.startswith("ok gpu: a pod loads the driver, and sees only its Tesla T4 (GPU-")
    assert not [each for each in release.cluster.api.items("/api/v1/pods")
                if each["metadata"]["name"].startswith("cellshare-probe")]


def test_gke(release, driver, tmp_path):
    write_image(tmp_path / "installer.tar", "cos-nvidia-installer:fixed", "/cos-gpu-installer",
                INSTALLER)
    release.cluster.node.runtime.load(tmp_path / "installer.tar")
    driver.install_nvidia(1, "/home/kubernetes/bin/nvidia/lib64")
    driver.install_cuda("/home/kubernetes/bin/nvidia/lib64")
    with taken_over(release, socket="nvidiaGPU-1700000000.sock"):
        install_and_label(release, {"cloud.google.com/gke-accelerator": "nvidia-tesla-t4"},
                          preset("gke"), "--set=gke.driverInstaller.enabled=true", taints=[TAINT])
    assert devices(release.cluster, "p") == NVIDIA_FILES
    assert "ran" in release.cluster.kubectl("exec", "p", "--", "cat", "/usr/local/nvidia/installer")
    assert_probe_passes(release, "as mounts from /home/kubernetes/bin/nvidia/lib64")


@pytest.mark.parametrize("flags", [[preset("gpu-operator")], []], ids=["preset", "defaults"])
def test_gpu_operator(release, driver, flags):
    """With CDI on, and as in its NRI mode with no RuntimeClass."""
    driver.install_nvidia(1, f"{OPERATOR}{LIBRARIES}", f"{OPERATOR}/dev")
    cuda = driver.install_cuda(f"{OPERATOR}{LIBRARIES}")
    driver.put("/run/cdi/management.nvidia.com-gpu.yaml", json.dumps({
        "cdiVersion": "0.5.0", "kind": "management.nvidia.com/gpu",
        "devices": [{"name": "all", "containerEdits": {"env": ["ALL=1"]}}],
        "containerEdits": {"mounts": [{"hostPath": cuda, "options": ["ro", "bind"],
                                       "containerPath": f"{LIBRARIES}/libcuda.so.1"}]}}))
    change_node(release.cluster, {"nvidia.com/gpu.present": "true"})
    with taken_over(release):
        release.install(BRISK, *flags)
    assert devices(release.cluster, "p") == NVIDIA_FILES
    assert printed(release.cluster, "p", "env")["NVIDIA_VISIBLE_DEVICES"] == "void"
    assert_probe_passes(release, "the toolkit's /var/run/cdi/management.nvidia.com-gpu.yaml")


def test_k3s(release, driver):
    driver.install_nvidia(2, "/usr/lib64")
    driver.install_cuda("/usr/lib64")
    release.install(preset("k3s"))
    wait_gpus(release)
    assert_probe_passes(release, "as mounts from /usr/lib64")

    release.cluster.submit(gpu_pod("plain", None))
    assert printed(release.cluster, "plain", "env")["NVIDIA_VISIBLE_DEVICES"] == "void"
    assert devices(release.cluster, "plain") == []


def test_amd(release, driver):
    driver.install_amd(1)
    with taken_over(release, "amd.com/gpu", "amd.com_gpu"):
        install_and_label(release, {"feature.node.kubernetes.io/amd-gpu": "true"}, preset("amd"))
    assert devices(release.cluster, "p") == ["dri/card1", "dri/renderD128", "kfd"]
