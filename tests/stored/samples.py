"""Puts stored samples back, and observes what a release makes of them. See README.md."""

import copy
import json
import subprocess
from pathlib import Path

import yaml

from harness import programs
from harness.api import PODS
from harness.helm import CHART, helm
from harness.objects import pod
from tests.e2e.commands import as_json
from tests.e2e.rules import rank

FOLDER = Path(__file__).parent / "1"
CONFIG = FOLDER / "config/settings.yaml"

# New pods, each of which fits or not by what one kind of stored pod or setting means.
PROBES = {
    "rest-of-a-share": pod("p", "0.7", gpu_mem="1Gi", affinity="cache"),
    "over-a-share": pod("p", "0.701", gpu_mem="1Gi", affinity="cache"),
    "rest-of-the-memory": pod("p", "0.1", gpu_mem="6Gi", affinity="cache"),
    "over-the-memory": pod("p", "0.1", gpu_mem="6145Mi", affinity="cache"),
    "kept-apart": pod("p", "0.1", affinity="cache", anti_affinity="web"),
    "same-exclusion": pod("p", "0.7", exclusion="red", on="t4"),
    "no-exclusion": pod("p", "0.75", on="t4"),
    "rest-of-a-quota": pod("p", "0.5", on="a100"),
    "over-a-quota": pod("p", "0.501", on="a100"),
    "beside-a-reservation": pod("p", "0.1", on="cleared"),
    "on-a-failed-or-mig-gpu": pod("p", "0.1", on="odd"),
}


def load(name):
    return json.loads((FOLDER / name).read_text())


def restore(cluster):
    """cellshare must be down. Records name their pod's UID, which the API server chooses anew."""
    stored = load("cluster.json")
    rank(cluster, 100)
    for node in stored["nodes"]:
        cluster.api.create("/api/v1/nodes", node)
    for body in copy.deepcopy(stored["pods"]):
        meta = body["metadata"]
        old, notes, ending = meta.pop("uid"), meta.pop("annotations"), body.pop("terminating")
        new = cluster.submit(body)["metadata"]["uid"]
        cluster.api.patch(f"{PODS}/{meta['name']}", {"metadata": {"annotations": {
            key: value.replace(old, new) for key, value in notes.items()}}})
        if ending:
            cluster.api.call("DELETE", f"{PODS}/{meta['name']}", {"gracePeriodSeconds": 600})


def observe_cluster(cluster):
    status = as_json(cluster, "status", "--config", CONFIG)
    for node in status["nodes"]:
        for gpu in node["gpus"]:
            gpu["pods"].sort(key=lambda each: each["name"])
    probes = {}
    for name, body in PROBES.items():
        place = as_json(cluster, "explain", "-f-", "--config", CONFIG,
                        stdin=json.dumps(body))["place"]
        probes[name] = place and [place["node"], place["gpus"]]
    return {"summary": status["summary"], "nodes": status["nodes"],
            "waiting": [each["name"] for each in status["waiting"]], "probes": probes}


def observe_config(file):
    def output(*arguments):
        return subprocess.run([programs.cellshare(), "config", *arguments, file.name], check=True,
                              cwd=file.parent, capture_output=True, encoding="utf-8").stdout

    return {"validate": json.loads(output("validate", "-o", "json")),
            "show": output("show").splitlines()}


def by_name(items):
    return {each["name"]: each for each in items}


def observe_values(file, chart=CHART):
    """Which objects there are, and those of their fields that values set."""
    text = helm("template", "cellshare", chart, "--namespace=cellshare", "--kube-version=1.34.3",
                f"--values={file}")
    found = {}
    for each in filter(None, yaml.safe_load_all(text)):
        kind, name = each["kind"], each["metadata"]["name"]
        own = found[f"{kind}/{name}"] = {}
        if release := each["metadata"]["labels"].get("release"):
            own["release"] = release
        if kind in ("Deployment", "DaemonSet"):
            spec = each["spec"]["template"]["spec"]
            own.update(spec, replicas=each["spec"].get("replicas"))
            own["volumes"] = by_name(spec["volumes"])
            own["containers"] = {
                container["name"]: {key: container.get(key) for key in (
                    "image", "imagePullPolicy", "args", "resources", "ports", "volumeMounts")}
                for container in own.pop("initContainers", []) + spec["containers"]}
        elif kind in ("Certificate", "ServiceMonitor", "ResourceQuota", "Service"):
            own.update(each["spec"])
        elif name == "cellshare-config":
            own.update(each.get("data") or {})
    return found


def known_to(expected, found):
    """`found` without the keys, flags and mounts that later releases have added."""
    if isinstance(expected, dict) and isinstance(found, dict):
        found = found | {key: [each for each in found[key] if each in expected[key]]
                         for key in ("args", "volumeMounts") if expected.get(key) and key in found}
        return {key: known_to(expected[key], found[key]) for key in expected if key in found}
    if isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        return list(map(known_to, expected, found))
    return found
