"""`config init`, and `config validate --cluster`."""

import json
import socket

import yaml

from harness.objects import node, pod
from tests.e2e.commands import as_json, command
from tests.e2e.rules import gang

DISCOVERED = {"nvidia.com/gpu.product": "NVIDIA-L4", "nvidia.com/gpu.count": "4"}


def at(zone, rack):
    return {"topology.kubernetes.io/zone": zone, "example.com/rack": rack}


def test_the_file_matches_the_cluster_and_its_racks_hold_gangs(cluster, serve):
    cluster.add_nodes(
        node("a1", 1, labels=at("east", "a")), node("b1", 1, labels=at("east", "b")),
        node("b2", 1, labels=at("east", "b")), node("cpu", labels=at("west", "c")),
        node("l4", labels={**DISCOVERED, **at("west", "a")}),
        node("new", labels={"cloud.google.com/gke-accelerator": "nvidia-l4"}),
        node("vendors", 1, resources={"nvidia.com/gpu": "1"}),
        node("broken", annotations={"sharedgpu/gpus": "{"}))
    text = command(cluster, "config", "init").stdout
    assert "which GPUs they have: new." in text and "# broken is left out" in text
    assert "has their GPUs: vendors." in text
    assert as_json(cluster, "config", "init") == yaml.safe_load(text)
    verdict = command(cluster, "config", "validate", "--cluster", "-", stdin=text).stdout
    assert verdict.splitlines()[1:] == ["valid: 4 nodes, 7 GPUs"] and "leaves out broken" in verdict

    serve(config=text)
    assert cluster.place(pod("p", "4")).annotations["sharedgpu/cell_id"].startswith("west/a/l4/1,")
    for member in gang("pair", 2, group_level="rack"):
        cluster.submit(member)
    assert {cluster.placed(name).node for name in ("pair-0", "pair-1")} == {"b1", "b2"}


def test_other_labels_can_group(cluster):
    assert "install the agent first" in command(cluster, "config", "init", status=1).stderr
    cluster.add_nodes(node("n1", 1, labels={"row": "7", **at("east", "a")}))
    [cell] = as_json(cluster, "config", "init", "--group-by", "row")["cells"]
    assert (cell["cellType"], cell["cellId"]) == ("ROW", "7")
    assert 'no GPU node has the label "aisle"' in command(
        cluster, "config", "init", "--group-by", "aisle", status=1).stderr


def test_offline_from_nvidia_smi(cluster, tmp_path):
    listing = "GPU 0: Tesla T4 (UUID: GPU-1)\nGPU 1: Tesla T4 (UUID: GPU-2)\n"
    (tmp_path / "a").write_text(listing)
    absent = tmp_path / "no-kubeconfig"
    found = as_json(cluster, "config", "init", "--from", f"one={tmp_path / 'a'}", "--from", "-",
                    stdin=listing, kubeconfig=absent)
    assert {each["cellId"] for each in found["cells"]} == {"one", socket.gethostname().lower()}
    assert list(found["cellTypes"].values()) == [{
        "childCellType": "Tesla T4", "childCellNumber": 2, "childCellPriority": 0,
        "isNodeLevel": True}]
    assert "standard input: it names no GPU model" in command(
        cluster, "config", "init", "--from", "-", stdin="oops", status=1).stderr


def test_validation_names_each_difference_from_the_hardware(cluster):
    cluster.add_nodes(node("gpu-1", 4), node("gpu-2", 2, "NVIDIA L4"), node("worker-3", 2))
    text = json.dumps({
        "cellTypes": {"BOX": {"childCellType": "tesla-t4", "childCellNumber": 2,
                              "isNodeLevel": True}},
        "cells": [{"cellType": "BOX", "cellId": name} for name in ("gpu-1", "gpu-2", "wroker-3")],
        "scheduler": {"quotas": {"team": {"models": {"H100": {"gpu": 1}}}}}})
    assert as_json(cluster, "config", "validate", "-", stdin=text) == {
        "valid": True, "findings": []}
    report = command(cluster, "config", "validate", "--cluster", "-", stdin=text, status=1).stdout
    for words in ("gpu-1: the cell file gives it 2 GPUs and the node reports 4",
                  'is "tesla-t4" in the cell file and the node reports "NVIDIA L4"',
                  'no node "wroker-3"; write worker-3', 'limits the model "h100"',
                  "warning: it leaves out worker-3", "not valid: 4 errors"):
        assert words in report
    command(cluster, "config", "validate", status=2)
    assert "name the file" in command(cluster, "config", "validate", "--cluster", status=1).stderr
