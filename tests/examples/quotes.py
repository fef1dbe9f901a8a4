"""Runs riffle-quotes on loopback while its heap moves everything. usage: quotes.py PROGRAM"""

import os
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

CLIENTS = 6
WRITES = 300


class Client:
    def __init__(self, port: int) -> None:
        self.stream = socket.create_connection(("127.0.0.1", port), timeout=60).makefile("rw")

    def ask(self, line: str) -> str:
        print(line, file=self.stream, flush=True)
        return self.stream.readline().strip()


def trade(port: int, name: str) -> None:
    """What a held snapshot shows never changes, though only a coroutine's local keeps it."""
    writer, reader = Client(port), Client(port)
    writer.ask(f"set {name}0 -1")
    assert reader.ask("hold") == "ok"
    held = reader.ask(f"list {name}")
    assert held.endswith(f" {name}0=-1"), held
    for price in range(WRITES):
        writer.ask(f"set {name}{price % 10} {price}")
        assert f" {name}{price % 10}={price}" in writer.ask(f"list {name}")
        assert reader.ask(f"list {name}") == held
    assert reader.ask("follow") == "ok"
    assert reader.ask(f"list {name}").endswith(f" {name}9={WRITES - 1}")


def main() -> None:
    with tempfile.NamedTemporaryFile("r") as log:
        flags = {"RIFFLE_HEURISTICS": "aggressive", "RIFFLE_MAX_HEAP": "32m",
                 "RIFFLE_LOG": log.name}
        with subprocess.Popen([sys.argv[1], "0"], stdout=subprocess.PIPE, text=True,
                              env=os.environ | flags) as server:
            try:
                assert server.stdout
                port = int(server.stdout.readline().rpartition(":")[2])
                with ThreadPoolExecutor(CLIENTS) as pool:
                    list(pool.map(trade, [port] * CLIENTS, "abcdef"))
                lingering = Client(port)
                assert lingering.ask("list z") == f"version {CLIENTS * (WRITES + 1)}"
                assert lingering.ask("set a 1x").startswith("error")
            finally:
                server.terminate()
        assert server.returncode == 0, server.returncode
        assert "Concurrent evacuation" in log.read()


if __name__ == "__main__":
    main()
