"""Live GPU use, through a real Prometheus."""

import itertools
import math
from collections import Counter

import pytest

from harness import exporter
from harness.api import PODS
from harness.exporter import Reading, series
from harness.objects import GIB, node, pod
from harness.pki import Authority
from harness.prometheus import Prometheus
from harness.proxy import Answer, Hang, Proxy
from harness.wait import until
from tests.e2e.support import wait_decided

NUMBERS = itertools.count()


@pytest.fixture
def host():
    """A new node name, since Prometheus remembers the series of earlier tests."""
    return f"host-{next(NUMBERS)}"


@pytest.fixture
def watch(cluster, serve):
    def start(*flags, url=cluster.prometheus.url, window="1s", settings=""):
        serve("--prometheus", url, "--usage-interval", "200ms", *flags,
              config=f"scheduler: {{usage: {{window: {window}, staleAfter: 2s, {settings}}}}}")

    return start


@pytest.fixture
def proxy(cluster):
    proxy = Proxy(cluster.prometheus.url)
    yield proxy
    proxy.stop()


@pytest.fixture(scope="module")
def guarded(control_plane):
    """A second Prometheus, behind TLS, a password and a path. It warms up as other tests run."""
    prometheus = control_plane.own(Prometheus(
        control_plane.folder / "guarded", control_plane.exporter.address, control_plane.authority,
        login=("reader", "open sesame"), prefix="/monitoring"))
    prometheus.start(wait=False)
    yield prometheus
    prometheus.kill()


pytestmark = pytest.mark.usefixtures("guarded")


def report(cluster, host, *percents, style=exporter.dcgm):
    """Exports the figures, and waits until cellshare has them."""
    cluster.exporter.report(*(Reading(host, *each) for each in enumerate(percents)), style=style)
    for gpu, percent in enumerate(percents):
        cluster.cellshare.wait_metric("gpu_utilization", percent / 100, node=host, gpu=gpu)


def assert_steered(cluster, host):
    cluster.add_nodes(node(host, 2))
    report(cluster, host, 90, 0)
    assert cluster.place(pod("p", "0.5")).gpus == [1]
    assert cluster.cellshare.metric("prometheus_up") == 1


def dcgm_by_uuid(gpu):
    # The host name is the exporter pod's and the index is another GPU's: only the UUID is right.
    return series({"gpu": 1 - gpu.index, "UUID": gpu.uuid, "hostname": "dcgm-exporter-x7k2p"},
                  DCGM_FI_DEV_GPU_UTIL=gpu.percent, DCGM_FI_DEV_FB_USED=gpu.memory_bytes / 2**20)


def amd_prefixed(gpu):
    return "".join(f"amd_{line}\n" for line in exporter.amd(gpu).splitlines())


def gke_per_container(gpu):
    # Each container's series repeats the whole GPU's value, so a sum would double it.
    return "".join(series({"accelerator_id": gpu.uuid, "pod": name}, duty_cycle=gpu.percent,
                          memory_used=gpu.memory_bytes) for name in ("one", "two"))


@pytest.mark.parametrize("style", [exporter.dcgm, dcgm_by_uuid, exporter.amd, amd_prefixed,
                                   exporter.rdc, exporter.gke, gke_per_container],
                         ids=lambda style: style.__name__)
def test_each_exporter_is_found_and_read_in_its_units(cluster, cellshare, watch, host, style):
    cluster.exporter.report(Reading(host, 0, 90, 6 * GIB), Reading(host, 1, 0), style=style)
    watch()
    cluster.add_nodes(node(host, 2, memory=16 * GIB))
    cellshare.wait_metric("gpu_utilization", 0.9, node=host, gpu=0)
    until("the measured memory to be held back", lambda: cellshare.metric(
        "gpu_free_memory_bytes", gpu=0) == pytest.approx(10 * GIB, rel=0.001),
        detail=lambda: cellshare.metric("gpu_free_memory_bytes", gpu=0))
    assert cellshare.metric("gpu_free_memory_bytes", gpu=1) == 16 * GIB
    assert cluster.place(pod("p", "0.5")).gpus == [1]


def test_custom_promql(cluster, watch, host):
    watch(settings='custom: {utilization: "100 * lab_busy", nodeLabel: box, indexLabel: card}')
    cluster.add_nodes(node(host, 2))
    report(cluster, host, 90, 0, style=lambda gpu: series(
        {"box": gpu.node, "card": gpu.index}, lab_busy=gpu.percent / 100))
    assert cluster.place(pod("p", "0.5")).gpus == [1]


def test_heat_outweighs_packing_unless_bookings_explain_it(cluster, cellshare, watch, host):
    watch()
    cluster.add_nodes(node(host, 2))
    assert cluster.place(pod("resident", "0.5")).gpus == [0]
    report(cluster, host, 50, 0)
    assert cellshare.metric("gpu_heat", gpu=0) == 0
    assert cluster.place(pod("packs", "0.1")).gpus == [0]

    report(cluster, host, 100, 0)
    assert cellshare.metric("gpu_heat", gpu=0) > 0
    assert cluster.place(pod("avoids", "0.1")).gpus == [1]


def test_the_cooler_of_two_equal_gpus_wins_and_a_hot_one_is_a_last_resort(cluster, watch, host):
    watch()
    cluster.add_nodes(node(host, 3))
    report(cluster, host, 100, 15, 5)
    assert [cluster.place(pod(f"p{n}", "1")).gpus for n in range(3)] == [[2], [1], [0]]


def test_use_is_smoothed_over_the_window(cluster, cellshare, watch, host):
    watch(window="1m")
    cluster.add_nodes(node(host, 1))
    report(cluster, host, 0)
    cluster.exporter.report(Reading(host, 0, 100))
    assert until("the rise to show", lambda: cellshare.metric("gpu_utilization")) < 1


def test_a_burst_of_guaranteed_pods_spreads_over_gpus_that_look_idle(cluster, watch, host):
    watch(window="1m")
    cluster.add_nodes(node(host, 4))
    report(cluster, host, 0, 2, 4, 6)
    cluster.api.create_all(PODS, (pod(f"p{n}", "0.2", priority="10") for n in range(8)))
    wait_decided(cluster, bound=8)
    assert Counter(placed.gpus[0] for placed in cluster.placements()) == {0: 2, 1: 2, 2: 2, 3: 2}


def test_foreign_memory_is_not_offered_until_it_is_released(cluster, cellshare, watch, host):
    cluster.exporter.report(Reading(host, 0, 0, 10 * GIB))
    watch()
    cluster.add_nodes(node(host, 1, memory=16 * GIB))
    cellshare.wait_metric("gpu_free_memory_bytes", 6 * GIB)
    cluster.refuse(pod("p", "0.1", gpu_mem="8Gi"), "work that was never booked")
    cluster.exporter.report(Reading(host, 0, 0))
    assert cluster.placed("p").node == host


@pytest.mark.parametrize("junk", [math.nan, math.inf, -1, 0x7ffffff2, 9223372036854775794])
def test_a_junk_value_is_no_figure(cluster, cellshare, watch, host, junk):
    cluster.exporter.report(Reading(host, 0, junk, junk * 2**20), Reading(host, 1, 10))
    watch()
    cluster.add_nodes(node(host, 2))
    cellshare.wait_metric("gpu_usage_fresh", 1, gpu=1)
    assert cellshare.metric("gpu_usage_fresh", gpu=0) == 0
    assert cellshare.metric("gpu_heat", gpu=0) == 0
    cellshare.wait_log("no fresh", host)
    assert cluster.place(pod("p", "2", gpu_mem="16Gi")).gpus == [0, 1]


def test_a_gpu_that_stops_reporting_goes_stale_and_cools(cluster, cellshare, watch, host):
    watch()
    cluster.add_nodes(node(host, 2))
    report(cluster, host, 90, 10)
    report(cluster, host, 90)
    cellshare.wait_metric("gpu_usage_fresh", 0, gpu=1)
    assert cellshare.metric("gpu_usage_fresh", gpu=0) == 1
    cluster.exporter.report()
    cellshare.wait_metric("gpu_heat", 0, gpu=0)


def test_scheduling_goes_on_through_an_outage_and_recovers(cluster, cellshare, watch, proxy, host):
    watch(url=proxy.url)
    cluster.add_nodes(node(host, 2))
    report(cluster, host, 90, 0)
    proxy.rule = lambda request: Answer(503)
    cellshare.wait_metric("prometheus_up", 0)
    cellshare.wait_metric("gpu_usage_fresh", 0)
    assert cluster.place(pod("blind", "0.1")).gpus == [0]

    proxy.rule = lambda request: None
    report(cluster, host, 90, 0)
    assert cluster.place(pod("seeing", "0.1")).gpus == [1]


@pytest.mark.parametrize("fault", [None, Hang(), Answer(200, "not a result")],
                         ids=["down", "hanging", "nonsense"])
def test_a_broken_prometheus_stops_nothing(cluster, cellshare, watch, proxy, host, fault):
    proxy.rule = lambda request: fault
    if fault is None:
        proxy.stop()
    watch(url=proxy.url)
    cluster.add_nodes(node(host, 1))
    cluster.place(pod("p", "0.5"))
    assert cellshare.metric("prometheus_up") == 0
    assert cellshare.metric("gpu_usage_fresh") == 0
    assert cellshare.stop() == 0


def test_a_bearer_token_is_sent_and_read_again(cluster, cellshare, watch, proxy, host, tmp_path):
    def demand(token):
        proxy.rule = lambda sent: None if sent.authorization == f"Bearer {token}" else Answer(401)

    file = tmp_path / "token"
    file.write_text("first\n")
    demand("first")
    watch("--prometheus-token-file", file, url=proxy.url)
    assert_steered(cluster, host)

    demand("second")
    cellshare.wait_metric("prometheus_up", 0)
    file.write_text("second\n")
    cellshare.wait_metric("prometheus_up", 1)


@pytest.fixture
def log_in(cluster, watch, guarded, tmp_path):
    def start(password="open sesame", ca=cluster.authority.certificate):
        guarded.wait_ready()
        (tmp_path / "password").write_text(password + "\n")
        watch("--prometheus-user", "reader", "--prometheus-password-file", tmp_path / "password",
              "--prometheus-ca-file", ca, url=guarded.url)

    return start


def test_basic_auth_with_a_ca_and_a_path_prefix(cluster, log_in, host):
    log_in()
    assert_steered(cluster, host)


def test_a_wrong_password_is_reported_without_showing_it(cellshare, log_in):
    log_in(password="wrong-secret")
    cellshare.wait_log("cannot read Prometheus", " 401")
    assert cellshare.metric("prometheus_up") == 0
    assert "wrong-secret" not in cellshare.log()


def test_a_prometheus_of_another_ca_is_not_trusted(cellshare, log_in, tmp_path):
    log_in(ca=Authority(tmp_path / "other").certificate)
    cellshare.wait_log("cannot read Prometheus", "certificate")
    assert cellshare.metric("prometheus_up") == 0
