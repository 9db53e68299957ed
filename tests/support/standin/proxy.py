"""An HTTP proxy that opens CONNECT tunnels, and only to a stand-in's own ports."""

import base64
import contextlib
import select
import socket
import socketserver
import threading


class _Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        head = list(iter(lambda: self.rfile.readline().decode().strip(), ""))
        self.server.heads.append(head)
        port = int(head[0].split()[1].rpartition(":")[2])
        if self.server.authorization and f"Proxy-Authorization: {self.server.authorization}" not in head:
            self.wfile.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
        elif port in self.server.ports:
            self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            with socket.create_connection(("127.0.0.1", port)) as server, contextlib.suppress(ConnectionError):
                self.relay({server: self.connection, self.connection: server})

    @staticmethod
    def relay(other_end):
        while True:
            for source in select.select(other_end, [], [])[0]:
                if not (data := source.recv(1 << 16)):
                    return
                other_end[source].sendall(data)


class TunnelProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, github, login=None):
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.ports = {github.api.server_port, github.storage.server.server_port}
        self.authorization = login and "Basic " + base64.b64encode(login.encode()).decode()
        self.address = f"127.0.0.1:{self.server_address[1]}"
        # The lines of each request that it saw.
        self.heads = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
