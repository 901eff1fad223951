"""Each way to sign in to a broker, and TLS."""

import base64
import binascii
import json
import os
import socket
import subprocess
import time
from contextlib import ExitStack

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from harness import ROOT, eventually, notes
from nats_broker import SERVERS, Broker

PASSWORD = "p@ss w:rd"


@pytest.fixture
def guarded(deedlog):
    """Starts a broker with this config. The node's config goes beside the files that it names."""
    started = []

    def start(config):
        (path := deedlog.root / "nats.conf").write_text(config)
        started.append(Broker(deedlog.root, "--config", path))
        return started[0].url.replace("tls:", "nats:")

    deedlog.config.parent.mkdir(parents=True)
    yield start
    for broker in started:
        broker.process.kill()
        broker.process.wait()


def write(deedlog, name, text):
    (deedlog.config.parent / name).write_text(text)
    return name


def serve(deedlog, **settings):
    deedlog.run("stop", status=None)
    deedlog.configure(nats=settings)
    deedlog.serve()
    deedlog.append(notes(1))


def relays(deedlog):
    return eventually(lambda: (status := deedlog.json("status"))["nats"]["seq"] == status["size"])


def problem(deedlog):
    return eventually(lambda: (said := deedlog.json("status")["nats"]["problem"]) != "connecting" and said)


class NKey:
    """An Ed25519 key in NATS's encoding. `kind` is its first letter."""

    def __init__(self, kind):
        self.key = Ed25519PrivateKey.generate()
        prefix = (ord(kind) - ord("A")) << 3
        self.public = self.encode(bytes([prefix]) + self.key.public_key().public_bytes_raw())
        self.seed = self.encode(
            bytes([18 << 3 | prefix >> 5, (prefix & 31) << 3]) + self.key.private_bytes_raw()
        )

    @staticmethod
    def encode(data):
        return base64.b32encode(data + binascii.crc_hqx(data, 0).to_bytes(2, "little")).decode().rstrip("=")

    def issue(self, subject, **claims):
        def part(data):
            return base64.urlsafe_b64encode(data).decode().rstrip("=")

        body = {
            "iss": self.public,
            "sub": subject.public,
            "iat": int(time.time()),
            "nats": {"version": 2, **claims},
        }
        signed = ".".join(
            part(json.dumps(each).encode()) for each in ({"typ": "JWT", "alg": "ed25519-nkey"}, body)
        )
        return f"{signed}.{part(self.key.sign(signed.encode()))}"


def test_a_wrong_password_is_named_and_mended_under_the_running_node(deedlog, guarded, capfd):
    url = guarded(f'authorization {{ user: member, password: "{PASSWORD}" }}')
    serve(deedlog, url=url, user="member", password_file=write(deedlog, "password", "not-the-password"))
    assert "authorization" in problem(deedlog)
    write(deedlog, "password", f"\ufeff{PASSWORD}\r\n")
    assert relays(deedlog)
    serve(deedlog, url=url.replace("//", "//member:p%40ss%20w%3Ard@"))
    assert relays(deedlog)
    said = capfd.readouterr().err + deedlog.run("status").stdout
    assert not any(secret in said for secret in (PASSWORD, "not-the-password", "p%40ss"))


def test_a_token(deedlog, guarded):
    serve(
        deedlog,
        url=guarded("authorization { token: t0ken }"),
        password_file=write(deedlog, "token", "t0ken\n"),
    )
    assert relays(deedlog)


def test_an_nkey(deedlog, guarded):
    user = NKey("U")
    url = guarded(f"authorization {{ users: [{{ nkey: {user.public} }}] }}")
    serve(deedlog, url=url, nkey_file=write(deedlog, "seed", f"{user.seed}\n"))
    assert relays(deedlog)


def test_a_credentials_file(deedlog, guarded):
    operator, system, account, user = map(NKey, "OAAU")
    unlimited = dict.fromkeys(["subs", "data", "payload"], -1)
    limits = unlimited | dict.fromkeys(["conn", "disk_storage", "mem_storage", "streams", "consumer"], -1)
    accounts = {
        system.public: operator.issue(system, type="account", limits=unlimited),
        account.public: operator.issue(account, type="account", limits=limits),
    }
    config = {"operator": operator.issue(operator, type="operator"), "system_account": system.public}
    url = guarded(json.dumps({**config, "resolver": "MEMORY", "resolver_preload": accounts}, indent=1))
    blocks = {"NATS USER JWT": account.issue(user, type="user", **unlimited), "USER NKEY SEED": user.seed}
    creds = "".join(
        f"-----BEGIN {name}-----\n{text}\n------END {name}------\n\n" for name, text in blocks.items()
    )
    serve(deedlog, url=url, credentials_file=write(deedlog, "member.creds", creds))
    assert relays(deedlog)


@pytest.fixture
def files(deedlog):
    """The `tls` setting, for a peer on loopback. Beside its files lies another authority's stranger.pem."""
    deedlog.config.parent.mkdir(parents=True, exist_ok=True)

    def certify(name, *flags):
        command = [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-nodes",
        ]
        command += ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *flags]
        subprocess.run(command, cwd=deedlog.config.parent, check=True, capture_output=True)

    certify("ca")
    certify("stranger")
    leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    certify("peer", "-CA", "ca.pem", "-CAkey", "ca.key", *leaf)
    return {"ca_file": "ca.pem", "cert_file": "peer.pem", "key_file": "peer.key"}


def test_tls_checks_the_broker_and_shows_the_nodes_certificate(deedlog, guarded, files):
    whole_paths = {key: str(deedlog.config.parent / name) for key, name in files.items()}
    url = guarded(json.dumps({"tls": {**whole_paths, "verify": True}}, indent=1))
    serve(deedlog, url=url, tls=files | {"ca_file": "stranger.pem"})
    assert "certificate" in problem(deedlog)
    serve(deedlog, url=url, tls=files)
    assert relays(deedlog)


def test_three_brokers_of_the_shipped_tls_config_keep_a_copy_each(deedlog, files):
    with ExitStack() as held:
        ports = [
            held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(6)
        ]
    shared = {key.upper(): str(deedlog.config.parent / name) for key, name in files.items()}
    shared |= {f"{user}_PASSWORD": "secret" for user in ("ROUTE", "MEMBER", "DASHBOARD", "EXAMPLE")}
    shared["ROUTES"] = [f"nats://route:secret@127.0.0.1:{port}" for port in ports[3:]]
    for n in range(3):
        own = {"NAME": f"n{n}", "STORE_DIR": str(deedlog.root / f"n{n}")}
        own |= {"LISTEN": f"127.0.0.1:{ports[n]}", "ROUTE_LISTEN": f"127.0.0.1:{ports[n + 3]}"}
        env = {f"NATS_{name}": json.dumps(value) for name, value in (shared | own).items()}
        command = [SERVERS["new"], "--config", ROOT / "deploy/nats/server-tls.conf"]
        deedlog.processes.append(subprocess.Popen(command, env=os.environ | env))
    url = ",".join(f"nats://127.0.0.1:{port}" for port in ports[:3])
    password_file = write(deedlog, "password", "secret")
    serve(deedlog, url=url, user="member", password_file=password_file, tls={"ca_file": "ca.pem"})
    assert relays(deedlog)
    eventually(lambda: len(list(deedlog.root.glob("n?/jetstream/DEEDLOG/streams/DEEDLOG_MAIN"))) == 3)


def test_nothing_goes_in_the_clear_where_tls_was_asked_for(deedlog, broker):
    serve(deedlog, url=broker.url, tls={})
    assert problem(deedlog)
    assert broker.ask(lambda jetstream: jetstream.streams_info()) == []


def test_a_setting_that_cannot_work_stops_serve_by_name(deedlog, broker):
    for settings, said in [
        ({"user": "member"}, "nats.password_file"),
        ({"user": "member", "password_file": "absent"}, f"nats.password_file {deedlog.config.parent}/absent"),
        ({"credentials_file": "deedlog.json"}, "nats.credentials_file"),
        ({"tls": {"cert_file": "deedlog.json"}}, "both cert_file and key_file"),
        ({"replicas": 0}, "replicas"),
    ]:
        deedlog.configure(nats={"url": broker.url, **settings})
        assert said in deedlog.run("serve", "--listen", "127.0.0.1:0", status=2).stderr
