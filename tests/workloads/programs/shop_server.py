"""A threaded web server beside idle threads, with one planted cause of delay. It reports when its threads had work.

shop_server.py dependency PORT   each request asks a slow service on that port
shop_server.py gil               each request computes, so the threads compete for the GIL
shop_server.py backend           is that slow service
shop_server.py clients PORT N    makes N requests from each of several threads

A server prints its port. After a line on stdin it prints its record."""

import http.client
import http.server
import json
import queue
import socket
import socketserver
import sys
import threading
import time

CLIENTS = 4
BACKEND_DELAY_S = 0.03
THINK_S = 0.02
SPARE_THREADS = 5
record = {}


def fetch_cart(port):
    with socket.create_connection(("127.0.0.1", port)) as backend:
        backend.sendall(b"cart\n")
        return backend.recv(100)


def price_cart():
    return str(sum(number * number for number in range(400_000))).encode()


class Shop(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        start, cpu_start = time.monotonic(), time.thread_time()
        body = fetch_cart(int(sys.argv[2])) if sys.argv[1] == "dependency" else price_cart()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        self.own["stalled_us"] += (time.monotonic() - start - (time.thread_time() - cpu_start)) * 1e6

    def handle(self):
        self.own = record[threading.get_native_id()] = {"tid": threading.get_native_id(), "stalled_us": 0}
        start, cpu_start = time.monotonic(), time.thread_time()
        super().handle()
        self.own["off_cpu_us"] = (time.monotonic() - start - (time.thread_time() - cpu_start)) * 1e6

    def log_message(self, *_):
        pass


class Backend(socketserver.StreamRequestHandler):
    def handle(self):
        self.rfile.readline()
        time.sleep(BACKEND_DELAY_S)
        self.wfile.write(b"3 apples\n")


def send_mail(outbox):
    while True:
        print(outbox.get())


def sweep():
    while True:
        time.sleep(0.2)


def serve(server):
    outbox = queue.Queue()
    for _ in range(SPARE_THREADS):
        threading.Thread(target=send_mail, args=[outbox], daemon=True).start()
    threading.Thread(target=sweep, daemon=True).start()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_address[1], flush=True)
    sys.stdin.readline()
    while any("off_cpu_us" not in own for own in record.values()):
        time.sleep(0.01)
    print(json.dumps(list(record.values())), flush=True)
    sys.stdin.readline()


def visit(port, requests):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    for _ in range(requests):
        connection.request("GET", "/")
        connection.getresponse().read()
        time.sleep(THINK_S)
    connection.close()


if sys.argv[1] == "clients":
    for _ in range(CLIENTS):
        threading.Thread(target=visit, args=[int(sys.argv[2]), int(sys.argv[3])]).start()
elif sys.argv[1] == "backend":
    serve(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Backend))
else:
    serve(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Shop))
