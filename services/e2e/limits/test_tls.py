"""The port and its clients speak TLS, and nothing listens beyond loopback in the clear unasked."""

import socket
import ssl
import subprocess

import httpx2
from certificates import flags, issue, serve
from gateway_node import GatewayNode
from harness import eventually
from mcp_peers import behind


def test_rest_grpc_and_the_command_line_share_one_tls_port(deedlog):
    authority = issue(deedlog.config.parent)
    stranger = issue(deedlog.root / "other")
    deedlog.configure(tls={"cert": "cert.pem", "key": "key.pem"})
    url = serve(deedlog)
    key = deedlog.key("root", "admin")

    trust = ssl.create_default_context(cafile=authority)
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    assert httpx2.get(
        f"{url}/api/v1/activity", headers={"X-API-Key": key}, verify=trust, trust_env=False
    ).is_success
    grpcurl = [
        "grpcurl",
        "-cacert",
        authority,
        "-H",
        f"x-api-key: {key}",
        url.removeprefix("https://"),
        "list",
    ]
    assert "deedlog.v1.Ledger" in subprocess.check_output(grpcurl, text=True)

    env = {"DEEDLOG_KEY": key}
    assert deedlog.json("status", "--url", url, "--ca", authority, env=env)["size"] == 1
    deedlog.run("status", "--url", url, env={**env, "SSL_CERT_FILE": str(authority)})
    for trusted in ([], ["--ca", stranger]):
        assert "certificate" in deedlog.run("status", "--url", url, *trusted, env=env, status=3).stderr
    deedlog.run("status", "--url", url.replace("https:", "http:"), env=env, status=3)


def test_a_gateway_node_has_tls_on_both_sides(deedlog):
    behind(deedlog)
    authority = issue(deedlog.root)
    # As Windows saves it.
    authority.write_text(authority.read_text(), encoding="utf-16", newline="\r\n")
    url = serve(deedlog, *flags(deedlog.root))
    gateway = GatewayNode(
        deedlog, [url], deedlog.key("edge", "gateway"), "--ca", authority, *flags(deedlog.root)
    )
    assert gateway.url.startswith("https://")
    env = {"DEEDLOG_KEY": deedlog.key("ana", "agent"), "DEEDLOG_CA": str(authority)}
    deedlog.run("call", "tool-read", "fx:echo", "--url", gateway.url, env=env)
    assert [row["status"] for row in deedlog.rows()] == ["success"]


def test_a_renewed_certificate_is_taken_up_without_a_restart(deedlog):
    old = issue(deedlog.root, "old")
    url = serve(deedlog, *flags(deedlog.root))
    env = {"DEEDLOG_KEY": deedlog.key("root", "admin")}
    deedlog.run("status", "--url", url, "--ca", old, env=env)
    new = issue(deedlog.root, "new")
    eventually(lambda: deedlog.run("status", "--url", url, "--ca", new, env=env, status=None).returncode == 0)


def test_files_that_are_no_certificate_and_key_are_refused_by_name(deedlog):
    ours = deedlog.root
    other = deedlog.root / "other"
    issue(ours), issue(other)
    (ours / "cert.der").write_bytes(ssl.PEM_cert_to_DER_cert((ours / "cert.pem").read_text()))
    for cert, key, says in [
        (ours / "none.pem", ours / "key.pem", "none.pem: No such file"),
        (ours / "cert.der", ours / "key.pem", "cert.der: it is not PEM"),
        (ours / "key.pem", ours / "cert.pem", "must be a certificate and its"),
        (ours / "cert.pem", other / "key.pem", "must be a certificate and its"),
    ]:
        command = ["serve", "--listen", "127.0.0.1:0", "--tls-cert", cert, "--tls-key", key]
        assert says in deedlog.run(*command, status=2).stderr


def test_plain_text_beyond_loopback_is_refused(deedlog):
    # The port is held on loopback, so that even without the refusal nothing could listen beyond it.
    with socket.create_server(("127.0.0.1", 0)) as held:
        port = held.getsockname()[1]
        for command in (["serve"], ["gateway", "--url", f"http://127.0.0.1:{port}"]):
            refusal = deedlog.run(*command, "--listen", f"0.0.0.0:{port}", env={"DEEDLOG_KEY": "k"}, status=2)
            assert "--tls-cert" in refusal.stderr and "--allow-plaintext" in refusal.stderr
