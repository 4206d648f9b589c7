"""The cell file, at start and as it changes under a running server."""

import pytest

from harness.objects import node, pod
from tests.e2e.commands import as_json
from tests.e2e.support import NO_SHARE, NOT_MANAGED

MIXED_RACK = """
cellTypes:
  SLOW: {childCellType: Tesla T4, childCellNumber: 1, childCellPriority: 10, isNodeLevel: true}
  FAST: {childCellType: NVIDIA A100, childCellNumber: 1, childCellPriority: 90, isNodeLevel: true}
  RACK: {childCellType: SLOW, childCellNumber: 2}
cells:
- cellType: RACK
  cellId: rack
  cellChildren: [{cellId: slow}, {cellId: fast, cellType: FAST}]
"""


def cells(*names, gpus=1):
    listed = "".join(f"- {{cellType: SERVER, cellId: {name}}}\n" for name in names)
    return ("cellTypes:\n"
            f"  SERVER: {{childCellType: Tesla T4, childCellNumber: {gpus}, isNodeLevel: true}}\n"
            f"cells:\n{listed}")


@pytest.fixture
def file(serve, tmp_path):
    path = tmp_path / "kubeshare-config.yaml"
    path.write_text(cells("a"))
    serve("--config", path)
    return path


def test_guaranteed_pods_take_the_faster_model_and_others_pack(cluster, serve):
    serve(config=MIXED_RACK)
    cluster.add_nodes(node("slow", 1, "Tesla T4"), node("fast", 1, "NVIDIA A100"))
    cluster.place(pod("bait", "0.5", on="slow"))
    guaranteed = cluster.place(pod("guaranteed", "0.2", priority="50"))
    assert guaranteed.node == "fast"
    assert guaranteed.annotations["sharedgpu/cell_id"] == "rack/fast/1"
    assert cluster.place(pod("opportunistic", "0.2")).node == "slow"


def test_an_edit_is_picked_up_and_the_waiting_pod_is_nudged(cluster, cellshare, file):
    cellshare.wait_log(str(file))
    cluster.add_nodes(node("b"))
    cluster.refuse(pod("p", "1"), NOT_MANAGED)
    file.write_text(cells("a", "b"))
    placed = cluster.placed("p")
    assert placed.node == "b"
    assert "sharedgpu/retry" in placed.annotations
    assert cellshare.metric("config_reloads_total", result="loaded") >= 1


def test_a_configmap_symlink_swap_is_picked_up(cluster, serve, tmp_path):
    def publish(version, text):  # as kubelet does
        (tmp_path / version).mkdir()
        (tmp_path / version / "cells.yaml").write_text(text)
        (tmp_path / "..data_tmp").symlink_to(version)
        (tmp_path / "..data_tmp").rename(tmp_path / "..data")

    publish("..1", cells("a"))
    (tmp_path / "cells.yaml").symlink_to("..data/cells.yaml")
    serve("--config", tmp_path / "cells.yaml")
    cluster.add_nodes(node("b"))
    cluster.refuse(pod("p", "1"), NOT_MANAGED)
    publish("..2", cells("b"))
    assert cluster.placed("p").node == "b"


@pytest.mark.parametrize("spoil", [
    lambda file: file.write_text(cells("b").replace("cellType: SERVER", "cellType: SERVR")),
    lambda file: file.write_text("cells: [unclosed"),
    lambda file: file.unlink(),
], ids=["unknown-type", "not-yaml", "deleted"])
def test_a_bad_edit_keeps_the_last_good_file(cluster, cellshare, file, spoil):
    cluster.add_nodes(node("a"))
    spoil(file)
    cellshare.wait_metric("config_valid", 0)
    cellshare.wait_metric("config_reloads_total", 1, result="rejected")
    cellshare.wait_log("keeping the last good file")
    assert cluster.place(pod("p", "1")).node == "a"

    file.write_text(cells("a", gpus=2))
    cellshare.wait_metric("config_valid", 1)
    assert cluster.place(pod("q", "1")).gpus == [1]


def test_bound_pods_keep_their_gpus_while_their_node_leaves_the_file(cluster, cellshare, file):
    cluster.add_nodes(node("a"))
    before = cluster.place(pod("p", "0.7"))
    file.write_text(cells("other"))
    cellshare.wait_metric("gpu_booked_share", None, node="a")
    file.write_text(cells("a"))
    cellshare.wait_metric("gpu_booked_share", 0.7, node="a")
    cluster.refuse(pod("q", "0.7"), NO_SHARE)
    assert cluster.placed("p").annotations == before.annotations


def test_a_bad_file_at_start_is_an_error_with_its_line(cellshare, serve):
    serve(config=cells("a").replace("cellType: SERVER", "cellType: SERVR"), wait=False)
    assert cellshare.wait_exit() == 1
    cellshare.wait_log("kubeshare-config.yaml:4", "SERVR")


def test_names_that_the_cluster_lacks_are_warnings(cluster):
    cluster.add_nodes(node("a", 2, "Tesla T4"))
    verdict = as_json(cluster, "config", "validate", "--cluster", "-", stdin="""scheduler:
  quotas: {defualt: {gpu: 1}, default: {models: {Tesla T4: {gpu: 1}}}}
  teams:
    vision: {namespaces: [kube-*, lab, lab-*], limit: {models: {T6: {gpu: 1}}}}""")
    assert verdict["valid"]
    assert [(each["line"], each["cause"].split('"')[1].lower()) for each in verdict["findings"]
            ] == [(4, "t6"), (0, "defualt"), (4, "lab"), (4, "lab-*")]
    assert verdict["findings"][1]["fix"] == "write default if that was meant"
