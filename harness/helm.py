"""Real Helm, on the chart."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import yaml

from .api import Object
from .programs import CACHE, ROOT
from .wait import ClusterError

CHART = ROOT / "deploy/helm/cellshare"


def helm_program() -> str:
    """$CELLSHARE_HELM, which ./dev sets, or else from where ./dev installs it."""
    if path := os.environ.get("CELLSHARE_HELM"):
        return path
    if found := list(CACHE.glob("helm-*/bin/helm")):
        return str(max(found))
    raise ClusterError("helm is not installed; ./dev test deploy installs it")


def helm(*arguments: object, values: Object | None = None, kubeconfig: Path | None = None) -> str:
    """Its output. It sees none of the user's own clusters, plugins or settings."""
    extra = ["--values=-"] if values else []
    with tempfile.TemporaryDirectory(prefix="cellshare-helm-") as home:
        run = subprocess.run(
            [helm_program(), *map(str, arguments), *extra], input=json.dumps(values),
            env={"HOME": home, "KUBECONFIG": str(kubeconfig or os.devnull)},
            capture_output=True, text=True, timeout=120)
    if run.returncode != 0:
        raise ClusterError(f"helm {arguments[0]} failed: {run.stderr or run.stdout}")
    return run.stdout


def preset(name: str) -> str:
    """The flag that selects it."""
    return f"--values={CHART}/presets/{name}.yaml"


def render(*flags: str, values: Object | None = None) -> list[Object]:
    """The chart's objects, without a cluster."""
    text = helm("template", "cellshare", CHART, "--namespace=cellshare", "--kube-version=1.34.3",
                *flags, values=values)
    return [each for each in yaml.safe_load_all(text) if each]
