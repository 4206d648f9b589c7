"""The manual's examples, run on the real control plane."""

import copy
import json
import re
import shutil
import subprocess

import pytest
import yaml
from jsonschema import Draft7Validator

from harness import programs
from harness.api import PODS
from harness.exporter import Reading, series
from harness.objects import GIB, node
from harness.programs import ROOT
from harness.prometheus import Prometheus
from harness.wait import until
from tests.e2e.manual import PAGES, Terminal, documents, transcript
from tests.e2e.support import wait_decided

# These show the cluster as it is once the quick start's files are applied.
AFTER_QUICK_START = {"README.md", "docs/waiting.md"}


def examples(wanted):
    return [pytest.param(each, id=f"{page}-{number}") for page in PAGES
            for number, each in enumerate(documents(page)) if wanted(each)]


@pytest.fixture
def workstation(admission_flags, cluster, serve):
    """The manual's cluster: the webhook, and one node with an agent's slots and two GPUs."""
    serve(*admission_flags)
    cluster.add_nodes(node("workstation", 2, "NVIDIA GeForce RTX 4090", 24 * GIB,
                           resources={"sharedgpu/slot": "440"}))
    return cluster


def workload_of(name):
    """From the chart, as rendered with its defaults."""
    manifests = yaml.safe_load_all((ROOT / f"deploy/manifests/{name}.yaml").read_text())
    [workload] = [each for each in manifests if each and "template" in each.get("spec", {})]
    return workload


@pytest.fixture
def installed(workstation):
    """The commands learn of the webhook from the chart's Deployment, which nothing runs here."""
    deployments = "/apis/apps/v1/namespaces/default/deployments"
    deployment = workload_of("scheduler")
    del deployment["metadata"]["namespace"]
    workstation.api.create(deployments, deployment)
    yield
    workstation.api.delete(f"{deployments}/cellshare")


def pods_of(manifest):
    """As its controller would create them."""
    spec = manifest["spec"]
    if manifest["kind"] == "Pod":
        return [manifest]
    pods = [copy.deepcopy(spec["template"])
            for _ in range(spec.get("replicas") or spec["parallelism"])]
    for number, each in enumerate(pods):
        each["metadata"]["name"] = f"{manifest['metadata']['name']}-{number}"
    return pods


@pytest.mark.parametrize(
    "manifest", examples(lambda each: each.get("kind") in ("Pod", "Deployment", "Job")))
def test_each_manifest_is_placed_as_it_asks(workstation, manifest, request):
    pods = pods_of(manifest)
    if manifest["kind"] != "Pod":
        api, name = workstation.api, manifest["metadata"]["name"]
        path = f"/apis/{manifest['apiVersion']}/namespaces/default/{manifest['kind']}s".lower()
        stored = api.call("POST", path, manifest, fieldValidation="Strict")
        request.addfinalizer(
            lambda: api.call("DELETE", f"{path}/{name}", propagationPolicy="Background"))
        for each in pods:
            each["metadata"]["ownerReferences"] = [{
                "apiVersion": manifest["apiVersion"], "kind": manifest["kind"], "name": name,
                "uid": stored["metadata"]["uid"], "controller": True}]
    for created in [workstation.submit(each)["metadata"] for each in pods]:
        grants = workstation.placed(created["name"]).record["gpus"]
        share = sum(grant["shareMilli"] for grant in grants) / 1000
        assert share == float(created["labels"]["sharedgpu/gpu_request"])


@pytest.mark.parametrize(
    "cells", examples(lambda each: each.keys() & {"cellTypes", "cells", "scheduler"}))
def test_each_cell_file_is_valid(cells):
    result = subprocess.run([programs.cellshare(), "config", "validate", "-", "-o", "json"],
                            input=json.dumps(cells), text=True, capture_output=True, timeout=60)
    assert json.loads(result.stdout) == {"valid": True, "findings": []}
    Draft7Validator(json.loads((ROOT / "config/schema.json").read_text())).validate(cells)


@pytest.mark.parametrize("page", [page for page in PAGES if transcript(page)])
def test_each_command_prints_what_is_shown(workstation, installed, tmp_path, page):
    if page in AFTER_QUICK_START:
        for manifest in documents("docs/quickstart.md"):
            workstation.submit(manifest)
            wait_decided(workstation, bound=1)
    terminal = Terminal(page, tmp_path, workstation.kubeconfig)
    for command, shown in transcript(page):
        terminal.check(command, shown)
        if command.startswith("kubectl apply"):
            wait_decided(workstation, bound=len(workstation.api.items(PODS)))


def discovered(discovery, addresses):
    """The targets that Kubernetes discovery would give for the chart's pods, one for each port."""
    assert discovery["role"] == "pod"
    for name, address in addresses.items():
        workload = workload_of(name)
        assert workload["metadata"]["namespace"] in discovery["namespaces"]["names"]
        template = workload["spec"]["template"]
        labels = {"__meta_kubernetes_pod_label_" + re.sub(r"\W", "_", key): value
                  for key, value in template["metadata"]["labels"].items()}
        for container in template["spec"]["containers"]:
            for port in container.get("ports", []):
                yield {"targets": [address], "labels": {
                    **labels, "port": str(port["containerPort"]),
                    "__meta_kubernetes_pod_container_port_name": port["name"]}}


def as_agent(gpu):
    return series({"node": gpu.node, "gpu": gpu.index, "uuid": gpu.uuid},
                  cellshare_agent_gpu_utilization=gpu.percent / 100,
                  cellshare_agent_gpu_memory_used_bytes=gpu.memory_bytes)


def test_the_scrape_config_feeds_the_scheduler(workstation, admission_flags, serve, tmp_path):
    """Debian's Prometheus has no Kubernetes discovery, so its targets are given to it."""
    config = yaml.safe_load((ROOT / "deploy/examples/prometheus.yml").read_text())
    config["global"]["scrape_interval"] = "200ms"
    addresses = {"agent": workstation.exporter.address,
                 "scheduler": workstation.cellshare.status_url.removeprefix("http://")}
    for job in config["scrape_configs"]:
        [discovery] = job.pop("kubernetes_sd_configs")
        job["static_configs"] = list(discovered(discovery, addresses))
    prometheus = workstation.own(Prometheus(tmp_path / "prometheus", ""))
    (prometheus.folder / "prometheus.yml").write_text(json.dumps(config))
    shutil.copy(ROOT / "deploy/helm/cellshare/files/prometheus/alerts.yaml", prometheus.folder)
    checked = subprocess.run([programs.system("promtool"), "check", "config", "prometheus.yml"],
                             cwd=prometheus.folder, text=True, capture_output=True, timeout=60)
    assert checked.returncode == 0, checked.stdout + checked.stderr

    workstation.exporter.report(Reading("workstation", 0, 90), Reading("workstation", 1, 0),
                                style=as_agent)
    try:
        prometheus.start()
        serve(*admission_flags, "--prometheus", prometheus.url, "--usage-interval", "200ms")
        until("the agent's figure to come back in the scheduler's metrics",
              lambda: prometheus.query('cellshare_gpu_utilization{gpu="0"} == 0.9'))
        targets = [(each["metric"]["job"], each["metric"]["port"])
                   for each in prometheus.query("up")]
        assert sorted(targets) == [("cellshare", "8889"), ("cellshare-agent", "8890")]
    finally:
        prometheus.kill()
