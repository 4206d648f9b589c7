"""The commands reach a cluster wherever kubectl does: by proxies, and by plugins that prompt."""

import base64
import json
import os
import pty
import subprocess

import pytest

from harness import programs
from harness.loopback import HOST
from tests.e2e.stand_ins import listening, tunnel_to

NAME = "only-the-proxy-knows.invalid"


@pytest.fixture
def status(control_plane, tmp_path):
    def run(user=None, server=None, stdin=subprocess.DEVNULL, **environment):
        file = control_plane.apiserver.write_kubeconfig(tmp_path / "config", user, server)
        return subprocess.run([programs.cellshare(), "status", "--kubeconfig", file], stdin=stdin,
                              env=environment, capture_output=True, text=True, timeout=60)

    return run


@pytest.mark.parametrize("scheme, by_variable", [("http", True), ("http", False),
                                                 ("socks5", False)])
def test_a_proxy_is_used(control_plane, status, scheme, by_variable):
    asked = []
    server = {"server": f"https://{NAME}:6443", "tls-server-name": HOST}
    with listening(tunnel_to(control_plane.apiserver.port, asked)) as port:
        url = f"{scheme}://me:s%40cret@{HOST}:{port}"
        # NO_PROXY has no say over proxy-url.
        done = (status(server=server, HTTPS_PROXY=url) if by_variable else
                status(server=server | {"proxy-url": url}, NO_PROXY="*"))
    assert done.returncode == 0, done.stderr
    assert NAME.encode() in asked[0]
    assert scheme == "socks5" or base64.b64encode(b"me:s@cret") in asked[0]


def test_loopback_is_reached_without_the_proxy(control_plane, status):
    asked = []
    with listening(tunnel_to(control_plane.apiserver.port, asked)) as port:
        done = status(HTTPS_PROXY=f"{HOST}:{port}", ALL_PROXY=f"{HOST}:{port}")
    assert (done.returncode, asked) == (0, [])


def test_the_systems_authorities_may_be_named_by_a_variable(control_plane, status):
    own = {"SSL_CERT_FILE": str(control_plane.authority.certificate)}
    assert status(server={"certificate-authority": None}, **own).returncode == 0
    assert "check that the CA signed" in status(server={"certificate-authority": None}).stderr


def prompting(mode):
    reply = json.dumps({"kind": "ExecCredential", "status": {"token": "%s"}})
    script = f"""echo "$KUBERNETES_EXEC_INFO" >&2; read -r token; printf '{reply}' "$token" """
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh",
                     "args": ["-c", script], "interactiveMode": mode}}


@pytest.mark.parametrize("mode", ["Always", "IfAvailable", "Never"])
def test_a_plugin_may_prompt_on_the_terminal(control_plane, status, mode):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, control_plane.apiserver.token.encode() + b"\n")
    done = status(prompting(mode), stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert json.loads(done.stderr.splitlines()[0])["spec"]["interactive"] == (mode != "Never")
    assert done.returncode == (1 if mode == "Never" else 0), done.stderr


def test_a_plugin_that_must_prompt_asks_for_a_terminal(status):
    assert "standard input is no terminal" in status(prompting("Always")).stderr
