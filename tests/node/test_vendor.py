"""Pods that ask for the vendor's resource, MIG instances, and nodes that change hands."""

import json

import pytest

from harness.api import NODES
from harness.objects import GIB
from harness.wait import until
from tests.e2e.commands import as_json
from tests.e2e.rules import stays
from tests.node.gpu_node import GPUS, NAME, container, gpu_pod
from tests.node.machines import process
from tests.node.vendor_plugin import plugin_pod, vendor_plugin

GPU, SMALL = "nvidia.com/gpu", "nvidia.com/mig-1g.5gb"


def asking(count, name="main", resource=GPU, **fields):
    return container(name, resources={"limits": {resource: str(count)}}, **fields)


def whole(name, count=1, resource=GPU, **spec):
    return gpu_pod(name, None, asking(count, resource=resource), **spec)


def offered(node, resource=GPU):
    return int(node.kubelet.node()["status"]["allocatable"].get(resource, 0))


def offers(node):
    return json.loads(node.annotations()[GPUS]).get("offers", [])


def start(node, count, *flags, resource=GPU):
    node.start(*flags)
    until(f"{count} of {resource}", lambda: offered(node, resource) == count,
          detail=node.agent.log_tail)
    node.cluster.settle()


def failure(node, name):
    until(f"{name} to fail", lambda: node.cluster.pod(name)["status"]["phase"] == "Failed")
    return node.cluster.pod(name)["status"]["message"]


def handover(node, *flags):
    checks = as_json(node.cluster, "doctor", *flags, status=None)["checks"]
    return [f"{each['status']} {each['detail']}" for each in checks if each["link"] == "handover"]


@pytest.fixture
def unclaimed(node):
    node.cluster.api.patch(f"{NODES}/{NAME}", {"metadata": {"labels": {"SharedGPU": None}}})
    yield
    node.cluster.api.patch(f"{NODES}/{NAME}", {"metadata": {"labels": {"SharedGPU": "true"}}})


def test_every_form_runs_at_once_and_keeps_its_devices_when_the_agent_restarts(node):
    machine = node.install_nvidia(5, model="NVIDIA A100-SXM4-40GB", memory=40 * GIB,
                                  mig={4: ["3g.20gb", "1g.5gb", "1g.5gb"]})
    machine.link(1, 3, 4)
    machine.save()
    start(node, 4)
    until("the instances", lambda: offered(node, SMALL) == 2)
    assert offers(node) == [GPU, SMALL, "nvidia.com/mig-3g.20gb"]
    node.run(whole("pair", 2))
    assert node.cluster.placed("pair").gpus == [1, 3]
    hami = container(resources={"limits": {GPU: "1", "nvidia.com/gpumem": "3000",
                                           "nvidia.com/gpucores": "20"}})
    pods = [gpu_pod("one", "0.3"), gpu_pod("other", "0.4"), gpu_pod("hami", None, hami),
            whole("mig", resource=SMALL), whole("single"),
            gpu_pod("memory", None, labels={"sharedgpu/gpu_mem": "4Gi"})]
    node.cluster.api.create_all("/api/v1/namespaces/default/pods", pods)
    names = ["pair", *(each["metadata"]["name"] for each in pods)]
    for name in names:
        node.assert_has_its_devices(name)
        assert node.view(name).env["NVIDIA_VISIBLE_DEVICES"] == ",".join(node.uuids(name))
    small = [each["uuid"] for each in machine.gpus[4]["mig"][1:]]
    assert sorted(node.uuids("mig") + node.uuids("memory")) == sorted(small)
    assert len(node.view("mig").devices) == 5  # with the two capabilities
    shared = {uuid for name in ("one", "other", "hami") for uuid in node.uuids(name)}
    assert shared.isdisjoint(node.uuids("single") + node.uuids("pair"))

    node.restart_agent()
    for name in names:
        node.end_container(name)
    for name in names:
        node.assert_has_its_devices(name, restarts=1)
    node.cluster.delete_pod("single")
    node.run(whole("next"))
    node.assert_has_its_devices("next")

    machine.gpus[1]["processes"] = [process(node.pid("pair"), 70, GIB)]
    machine.save()
    until("the pod's use", lambda: node.agent.metrics().values(
        "cellshare_agent_pod_gpu_utilization", pod="pair", gpu=1) == [0.7])


def test_containers_divide_their_pods_gpus_in_a_burst(node):
    node.install_nvidia(8)
    start(node, 8)
    first, second = asking(1, "first"), asking(1, env=[
        {"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}])
    node.cluster.api.create_all("/api/v1/namespaces/default/pods", [
        gpu_pod("split", None, first, second, container("plain"),
                initContainers=[asking(1, "early", stays=False)]),
        gpu_pod("early-only", None, initContainers=[asking(2, "early", stays=False)]),
        *(whole(f"p-{number}") for number in range(3)), gpu_pod("share", "0.5")])
    for name in ("p-0", "p-1", "p-2", "share"):
        node.assert_has_its_devices(name)
    node.assert_has_its_devices("early-only", "early")
    assert node.view("early-only").devices == node.view("split", "plain").devices == {}
    seen = [node.view("split", name).env["NVIDIA_VISIBLE_DEVICES"] for name in ("first", "main")]
    assert sorted(seen) == sorted(node.uuids("split"))
    assert node.view("split", "early").env["NVIDIA_VISIBLE_DEVICES"] in seen


def test_amds_resource_gives_its_device_files(node):
    node.install_amd(2)
    start(node, 2, resource="amd.com/gpu")
    node.run(gpu_pod("share", "0.1"))
    found = node.run(whole("whole", resource="amd.com/gpu")).devices
    other = 1 - node.cluster.placed("share").gpus[0]
    assert found == node.devices("kfd", f"dri/renderD{128 + other}", f"dri/card{other + 1}")


def test_a_pod_that_comes_another_way_is_booked_first_or_fails(node):
    machine = node.install_nvidia(4)
    start(node, 4, "--booking-wait=6s")
    node.run(gpu_pod("share", "0.1"))
    node.cluster.submit(whole("pinned", nodeName=NAME))
    assert node.cluster.submit(whole("foreign", schedulerName="other"))["spec"][
        "schedulerName"] == "other"
    node.bind("foreign", None)
    for name in ("pinned", "foreign"):
        node.assert_has_its_devices(name)
    assert len({node.uuids(name)[0] for name in ("share", "pinned", "foreign")}) == 3
    node.cluster.submit(whole("large", 2, nodeName=NAME))
    assert "too little free GPU share" in failure(node, "large")
    node.run(gpu_pod("after", "0.1"))

    node.cluster.cellshare.kill()
    try:
        made = node.cluster.submit(whole("missed"))
        assert made["spec"]["schedulerName"] == "default-scheduler"
        node.bind("missed", None)
        assert "has not answered" in failure(node, "missed")
    finally:
        node.cluster.cellshare.start()

    machine.gpus[0]["lost"] = True
    machine.save()
    until("the failed GPU to leave the count", lambda: offered(node) == 3)


def test_a_new_partitioning_is_followed(node):
    machine = node.install_nvidia(1, mig={0: ["1g.5gb"]})
    start(node, 1, resource=SMALL)
    node.cluster.refuse(whole("p", resource="nvidia.com/mig-2g.10gb"))
    machine.split(0, ["2g.10gb", "2g.10gb"])
    node.install(machine)
    node.assert_has_its_devices("p")
    until("the old profile to go", lambda: offered(node, SMALL) == 0)


def test_an_instance_is_shared_by_memory_and_a_pod_can_mix_resources(node):
    machine = node.install_nvidia(2, model="NVIDIA A100-SXM4-40GB", memory=40 * GIB,
                                  mig={1: ["1g.5gb", "1g.5gb"]})
    start(node, 2, resource=SMALL)
    node.run(gpu_pod("both", None, asking(1), asking(1, "small", SMALL)))
    card, small = (node.view("both", name).env["NVIDIA_VISIBLE_DEVICES"]
                   for name in ("main", "small"))
    assert card == machine.gpus[0]["uuid"]
    [other] = {each["uuid"] for each in machine.gpus[1]["mig"]} - {small}
    for name in ("first", "second"):
        node.run(gpu_pod(name, None, labels={"sharedgpu/gpu_mem": "2Gi"}))
        node.assert_has_its_devices(name)
        assert node.uuids(name) == [other]
    node.cluster.refuse(whole("late", resource=SMALL))
    for name in ("first", "second"):
        node.cluster.delete_pod(name)
    assert node.view("late").env["NVIDIA_VISIBLE_DEVICES"] == other


def test_a_node_changes_hands_with_its_pods_running(node, unclaimed):
    uuids = [gpu["uuid"] for gpu in node.install_nvidia(4).gpus]
    kubelet_dir = node.kubelet.runtime.kubelet_dir
    with vendor_plugin(kubelet_dir, GPU, uuids) as allocated:
        until("the vendor's GPUs", lambda: offered(node) == 4)
        node.start("--take-over-after=1s")
        node.run(whole("old", 2))
        node.run(gpu_pod("hidden", None, initContainers=[asking(1, "early", stays=False)]))
        node.cluster.refuse(gpu_pod("share", "0.5"))
        stays(lambda: offers(node), [], 1.5)
        assert handover(node, "--hand-over", NAME) == [
            f"failed before cellshare can place pods on {NAME}, these must end: default/hidden"]
    pid = node.pid("old")
    until("the old pod to be booked", lambda: node.cluster.placed("old").record)
    assert sorted(node.uuids("old")) == sorted(allocated[0])
    assert handover(node) == [
        f"warning nothing says which GPUs these have: default/hidden on {NAME}"]
    assert "nodeName" not in node.cluster.pod("share")["spec"]
    node.cluster.delete_pod("hidden")
    node.assert_has_its_gpus("share")
    node.run(whole("new"))
    assert len({*node.uuids("old"), *node.uuids("share"), *node.uuids("new")}) == 4
    assert node.pid("old") == pid
    node.end_container("old")
    node.view("old", restarts=1)

    assert handover(node, "--hand-over", NAME) == [
        f"failed before the vendor's plugin returns to {NAME}, these must end: default/share"]
    spare = node.uuids("share")
    with vendor_plugin(kubelet_dir, GPU, uuids, socket="nvidia-gpu.sock") as allocated:
        until("the agent to give way", lambda: not offers(node))
        assert handover(node) == [
            f"failed the vendor's plugin can hand out the GPUs of default/share on {NAME}"]
        node.cluster.refuse(whole("back"), "might hand out")
        node.cluster.delete_pod("share")
        node.view("back")
        assert allocated == [spare]
        node.end_container("new")
        node.assert_has_its_devices("new", restarts=1)


def test_the_vendors_plugin_outlives_the_agent_only_if_its_pod_was_seen_first(node):
    uuids = [gpu["uuid"] for gpu in node.install_nvidia(4).gpus][:3]
    kubelet_dir = node.kubelet.runtime.kubelet_dir

    def has(count):
        until(f"{count} GPUs on offer", lambda: offered(node) == count, detail=node.agent.log_tail)

    start(node, 4, "--take-over-after=1s")
    node.cluster.submit({**plugin_pod(nodeName=NAME), "metadata": {"name": "plugin"}})
    has(0)
    with vendor_plugin(kubelet_dir, GPU, uuids, socket="nvidia-gpu.sock"):
        has(3)
        node.restart_agent()
        stays(lambda: offered(node), 3, 2)
    node.cluster.delete_pod("plugin")
    has(4)

    with vendor_plugin(kubelet_dir, GPU, uuids, socket="nvidia-gpu.sock"):
        has(3)
        until("the agent to give way", lambda: not offers(node))
        stays(lambda: offered(node), 3, 2)
        node.restart_agent()
        has(0)
        stays(lambda: offers(node), [], 2)
        assert node.agent.stop() == 0
    with vendor_plugin(kubelet_dir, GPU, uuids, socket="nvidia-gpu.sock"):
        has(3)
        node.start()
        stays(lambda: offered(node), 3, 2)


def test_whole_gpus_outlast_a_restart_of_kubelet(node):
    node.install_nvidia(3)
    start(node, 3)
    node.run(whole("before"))
    node.run(gpu_pod("share", "0.1"))
    pid = node.pid("before")
    node.kubelet.restart()
    until("the agent to register again", lambda: node.agent.log().count(f"of {GPU}\n") == 2)
    node.run(whole("after"))
    node.assert_has_its_devices("after")
    assert len({node.uuids(name)[0] for name in ("before", "share", "after")}) == 3
    assert node.pid("before") == pid
    node.end_container("before")
    node.assert_has_its_devices("before", restarts=1)
