"""The trace tools, against a real Jaeger."""

import json
import socket
import subprocess
import time
import urllib.request
from contextlib import ExitStack

from harness import SLUICE, TOOLS, Case, eventually

# By default each of these listens on every interface.
LISTENERS = [
    "admin.http.host-port",
    "collector.grpc-server.host-port",
    "collector.http-server.host-port",
    "collector.zipkin.host-port",
    "http-server.host-port",
    "processor.jaeger-binary.server-host-port",
    "processor.jaeger-compact.server-host-port",
    "processor.zipkin-compact.server-host-port",
    "query.grpc-server.host-port",
    "query.http-server.host-port",
]
BEGINNING = int(time.time() - 600) * 1_000_000


def unused_addresses():
    with ExitStack() as held:
        ports = [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in LISTENERS]
        return {flag: f"127.0.0.1:{port}" for flag, port in zip(LISTENERS, ports)}


def span(trace, number, parent, service, name, start_ms, duration_ms, **tags):
    return {
        "traceId": f"{trace:032x}",
        "id": f"{number:016x}",
        **({"parentId": f"{parent:016x}"} if parent else {}),
        "name": name,
        "localEndpoint": {"serviceName": service},
        "timestamp": BEGINNING + trace * 1_000_000 + start_ms * 1000,
        "duration": duration_ms * 1000,
        "tags": tags,
    }


SPANS = [
    span(1, 1, None, "till", "sell", 0, 900, error="true"),
    span(1, 2, 1, "stock", "reserve", 10, 700),
    span(1, 3, 1, "bank", "charge", 750, 100, error="card declined", api_key="MARKED"),
    *[span(trace, 1, None, "till", "browse", 0, 20, aisle=str(trace)) for trace in range(2, 9)],
]


class Jaeger(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        at = unused_addresses()
        flags = [f"--{flag}={address}" for flag, address in at.items()]
        flags.append(f"--reporter.grpc.host-port={at['collector.grpc-server.host-port']}")
        # Otherwise it sends traces of itself to a default port.
        untraced = {"JAEGER_DISABLED": "true"}
        cls.start(TOOLS / "jaeger/bin/jaeger-all-in-one", *flags, variables=untraced, stderr=subprocess.DEVNULL)
        cls.serve({"Traces": {"Address": f"http://{at['query.grpc-server.host-port']}"}})
        eventually("Jaeger", lambda: cls.call("check_trace_provider_health")["healthy"])
        url = f"http://{at['collector.zipkin.host-port']}/api/v2/spans"
        request = urllib.request.Request(url, json.dumps(SPANS).encode(), {"Content-Type": "application/json"})
        urllib.request.urlopen(request).close()

        def stored():
            found = cls.call("query_recent_traces", serviceName="till").get("items", [])
            return sum(item["spanCount"] for item in found)

        eventually("the spans", lambda: stored() == len(SPANS))

    def found(self, **filters):
        answer = self.call("query_recent_traces", serviceName="till", **filters)
        return [int(item["traceId"], 16) for item in answer["items"]], answer.get("nextCursor")

    def test_a_trace_has_its_cause_and_its_slowest_path_first(self):
        trace = self.call("get_trace", traceId="1", serviceName="bank")
        self.assertEqual([error["operation"] for error in trace["errors"]], ["charge", "sell"])
        self.assertEqual(trace["errors"][0]["error"], "card declined")
        path = [(step["service"], step["selfMs"]) for step in trace["slowestPath"]]
        self.assertEqual(path, [("till", 100), ("stock", 700)])
        self.assertEqual([child["startMs"] for child in trace["tree"][0]["children"]], [750, 10])
        self.assertNotIn("MARKED", str(trace))

    def test_each_filter_is_applied(self):
        self.assertEqual(self.found(errorsOnly=True), ([1], None))
        self.assertEqual(self.found(operation="sell"), ([1], None))
        self.assertEqual(self.found(minDurationMs=21), ([1], None))
        self.assertEqual(self.found(attributes={"aisle": "4"}), ([4], None))
        self.assertEqual(self.found(lookbackMinutes=1), ([], None))

    def test_pages_go_from_the_newest(self):
        first, cursor = self.found(limit=5)
        self.assertEqual((first, self.found(limit=5, cursor=cursor)), ([8, 7, 6, 5, 4], ([3, 2, 1], None)))

    def test_an_unknown_name_is_not_an_empty_list(self):
        self.assertEqual(self.call("get_trace", traceId="ff")["error"]["code"], "not_found")
        self.assertEqual(self.call("query_recent_traces", serviceName="til")["error"]["nearest"][0], "till")
        misspelt = self.call("query_recent_traces", serviceName="till", operation="sel")
        self.assertEqual(misspelt["error"]["nearest"][0], "sell")

    def test_the_doctor_finds_it(self):
        command = [SLUICE, "doctor", "--config", self.home / "settings.json"]
        report = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        self.assertIn("knows 3 services", report.stdout)
