"""Has a release make the samples, and writes down what it makes of them. See README.md."""

import json
import sys

from harness.api import PODS
from harness.cluster import Cluster
from harness.objects import GIB, node, pod
from harness.wait import until
from tests.e2e.rules import GROUP_STATE, SLOW_TO_END, Pods, gang, rank
from tests.stored import samples

LINKS = [[-1, 10, 10, 10], [10, -1, 10, 200], [10, 10, -1, 10], [10, 200, 10, -1]]
ODD = {"version": 1, "gpus": [
    {"index": 0, "uuid": "GPU-a", "model": "Tesla T4", "healthy": False, "numaNode": 0},
    {"index": 1, "uuid": "GPU-b", "model": "NVIDIA A30", "mig": True, "migInstances": ["MIG-c"]}]}


def save(name, groups):
    """A line for each item, so that a change is easy to see."""
    def lines(items):
        if isinstance(items, list):
            return "[\n" + ",\n".join(f"  {json.dumps(each)}" for each in items) + "]"
        return "{\n" + ",\n".join(f"  {json.dumps(key)}: {json.dumps(each, ensure_ascii=False)}"
                                  for key, each in items.items()) + "}"

    text = ",\n".join(f'"{key}": {lines(items)}' for key, items in groups.items())
    (samples.FOLDER / name).write_text(f"{{{text}}}\n", encoding="utf-8")


def fill(cluster):
    nodes = [node("t4", 4), node("cleared", 1),
             node("a100", 4, "NVIDIA A100", 40 * GIB,
                  annotations={"example.com/links": json.dumps(LINKS)}),
             node("odd", annotations={"sharedgpu/gpus": json.dumps(ODD)}),
             node("labelled", labels={
                 "SharedGPU": "true", "nvidia.com/gpu.product": "Tesla-V100",
                 "nvidia.com/gpu.count": "1", "nvidia.com/gpu.memory": "32768"})]
    cluster.add_nodes(*nodes)
    pods = Pods(cluster)
    pods.place(*gang("ring", 2, on="t4", group_level="RACK"))
    for body in (
            pod("share", "0.3", gpu_mem="4Gi", gpu_limit="0.5", priority="50", on="t4",
                affinity="cache", anti_affinity="web"),
            pod("memory-only", gpu_mem="6Gi", affinity="cache"),
            pod("closed", "250m", exclusion="red", on="t4"),
            pod("whole", "2", gpu_model="NVIDIA-A100"),
            pod("no-uuid", "0.5", on="labelled"),
            pod("victim", "0.5", on="cleared", spec=SLOW_TO_END)):
        pods.place(body)
    pods.refuse(pod("preemptor", "1", on="cleared", spec=rank(cluster, 100)))
    until("the gang to start, and room to be cleared", lambda: (
        pods.note("preemptor", "sharedgpu/reserved") and "victim" not in pods.alive()
        and pods.note("ring-0", GROUP_STATE) == pods.note("ring-1", GROUP_STATE) == "started"))
    return nodes


def stored(each):
    meta, spec = each["metadata"], each["spec"]
    return {"metadata": {key: meta[key] for key in ("name", "uid", "labels", "annotations")},
            "terminating": "deletionTimestamp" in meta,
            "spec": {"containers": [{"name": "main", "image": "none"}], **{
                key: spec[key] for key in ("schedulerName", "nodeName", "nodeSelector",
                                           "priorityClassName", "terminationGracePeriodSeconds")
                if key in spec}}}


def main(chart):
    with Cluster() as cluster:
        cluster.cellshare.flags = ["--config", str(samples.CONFIG)]
        cluster.start(prometheus=False)
        nodes = fill(cluster)
        cluster.cellshare.kill()
        save("cluster.json", {"nodes": nodes, "pods": list(map(stored, cluster.api.items(PODS)))})
        save("expected-cluster.json", samples.observe_cluster(cluster))
    save("expected-config.json", {file.name: samples.observe_config(file)
                                  for file in sorted(samples.FOLDER.glob("config/*"))})
    save("expected-values.json", {file.name: samples.observe_values(file, chart)
                                  for file in sorted(samples.FOLDER.glob("values/*"))})


if __name__ == "__main__":
    main(sys.argv[1])
