"""An RFC 3161 authority on loopback, whose tokens `openssl ts` makes."""

import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer

from serving import Serving

CONFIG = """
[tsa]
default_tsa = own
[own]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
signer_digest = {digest}
default_policy = 1.2.3.4.1
digests = sha256
clock_precision_digits = {digits}
ess_cert_id_alg = sha256
[stamping]
extendedKeyUsage = critical, timeStamping
basicConstraints = CA:FALSE
"""
KEYS = {"rsa": ["rsa:2048"], "ec": ["ec", "-pkeyopt", "ec_paramgen_curve:P-384"]}


class Authority(Serving):
    """Use it in `with`. `change` may alter each reply."""

    def __init__(self, folder, key="rsa", digest="sha256", digits=0):
        folder.mkdir()
        self.folder = folder
        self.ca = folder / "ca.pem"
        self.change = lambda reply: reply
        (folder / "tsa.cnf").write_text(CONFIG.format(digest=digest, digits=digits))
        new_key = ["-newkey", *KEYS[key], "-nodes"]
        self.openssl("req", "-x509", *new_key, "-subj", "/CN=root", "-keyout", "ca.key", "-out", "ca.pem")
        request = self.openssl("req", *new_key, "-subj", "/CN=stamps", "-keyout", "signer.key")
        signing = ["-CA", "ca.pem", "-CAkey", "ca.key", "-extfile", "tsa.cnf", "-extensions", "stamping"]
        self.openssl("x509", "-req", *signing, "-out", "signer.pem", stdin=request)
        authority = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                assert self.headers["Content-Type"] == "application/timestamp-query"
                (folder / "query").write_bytes(self.rfile.read(int(self.headers["Content-Length"])))
                reply = authority.change(
                    authority.openssl("ts", "-reply", "-config", "tsa.cnf", "-queryfile", "query")
                )
                self.send_response(200)
                self.send_header("Content-Length", str(len(reply)))
                self.end_headers()
                self.wfile.write(reply)

            def log_message(self, *_):
                pass

        self.server = HTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}/stamp"

    def openssl(self, *args, stdin=b""):
        done = subprocess.run(["openssl", *args], cwd=self.folder, input=stdin, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout
