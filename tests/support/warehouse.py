"""A slow dependency: a service on loopback that takes its time over each line."""

import contextlib
import socketserver
import threading
import time

DELAY_S = 0.05


class Clerk(socketserver.StreamRequestHandler):
    def handle(self):
        self.rfile.readline()
        time.sleep(DELAY_S)
        self.wfile.write(b"plenty\n")


@contextlib.contextmanager
def warehouse():
    """Gives its port."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Clerk) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server.server_address[1]
        server.shutdown()
