"""The plain manifests, for people without Helm."""

import os
import subprocess

import yaml

from harness import programs
from harness.helm import helm_program, render

MANIFESTS = programs.ROOT / "deploy/manifests"


def run(*command, **environment):
    done = subprocess.run(command, env={**os.environ, **environment}, capture_output=True,
                          text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_they_are_current_and_complete(tmp_path):
    run(MANIFESTS / "generate.sh", tmp_path, CELLSHARE_HELM=helm_program())
    for file in tmp_path.iterdir():
        assert file.read_text() == (MANIFESTS / file.name).read_text(), "run generate.sh"

    def names(objects):
        return {(each["kind"], each["metadata"]["name"]) for each in objects}

    plain = yaml.safe_load_all(run(programs.kubernetes("kubectl"), "kustomize", MANIFESTS))
    assert names(plain) ^ names(render()) == {
        ("Namespace", "cellshare"), ("Secret", "cellshare-certificate"),
        ("ConfigMap", "cellshare-read-me-if-gpu-pods-are-pending")}
