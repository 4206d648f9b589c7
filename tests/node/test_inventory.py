"""What the agent tells the cluster about the node's GPUs."""

import json

from harness.objects import GIB
from harness.wait import until
from tests.node.gpu_node import GPUS, NAME, TOPOLOGY, gpu_pod
from tests.node.machines import RESERVED


def wait_health(node, *healthy):
    until(f"the GPUs' health to be {healthy}",
          lambda: tuple(gpu["healthy"] for gpu in node.inventory()) == healthy,
          detail=node.inventory)
    node.cluster.cellshare.wait_metric("gpu_free_share", 0, node=NAME, gpu=healthy.index(False))


def test_annotations_are_written_only_when_the_node_lacks_them(node):
    machine = node.install_nvidia(3)
    machine.link(0, 1, 2)
    machine.save()
    node.start()
    assert [(gpu["index"], gpu["uuid"], gpu["model"], gpu["memoryBytes"])
            for gpu in node.inventory()] == [
        (index, gpu["uuid"], "Tesla T4", 16 * GIB - RESERVED)
        for index, gpu in enumerate(machine.gpus)]
    written = node.annotations()
    assert json.loads(written[TOPOLOGY]) == [[-1, 200, 20], [200, -1, 20], [20, 20, -1]]
    assert node.slots() == 4 * 110

    node.agent.restart()
    node.wait_offering()
    node.run(gpu_pod("meanwhile"))
    assert node.agent.log().count("annotated the node") == 1

    node.cluster.annotate_node(NAME, {GPUS: None, TOPOLOGY: "[]"})
    until("the annotations to be back", lambda: node.annotations() == written)


def test_the_matrix_goes_under_the_key_that_is_given(node):
    node.install_amd(2, xgmi=[(0, 1)])
    node.start("--topology-annotation", "sharedgpu/links")
    assert json.loads(node.annotations()["sharedgpu/links"])[0][1] >= 100
    assert TOPOLOGY not in node.annotations()


def test_a_driver_that_comes_late_and_goes_away(node):
    machine = node.install_nvidia(2)

    def load(loaded):
        machine.loaded = loaded
        machine.save()

    load(False)
    node.agent.start()
    node.agent.wait_log("waiting for a GPU")
    node.cluster.refuse(gpu_pod("patient"))
    assert (node.slots(), node.inventory()) == (0, None)
    assert node.agent.log().count("waiting for a GPU") == 1

    load(True)
    node.assert_has_its_gpus("patient")
    known = node.inventory()

    load(False)
    wait_health(node, False, False)
    node.agent.restart()
    node.cluster.refuse(gpu_pod("refused"))
    assert [gpu["uuid"] for gpu in node.inventory()] == [gpu["uuid"] for gpu in known]

    load(True)
    until("the inventory to be as it was", lambda: node.inventory() == known)
    until("an event for each GPU", lambda: len(node.events("GPURecovered")) == 2)


def test_a_failed_gpu_takes_no_pod_until_it_recovers(node):
    machine = node.install_nvidia(2)
    failing, sound = (gpu["uuid"] for gpu in machine.gpus)
    node.start()
    machine.gpus[0]["lost"] = True
    machine.save()
    wait_health(node, False, True)
    assert failing in until("an event", lambda: node.events("GPUFailed"))[0]

    node.run(gpu_pod("first", "0.6"))
    assert node.uuids("first") == [sound]
    pid = node.pid("first")
    node.cluster.refuse(gpu_pod("second", "0.6"))

    machine.gpus[0]["lost"] = False
    machine.save()
    node.assert_has_its_gpus("second")
    assert failing in until("an event", lambda: node.events("GPURecovered"))[0]
    assert len(node.events("GPUFailed")) == 1
    assert node.pid("first") == pid
