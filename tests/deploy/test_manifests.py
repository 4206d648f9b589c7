"""The plain manifests, for people without Helm."""

import os
import subprocess
from pathlib import Path

import yaml

from harness import programs
from harness.helm import helm_program, render
from tests.deploy.support import add_gpu_node, gpu_pod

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
    assert names(plain) ^ names(render()) == {("Namespace", "cellshare"),
                                              ("Secret", "cellshare-certificate")}


def test_they_work_with_the_certificate_from_the_script(release, tmp_path):
    kubectl = programs.kubernetes("kubectl")
    environment = {"KUBECONFIG": str(release.cluster.kubeconfig), "HOME": str(tmp_path),
                   "PATH": f"{Path(kubectl).parent}:{os.defpath}"}
    try:
        run(kubectl, "apply", "-k", MANIFESTS, **environment)
        run(MANIFESTS / "certificate.sh", **environment)
        run(kubectl, "apply", "-k", MANIFESTS, **environment)  # an upgrade keeps the authority
        release.run()
        add_gpu_node(release, "gpu", 1)
        assert release.cluster.place(gpu_pod("p")).where == ("gpu", [0])
    finally:
        # All but the namespace, whose deletion no controller would finish.
        files = [f"--filename={file}" for file in MANIFESTS.glob("*.yaml")
                 if file.stem not in ("namespace", "kustomization")]
        for targets in (files, ["--namespace=cellshare", "secret/cellshare-certificate"]):
            run(kubectl, "delete", "--ignore-not-found", "--wait=false", *targets, **environment)
