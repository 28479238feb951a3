"""A network between a client and a server, which a test can watch, cut and lead elsewhere."""

import socket
import threading
from contextlib import suppress


class Relay:
    """Listens on loopback, and forwards to the Unix socket of `cluster`, which can be changed."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.sent = bytearray()  # all that clients have sent
        self.connections = 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self._cuts = 0
        self._is_cut = False
        self.variables = {"PGHOST": "127.0.0.1", "PGPORT": str(self._listener.getsockname()[1])}
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in [self._listener, *self._sockets]:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def cut(self):
        """Nothing passes any more, not even that one side has closed."""
        self._is_cut = True
        self._cuts += 1

    def mend(self):
        """New connections work. Those that there are stay silent."""
        self._cuts += 1
        self._is_cut = False

    def _accept(self):
        with suppress(OSError):
            while True:
                self._join(self._listener.accept()[0])

    def _join(self, client):
        server = socket.socket(socket.AF_UNIX)
        self._sockets += [client, server]
        self.connections += 1
        cuts = self._cuts
        if self._is_cut:
            return
        try:
            server.connect(f"{self.cluster.host}/.s.PGSQL.{self.cluster.port}")
        except OSError:
            client.close()
            return
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        for route in (client, server, cuts, self.sent), (server, client, cuts, None):
            threading.Thread(target=self._forward, args=route, daemon=True).start()

    def _forward(self, source, target, cuts, record):
        with suppress(OSError):
            while (data := source.recv(65536)) and cuts == self._cuts:
                if record is not None:
                    record.extend(data)
                target.sendall(data)
        if cuts == self._cuts:
            with suppress(OSError):
                target.shutdown(socket.SHUT_RDWR)
