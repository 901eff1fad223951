"""Proxies between processes, whose links can be cut in either direction.

A cut link holds what is sent and delivers it when it is mended, as TCP does."""

import contextlib
import socket
import threading


class Proxy:
    def __init__(self, port, network):
        self.port = port
        self.network = network
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.there = threading.Event()
        self.back = threading.Event()
        self.mend()
        threading.Thread(target=self.accept, daemon=True).start()

    def mend(self):
        self.there.set()
        self.back.set()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.carry, args=[self.listener.accept()[0]], daemon=True).start()

    def carry(self, near):
        self.there.wait()
        with near, contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as far:
            back = threading.Thread(target=self.pump, args=[far, near, self.back], daemon=True)
            back.start()
            self.pump(near, far, self.there)
            back.join()

    def pump(self, source, sink, is_open):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 18):
                is_open.wait()
                sink.sendall(self.network.rewrite(data))
        is_open.wait()
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)


class Network:
    """Its ends are known by any names."""

    def __init__(self):
        # A test may replace it, to change or delay what passes.
        self.rewrite = lambda data: data
        self.proxies = {}
        # Brokers tell each other of this address, where nothing listens, and so keep to the proxies.
        self.nowhere = socket.socket()
        self.nowhere.bind(("127.0.0.1", 0))
        self.dead_address = f"127.0.0.1:{self.nowhere.getsockname()[1]}"

    def link(self, source, target, url):
        """The URL at which `source` reaches `target`, which listens at `url`."""
        scheme, address = url.split("://")
        proxy = self.proxies[source, target] = Proxy(int(address.rsplit(":", 1)[1]), self)
        return f"{scheme}://{proxy.address}"

    def hold(self, sources, targets):
        """Nothing gets from any of `sources` to any of `targets`."""
        for (caller, called), proxy in self.proxies.items():
            if caller in sources and called in targets:
                proxy.there.clear()
            if called in sources and caller in targets:
                proxy.back.clear()

    def cut(self, these, those):
        self.hold(these, those)
        self.hold(those, these)

    def mend(self):
        for proxy in self.proxies.values():
            proxy.mend()

    def close(self):
        self.mend()
        self.nowhere.close()
        for proxy in self.proxies.values():
            proxy.listener.shutdown(socket.SHUT_RDWR)
            proxy.listener.close()
