"""The RDC recording rules and the agent's preset, on a real Prometheus."""

import json

import pytest

from harness import exporter
from harness.exporter import Exporter, Reading, series
from harness.objects import GIB, node, pod
from harness.programs import ROOT
from harness.prometheus import Prometheus
from harness.wait import until

RULES = ROOT / "deploy/helm/cellshare/files/prometheus/rdc-rules.yaml"


@pytest.fixture(scope="module")
def ruled(tmp_path_factory):
    """An exporter, and a Prometheus that scrapes it and evaluates the rules."""
    source = Exporter()
    prometheus = Prometheus(tmp_path_factory.mktemp("rules"), source.address)
    file = prometheus.folder / "prometheus.yml"
    file.write_text(json.dumps({**json.loads(file.read_text()),
                                "global": {"evaluation_interval": "200ms"},
                                "rule_files": [str(RULES)]}))
    try:
        prometheus.start()
        yield source, prometheus
    finally:
        prometheus.kill()
        source.stop()


def booking(name, host, gpu, share, honored=True):
    names = {"namespace": "ml", "pod": name, "node": host}
    if not honored:
        names = {**{f"exported_{key}": value for key, value in names.items()},
                 "namespace": "kube-system", "pod": "cellshare-agent-x7k2p"}
    return series({**names, "gpu": gpu}, cellshare_agent_pod_gpu_request=share)


def rdc_by_node_label(gpu):
    return series({"gpu_index": gpu.index, "instance": "10.0.0.7:5000", "node": gpu.node},
                  gpu_util=gpu.percent, gpu_memory_usage=gpu.memory_bytes / 1e6)


def wait_recorded(prometheus, name, **by_pod):
    def recorded():
        return sorted((each["metric"]["pod"], round(float(each["value"][1]), 6))
                      for each in prometheus.query(f'{name}{{namespace="ml"}}'))

    until(f"{name} to be {by_pod}", lambda: recorded() == sorted(by_pod.items()), detail=recorded)


@pytest.mark.parametrize("style, honored", [(exporter.rdc, True), (rdc_by_node_label, False)])
def test_rdc_series_are_joined_to_the_pods_on_each_gpu(ruled, style, honored):
    source, prometheus = ruled

    def export(*bookings):
        page = "".join([style(Reading("n1", 0, 80, 6e9)), style(Reading("n1", 1, 10, 1e9)),
                        style(Reading("n2", 0, 30, 2e9)),
                        *(booking(*each, honored) for each in bookings)])
        source.report(Reading("", 0, 0), style=lambda _: page)

    export(("big", "n1", 0, 0.6), ("small", "n1", 0, 0.2), ("free", "n2", 0, 0))
    wait_recorded(prometheus, "pod_gpu:rdc_device_utilization:ratio", big=0.8, small=0.8, free=0.3)
    wait_recorded(prometheus, "pod_gpu:rdc_device_memory_used:bytes", big=6e9, small=6e9, free=2e9)
    apportioned = "pod_gpu:rdc_apportioned_utilization:ratio"
    wait_recorded(prometheus, apportioned, big=0.6, small=0.2, free=0.3)
    export(("small", "n1", 0, 0.2))
    wait_recorded(prometheus, apportioned, small=0.8)
    export()
    wait_recorded(prometheus, apportioned)


def test_the_agents_metrics_steer_placement(cluster, cellshare, serve):
    def agent(gpu):
        return series({"node": gpu.node, "gpu": gpu.index, "uuid": gpu.uuid},
                      cellshare_agent_gpu_utilization=gpu.percent / 100,
                      cellshare_agent_gpu_memory_used_bytes=gpu.memory_bytes)

    cluster.exporter.report(Reading("measured", 0, 90, 6 * GIB), Reading("measured", 1, 0),
                            style=agent)
    serve("--prometheus", cluster.prometheus.url, "--usage-interval", "200ms")
    cluster.add_nodes(node("measured", 2, memory=16 * GIB))
    cellshare.wait_metric("gpu_utilization", 0.9, node="measured", gpu=0)
    cellshare.wait_metric("gpu_free_memory_bytes", 10 * GIB, node="measured", gpu=0)
    assert cluster.place(pod("p", "0.5")).gpus == [1]
