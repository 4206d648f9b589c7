"""`cellshare doctor` on the installed chart, with each link broken in turn and then mended."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

from harness import loopback, programs
from harness.admission import dry_run
from harness.api import NODES
from harness.exporter import Reading
from harness.helm import CHART
from harness.network import NODE_IP
from harness.objects import node
from harness.prometheus import Prometheus
from harness.proxy import Answer, Proxy
from harness.release import PATIENCE, status_of
from harness.wait import until
from tests.e2e.commands import as_json, command
from tests.install.support import (RBAC, change_node, doctor_on, drop_permission, gpu_pod, running,
                                   wait_gpus)

SPACE = "/api/v1/namespaces/cellshare"
SECRET = f"{SPACE}/secrets/cellshare-certificate"
WEBHOOK = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/cellshare"
DESKTOP = """cellTypes: {BOX: {childCellType: Tesla T4, childCellNumber: %d, isNodeLevel: true}}
cells: [{cellType: BOX, cellId: gpu}]
"""


@pytest.fixture
def installed(release, driver):
    driver.install_nvidia(2)
    release.install(values={"config": DESKTOP % 2})
    wait_gpus(release)
    return release


def expect(release, *flags, kubeconfig=None, **links):
    """Waits until just these links fail or warn, each with the words in its detail or fix."""
    def report():
        done = command(release.cluster, "doctor", "-ojson", *flags, status=None,
                       kubeconfig=kubeconfig)
        found = json.loads(done.stdout)
        assert done.returncode == (not found["ok"])
        return found["checks"]

    def as_expected():
        checks, said = report(), {}
        for each in checks:
            if each["status"] in ("failed", "warning"):
                said[each["link"]] = f"{said.get(each['link'])} {' '.join(each.values())}"
        return checks if said.keys() == links.keys() and all(
            words in said[link] for link, words in links.items()) else None

    return {each["link"]: each for each in until(f"{links}", as_expected, PATIENCE, report)}


def change(release, values=None):
    """An upgrade that keeps the other values and undoes edits. It waits for nothing."""
    release.helm("upgrade", "cellshare", CHART, "--reuse-values", "--force-conflicts",
                 values=values)


def test_a_sound_installation_passes_and_its_config_is_found(installed):
    cluster = installed.cluster
    checks = expect(installed)
    assert [link for link, each in checks.items() if each["status"] != "ok"] == ["prometheus"]
    assert len(checks) == 13
    assert as_json(cluster, "status")["nodes"][0]["gpus"][1]["cellId"] == "gpu/2"
    assert "valid: 1 node, 2 GPUs" in command(cluster, "config", "validate", "--cluster").stdout

    # A dry run knows what the webhook would add, although it is down.
    change_node(cluster, taints=[{"key": "nvidia.com/gpu", "effect": "NoSchedule"}])
    installed.signal("scheduler", "cellshare", signal.SIGSTOP)
    found = as_json(cluster, "explain", "-f-", stdin=json.dumps(gpu_pod("p")))
    assert (found["place"]["node"], found["remedies"]) == ("gpu", [])


def test_without_the_chart_or_a_cluster(release, tmp_path):
    expect(release, chart="install the chart", scheduler="no kube-scheduler is renewing",
           webhook="no webhook", annotations="no node has GPUs")
    gone = release.cluster.apiserver.write_kubeconfig(
        tmp_path / "gone", cluster={"server": f"https://{loopback.HOST}:{loopback.free_port()}"})
    expect(release, kubeconfig=gone, cluster="cannot reach")


def test_the_probe_says_why_a_pod_has_no_driver(installed):
    cluster = installed.cluster
    expect(installed, "--probe", "gpu", probe="libcuda.so.1: cannot open shared object file")
    expect(installed, "--probe", "absent", probe="no node named")
    cluster.place(gpu_pod("all", "2"))
    assert expect(installed, "--probe")["probe"]["status"] == "skipped"


def test_an_upgrade_that_is_stuck(installed):
    change(installed, {"image": {"tag": "absent"}})
    until("a warning", lambda: any(each.startswith("warning") and "ImagePull" in each
                                   for each in doctor_on(installed.cluster, "extender")), PATIENCE)


def test_permissions(installed):
    drop_permission(installed, "cellshare", "pods/eviction")
    expect(installed, permissions="cellshare may not create pods/eviction")
    change(installed)
    expect(installed)
    drop_permission(installed, "cellshare-agent", "nodes")
    expect(installed, permissions="cellshare-agent may not patch nodes")


def test_what_the_user_may_not_see_is_skipped(installed, tmp_path):
    cluster = installed.cluster
    cluster.api.create(f"{RBAC}/clusterroles", {"metadata": {"name": "onlooker"}, "rules": [
        {"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": ["list"]}]})
    cluster.api.create(f"{RBAC}/clusterrolebindings", {
        "metadata": {"name": "onlooker"}, "roleRef": {"kind": "ClusterRole", "name": "onlooker"},
        "subjects": [{"kind": "User", "name": "onlooker"}]})
    pair = cluster.authority.client("onlooker", "staff")
    path = cluster.apiserver.write_kubeconfig(tmp_path / "onlooker", {
        "client-certificate": str(pair.certificate), "client-key": str(pair.key)})
    checks = expect(installed, kubeconfig=path)
    assert {checks[link]["status"] for link in ("chart", "scheduler", "webhook", "config")} == {
        "skipped"}
    done = command(cluster, "status", kubeconfig=path)
    assert "1 node, 2 GPUs" in done.stdout and "give --config" in done.stderr


def test_each_process(installed):
    change(installed, {"agent": {"nodeLabel": "absent"}})
    expect(installed, agents="no agent offers sharedgpu/slot on gpu")
    change(installed, {"agent": {"nodeLabel": ""}})
    installed.signal("scheduler", "kube-scheduler", signal.SIGSTOP)
    expect(installed, scheduler="logs deploy/cellshare -c kube-scheduler")
    installed.signal("scheduler", "kube-scheduler", signal.SIGCONT)
    expect(installed)


def test_a_hung_cellshare_loses_its_kube_scheduler_and_only_gpu_pods_are_refused(installed):
    cluster = installed.cluster
    installed.signal("scheduler", "cellshare", signal.SIGSTOP)
    until("kubelet to end kube-scheduler",
          lambda: status_of(installed.pod("scheduler"), "kube-scheduler")["lastState"], PATIENCE)
    expect(installed, extender="0 of 1 replica ready", webhook="see that a replica is ready",
           scheduler="logs deploy/cellshare -c kube-scheduler")
    assert "failed calling webhook" in dry_run(cluster, gpu_pod("p"))
    assert isinstance(dry_run(cluster, gpu_pod("plain", None)), dict)
    installed.signal("scheduler", "cellshare", signal.SIGKILL)
    expect(installed)


def test_the_schedulers_settings(installed):
    image = status_of(installed.pod("scheduler"), "kube-scheduler")["image"]
    installed.cluster.node.runtime.tag(image, "localhost/kube-scheduler:v1.20.0")
    change(installed, {"kubeScheduler": {"image": {"repository": "localhost/kube-scheduler",
                                                   "tag": "v1.20.0"}}})
    installed.wait_working()
    installed.cluster.api.patch(f"{SPACE}/configmaps/cellshare-kube-scheduler",
                                {"data": {"config.yaml": "kind: KubeSchedulerConfiguration"}})
    expect(installed, scheduler="v1.20.0 is not supported", extender="names no extender")


def test_a_missing_runtime_class_or_policy(release, driver):
    driver.install_nvidia(2)
    release.install(values={"gpuPods": {"runtimeClass": "absent"}})
    release.cluster.api.delete(
        "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/cellshare-pods")
    expect(release, webhook="create that RuntimeClass", policies="not guarded")


def test_a_replica_that_cannot_start(release):
    others = {"scheduler": "", "webhook": "", "annotations": "no node has GPUs"}
    release.apply(values={"agent": {"enabled": False},
                          "scheduler": {"nodeSelector": {"absent": "true"}}})
    expect(release, extender="didn't match Pod's node affinity/selector", **others)
    expect(release, extender="make room", **others)
    release.helm("uninstall", "cellshare")
    release.apply(values={"agent": {"enabled": False}, "image": {"tag": "absent"}})
    expect(release, extender="push localhost/cellshare:absent", **others)


def test_the_webhook_and_its_certificate(installed):
    api = installed.cluster.api
    stranger = installed.cluster.authority.server("stranger")
    expired = subprocess.run(
        [programs.system("openssl"), "x509", "-in", stranger.certificate, "-signkey", stranger.key,
         "-days", "-1"], check=True, capture_output=True).stdout
    api.patch(SECRET, {"stringData": {"tls.crt": stranger.certificate.read_text(),
                                      "tls.key": stranger.key.read_text()}})
    # The API server keeps its connection, and so sees the new certificate only after a restart.
    pid = installed.cluster.node.pid(status_of(installed.pod("scheduler"), "cellshare"))
    mounted = Path(f"/proc/{pid}/root/etc/cellshare/certificate/tls.crt")
    until("kubelet to update it", lambda: mounted.read_text() == stranger.certificate.read_text())
    installed.signal("scheduler", "cellshare", signal.SIGKILL)
    distrust = "does not trust the certificate"
    expect(installed, certificate="warning it expires in 6 days", webhook=distrust)
    api.patch(SECRET, {"stringData": {"tls.crt": expired.decode()}})
    expect(installed, certificate="failed it has expired", webhook=distrust)

    api.delete(SECRET)  # as the fix says
    installed.helm("upgrade", "cellshare", CHART, "--reuse-values")
    expect(installed)
    api.delete(WEBHOOK)
    expect(installed, webhook="failed no webhook prepares GPU pods")


def test_nodes_and_the_cell_file(installed):
    cluster = installed.cluster
    change(installed, {"config": DESKTOP % 4})
    expect(installed, config="gives it 4 GPUs and the node reports 2")
    change(installed, {"config": "cells: 3"})
    expect(installed, config="kubeshare-config.yaml:1: error: cells is not a list")
    change(installed, {"config": "cells: []"})

    slots = {"sharedgpu/slot": "1"}
    for body, words in (
            (node("n", annotations={"sharedgpu/gpus": "{"}, resources=slots), "sharedgpu/gpus"),
            (node("n", 2, links="[[1]]", resources=slots), "its link scores are ignored"),
            (node("n", 1, unhealthy=[0], resources=slots), "failed GPUs: n GPU 0"),
            (node("n", resources={"nvidia.com/gpu": "1"}), "the device plugin for nvidia.com/gpu")):
        cluster.api.create(NODES, body)
        expect(installed, annotations=words)
        cluster.api.delete(f"{NODES}/n")


def test_prometheus_and_its_series(release, driver, tmp_path, request):
    cluster = release.cluster
    prometheus = Prometheus(tmp_path / "prometheus", cluster.exporter.address, host=NODE_IP)
    request.addfinalizer(prometheus.kill)
    driver.install_nvidia(2)
    release.install(values={"prometheus": {"url": prometheus.url}})
    expect(release, prometheus="correct the URL")
    cluster.exporter.report(Reading("gpu", 0, 10))
    prometheus.start()
    expect(release, prometheus="no utilization for gpu (GPU 1)")
    cluster.exporter.report(Reading("gpu", 0, 10), Reading("gpu", 1, 20))
    assert "every GPU has a series" in expect(release)["prometheus"]["detail"]

    # A Service is reached through the API server. Its pod shares Prometheus's address.
    cluster.api.create("/api/v1/namespaces/default/services", {
        "metadata": {"name": "metrics"},
        "spec": {"selector": {"app": "metrics"},
                 "ports": [{"port": 9090, "targetPort": int(prometheus.url.split(":")[-1])}]}})
    request.addfinalizer(lambda: cluster.api.delete("/api/v1/namespaces/default/services/metrics"))
    change(release, {"prometheus": {"url": "http://metrics.default.svc:9090"}})
    assert 'no endpoints available for service "metrics"' in command(cluster, "status").stderr
    expect(release, prometheus="no endpoints available")
    cluster.submit(gpu_pod("metrics", None, labels={"app": "metrics"}, spec={"hostNetwork": True}))
    running(cluster, "metrics")
    expect(release)
    gpus = as_json(cluster, "status")["nodes"][0]["gpus"]
    assert [each["utilization"] for each in gpus] == [0.1, 0.2]
    assert "metrics.default.svc:9090: it has none" in command(cluster, "report", status=1).stderr

    proxy = Proxy(cluster.apiserver.url, cluster.authority.certificate)
    request.addfinalizer(proxy.stop)
    proxy.rule = lambda sent: Answer(403, {"kind": "Status"}) if "/proxy/" in sent.target else None
    path = cluster.apiserver.write_kubeconfig(tmp_path / "refused", cluster={"server": proxy.url})
    assert expect(release, kubeconfig=path)["prometheus"]["status"] == "skipped"
