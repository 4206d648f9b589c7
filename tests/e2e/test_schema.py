"""config/schema.json, against the examples and against what the program accepts."""

import csv
import json
import re
import subprocess

import pytest
import yaml
from jsonschema import Draft7Validator

from harness import programs
from harness.objects import node
from harness.programs import ROOT

SCHEMA = json.loads((ROOT / "config/schema.json").read_text())
CASES = ROOT.parent / "shared/cases"
EXAMPLES = [*sorted(ROOT.glob("config/*.yaml")), ROOT / "harness/demo.yaml"]

EVERY_KEY = """
cellTypes:
  SERVER: {childCellType: Tesla T4, childCellNumber: 2, childCellPriority: 5, isNodeLevel: true}
  RACK: {childCellType: SERVER}
cells:
- {cellType: RACK, cellId: 7, cellChildren: [{cellId: a}, {cellId: b}]}
scheduler:
  policy: spread
  gangTimeout: 10s
  queue: {reserveAfter: 1m30s, gateAfter: 0}
  quotas:
    team: {gpu: 2.5, memory: 64Gi, models: {T4: {gpu: 500m, memory: 1000000000}}}
  topology: {annotation: example.com/links, numbers: enum}
  usage:
    window: 1.5m
    staleAfter: 1h
    hotMarginPercent: 30
    foreignMemoryMargin: 2Gi
    custom: {utilization: busy, memory: used, uuidLabel: id, nodeLabel: host, indexLabel: card}
"""


def run(*arguments, stdin=""):
    return subprocess.run([programs.cellshare(), "config", *map(str, arguments)], input=stdin,
                          text=True, capture_output=True, timeout=60)


def verdict(document):
    return json.loads(run("validate", "-", "-o", "json", stdin=json.dumps(document)).stdout)


def complaints(document):
    return [error.message for error in Draft7Validator(SCHEMA).iter_errors(document)]


def changed(path, value):
    """EVERY_KEY with another value at the path; None removes the key."""
    parent = document = yaml.safe_load(EVERY_KEY)
    for step in path[:-1]:
        parent = parent[step]
    if value is None:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return document


def resolved(rule):
    if "$ref" in rule:
        return resolved(SCHEMA["definitions"][rule["$ref"].rpartition("/")[2]])
    return {**resolved(rule["allOf"][0]), **rule} if "allOf" in rule else rule


def walk(value, rule, path=()):
    """Each path in a document, with the schema's rule for it."""
    rule = resolved(rule)
    yield path, rule
    if isinstance(value, dict):
        for key, inner in value.items():
            inner_rule = rule.get("properties", {}).get(key) or rule["additionalProperties"]
            yield from walk(inner, inner_rule, (*path, key))
    elif isinstance(value, list):
        for position, inner in enumerate(value):
            yield from walk(inner, rule["items"], (*path, position))


def rules_with(keyword):
    return [pytest.param(path, rule, id=".".join(map(str, path)) or "top")
            for path, rule in walk(yaml.safe_load(EVERY_KEY), SCHEMA) if keyword in rule]


def offered(document):
    """The choices that the program names for the document's one mistake."""
    [finding] = verdict(document)["findings"]
    return set(re.search("one of (.*)", finding["fix"])[1].split(", "))


def test_it_is_a_schema_and_takes_every_key():
    Draft7Validator.check_schema(SCHEMA)
    document = yaml.safe_load(EVERY_KEY)
    assert complaints(document) == []
    assert verdict(document) == {"valid": True, "findings": []}


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.name)
def test_it_accepts_the_examples(file):
    assert complaints(yaml.safe_load(file.read_text())) == []


@pytest.mark.skipif(not CASES.is_dir(), reason="../shared/cases is absent")
def test_it_accepts_the_valid_cases():
    rows = csv.DictReader((CASES / "expected.tsv").read_text().splitlines(), delimiter="\t")
    found = {row["file"]: complaints(yaml.safe_load((CASES / row["file"]).read_text()))
             for row in rows if row["exit"] == "0"}
    assert found and not any(found.values()), found


def test_it_accepts_what_init_writes_offline():
    listing = "GPU 0: Tesla T4 (UUID: GPU-1)\nGPU 1: NVIDIA L4 (UUID: GPU-2)\n"
    document = yaml.safe_load(run("init", "--from", "a=-", stdin=listing).stdout)
    assert len(document["cells"]) == 2
    assert complaints(document) == []


def test_it_accepts_what_init_writes_for_a_cluster(cluster):
    zone = {"topology.kubernetes.io/zone": "east"}
    cluster.add_nodes(node("a", 2, labels={**zone, "example.com/rack": "1"}),
                      node("b", 4, "NVIDIA L4", labels=zone), node("c", 1))
    document = yaml.safe_load(run("init", "--kubeconfig", cluster.kubeconfig).stdout)
    assert document["cellTypes"]["ZONE"] == {"childCellType": "RACK"}
    assert complaints(document) == []


@pytest.mark.parametrize("path, value", [
    ("cellTypes.SERVER.childCellNumbr", 2),
    ("cellTypes.SERVER.childCellNumber", None),
    ("cellTypes.SERVER.childCellNumber", "two"),
    ("cellTypes.SERVER.childCellNumber", 1.5),
    ("cellTypes.SERVER.childCellType", None),
    ("cellTypes.SERVER.isNodeLevel", "ture"),
    ("cellTypes", [{"SERVER": {}}]),
    ("cells", {"cellType": "SERVER", "cellId": "a"}),
    ("cells.0.cellType", None),
    ("cells.0.cellId", "east,west"),
    ("cells.0.cellChildren", ["a", "b"]),
    ("cells.0.cellChildren.1.cellIds", "b"),
    ("scheduler.policy", "pack"),
    ("scheduler.window", "1m"),
    ("scheduler.gangTimeout", 20),
    ("scheduler.usage.window", "2 minutes"),
    ("scheduler.usage.hotMarginPercent", "20%"),
    ("scheduler.usage.custom.utilization", None),
    ("scheduler.quotas.team", 4),
    ("scheduler.quotas.team.gpu", -1),
    ("scheduler.quotas.team.memory", "64GB"),
])
def test_both_reject_a_typical_mistake(path, value):
    document = changed([int(step) if step.isdigit() else step for step in path.split(".")], value)
    assert complaints(document)
    assert not verdict(document)["valid"]


@pytest.mark.parametrize("path, rule", rules_with("properties"))
def test_it_describes_the_keys_that_the_program_reads(path, rule):
    document = changed((*path, "zzzzzzzzzzzz"), 1)
    assert set(rule["properties"]) == offered(document)
    assert complaints(document)
    assert all(resolved(each).get("description") for each in rule["properties"].values())


@pytest.mark.parametrize("path, rule", rules_with("enum"))
def test_it_has_the_programs_choices(path, rule):
    assert set(rule["enum"]) == offered(changed(path, "other"))


@pytest.mark.parametrize("path, rule", rules_with("maximum"))
def test_it_has_the_programs_ranges(path, rule):
    fixes = [each["fix"] for each in verdict(changed(path, rule["maximum"] + 1))["findings"]]
    assert f"write a whole number from {rule['minimum']} to the limit of {rule['maximum']}" in fixes
