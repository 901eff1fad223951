"""Raw connections that say too little, and what a process has used."""

import re
import socket
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

H2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
SIGN_IN = b"POST /api/v1/sign-in HTTP/1.1\r\nHost: localhost\r\nContent-Length: 60000\r\n\r\n"


def h2_post(path, stream=1):
    """The headers of an HTTP/2 request whose body is still to come."""
    fields = {":method": "POST", ":scheme": "http", ":authority": "localhost", ":path": path}
    block = b"".join(b"\0%c%s%c%s" % (len(k), k.encode(), len(v), v.encode()) for k, v in fields.items())
    return len(block).to_bytes(3) + bytes([1, 4]) + stream.to_bytes(4) + block


# What a connection without a key sends before it falls silent.
OPENINGS = [
    b"",
    b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nX-Half",
    b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n",
    SIGN_IN + b'{"code":',
    H2_PREFACE[:10],
    H2_PREFACE,
    H2_PREFACE + h2_post("/api/v1/sign-in")[:20],
    H2_PREFACE + h2_post("/api/v1/sign-in"),
]


def connect(address, opening=b""):
    """To a URL's port, or to the Unix socket at a path."""
    if isinstance(address, Path):
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(str(address))
        connection.settimeout(60)
    else:
        parts = urlsplit(address)
        connection = socket.create_connection((parts.hostname, parts.port), timeout=60)
    with suppress(ConnectionError):
        connection.sendall(opening)
    return connection


@contextmanager
def crowd(address, count, openings=OPENINGS):
    with ExitStack() as stack:
        yield [stack.enter_context(connect(address, openings[n % len(openings)])) for n in range(count)]


def is_all_read(connections):
    """Whether the server has read all that was sent on those that it keeps open."""
    ports = {f":{connection.getsockname()[1]:04X}" for connection in connections}
    sockets = [line.split()[1:5] for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    established = [(near, far, queues) for near, far, state, queues in sockets if state == "01"]
    unsent = [queues[:8] for near, _, queues in established if near[-5:] in ports]
    unread = [queues[-8:] for _, far, queues in established if far[-5:] in ports]
    return not any(int(size, 16) for size in unsent + unread)


def wait_for_close(connection):
    with suppress(ConnectionError):
        while connection.recv(65536):
            pass


def is_open(connection):
    connection.setblocking(False)
    try:
        wait_for_close(connection)
    except BlockingIOError:
        return True
    return False


def request_head(method, path, key, **headers):
    lines = [f"{method} {path} HTTP/1.1", "Host: localhost", f"X-API-Key: {key}"]
    lines += [f"{name.replace('_', '-')}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode()


def status_of(connection):
    return int(connection.recv(65536).split()[1])


def open_files(process):
    return len(list(Path(f"/proc/{process.pid}/fd").iterdir()))


def peak_bytes(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024
