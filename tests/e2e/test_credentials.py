"""Each way of proving who we are to the API server, and of checking who it is."""

import base64
import json
import socket
import ssl

import pytest

from harness.objects import node, pod
from harness.pki import Authority
from harness.wait import until


@pytest.fixture
def connect(cluster, cellshare, tmp_path):
    def restart(user=None, server=None, wait=True):
        cellshare.kubeconfig = cluster.apiserver.write_kubeconfig(tmp_path / "config", user, server)
        cellshare.restart(wait)

    return restart


def assert_schedules(cluster):
    cluster.add_nodes(node("a", 1))
    assert cluster.place(pod("p", "0.5")).where == ("a", [0])


def assert_stays_out(cellshare, words):
    cellshare.wait_log("warning /api/v1/pods", words)
    until("cellshare to listen", cellshare.alive)
    assert not cellshare.ready()


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


def plugin(folder, **status):
    """A credential plugin that needs both its argument and its environment."""
    version = "client.authentication.k8s.io/v1"
    (folder / "credential.json").write_text(
        json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status}))
    script = folder / "plugin"
    script.write_text('#!/bin/sh\ncat "$FOLDER/$1"\n')
    script.chmod(0o755)
    return {"exec": {"apiVersion": version, "command": "./plugin", "args": ["credential.json"],
                     "env": [{"name": "FOLDER", "value": str(folder)}]}}


def test_the_kubeconfig_variable_is_used_without_the_flag(cluster, cellshare):
    cellshare.kubeconfig = None
    cellshare.environment = {"KUBECONFIG": str(cluster.kubeconfig)}
    cellshare.restart()
    assert_schedules(cluster)


def test_a_token_file_is_read_again_after_a_401(cluster, cellshare, connect, tmp_path):
    (tmp_path / "token").write_text("expired-secret\n")
    connect({"tokenFile": "token"}, wait=False)
    assert_stays_out(cellshare, "401: Unauthorized")
    (tmp_path / "token").write_text(cluster.apiserver.token + "\n")
    cellshare.wait_ready()
    assert_schedules(cluster)
    assert "expired-secret" not in cellshare.log()


def test_a_client_certificate_in_files(cluster, connect):
    pair = cluster.authority.client("from-files", "system:masters")
    connect({"client-certificate": str(pair.certificate), "client-key": str(pair.key)})
    assert_schedules(cluster)


def test_a_client_certificate_and_ca_inline(cluster, connect):
    pair = cluster.authority.client("inline", "system:masters")
    connect({"client-certificate-data": encoded(pair.certificate),
             "client-key-data": encoded(pair.key)},
            {"certificate-authority": None,
             "certificate-authority-data": encoded(cluster.authority.certificate)})
    assert_schedules(cluster)


def test_an_exec_plugin_is_run_again_after_a_401(cluster, cellshare, connect, tmp_path):
    connect(plugin(tmp_path, token="expired"), wait=False)
    assert_stays_out(cellshare, "401: Unauthorized")
    plugin(tmp_path, token=cluster.apiserver.token)
    cellshare.wait_ready()
    assert_schedules(cluster)


def test_an_exec_plugin_may_give_a_certificate(cluster, connect, tmp_path):
    pair = cluster.authority.client("from-plugin", "system:masters")
    connect(plugin(tmp_path, clientCertificateData=pair.certificate.read_text(),
                   clientKeyData=pair.key.read_text()))
    assert_schedules(cluster)


def test_a_user_without_rights_is_told_what_is_forbidden(cluster, cellshare, connect):
    pair = cluster.authority.client("nobody", "guests")
    connect({"client-certificate": str(pair.certificate), "client-key": str(pair.key)}, wait=False)
    assert_stays_out(cellshare, 'cannot list resource "pods"')


def test_a_server_of_another_ca_is_not_trusted(cellshare, connect, tmp_path):
    other = Authority(tmp_path / "other")
    connect(server={"certificate-authority": str(other.certificate)}, wait=False)
    assert_stays_out(cellshare, "check that the CA signed the server's certificate")


def test_a_certificate_for_another_name_is_not_trusted(cellshare, connect):
    connect(server={"tls-server-name": "another.invalid"}, wait=False)
    assert_stays_out(cellshare, "check that the CA signed the server's certificate")


def test_a_missing_kubeconfig_is_an_error_that_names_it(cellshare, tmp_path):
    cellshare.kubeconfig = tmp_path / "absent"
    cellshare.restart(wait=False)
    assert cellshare.wait_exit() == 1
    assert str(tmp_path / "absent") in cellshare.log()


def test_an_api_server_at_an_ipv6_address_is_reached_and_verified(cluster, connect, tmp_path):
    pair = cluster.authority.server("ipv6", "::1")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pair.certificate, pair.key)
    with socket.create_server(("::1", 0), family=socket.AF_INET6) as listener:
        listener.settimeout(30)
        port = listener.getsockname()[1]
        connect(server={"server": f"https://[::1]:{port}"}, wait=False)
        with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
            # Several kinds of object are listed at once, and any may come first.
            assert connection.recv(4096).startswith((b"GET /api/v1/", b"GET /apis/"))
