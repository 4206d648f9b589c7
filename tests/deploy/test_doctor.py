"""`cellshare doctor` on the installed chart, with each link broken in turn and then mended."""

import json
import subprocess

import pytest

from harness import loopback, programs
from harness.api import NODES
from harness.exporter import Reading
from harness.helm import CHART
from harness.objects import node
from harness.prometheus import Prometheus
from harness.proxy import Answer, Proxy
from harness.wait import until
from tests.deploy.support import RBAC, add_gpu_node, drop_permission, gpu_pod
from tests.e2e.commands import as_json, command

SPACE = "/api/v1/namespaces/cellshare"
SECRET = f"{SPACE}/secrets/cellshare-certificate"
WEBHOOK = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/cellshare"
DESKTOP = """cellTypes: {BOX: {childCellType: Tesla T4, childCellNumber: %d, isNodeLevel: true}}
cells: [{cellType: BOX, cellId: gpu}]
"""


@pytest.fixture
def installed(release):
    release.install(values={"config": DESKTOP % 2})
    add_gpu_node(release, "gpu", 2)
    release.sync()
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

    return {each["link"]: each for each in until(f"{links}", as_expected, detail=report)}


def test_a_sound_installation_passes_and_its_config_is_found(installed):
    cluster = installed.cluster
    checks = expect(installed)
    assert [link for link, each in checks.items() if each["status"] != "ok"] == ["prometheus"]
    assert len(checks) == 12
    assert as_json(cluster, "status")["nodes"][0]["gpus"][1]["cellId"] == "gpu/2"
    assert "valid: 1 node, 2 GPUs" in command(cluster, "config", "validate", "--cluster").stdout

    # A dry run knows what the webhook would add, although it is down.
    cluster.api.patch(f"{NODES}/gpu", {"spec": {"taints": [
        {"key": "nvidia.com/gpu", "effect": "NoSchedule"}]}})
    installed.cellshare.stop()
    found = as_json(cluster, "explain", "-f-", stdin=json.dumps(gpu_pod("p")))
    assert (found["place"]["node"], found["remedies"]) == ("gpu", [])


def test_without_the_chart_or_a_cluster(release, tmp_path):
    expect(release, chart="install the chart", scheduler="no kube-scheduler is renewing",
           webhook="no webhook", annotations="no node has GPUs")
    gone = release.cluster.apiserver.write_kubeconfig(
        tmp_path / "gone", cluster={"server": f"https://{loopback.HOST}:{loopback.free_port()}"})
    expect(release, kubeconfig=gone, cluster="cannot reach")


def test_permissions(installed):
    drop_permission(installed, "cellshare", "pods/eviction")
    expect(installed, permissions="cellshare may not create pods/eviction")
    installed.helm("upgrade", "cellshare", CHART, "--reuse-values", "--force-conflicts")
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
    installed.agent("gpu").stop()
    expect(installed, agents="no agent offers sharedgpu/slot on gpu")
    installed.agent("gpu").start()
    installed.cellshare.stop()
    expect(installed, extender="0 of 1 replica ready", webhook="see that a replica is ready")
    installed.cellshare.start()
    expect(installed)
    installed.kube_scheduler.kill()
    expect(installed, scheduler="logs deploy/cellshare -c kube-scheduler")


def test_the_schedulers_settings(installed):
    installed.install(values={"config": DESKTOP % 2,
                              "kubeScheduler": {"image": {"tag": "v1.20.0"}}})
    installed.cluster.api.patch(f"{SPACE}/configmaps/cellshare-kube-scheduler",
                                {"data": {"config.yaml": "kind: KubeSchedulerConfiguration"}})
    expect(installed, scheduler="v1.20.0 is not supported", extender="names no extender")


def test_a_missing_runtime_class_or_policy(installed):
    installed.install(values={"config": DESKTOP % 2, "gpuPods": {"runtimeClass": "absent"}})
    installed.cluster.api.delete(
        "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/cellshare-pods")
    expect(installed, webhook="create that RuntimeClass", policies="not guarded")


def test_a_replica_that_cannot_start(installed):
    path = f"{SPACE}/pods/{installed.pod.name}/status"
    stuck = {"name": "cellshare", "state": {"waiting": {"reason": "ImagePullBackOff"}}}
    installed.cluster.api.patch(path, {"status": {"containerStatuses": [stuck]}})
    expect(installed, extender="push cellshare:")
    installed.cluster.api.patch(path, {"status": {"containerStatuses": [], "conditions": [
        {"type": "PodScheduled", "status": "False", "reason": "Unschedulable",
         "message": "untolerated taint"}]}})
    expect(installed, extender="(untolerated taint) make room")


def test_the_webhook_and_its_certificate(installed):
    api = installed.cluster.api
    stranger = installed.cluster.authority.server("stranger")
    expired = subprocess.run(
        [programs.system("openssl"), "x509", "-in", stranger.certificate, "-signkey", stranger.key,
         "-days", "-1"], check=True, capture_output=True).stdout
    for certificate, words in ((stranger.certificate.read_bytes(), "warning it expires in 6 days"),
                               (expired, "failed it has expired")):
        api.patch(SECRET, {"stringData": {"tls.crt": certificate.decode(),
                                          "tls.key": stranger.key.read_text()}})
        installed.cellshare.restart()
        expect(installed, certificate=words, webhook="does not trust the certificate")

    api.delete(SECRET)  # as the fix says
    installed.helm("upgrade", "cellshare", CHART, "--reuse-values")
    installed.sync()
    expect(installed)
    api.delete(WEBHOOK)
    expect(installed, webhook="failed no webhook prepares GPU pods")


def test_nodes_and_the_cell_file(installed):
    cluster = installed.cluster
    installed.install(values={"config": DESKTOP % 4})
    expect(installed, config="gives it 4 GPUs and the node reports 2")
    installed.install(values={"config": "cells: 3"})
    expect(installed, config="kubeshare-config.yaml:1: error: cells is not a list")
    installed.install(values={"config": "cells: []"})

    slots = {"sharedgpu/slot": "1"}
    for body, words in (
            (node("n", annotations={"sharedgpu/gpus": "{"}, resources=slots), "sharedgpu/gpus"),
            (node("n", 2, links="[[1]]", resources=slots), "its link scores are ignored"),
            (node("n", 1, unhealthy=[0], resources=slots), "failed GPUs: n GPU 0"),
            (node("n", resources={"nvidia.com/gpu": "1"}), "turn the vendor's device plugin off")):
        cluster.api.create(NODES, body)
        expect(installed, annotations=words)
        cluster.api.delete(f"{NODES}/n")


def test_prometheus_and_its_series(installed, tmp_path):
    cluster = installed.cluster
    prometheus = cluster.own(Prometheus(tmp_path / "prometheus", cluster.exporter.address))
    installed.install(values={"prometheus": {"url": prometheus.url}})
    expect(installed, prometheus="correct the URL")
    cluster.exporter.report(Reading("gpu", 0, 10))
    prometheus.start()
    expect(installed, prometheus="no utilization for gpu (GPU 1)")
    cluster.exporter.report(Reading("gpu", 0, 10), Reading("gpu", 1, 20))
    assert "every GPU has a series" in expect(installed)["prometheus"]["detail"]

    # A Service is reached through the API server, which refuses pods on loopback. So it is seen
    # to resolve the Service, and a stand-in then relays to the real Prometheus.
    cluster.api.create(f"{SPACE}/services", {"metadata": {"name": "metrics"},
                                             "spec": {"ports": [{"port": 9090}]}})
    cluster.api.create(f"{SPACE}/endpoints", {"metadata": {"name": "metrics"}})
    cluster.api.patch("/apis/apps/v1/namespaces/cellshare/deployments/cellshare", {"spec": {
        "template": {"spec": {"containers": [{"name": "cellshare", "image": "none", "args": [
            "--prometheus=http://metrics.cellshare.svc:9090"]}]}}}})
    assert 'no endpoints available for service "metrics"' in command(
        cluster, "status").stderr

    def relay(request):
        _, proxied, rest = request.target.partition("/services/http:metrics:9090/proxy")
        if proxied:
            return Answer(200, loopback.session().get(prometheus.url + rest).json())

    proxy = Proxy(cluster.apiserver.url, cluster.authority.certificate)
    try:
        proxy.rule = relay
        path = cluster.apiserver.write_kubeconfig(tmp_path / "relayed",
                                                  cluster={"server": proxy.url})
        gpus = as_json(cluster, "status", kubeconfig=path)["nodes"][0]["gpus"]
        assert [each["utilization"] for each in gpus] == [0.1, 0.2]

        def verdict(status):
            proxy.rule = lambda request: (
                Answer(status, {"kind": "Status"}) if "/proxy/" in request.target else None)
            done = command(cluster, "doctor", "-ojson", status=None, kubeconfig=path)
            return json.loads(done.stdout)["checks"][-1]["status"]

        assert (verdict(403), verdict(503)) == ("skipped", "failed")
    finally:
        proxy.stop()
        prometheus.kill()
        cluster.api.delete(f"{SPACE}/services/metrics")
