"""Parts of several GPUs, and a demand for each container, from admission to the reports."""

import csv
import json
import subprocess

import pytest

from harness import loopback, programs
from harness.admission import dry_run
from harness.api import PODS, ApiError
from harness.objects import GIB, gpu_uuid, node, pod
from tests.e2e.commands import as_json, command
from tests.e2e.rules import OVER_QUOTA, Pods, rank, stays
from tests.e2e.support import NO_SHARE, booked
from tests.e2e.test_admission import environment, has_slot, having, sees_none

SLOTS = {"sharedgpu/slot": "50"}
ONE_AND_THREE = [[-1, 10, 10, 10], [10, -1, 10, 200], [10, 10, -1, 10], [10, 200, 10, -1]]
ONE_A_NODE = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
    {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "serve"}}}]}}


@pytest.fixture
def serve(admission_flags, serve):
    return lambda *flags, **options: serve(*admission_flags, *flags, **options)


@pytest.fixture
def pods(cluster, serve):
    serve()
    return Pods(cluster)


def workload(name, keys, containers=("main",), init=(), sidecars=(), **spec):
    """As a user writes it: with CPU, memory and a port, and no scheduler name."""
    def container(called, **fields):
        return {"name": called, "image": "none",
                "resources": {"requests": {"cpu": "2", "memory": "1Gi"}}, **fields}

    body = pod(name, labels={"app": "serve"}, spec=spec,
               annotations={f"sharedgpu/{key}": value for key, value in keys.items()})
    del body["spec"]["schedulerName"]
    body["spec"]["initContainers"] = [
        *map(container, init), *(container(each, restartPolicy="Always") for each in sidecars)]
    body["spec"]["containers"] = [container(each, ports=[{"containerPort": 8000 + number}])
                                  for number, each in enumerate(containers)]
    return body


def halves(name, keys=(), **spec):
    return workload(name, {"gpu_request": "0.5", "gpu_count": "2", **dict(keys)}, **spec)


def two_models(name, first="0.7", second="0.6", keys=(), **spec):
    return workload(name, {"gpu_request.llm": first, "gpu_request.embed": second, **dict(keys)},
                    ("llm", "embed", "proxy"), **spec)


def gpus_of(placed):
    return {each["name"]: [gpu["index"] for gpu in each["gpus"]]
            for each in placed.record["containers"]}


def environments(placed):
    spec = placed.pod["spec"]
    return {each["name"]: environment(each, placed.annotations)
            for each in spec.get("initContainers", []) + spec["containers"]}


def test_two_servers_share_halves_of_the_best_linked_pair(cluster, pods):
    cluster.add_nodes(node("a", 4, links=ONE_AND_THREE, resources=SLOTS))
    for placed in [cluster.place(halves(name)) for name in ("first", "second")]:
        assert placed.where == ("a", [1, 3])
        assert placed.record["version"] == 1  # which an older agent can read
        assert environments(placed)["main"] == {
            "NVIDIA_VISIBLE_DEVICES": f"{gpu_uuid('a', 1)},{gpu_uuid('a', 3)}",
            "CELLSHARE_GPUS": f"{gpu_uuid('a', 1)},{gpu_uuid('a', 3)}",
            "CELLSHARE_GPU_SHARE": "0.5", "CELLSHARE_GPU_LIMIT": "1",
            "CELLSHARE_GPU_MEMORY": str(8 * GIB)}
    assert cluster.place(workload("whole", {"gpu_request": "1"})).gpus in ([0], [2])
    pods.refuse(halves("not-both-on-the-last-gpu"), words=NO_SHARE)
    text = command(cluster, "explain", "first").stdout
    assert "0.5 of each of 2 GPUs" in text and "pair scores of 200" in text


def test_each_container_gets_its_own_gpus_and_keeps_them_through_a_restart(cluster, pods):
    cluster.add_nodes(node("a", 3, resources=SLOTS))
    placed = cluster.place(workload("split", {
        "gpu_request.warm": "1", "gpu_count.warm": "3",
        "gpu_request.cache": "0.6", "gpu_limit.cache": "0.7", "gpu_mem.cache": "2Gi",
        "gpu_request.llm": "0.75", "gpu_count.llm": "2"},
        ("proxy", "llm"), init=("fetch", "warm"), sidecars=("cache",)))
    own = gpus_of(placed)
    assert placed.record["version"] == 2
    assert own["warm"] == sorted(own["cache"] + own["llm"]) == [0, 1, 2]

    def given(name, share, limit, memory):
        uuids = ",".join(gpu_uuid("a", index) for index in own[name])
        assert placed.annotations[f"sharedgpu/gpu_uuid.{name}"] == uuids
        return {"NVIDIA_VISIBLE_DEVICES": uuids, "CELLSHARE_GPUS": uuids,
                "CELLSHARE_GPU_SHARE": share, "CELLSHARE_GPU_LIMIT": limit,
                "CELLSHARE_GPU_MEMORY": str(memory * GIB)}

    seen = environments(placed)
    assert [seen[name] for name in ("warm", "cache", "llm")] == [
        given("warm", "1", "1", 16), given("cache", "0.6", "0.7", 2), given("llm", "0.75", "1", 12)]
    assert having(placed.pod, has_slot) == ["warm", "cache", "llm"]
    assert having(placed.pod, sees_none) == ["fetch", "proxy"]
    with pytest.raises(ApiError, match="only cellshare writes"):
        cluster.api.patch(f"{PODS}/split", {
            "metadata": {"annotations": {"sharedgpu/gpu_uuid.proxy": gpu_uuid("a", 0)}}})

    cluster.cellshare.restart()
    assert booked(cluster) == {("a", index): 1000 for index in range(3)}  # the peak, not the sum
    pods.refuse(workload("next", {"gpu_request": "0.1"}), words=NO_SHARE)
    pods.delete("split")
    pods.wait_bound("next")


def test_an_invalid_demand_is_refused_with_the_fix(cluster, pods):
    for keys, words in [
            ({"gpu_request.mian": "0.5"}, "names no container of the pod; write one of main"),
            ({"gpu_reqest.main": "0.5"}, "write sharedgpu/gpu_request.main"),
            ({"gpu_request.main": "0.5", "gpu_mem": "1Gi"}, "each container's demand, or the pod"),
            ({"gpu_request.main": "0.5", "containers": "main"}, "also has sharedgpu/containers"),
            ({"gpu_request.main": "0.5", "gpu_limit.main": "0.2"}, "gpu_limit.main is 0.2"),
            ({"gpu_model.main": "T4"}, "is for the whole pod; write sharedgpu/gpu_model"),
            ({"gpu_request": "2", "gpu_count": "2"}, "write at most 1"),
            ({"gpu_request": "0.5", "gpu_count": "1.5"}, "write a number of GPUs")]:
        assert words in dry_run(cluster, workload("p", keys)), keys


def test_a_quota_counts_every_gpu_and_container(cluster, serve, pods):
    serve(config="scheduler: {quotas: {default: {gpu: 2}}}")
    cluster.add_nodes(node("a", 8, resources=SLOTS))
    pods.place(halves("pair"))
    pods.refuse(two_models("over", "0.6", "0.401"), words=OVER_QUOTA)
    pods.place(two_models("exact", "0.6", "0.4", {"gpu_request.warm": "0.6"}, init=("warm",)))
    pods.delete("pair", "exact")
    pods.wait_bound("over")


def test_a_preemptor_evicts_only_what_its_containers_need(cluster, pods):
    cluster.add_nodes(node("a", 3, resources=SLOTS))
    [pair] = pods.place(halves("pair"))
    pods.place(workload("whole", {"gpu_request": "1"}, **rank(cluster, 50)))
    [high] = pods.place(two_models("high", **rank(cluster, 100)))
    assert sorted(gpus_of(high).values()) == [[index] for index in pair.gpus]
    assert pods.alive() == {"whole", "high"}


def test_a_pod_is_evicted_whole_for_the_gpu_of_one_container(cluster, pods):
    cluster.add_nodes(node("a", 2, resources=SLOTS))
    pods.place(two_models("low", "0.7", "0.4"))
    # Its containers can never fit together, although each would alone.
    pods.refuse(workload("hopeless", {f"gpu_request.{name}": "0.6" for name in "xyz"}, "xyz",
                         **rank(cluster, 100)))
    stays(pods.alive, {"low", "hopeless"})
    pods.place(halves("high", **rank(cluster, 100)))
    assert pods.alive() == {"hopeless", "high"}
    assert booked(cluster) == {("a", 0): 500, ("a", 1): 500}


def test_a_gang_of_such_pods_starts_together_one_a_node(cluster, pods):
    cluster.add_nodes(node("a", 4, resources=SLOTS), node("b", 4, resources=SLOTS))
    member = {"group_name": "ring", "min_available": "3"}
    pods.refuse(halves("ring-0", member, affinity=ONE_A_NODE),
                halves("ring-1", member, affinity=ONE_A_NODE),
                two_models("ring-2", keys=member, affinity=ONE_A_NODE))
    stays(pods.bound, set())
    cluster.api.create("/api/v1/nodes", node("c", 2, resources=SLOTS))
    members = pods.placed("ring-0", "ring-1", "ring-2")
    assert sorted(each.node for each in members) == ["a", "b", "c"]
    assert sorted(booked(cluster).values()) == [500, 500, 500, 500, 600, 700]


def test_status_explain_and_the_page_give_each_containers_figures(cluster, serve, pods):
    address = f"{loopback.HOST}:{loopback.free_port()}"
    serve("--ui-listen", address)
    cluster.add_nodes(node("a", 2, resources=SLOTS))
    body = two_models("split", keys={"gpu_mem.llm": "4Gi", "gpu_mem.embed": "1Gi"})
    foretold = as_json(cluster, "explain", "-f-", stdin=json.dumps(body))
    own = gpus_of(cluster.place(body))
    for found in (foretold, as_json(cluster, "explain", "split")):
        for name, share in (("llm", 0.7), ("embed", 0.6)):
            [line] = [each for each in found["place"]["why"] if f"container {name}" in each]
            assert f"a share of {share}" in line and f"on GPU {own[name][0]}" in line

    cluster.settle()
    page = loopback.session().get(f"http://{address}/api/v1/cluster", timeout=30).json()
    for overview in (as_json(cluster, "status"), page):
        assert (overview["summary"]["pods"], overview["summary"]["bookedShare"]) == (1, 1.3)
        assert {each["name"]: ([gpu["index"]], each["share"], each["memoryBytes"])
                for gpu in overview["nodes"][0]["gpus"] for each in gpu["pods"][0]["containers"]
                } == {"llm": (own["llm"], 0.7, 4 * GIB), "embed": (own["embed"], 0.6, GIB)}
    text = command(cluster, "status").stdout
    assert "default/split: llm 0.7" in text and "default/split: embed 0.6" in text


def test_a_waiting_pod_is_told_which_container_does_not_fit(cluster, pods):
    cluster.add_nodes(node("a", 2, resources=SLOTS))
    pods.place(halves("pair"))
    pods.refuse(two_models("p", "0.3", "0.8"), words=NO_SHARE)
    found = as_json(cluster, "explain", "p")
    assert found["request"] == "0.3 of a GPU in llm; 0.8 of a GPU in embed"
    assert found["ruledOut"][0]["reasons"][0]["text"] == (
        "for embed, asked for a share of 0.8; the most that is free on one GPU is 0.5")
    assert found["remedies"][0] == 'set sharedgpu/gpu_request.embed to "0.5": it then fits on a'
    cluster.api.patch(f"{PODS}/p", {
        "metadata": {"annotations": {"sharedgpu/gpu_request.embed": "0.5"}}})
    assert environments(*pods.placed("p"))["embed"]["CELLSHARE_GPU_SHARE"] == "0.5"


def test_advice_for_a_request_in_resources_names_them(cluster, pods):
    def remedy(milli, memory):
        body = pod("p")
        body["spec"]["containers"][0] |= {"name": "llm", "resources": {
            "limits": {"sharedgpu/milli": milli, "sharedgpu/memory": memory}}}
        return as_json(cluster, "explain", "-f-", stdin=json.dumps(body))["remedies"][0]

    cluster.add_nodes(node("a", 2, resources=SLOTS))
    assert remedy("2000", "40Gi") == "set sharedgpu/memory of llm to 32Gi: it then fits on a"
    pods.place(halves("pair"))
    assert remedy("800", "1Gi") == 'set sharedgpu/milli of llm to "500": it then fits on a'


def test_a_trace_pod_takes_parts_of_several_gpus_and_has_a_start(tmp_path):
    (tmp_path / "nodes.csv").write_text("sn,cpu_milli,memory_mib,gpu,model\na,8000,8192,2,T4\n")
    (tmp_path / "pods.csv").write_text(
        "name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,deletion_time\n"
        "first,1000,1024,2,500,0,100\nsecond,1000,1024,2,500,10,500\nthird,1000,1024,2,500,20,50\n")
    subprocess.run([programs.cellshare(), "simulate", "--nodes=nodes.csv", "--pods=pods.csv",
                    "--departures", "--placements=placed.csv"],
                   cwd=tmp_path, capture_output=True, timeout=60, check=True)
    rows = csv.DictReader((tmp_path / "placed.csv").read_text().splitlines())
    assert [(row["pod"], row["gpus"], float(row["start"])) for row in rows] == [
        ("first", "0|1", 0), ("second", "0|1", 10), ("third", "0|1", 100)]


def test_a_container_with_no_share_stays_off_a_gpu_that_is_held_whole(cluster, pods):
    cluster.add_nodes(node("a", 1, resources=SLOTS))
    pods.place(workload("whole", {"gpu_request": "1", "gpu_mem": "1Gi"}))
    pods.refuse(workload("pod-wide", {"gpu_limit": "0.5"}), words=NO_SHARE)
    pods.refuse(workload("own", {"gpu_mem.main": "1Gi"}), words=NO_SHARE)
    pods.delete("whole")
    pods.wait_bound("pod-wide", "own")
