"""How NVIDIA's driver gets into a container, and how it is let go of."""

import base64
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import programs
from harness.agent import agent_program
from harness.api import NODES
from harness.wait import until
from tests.e2e.rules import stays
from tests.node.gpu_node import GPUS, NAME, container, gpu_pod
from tests.node.toolkit import LIBRARIES, VERSION, answering_as_crio, install_driver, write_spec

LOOK = f"""for folder in {LIBRARIES} /usr/lib /usr/lib64; do
  [ -f $folder/libcuda.so.1 ] && echo "driver $folder $(cat $folder/libcuda.so.1)"
done"""


@pytest.fixture
def node(node):
    runtime = node.kubelet.runtime
    node.install_nvidia(2)
    node.agent.flags += [f"--cdi-dir={runtime.cdi_dir}", f"--runtime-socket={runtime.socket}"]
    yield node
    node.agent.stop()
    cordon(node, False)
    for spec in runtime.cdi_dir.iterdir():
        spec.unlink()


def cordon(node, cordoned=True):
    node.cluster.api.patch(f"{NODES}/{NAME}", {"spec": {"unschedulable": cordoned}})


def looking(name, share="0.6", **fields):
    return gpu_pod(name, share, container(script=LOOK, **fields))


def drivers(view):
    return {line.split()[1]: line.split()[-1] for line in view.lines if line.startswith("driver ")}


def way(node):
    return json.loads(node.annotations()[GPUS]).get("driverWay", "")


def holds_nvml(node):
    return "libnvidia-ml" in Path(f"/proc/{node.agent.pid}/maps").read_text()


@pytest.mark.parametrize("kind", ["nvidia.com/gpu", "management.nvidia.com/gpu"])
def test_the_toolkits_spec_gives_the_driver_and_the_slot_one_gpu(node, kind):
    write_spec(node, install_driver(node), kind)
    node.start()
    view = node.run(looking("first", securityContext={"runAsUser": 1000}))
    assert drivers(view) == {LIBRARIES: VERSION}
    node.assert_has_its_devices("first")
    assert view.env["NVIDIA_VISIBLE_DEVICES"] == "void"
    assert [view.env["CELLSHARE_GPUS"]] == node.uuids("first")
    assert drivers(node.run(gpu_pod("plain", None, container(script=LOOK), nodeName=NAME))) == {}

    assert f"{kind.replace('/', '-')}.yaml" in way(node)
    flags = [each for each in node.agent.flags if "interval" not in each]
    shown = subprocess.run([agent_program(), "discover", *flags], env=node.machine.environment,
                           capture_output=True, text=True, check=True).stdout
    assert f"Containers get it {way(node)}" in shown


def test_without_a_toolkit_the_libraries_go_where_any_linker_looks(node):
    install_driver(node)
    node.start()
    view = node.run(looking("first", securityContext={"readOnlyRootFilesystem": True}))
    assert drivers(view) == {"/usr/lib": VERSION, "/usr/lib64": VERSION}
    assert view.env["TRITON_LIBCUDA_PATH"] in drivers(view)
    assert way(node).startswith("through CDI, as mounts")


def test_a_runtime_without_cdi_gets_plain_mounts(node):
    def restart(cdi):
        node.kubelet.kill()
        runtime.kill()
        runtime.cdi = cdi
        runtime.start()
        node.kubelet.start()

    runtime = node.kubelet.runtime
    write_spec(node, install_driver(node), "nvidia.com/gpu")
    restart(cdi=False)
    try:
        node.start()
        assert drivers(node.run(looking("first"))) == {"/usr/lib": VERSION, "/usr/lib64": VERSION}
        node.assert_has_its_gpus("first")
        assert way(node).startswith("as mounts")
    finally:
        node.cluster.delete_pod("first")
        restart(cdi=True)


def test_under_crio_no_device_is_given_at_a_path_that_the_host_has(node):
    install_driver(node)
    socket = node.folder / "crio.sock"
    node.agent.flags[node.agent.flags.index(f"--runtime-socket={node.kubelet.runtime.socket}")] = (
        f"--runtime-socket={socket}")
    with answering_as_crio(socket):
        node.start()
        node.run(gpu_pod("first", "0.6", initContainers=[container("init", stays=False)]))
        assert drivers(node.run(looking("second")))
    for name, which in (("first", "init"), ("first", "main"), ("second", "main")):
        node.assert_has_its_devices(name, which)
    assert node.uuids("first") != node.uuids("second")
    record = node.kubelet.runtime.kubelet_dir / "device-plugins/kubelet_internal_checkpoint"
    answers = [base64.b64decode(entry["AllocResp"])
               for entry in json.loads(record.read_text())["Data"]["PodDeviceEntries"]]
    assert answers and not [each for each in answers if b"/dev" in each]


def test_a_driver_is_upgraded_and_a_gpu_reset_on_a_cordoned_node(node):
    write_spec(node, install_driver(node), "nvidia.com/gpu")
    node.start()
    node.run(looking("before"))
    cordon(node)
    stays(lambda: holds_nvml(node), True)  # its pod is still measured
    node.machine.gpus[1]["xids"] = [79]
    node.machine.save()
    until("the driver to be closed", lambda: not holds_nvml(node))
    until("the failure to be told", lambda: not node.inventory()[1]["healthy"])

    node.cluster.delete_pod("before")
    libraries = install_driver(node, "580.65.06")
    del node.machine.gpus[1]["xids"]
    node.machine.driver = "580.65.06"
    node.machine.save()
    cordon(node, False)
    until("the GPU to be sound", lambda: node.inventory()[1]["healthy"])
    assert set(drivers(node.run(looking("stale-spec"))).values()) == {"580.65.06"}
    write_spec(node, libraries, "nvidia.com/gpu", "580.65.06")
    until("the new spec to count", lambda: "toolkit's" in way(node))
    assert drivers(node.run(looking("after"))) == {LIBRARIES: "580.65.06"}

    cordon(node)
    for name in ("stale-spec", "after"):
        node.cluster.delete_pod(name)
    until("the driver to be closed", lambda: not holds_nvml(node))


def test_the_first_pod_after_the_operators_pause_gets_the_new_driver(node):
    def pause(value):
        node.cluster.api.patch(f"{NODES}/{NAME}", {
            "metadata": {"labels": {"nvidia.com/gpu.deploy.dcgm": value}}})

    install_driver(node)
    node.agent.flags[0] = "--discover-interval=3s"
    node.start()
    pause("paused-for-driver-upgrade")
    until("the driver to be closed", lambda: not holds_nvml(node))
    install_driver(node, "580.65.06")
    pause(None)
    view = node.run(gpu_pod("first", "1", container(script=LOOK), restartPolicy="Never"))
    assert set(drivers(view).values()) == {"580.65.06"}


def test_the_drivers_helper_makes_a_missing_uvm_file(node):
    install_driver(node)
    host = node.folder / "host"
    (host / "usr/bin").mkdir(parents=True)
    shutil.copy(programs.system("busybox"), host / "sh")
    (host / "usr/bin/nvidia-modprobe").write_text('#!/sh\necho "$@" >/asked\n')
    (host / "usr/bin/nvidia-modprobe").chmod(0o755)
    uvm = node.folder / "dev/nvidia-uvm"
    uvm.rename(uvm.with_name("later"))
    node.start()
    node.cluster.place(looking("first"))
    node.wait_failure("first", "no /dev/nvidia-uvm yet")
    assert (host / "asked").read_text() == "-u -c=0\n"
