"""Starts processes that end with their test class, and talks MCP to Sluice."""

import json
import os
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

SLUICE = os.environ["SLUICE"]
TOOLS = Path(os.environ["TOOLS"])

# Everything here is on loopback.
os.environ["no_proxy"] = os.environ["NO_PROXY"] = "127.0.0.1"


def eventually(what, look):
    """Gives the first result of `look` that is true."""
    deadline = time.monotonic() + 30
    while not (found := look()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return found


class Case(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.home = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.environment = {"PATH": os.environ["PATH"], "HOME": str(cls.home)}

    @classmethod
    def start(cls, *command, variables=None, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, **options}
        environment = {**cls.environment, **(variables or {})}
        process = cls.enterClassContext(subprocess.Popen(command, env=environment, cwd=cls.home, **options))
        cls.addClassCleanup(process.kill)
        return process

    @classmethod
    def serve(cls, settings):
        file = cls.home / "settings.json"
        file.write_text(json.dumps({"Cratis": {"Chronicle": {"Mcp": settings}}}))
        cls.server = cls.start(SLUICE, "--config", file, "--log", "warn")
        client = {"name": "checks", "version": "1"}
        cls.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        cls.send({"method": "notifications/initialized"})

    @classmethod
    def send(cls, message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=cls.server.stdin, flush=True)

    @classmethod
    def request(cls, method, params):
        cls.send({"id": 1, "method": method, "params": params})
        return json.loads(cls.server.stdout.readline())["result"]

    @classmethod
    def call(cls, tool, **arguments):
        return cls.request("tools/call", {"name": tool, "arguments": arguments})["structuredContent"]
