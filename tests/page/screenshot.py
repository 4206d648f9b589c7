"""Retakes docs/page.png: /usr/bin/python3 -m tests.page.screenshot"""

from harness.cluster import Cluster
from harness.exporter import Reading
from harness.loopback import HOST, free_port
from harness.objects import GIB, inventory, node, pod
from harness.programs import ROOT
from tests.e2e.rules import Pods, cordon, ensure, gang
from tests.page.browser import Page, start_chromium

CELLS = """
cellTypes:
  L4-SERVER: {childCellType: NVIDIA L4, childCellNumber: 2, isNodeLevel: true}
  V100-SERVER: {childCellType: Tesla V100-SXM2-32GB, childCellNumber: 4, isNodeLevel: true}
  RACK: {childCellType: L4-SERVER, childCellNumber: 3}
cells:
- cellType: RACK
  cellId: rack-1
  cellChildren: [{cellId: infer-1}, {cellId: infer-2}, {cellId: infer-3}]
- cellType: RACK
  cellId: rack-2
  cellChildren:
  - {cellId: train-1, cellType: V100-SERVER}
  - {cellId: train-2, cellType: V100-SERVER}
  - {cellId: train-3, cellType: V100-SERVER}
scheduler:
  minRuntime: 1s
  usage: {window: 1s}
  teams:
    research: {namespaces: [research], guarantee: {gpu: 8}}
    product: {namespaces: [serving, video], guarantee: {gpu: 6}}
"""
LINKS = [[-1, 200, 100, 10], [200, -1, 10, 100], [100, 10, -1, 200], [10, 100, 200, -1]]

# For each node: its pods, and each GPU's percent and GiB in use.
LOAD = {
    "infer-1": (["serving/whisper 0.5", "serving/embed 0.3", "serving/rerank 0.4",
                 "video/transcode 0.5"], [(66, 15), (71, 17)]),
    "infer-2": (["serving/chat-0 1", "video/detect 0.35", "serving/ocr 0.25"], [(0, 21), (38, 9)]),
    "infer-3": (["serving/chat-1 1", "video/caption 0.4"], [(77, 21), (0, 6)]),
    "train-1": (["research/finetune 2", "notebooks/ana 0.25", "notebooks/li 0.25",
                 "research/eval 0.4", "research/sweep-3 0.7"],
                [(97, 30), (95, 30), (54, 19), (61, 18)]),
    "train-2": (["research/pretrain 4"], [(99, 31), (98, 31), (99, 31), (96, 31)]),
    "train-3": (["research/distill 2", "notebooks/kim 0.3"], [(88, 27), (91, 27), (82, 8), (0, 0)]),
}


def fill(cluster):
    def pods(namespace):
        ensure(cluster, "/api/v1/namespaces", {"metadata": {"name": namespace}})
        return Pods(cluster, namespace)

    cluster.add_nodes(*(node(name, 2, "NVIDIA L4", 24 * GIB) if name.startswith("infer") else
                        node(name, 4, "Tesla V100-SXM2-32GB", 32 * GIB, links=LINKS)
                        for name in LOAD))
    for host, (tenants, _) in LOAD.items():
        for tenant in tenants:
            namespace, name, request = tenant.replace("/", " ").split()
            pods(namespace).place(pod(name, request, on=host))
    pods("research").refuse(pod("ablation", "4"))
    pods("serving").refuse(pod("chat-large", "1", gpu_mem="40Gi"))
    pods("research").refuse(*gang("ddp", 2))
    cordon(cluster, "infer-2")
    cluster.annotate_node("infer-2", {
        "sharedgpu/gpus": inventory("infer-2", 2, "NVIDIA L4", 24 * GIB, unhealthy=[0])})
    cluster.exporter.report(*(Reading(host, index, percent, used * GIB)
                              for host, (_, readings) in LOAD.items()
                              for index, (percent, used) in enumerate(readings)))
    cluster.cellshare.wait_metric("gpu_usage_fresh", 18)


def main():
    with Cluster() as cluster:
        address = f"{HOST}:{free_port()}"
        (cluster.folder / "cells.yaml").write_text(CELLS)
        cluster.cellshare.flags = [
            "--ui-listen", address, "--config", str(cluster.folder / "cells.yaml"),
            "--prometheus", cluster.prometheus.url, "--usage-interval", "200ms"]
        cluster.start()
        fill(cluster)
        with start_chromium(cluster.folder / "chromium") as driver:
            page = Page(driver, f"http://{address}")
            page.open(node="train-1")
            page.wait(".gpu .tag", "unhealthy", "idle", "hot")
            page.evaluate("document.activeElement.blur()")
            page.resize(1400, page.evaluate("document.body.offsetHeight") + 1)
            driver.save_screenshot(str(ROOT / "docs/page.png"))


if __name__ == "__main__":
    main()
