"""The hub, driven by clients that others wrote."""

import json
import logging
import subprocess
import time
import uuid
from datetime import datetime, timedelta, timezone
from pathlib import Path

from harness import SLUICE, TOOLS, Case, eventually
from opentelemetry._logs import SeverityNumber
from opentelemetry._opamp.agent import OpAMPAgent
from opentelemetry._opamp.callbacks import OpAMPCallbacks
from opentelemetry._opamp.client import OpAMPClient
from opentelemetry._opamp.proto import opamp_pb2 as opamp
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, StatusCode
from websockets.sync.client import connect

# The clients complain while the hub is being restarted.
logging.disable(logging.ERROR)


def config(timeout):
    return json.dumps({"processors": {"batch": {"timeout": timeout}}})


class Applier(OpAMPCallbacks):
    def __init__(self):
        self.offers = []

    def on_message(self, agent, client, message):
        if message.remote_config is None:
            return
        body = message.remote_config.config.config_map[""].body.decode()
        self.offers.append(body)
        client.update_effective_config({"agent.json": json.loads(body)}, "application/json")
        applied = opamp.RemoteConfigStatuses_APPLIED
        status = client.update_remote_config_status(message.remote_config.config_hash, applied)
        agent.send(client.build_remote_config_status_response_message(status))


class Hub(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()

        def token(*arguments):
            command = [SLUICE, "hub", "token", "new", "--json", *arguments]
            return json.loads(subprocess.check_output(command, env=cls.environment))["token"]

        cls.token = token("lab", "--collector", "lab")
        cls.headers = {"Authorization": f"Bearer {cls.token}"}
        cls.start_hub("127.0.0.1:0")
        changes = ["fleet_push_config", "fleet_rollback_config", "fleet_restart_agent"]
        grant = {"Principal": "ci", "EventStore": "fleet", "Namespace": "lab", "Operations": changes}
        cls.serve({
            "Profile": "Mutation",
            "Fleet": {"Address": cls.address, "Token": token("ci", "--change"), "AutoApprove": True},
            "Limits": {"ReadsPerMinute": 10_000},
            "Authorization": {
                "Principal": "ci",
                "ExpiresAt": (datetime.now(timezone.utc) + timedelta(hours=1)).isoformat(),
                "Grants": [{**grant, "Targets": ["*"], "Approval": "None"}],
            },
        })

    @classmethod
    def start_hub(cls, listen):
        cls.hub = cls.start(SLUICE, "hub", "--json", "--log", "warn", "--listen", listen, "--watch", "1s")
        cls.address = json.loads(cls.hub.stdout.readline())["address"]

    def restart_hub(self):
        self.hub.kill()
        self.hub.wait()
        self.start_hub(self.address.removeprefix("http://"))

    def agent(self, name, **expected):
        def look():
            found = self.call("fleet_get_agent", instanceId=name)
            return all(found.get(key) == value for key, value in expected.items()) and found

        return eventually(f"{name} to have {expected}", look)

    def roll_out(self, tool, name, **arguments):
        answer = self.call(tool, environment="lab", selector={"service.name": name}, **arguments)
        self.assertIn(answer.get("outcome"), ["accepted", "changed"], answer)
        revision = answer["after"]["revision"]
        eventually("success", lambda: self.call("config_history_get", revision=revision)["state"] == "succeeded")

    def test_the_python_client(self):
        applier = Applier()
        client = OpAMPClient(
            endpoint=f"{self.address}/v1/opamp",
            headers=self.headers,
            agent_identifying_attributes={"service.name": "python-agent", "service.version": "1.2.3"},
        )
        agent = OpAMPAgent(interval=0.3, callbacks=applier, client=client)
        agent.start()
        self.addCleanup(agent.stop)
        self.agent("python-agent", status="unknown", environment="lab", version="1.2.3")

        for timeout in ["2s", "3s"]:
            self.roll_out("fleet_push_config", "python-agent", config=config(timeout))
        self.roll_out("fleet_rollback_config", "python-agent")
        effective = [{"name": "agent.json", "text": "processors:\n  batch:\n    timeout: 2s\n"}]
        self.agent("python-agent", effectiveConfig=effective)

        self.restart_hub()
        self.agent("python-agent", configState="applied", effectiveConfig=effective)
        agent.stop()
        self.agent("python-agent", status="stopped")
        self.assertEqual(applier.offers, [config("2s"), config("3s"), config("2s")])

    def test_the_node_client(self):
        script = Path(__file__).with_name("node_agent.mjs")
        process = self.start("node", script, TOOLS, f"{self.address}/v1/opamp", self.token)
        found = self.agent("node-agent", status="unknown", effectiveConfig=None)
        refusal = self.call("fleet_restart_agent", environment="lab", instanceIds=[found["id"]])
        self.assertIn("takes no restart command", refusal["error"]["message"])

        self.roll_out("fleet_push_config", "node-agent", config=config("2s"))
        self.restart_hub()
        self.agent("node-agent", configState="applied")
        process.kill()
        self.assertEqual([json.loads(line) for line in process.stdout], [config("2s")])

    def test_a_websocket_with_the_protocols_own_messages(self):
        first = opamp.AgentToServer(instance_uid=uuid.uuid4().bytes, capabilities=0x1 | 0x2 | 0x10 | 0xC00 | 0x5000)
        first.agent_description.non_identifying_attributes.add(key="host.name").value.string_value = "scripted"
        first.health.healthy, first.health.start_time_unix_nano = True, time.time_ns()
        exporter = first.health.component_health_map["pipeline:logs"].component_health_map["exporter:otlp"]
        exporter.status, exporter.last_error = "StatusRecoverableError", "queue is full"
        package = first.package_statuses.packages["geoip"]
        package.agent_has_version, package.status = "2.0", opamp.PackageStatusEnum_InstallFailed
        first.available_components.hash = b"build"
        first.available_components.components["receivers"].sub_component_map["otlp"].SetInParent()

        with connect(f"{self.address.replace('http', 'ws')}/v1/opamp", additional_headers=self.headers) as socket:
            # In fragments, as a client may send any message.
            socket.send([b"\0", first.SerializeToString()])
            self.assertEqual(opamp.ServerToAgent.FromString(socket.recv(30)[1:]).instance_uid, first.instance_uid)
            found = self.agent("scripted", status="degraded", error="pipeline:logs > exporter:otlp: queue is full")
            target = {"environment": "lab", "instanceIds": [found["id"]]}
            packages = self.call("fleet_list_packages", version="2.0")["items"]
            self.assertEqual([(item["name"], item["state"]) for item in packages], [("geoip", "install failed")])
            self.assertIn("processors/batch", str(self.call("fleet_preview_config", config=config("1s"), **target)))

            self.assertEqual(self.call("fleet_restart_agent", **target)["outcome"], "accepted")
            order = opamp.ServerToAgent.FromString(socket.recv(30)[1:])
            self.assertEqual([field.name for field, _ in order.ListFields()], ["instance_uid", "command"])
            self.assertEqual(order.command.type, opamp.CommandType_Restart)

    def test_telemetry_from_the_python_sdk(self):
        resource = Resource({"service.name": "till"})

        def exporter(kind, signal):
            return kind(endpoint=f"{self.address}/v1/{signal}", headers=self.headers)

        logs, traces = LoggerProvider(resource), TracerProvider(resource=resource)
        logs.add_log_record_processor(BatchLogRecordProcessor(exporter(OTLPLogExporter, "logs")))
        traces.add_span_processor(BatchSpanProcessor(exporter(OTLPSpanExporter, "traces")))
        metrics = MeterProvider([PeriodicExportingMetricReader(exporter(OTLPMetricExporter, "metrics"))], resource)
        meter = metrics.get_meter("checks")
        sales, latency = meter.create_counter("sales"), meter.create_histogram("latency")
        for number in range(8):
            level, text = ("INFO", "healthcheck") if number < 6 else ("ERROR", "sale")
            fields = {"severity_number": SeverityNumber[level], "severity_text": level, "attributes": {"n": number}}
            logs.get_logger("checks").emit(body=f"{text} {number} ended", **fields)
            with traces.get_tracer("checks").start_span("sell", kind=SpanKind.SERVER) as span:
                span.set_status(StatusCode.ERROR if number < 2 else StatusCode.OK)
            sales.add(1, {"user": number})
            latency.record(1, {"route": number % 2})
        for provider in [logs, traces, metrics]:
            provider.shutdown()

        volume = {item["signal"]: item["records"] for item in self.call("governor_volume")["items"]}
        self.assertEqual(volume, {"logs": 8, "traces": 8, "metrics": 10})
        self.assertEqual(self.call("governor_top_patterns")["items"][0]["pattern"], "healthcheck <*> ended")
        found = self.call("governor_cardinality", signal="metrics")["items"]
        self.assertEqual([(item["metric"], item["distinctValues"]) for item in found], [("sales", 8), ("latency", 2)])
        for signal, condition, share in [
            ("logs", 'severity_number == SEVERITY_NUMBER_INFO and attributes["n"] >= 2', 50),
            ("traces", "kind == SPAN_KIND_SERVER and status.code == STATUS_CODE_ERROR", 25),
            ("metrics", "metric.type == METRIC_DATA_TYPE_HISTOGRAM", 20),
        ]:
            effect = self.call("governor_optimize_preview", signal=signal, condition=condition)
            self.assertEqual(effect["percentOfSample"], share, condition)
