"""Parts of several GPUs, and a demand for each container, on the real kubelet and containerd."""

import shutil

from harness.objects import GIB
from harness.wait import until
from tests.node.demands import WHOLE_POD, Demand, by_hand, in_order, sidecar
from tests.node.gpu_node import SLOT, container, gpu_pod
from tests.node.machines import process


def brief(name):
    return container(name, stays=False)


def assert_each_has_its_gpus(node, name):
    for each, _ in in_order(node.cluster.pod(name)["spec"]):
        if node.grants(name, each["name"]):
            node.assert_has_its_gpus(name, each["name"])
        else:
            view = node.view(name, each["name"])
            assert (view.devices, view.env["NVIDIA_VISIBLE_DEVICES"]) == ({}, "void"), each["name"]


def test_parts_of_two_gpus(node, place):
    node.install_nvidia(3)
    node.start()
    place(gpu_pod("halves", None), {WHOLE_POD: Demand([0, 2], 0.5, 0.6)})
    node.assert_has_its_gpus("halves")
    assert len(node.view("halves").devices) == 4

    def booked(name):
        return node.agent.metrics().values(f"cellshare_agent_pod_gpu_{name}", pod="halves")

    assert until("the booking", lambda: booked("request")) == [0.5, 0.5]
    assert booked("limit") == [0.6, 0.6]


def test_each_container_sees_only_its_own_gpus(node, place):
    node.install_nvidia(4)
    node.start()
    place(gpu_pod("mixed", None, container("plain"), container(), container("twin"),
                  initContainers=[brief("first"), brief("bare"), brief("second"), sidecar("side"),
                                  brief("late")]),
          {"first": Demand([0], 0.6), "second": Demand([1, 2], 0.6), "side": Demand([3], 0.6),
           "late": Demand([2], 0.6), "main": Demand([0, 1], 0.6), "twin": Demand([0], 0.3)})
    place(gpu_pod("init-only", None, initContainers=[brief("setup")]), {"setup": Demand([1], 0.1)})
    assert_each_has_its_gpus(node, "mixed")
    assert_each_has_its_gpus(node, "init-only")
    assert SLOT in node.cluster.pod("init-only")["spec"]["containers"][0]["resources"]["limits"]
    assert node.view("init-only").devices == {} != node.view("init-only", "setup").devices


def test_containers_keep_their_own_gpus_through_restarts(node, place):
    node.install_nvidia(3)
    node.start()
    place(gpu_pod("steps", None, initContainers=[container("first"), container("second")]),
          {"first": Demand([0], 0.2), "second": Demand([1, 2], 0.2),
           "main": Demand([0, 1, 2], 0.2)})
    node.assert_has_its_gpus("steps", "first")

    node.restart_agent()
    node.end_container("steps", "first")
    node.assert_has_its_gpus("steps", "second")

    node.agent.kill()
    shutil.rmtree(node.agent.state_dir)
    node.restart_agent()
    node.end_container("steps", "second")
    node.assert_has_its_gpus("steps")

    before = node.registrations()
    node.kubelet.restart()
    until("the agent to register again", lambda: node.registrations() > before)
    node.wait_offering()
    node.end_container("steps")
    node.assert_has_its_gpus("steps", restarts=1)


def test_what_earlier_pods_left_in_a_slot_is_not_counted(node, place):
    node.install_nvidia(2)
    node.start()
    for number in range(node.slots()):
        (node.agent.state_dir / f"slots/slot-{number}/1").mkdir(parents=True)
    place(gpu_pod("next", None, initContainers=[brief("setup")]),
          {"setup": Demand([0, 1], 0.2), "main": Demand([1], 0.2)})
    assert_each_has_its_gpus(node, "next")


def test_a_container_with_a_demand_and_two_slots_is_refused(node):
    node.install_nvidia(1)
    node.start()
    by_hand(node, gpu_pod("greedy", None, container(resources={"limits": {SLOT: "2"}})),
            {"main": Demand([0], 0.2)})
    node.wait_failure("greedy", f"asks for 2 of {SLOT}; ask for 1")


def test_use_and_bookings_are_by_container_and_gpu(node, place):
    machine = node.install_nvidia(2)
    node.start("--job-mapping-dir", node.folder / "jobs")
    place(gpu_pod("split", None, container(), container("plain"), initContainers=[sidecar("side")]),
          {"side": Demand([0], 0.6, 0.7), "main": Demand([1], 0.8, 0.9, 2 * GIB)})
    gpu = {name: node.grants("split", name)[0]["index"] for name in ("side", "main")}
    machine.gpus[gpu["main"]]["processes"] = [process(node.pid("split"), 55, GIB)]
    machine.save()

    def values(name, **labels):
        return node.agent.metrics().values(f"cellshare_agent_{name}", pod="split", **labels)

    until("main's use", lambda: values("pod_gpu_utilization", container="main") == [0.55])
    assert values("pod_gpu_utilization", gpu=gpu["main"]) == [0.55]
    assert values("pod_gpu_utilization", gpu=gpu["side"]) == [0]
    for name, figures in {"side": (0.6, 0.7, GIB), "main": (0.8, 0.9, 2 * GIB)}.items():
        for metric, figure in zip(("request", "limit", "memory_request_bytes"), figures):
            assert values(f"container_gpu_{metric}", container=name) == [figure]
            assert values(f"pod_gpu_{metric}", gpu=gpu[name]) == [figure]
        assert (node.folder / f"jobs/{gpu[name]}").read_text() == "default/split\n"
