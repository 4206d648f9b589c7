"""The agent's command line, which needs no cluster."""

import json
import subprocess

import pytest

from harness.agent import agent_program
from tests.node.gpu_node import nvml_folder
from tests.node.machines import NvidiaMachine


def agent(*arguments, **environment):
    return subprocess.run([agent_program(), *map(str, arguments)], env=environment,
                          capture_output=True, text=True, timeout=60)


def test_discover(tmp_path):
    machine = NvidiaMachine(tmp_path / "machine.json", "box", 2, switch_links=6)
    command = ["discover", "--nvml-dir", nvml_folder(), "--sys-dir", tmp_path]
    uuids = [gpu["uuid"] for gpu in machine.gpus]

    found = json.loads(agent(*command, "-o", "json", **machine.environment).stdout)
    assert [gpu["uuid"] for gpu in found["gpus"]] == uuids
    assert found["matrix"][0][1] >= 600
    text = agent(*command, **machine.environment)
    assert text.returncode == 0 and uuids[1] in text.stdout


def test_discover_says_why_it_finds_nothing(tmp_path):
    result = agent("discover", "--nvml-dir", tmp_path, "--sys-dir", tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert "libnvidia-ml.so.1" in result.stderr


@pytest.mark.parametrize("arguments, named", [
    ([], "--node-name"),
    (["discover", "-o", "xml"], "--output"),
    (["--node-name", "n", "--sample-interval", "0s"], "--sample-interval"),
    (["--node-name", "n", "--state-dir", ""], "--state-dir"),
])
def test_wrong_usage(arguments, named, tmp_path):
    result = agent(*arguments, KUBECONFIG=str(tmp_path / "absent"))
    assert result.returncode == 2 and named in result.stderr


def test_a_missing_kubeconfig(tmp_path):
    result = agent("--kubeconfig", tmp_path / "absent", NODE_NAME="n")
    assert result.returncode == 1 and "absent" in result.stderr
