"""Pods that need several GPUs get the best-linked set."""

import json

import pytest

from harness.objects import gpu_uuid, node, pod

# In each, GPUs 1 and 3 are the best pair, which no order of trying would hit by chance.
MATRIX = [[-1, 20, 10, 10], [20, -1, 10, 200], [10, 10, -1, 20], [10, 200, 20, -1]]
ENUM_MATRIX = [[-1, 2, 1, 1], [2, -1, 1, 8], [1, 1, -1, 2], [1, 8, 2, -1]]
PASTED = """\
\tGPU0\tGPU1\tGPU2\tGPU3\tCPU Affinity\tNUMA Affinity
GPU0\t X \tNODE\tSYS\tSYS\t0-15\t0
GPU1\tNODE\t X \tSYS\tNV2\t0-15\t0
GPU2\tSYS\tSYS\t X \tNODE\t16-31\t1
GPU3\tSYS\tNV2\tNODE\t X \t16-31\t1

Legend:

  X    = Self
"""
TWO_PAIRS = """
cellTypes:
  PAIR: {childCellType: Tesla T4, childCellNumber: 2}
  SERVER: {childCellType: PAIR, childCellNumber: 2, isNodeLevel: true}
cells:
- {cellType: SERVER, cellId: a}
"""


@pytest.mark.parametrize("links", [MATRIX, PASTED], ids=["json", "pasted"])
def test_two_gpus_are_the_nvlink_pair(cluster, links):
    cluster.add_nodes(node("a", 4, links=links))
    placed = cluster.place(pod("p", "2"))
    assert placed.gpus == [1, 3]
    assert placed.record["score"]["link"] == 200
    assert placed.annotations["sharedgpu/gpu_uuid"] == f"{gpu_uuid('a', 1)},{gpu_uuid('a', 3)}"


def test_the_best_set_of_the_whole_cluster_wins(cluster):
    cluster.add_nodes(node("pcie", 2, links=[[-1, 30], [30, -1]]), node("nvlink", 4, links=MATRIX))
    assert cluster.place(pod("first", "2")).where == ("nvlink", [1, 3])
    assert cluster.place(pod("second", "2")).where == ("pcie", [0, 1])
    assert cluster.place(pod("third", "2")).where == ("nvlink", [0, 2])


def test_small_pods_leave_the_nvlink_pair_whole(cluster):
    cluster.add_nodes(node("a", 4, links=MATRIX))
    assert {cluster.place(pod(f"small-{n}", "0.6")).gpus[0] for n in range(2)} == {0, 2}
    assert cluster.place(pod("pair", "2")).gpus == [1, 3]


def test_without_a_matrix_the_cell_tree_gives_the_distances(cluster, serve):
    serve(config=TWO_PAIRS)
    cluster.add_nodes(node("a", 4, unhealthy=[0]))
    placed = cluster.place(pod("p", "2"))
    assert placed.gpus == [2, 3]
    assert placed.record["score"]["link"] == 20


@pytest.mark.parametrize("links", ["[[-1,20],[20", "[[-1,200],[200,-1]]", "no table here"],
                         ids=["cut-off", "wrong-size", "prose"])
def test_a_malformed_matrix_warns_and_the_node_stays_schedulable(cluster, cellshare, links):
    cluster.add_nodes(node("garbled", 4, links=links))
    assert cluster.place(pod("p", "2")).record["score"]["link"] == 10
    assert cellshare.metric("node_warnings", node="garbled") >= 1
    cellshare.wait_log("warn", "garbled", "sharedgpu/topology")


def test_a_mended_matrix_is_used_and_ends_the_warning(cluster, cellshare):
    cluster.add_nodes(node("a", 4, links="[["))
    cellshare.wait_metric("node_warnings", 1, node="a")
    cluster.annotate_node("a", {"sharedgpu/topology": json.dumps(MATRIX)})
    cellshare.wait_metric("node_warnings", None, node="a")
    assert cluster.place(pod("p", "2")).gpus == [1, 3]


def test_the_annotation_and_the_meaning_of_its_numbers_are_settings(cluster, serve):
    serve(config=TWO_PAIRS + "scheduler: {topology: {annotation: lab/links, numbers: enum}}")
    cluster.add_nodes(node("a", 4, annotations={"lab/links": json.dumps(ENUM_MATRIX)}))
    placed = cluster.place(pod("p", "2"))
    assert (placed.gpus, placed.record["score"]["link"]) == ([1, 3], 200)
