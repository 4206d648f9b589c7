"""What containers see, through the real webhook, scheduler, kubelet and containerd."""

import shutil

from harness.api import PODS
from harness.proxy import Hang, LoseRequest, Proxy
from harness.wait import until
from tests.node.gpu_node import container, gpu_pod


def run_at_once(node, prefix, count):
    names = [f"{prefix}-{number}" for number in range(count)]
    node.cluster.api.create_all(PODS, [gpu_pod(name, "0.3") for name in names], parallel=count)
    for name in names:
        node.assert_has_its_gpus(name)
    return names


def restart_container(node, name):
    node.end_container(name)
    node.assert_has_its_gpus(name, restarts=1)


def test_twenty_equal_pods_get_their_own_gpus_also_after_restarts(node):
    node.install_nvidia(16)
    node.start()
    first = run_at_once(node, "first", 20)
    assert len({node.uuids(name)[0] for name in first}) >= 7
    pids = {name: node.pid(name) for name in first}

    node.kubelet.restart()
    until("the agent to register again", lambda: node.registrations() == 2)
    node.restart_agent()

    run_at_once(node, "second", 20)
    assert {name: node.pid(name) for name in first} == pids
    restart_container(node, first[0])


def test_a_pod_of_two_gpus_gets_both_and_a_plain_pod_none(node):
    node.install_nvidia(4)
    node.start()
    assert len(node.run(gpu_pod("pair", "2")).devices) == 4
    node.assert_has_its_gpus("pair")
    assert node.run(gpu_pod("plain", None, nodeName=node.kubelet.node_name)).devices == {}


def test_init_containers_sidecars_and_several_containers(node):
    node.install_nvidia(3)
    node.start()

    def submit(name, **fields):
        node.cluster.submit(gpu_pod(
            name, "0.6", container(), container("other"), **fields,
            initContainers=[container("early", stays=False),
                            container("sidecar", restartPolicy="Always"),
                            container("late", stays=False)]))

    submit("all")
    submit("chosen", annotations={"sharedgpu/containers": "other"})
    submit("init-only", annotations={"sharedgpu/containers": "late"})
    for name in ("early", "sidecar", "late", "main", "other"):
        node.assert_has_its_gpus("all", name)
    node.assert_has_its_gpus("chosen", "other")
    node.assert_has_its_gpus("init-only", "late")
    for name in ("early", "sidecar", "late", "main"):
        view = node.view("chosen", name)
        assert (view.devices, view.env["NVIDIA_VISIBLE_DEVICES"]) == ({}, "void")


def test_amd_gpus(node):
    machine = node.install_amd(2)
    node.start()
    seen = {}
    for name in ("one", "two"):
        view = node.run(gpu_pod(name, "0.6"))
        seen[node.uuids(name)[0]] = view.devices
    assert seen == {machine.uuids[0]: node.devices("kfd", "dri/renderD128", "dri/card1"),
                    machine.uuids[1]: node.devices("kfd", "dri/renderD129", "dri/card2")}


def test_gke_driver_is_mounted_read_only(node):
    node.install_nvidia(1)
    node.start()
    script = """cat /usr/local/nvidia/lib64/libcuda.so.1 /etc/vulkan/icd.d/nvidia_icd.json
                touch /usr/local/nvidia/lib64/planted"""
    before = node.run(gpu_pod("elsewhere", "0.2", container(script="ls /usr/local/nvidia 2>&1")))
    assert any("No such file" in line for line in before.lines)

    driver = node.folder / "driver"
    for file in ("lib64/libcuda.so.1", "vulkan/icd.d/nvidia_icd.json"):
        (driver / file).parent.mkdir(parents=True)
        (driver / file).write_text(f"{file}\n")
    uvm = node.folder / "dev/nvidia-uvm"
    uvm.rename(uvm.with_name("later"))
    node.agent.restart()
    node.wait_offering()
    node.cluster.place(gpu_pod("on-gke", "0.2", container(script=script)))
    node.agent.wait_log("no /dev/nvidia-uvm yet")
    uvm.with_name("later").rename(uvm)
    view = node.view("on-gke")
    assert "nvidia-uvm" in view.devices
    assert {"lib64/libcuda.so.1", "vulkan/icd.d/nvidia_icd.json"} <= set(view.lines)
    assert not (driver / "lib64/planted").exists()


def test_a_slot_gives_only_what_the_pods_own_record_names(node):
    machine = node.install_nvidia(3)
    node.start()
    uuid = machine.gpus[2]["uuid"]
    node.bind_by_hand("renumbered", {"index": 0, "uuid": uuid})
    node.bind_by_hand("by-index", {"index": 0})
    node.bind_by_hand("no-record")
    node.bind_by_hand("copied", {"index": 2, "uuid": uuid}, uid="another-pod")
    node.bind_by_hand("replaced", {"index": 0, "uuid": "GPU-gone"})

    assert node.view("renumbered").devices == node.devices("nvidia0", "nvidiactl", "nvidia-uvm")
    assert node.view("by-index").devices == node.devices("nvidia2", "nvidiactl", "nvidia-uvm")
    node.wait_failure("no-record", "no valid GPU allocation of its own")
    node.wait_failure("copied", "no valid GPU allocation of its own")
    node.wait_failure("replaced", "GPU-gone, which this node does not have")


def test_a_stale_watch_a_reused_name_and_an_api_server_out_of_reach(node):
    machine = node.install_nvidia(2)
    apiserver = node.cluster.apiserver
    proxy = Proxy(apiserver.url, node.cluster.authority.certificate)
    node.agent.kubeconfig = apiserver.write_kubeconfig(node.folder / "proxied",
                                                       cluster={"server": proxy.url})

    def wait_watched(name):
        until(f"the watch to show {name}", lambda: node.agent.metrics().values(
            "cellshare_agent_pod_gpu_request", pod=name))

    try:
        node.start()
        node.run(gpu_pod("steady"))
        node.bind_by_hand("reused", {"index": 0, "uuid": machine.gpus[0]["uuid"]})
        assert "nvidia1" in node.view("reused").devices
        wait_watched("steady")
        wait_watched("reused")

        proxy.rule = lambda request: Hang() if request.is_watch else None
        proxy.drop_watches()
        node.cluster.delete_pod("reused")
        node.bind_by_hand("reused", {"index": 1, "uuid": machine.gpus[1]["uuid"]})
        assert node.view("reused").devices == node.devices("nvidia0", "nvidiactl", "nvidia-uvm")

        proxy.rule = lambda request: LoseRequest()
        restart_container(node, "steady")
    finally:
        proxy.stop()


def test_the_node_loses_power(node):
    node.install_nvidia(2)
    node.start()
    node.run(gpu_pod("before", "0.6"))
    node.agent.kill()
    node.kubelet.runtime.kill()
    node.kubelet.wait_exit()
    shutil.rmtree(node.agent.state_dir)

    node.kubelet.runtime.start()
    node.agent.start(wait=False)  # before kubelet, and among its dead sockets
    node.kubelet.start()
    node.wait_offering()
    node.run(gpu_pod("after", "0.6"))
    node.assert_has_its_gpus("after")

    def outcome():
        status = node.cluster.pod("before")["status"]
        restarted = any(each["restartCount"] and "running" in each["state"]
                        for each in status.get("containerStatuses", []))
        return "restarted" if restarted else status.get("reason")

    # Which it is depends on whether kubelet admits it before the agent has registered.
    if until("the earlier pod to restart or be rejected", outcome) == "restarted":
        node.assert_has_its_gpus("before", restarts=1)
    else:
        assert outcome() == "UnexpectedAdmissionError"
