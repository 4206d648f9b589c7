"""Which GPUs a node has, whose they are, and who already holds them."""

from harness.objects import GIB, gpu_uuid, inventory, node, pod
from tests.e2e.support import NO_MEMORY, NO_SHARE, NOT_MANAGED

OURS = {"SharedGPU": "true"}
DISCOVERED = {"nvidia.com/gpu.product": "Tesla-T4", "nvidia.com/gpu.count": "2",
              "nvidia.com/gpu.memory": "15360"}
VENDOR = {"nvidia.com/gpu": "2"}
CELLS = """
cellTypes:
  SERVER: {childCellType: Tesla-T4, childCellNumber: 2, isNodeLevel: true}
cells:
- {cellType: SERVER, cellId: a}
"""


def placed_by_kubeshare(name, request, uuids, memory):
    return pod(name, request, gpu_limit=max(request, "1.0", key=float), spec={"nodeName": "a"},
               annotations={"sharedgpu/gpu_uuid": uuids, "sharedgpu/gpu_mem": str(memory),
                            "sharedgpu/gpu_model": "Tesla-T4", "sharedgpu/cell_id": "a/1"})


def test_gpus_come_from_feature_discovery_labels(cluster):
    cluster.add_nodes(node("a", labels={**DISCOVERED, **OURS}))
    placed = cluster.place(pod("p", "2", gpu_model="tesla_t4"))
    assert placed.annotations["sharedgpu/gpu_uuid"] == "0,1"
    assert [gpu["memoryBytes"] for gpu in placed.record["gpus"]] == [15 * GIB] * 2


def test_discovery_labels_alone_do_not_make_a_node_ours(cluster):
    cluster.add_nodes(node("a", labels=DISCOVERED))
    cluster.refuse(pod("p", "0.5"), NOT_MANAGED)


def test_with_only_the_cell_file_share_is_booked_and_memory_is_refused(cluster, serve):
    serve(config=CELLS)
    cluster.add_nodes(node("a"))
    assert cluster.place(pod("p", "0.6")).annotations["sharedgpu/gpu_uuid"] == "0"
    assert cluster.place(pod("q", "0.6")).annotations["sharedgpu/gpu_uuid"] == "1"
    cluster.refuse(pod("sized", "0.1", gpu_mem="1Gi"), "unknown memory size")


def test_the_hardware_wins_over_the_file_with_a_warning(cluster, cellshare, serve):
    serve(config=CELLS)
    cluster.add_nodes(node("a", 3, "NVIDIA L4"))
    assert cluster.place(pod("p", "3", gpu_model="NVIDIA-L4")).gpus == [0, 1, 2]
    cellshare.wait_log("warn", "Tesla-T4", "NVIDIA L4")


def test_an_unreadable_inventory_closes_only_its_node(cluster):
    cluster.add_nodes(node("a", annotations={"sharedgpu/gpus": '{"version":1,"gpus":['}),
                      node("b", 1))
    assert cluster.place(pod("p", "1")).node == "b"
    cluster.refuse(pod("q", "1"), "1 node(s) had an unreadable sharedgpu/gpus")


def test_an_unhealthy_gpu_is_not_offered_until_it_recovers(cluster):
    cluster.add_nodes(node("a", 2, unhealthy=[0]))
    assert cluster.place(pod("p", "1")).gpus == [1]
    cluster.refuse(pod("q", "1"))
    cluster.annotate_node("a", {"sharedgpu/gpus": inventory("a", 2)})
    assert cluster.placed("q").gpus == [0]


def test_a_waiting_pod_gets_a_node_that_joins_later(cluster):
    cluster.add_nodes(node("plain"))
    cluster.refuse(pod("p", "1"), NOT_MANAGED)
    cluster.add_nodes(node("late", 1))
    assert cluster.placed("p").node == "late"


def test_a_node_with_the_vendors_plugin_is_not_ours_by_annotation_alone(cluster):
    cluster.add_nodes(node("a", 2, resources=VENDOR))
    cluster.refuse(pod("p", "0.5"), "another device plugin")


def test_a_node_stays_the_vendors_while_its_plugin_restarts(cluster):
    restarting = node("a", 2, resources=VENDOR)
    status = restarting["status"]
    status["allocatable"] = {**status["capacity"], "nvidia.com/gpu": "0"}
    cluster.add_nodes(restarting)
    cluster.refuse(pod("p", "0.5"), "another device plugin")
    cluster.api.patch("/api/v1/nodes/a/status", {"status": {"capacity": {"nvidia.com/gpu": "0"}}})
    assert cluster.placed("p").node == "a"


def test_a_vendor_pod_closes_a_node_of_ours_while_it_runs(cluster, cellshare):
    cluster.add_nodes(node("a", 2, resources=VENDOR, labels=OURS))
    assert cellshare.metric("node_warnings", node="a") >= 1
    cluster.submit(pod("vendor", resources={"nvidia.com/gpu": "1"},
                       spec={"nodeName": "a", "schedulerName": "default-scheduler"}))
    cluster.settle()
    cluster.refuse(pod("p", "0.5"), "vendor's device plugin")
    cluster.set_phase("vendor", "Succeeded")
    assert cluster.placed("p").node == "a"


def test_a_vendor_pod_is_kept_off_a_node_where_gpus_are_shared(cluster):
    cluster.add_nodes(node("a", 2, resources=VENDOR, labels=OURS))
    cluster.place(pod("p", "0.5"))
    cluster.refuse(pod("vendor", resources={"nvidia.com/gpu": "1"}), "might hand out")


def test_pods_that_kubeshare_placed_are_adopted(cluster, cellshare):
    cluster.add_nodes(node("a", 3))
    pair = f"{gpu_uuid('a', 0)},{gpu_uuid('a', 2)},"
    cluster.submit(placed_by_kubeshare("pair", "2.0", pair, 32 * GIB))
    cluster.submit(placed_by_kubeshare("part", "0.5", gpu_uuid("a", 1), 12 * GIB))
    cellshare.restart()

    assert [cellshare.metric("gpu_booked_share", gpu=gpu) for gpu in range(3)] == [1, 0.5, 1]
    assert [cellshare.metric("gpu_free_memory_bytes", gpu=gpu) for gpu in range(3)] == [
        0, 4 * GIB, 0]
    cluster.refuse(pod("wide", "0.6"), NO_SHARE)
    cluster.refuse(pod("deep", "0.1", gpu_mem="5Gi"), NO_MEMORY)
    assert cluster.place(pod("rest", "0.5", gpu_mem="4Gi")).gpus == [1]


def test_an_adopted_pod_on_an_unknown_uuid_closes_the_node_until_it_resolves(cluster):
    cluster.add_nodes(node("a", labels={**DISCOVERED, **OURS}))
    cluster.submit(placed_by_kubeshare("old", "0.5", gpu_uuid("a", 0), GIB))
    cluster.settle()
    cluster.refuse(pod("p", "0.6"), "cannot identify")
    cluster.annotate_node("a", {"sharedgpu/gpus": inventory("a", 2)})
    assert cluster.placed("p").gpus == [1]
