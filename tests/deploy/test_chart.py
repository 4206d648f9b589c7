"""What the chart renders, without a cluster."""

import subprocess

import pytest
import yaml

from harness import programs
from harness.helm import CHART, helm, preset, render
from harness.wait import ClusterError
from tests.deploy.support import container, one

EVERYTHING = {
    "scheduler": {"replicas": 2},
    "webhook": {"hideGpus": True, "certificate": {"source": "cert-manager"}},
    "gke": {"driverInstaller": {"enabled": True}},
    "monitoring": {"serviceMonitors": True, "alerts": True, "rdcRules": True, "dashboard": True,
                   "labels": {"release": "stack"}},
}


@pytest.fixture(scope="module")
def defaults():
    return render()


@pytest.fixture(scope="module")
def everything():
    return render(preset("gke"), values=EVERYTHING)


def cellshare(*arguments):
    return subprocess.run([programs.cellshare(), *arguments], check=True, capture_output=True,
                          text=True).stdout


def test_helm_finds_no_fault_and_the_versions_agree():
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART, "--kube-version=1.34.3")
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == cellshare("--version").split()[-1]


def test_every_object_has_the_labels_by_which_it_is_found(defaults, everything):
    for each in defaults + everything:
        labels = each["metadata"]["labels"]
        assert labels["app.kubernetes.io/name"] == "cellshare", each
        assert labels["app.kubernetes.io/instance"] == "cellshare", each
        assert (labels.get("release") == "stack") == (
            labels["app.kubernetes.io/component"] == "monitoring")


def test_kube_schedulers_configuration_is_what_cellshare_prints(defaults):
    [text] = one(defaults, "ConfigMap", "cellshare-kube-scheduler")["data"].values()
    assert yaml.safe_load(text) == yaml.safe_load(cellshare("scheduler-config"))


def test_the_verbs_and_the_page_stay_on_loopback(defaults):
    arguments = container(one(defaults, "Deployment", "cellshare"), "cellshare")["args"]
    assert {"--listen=127.0.0.1:8888", "--ui-listen=127.0.0.1:8891"} <= set(arguments)
    assert all(each.startswith("--") for each in arguments)


def test_the_limiter_is_off_by_default(defaults):
    assert "limiter" not in str(container(one(defaults, "DaemonSet", "cellshare-agent"), "agent"))


def test_the_agents_settings_become_its_flags(defaults):
    def flags(objects):
        return set(container(one(objects, "DaemonSet", "cellshare-agent"), "agent")["args"])

    changed = render(values={"agent": {
        "driverFrom": "files", "fatalXids": [48, 79], "memoryGuard": False}})
    assert flags(changed) - flags(defaults) == {
        "--driver-from=files", "--fatal-xids=48,79", "--no-memory-guard"}
    assert "--fatal-xids=none" in flags(render(values={"agent": {"fatalXids": []}}))
    assert "delete" in str(one(defaults, "ClusterRole", "cellshare-agent"))
    assert "delete" not in str(one(changed, "ClusterRole", "cellshare-agent"))


def test_the_vendors_resource_fails_open_and_can_be_left_alone(defaults):
    def webhook(objects, name):
        return one(objects, "MutatingWebhookConfiguration", name)["webhooks"][0]

    assert webhook(defaults, "cellshare-vendor")["failurePolicy"] == "Ignore"
    both, without = (render(f"--set=dialects={{{each}}}") for each in ("vendor,hami", "hami"))
    assert ["'nvidia.com/gpu'" in webhook(each, "cellshare")["matchConditions"][0]["expression"]
            for each in (both, without)] == [False, True]
    assert "cellshare-vendor" not in str(without) and "--dialect=vendor" not in str(without)
    assert "--no-vendor-resource" in container(
        one(without, "DaemonSet", "cellshare-agent"), "agent")["args"]


def test_only_autoscaling_lets_cellshare_create_pods_and_only_beside_itself(defaults):
    def creators(objects):
        return [(each["kind"], each["metadata"].get("namespace")) for each in objects
                if any("pods" in rule["resources"] and "create" in rule["verbs"]
                       for rule in each.get("rules", []))]

    assert creators(defaults) == []
    assert creators(render("--set=autoscaling.enabled=true", "--namespace=gpus")) == [
        ("Role", "gpus")]


def test_amds_preset_takes_virtual_functions_too():
    spec = one(render(preset("amd")), "DaemonSet", "cellshare-agent")["spec"]["template"]["spec"]
    terms = spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    assert [term["matchExpressions"][0]["key"] for term in terms["nodeSelectorTerms"]] == [
        "feature.node.kubernetes.io/amd-gpu", "feature.node.kubernetes.io/amd-vgpu"]


def test_the_cell_file_arrives_unchanged():
    file = programs.ROOT / "config/mixed-rack.yaml"
    data = one(render(f"--set-file=config={file}"), "ConfigMap", "cellshare-config")["data"]
    assert data == {"kubeshare-config.yaml": file.read_text()}


@pytest.mark.parametrize("cluster, tag", [
    ("v1.33.5-gke.1080000", "v1.33.5"), ("v1.31.4+k3s1", "v1.31.4"), ("1.30.0", "v1.30.0"),
    ("1.34", "v1.34.0")])
def test_kube_scheduler_has_the_clusters_version(cluster, tag):
    deployment = one(render(f"--kube-version={cluster}"), "Deployment", "cellshare")
    assert container(deployment, "kube-scheduler")["image"] == (
        f"registry.k8s.io/kube-scheduler:{tag}")


def test_cert_manager_issues_the_secret_that_is_mounted(everything):
    assert not [each for each in everything if each["kind"] == "Secret"]
    certificate = one(everything, "Certificate", "cellshare")["spec"]
    volumes = one(everything, "Deployment", "cellshare")["spec"]["template"]["spec"]["volumes"]
    assert {"name": "certificate", "secret": {"secretName": certificate["secretName"]}} in volumes
    assert certificate["dnsNames"] == ["cellshare.cellshare.svc"]
    assert one(everything, **certificate["issuerRef"])["spec"] == {"selfSigned": {}}
    for name in ("cellshare", "cellshare-hide", "cellshare-vendor"):
        webhooks = one(everything, "MutatingWebhookConfiguration", name)
        assert webhooks["metadata"]["annotations"] == {
            "cert-manager.io/inject-ca-from": "cellshare/cellshare"}
        assert "caBundle" not in webhooks["webhooks"][0]["clientConfig"]


@pytest.mark.parametrize("flag, words", [
    ("--set=imag.tag=1", "imag"),
    ("--set=image.repository=registry:5000/cellshare:1", "repository"),
    ("--set=prometheus.url=prometheus:9090", "url"),
    ("--set=prometheus.tokenKey=token", "prometheus.secretName"),
    ("--set=prometheus.user=me", "prometheus.passwordKey"),
    ("--set=gpuPods.tolerations={gpu:Never}", "tolerations"),
    ("--set=webhook.port=8889", "port"),
    ("--set=gke.driverInstaller.enabled=true", "presets/gke.yaml"),
    ("--kube-version=1.29.9", "1.30"),
])
def test_a_mistake_is_named(flag, words):
    with pytest.raises(ClusterError, match=words):
        render(flag)
