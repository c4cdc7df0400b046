//! A collector under a supervisor, as the hub sees one.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;
use uuid::Uuid;

use crate::base::clock::Timestamp;
use crate::hub::config;
use crate::otel::opamp::{self, Capability, ConfigState, ServerFlag};
use crate::otel::otlp::KeyValue;

/// The only place where the simulated network has something listening.
const BACKEND: &str = "telemetry.shop.example:4317";
const MISTYPED_BACKEND: &str = "telemetry.shop.example:4371";
const LOCAL_CONFIG: &str = "
receivers: {otlp: {protocols: {grpc: {endpoint: 0.0.0.0:4317}}}}
processors: {batch: {timeout: 5s}}
exporters: {otlp: {endpoint: BACKEND, headers: {x-api-key: not-a-real-key}}}
service:
  pipelines:
    logs: {receivers: [otlp], processors: [batch], exporters: [otlp]}
    traces: {receivers: [otlp], processors: [batch], exporters: [otlp]}
";
const CAPABILITIES: [Capability; 6] = [
    Capability::ReportsStatus,
    Capability::AcceptsConfig,
    Capability::ReportsEffectiveConfig,
    Capability::AcceptsRestart,
    Capability::ReportsHealth,
    Capability::ReportsConfigStatus,
];

pub struct Collector {
    id: Uuid,
    labels: Vec<KeyValue>,
    local: Value,
    effective: Value,
    config_status: Option<opamp::ConfigStatus>,
    started: Timestamp,
    sequence: u64,
    has_news: bool,
}

impl Collector {
    /// By environment.
    pub fn fleet() -> [(&'static str, Vec<Self>); 2] {
        let production = vec![
            Self::new(1, "gateway-1", "0.141.0", "amd64", BACKEND),
            Self::new(2, "gateway-2", "0.141.0", "amd64", BACKEND),
            Self::new(3, "gateway-3", "0.141.0", "amd64", MISTYPED_BACKEND),
            Self::new(4, "gateway-4", "0.141.0", "arm64", BACKEND),
        ];
        let staging = vec![
            Self::new(5, "trial-1", "0.143.0", "amd64", BACKEND),
            Self::new(6, "trial-2", "0.143.0", "arm64", BACKEND),
        ];
        [("production", production), ("staging", staging)]
    }

    fn new(number: u128, host: &str, version: &str, architecture: &str, backend: &str) -> Self {
        let labels = [
            ("service.name", "otelcol-contrib"),
            ("service.version", version),
            ("host.name", host),
            ("host.arch", architecture),
            ("os.type", "linux"),
        ];
        let local = config::parse(&LOCAL_CONFIG.replace("BACKEND", backend)).unwrap_or_default();
        Self {
            id: Uuid::from_u128(0xc011_ec70_0000_7000_8000_0000_0000_0000 + number),
            labels: labels.map(|(name, value)| KeyValue::text(name, value)).into(),
            effective: local.clone(),
            local,
            config_status: None,
            started: Timestamp::now().minus(Duration::from_secs(5 * 60 * 60)),
            sequence: 0,
            has_news: true,
        }
    }

    /// Its whole state if anything has happened, and else a heartbeat.
    pub fn report(&mut self) -> opamp::AgentToServer {
        self.sequence += 1;
        let heartbeat = opamp::AgentToServer {
            instance_uid: self.id.into(),
            sequence_num: self.sequence,
            capabilities: CAPABILITIES.into_iter().map(|capability| capability as u64).sum(),
            ..Default::default()
        };
        if !std::mem::take(&mut self.has_news) {
            return heartbeat;
        }
        let file =
            opamp::ConfigFile { body: self.effective.to_string().into(), content_type: "application/json".into() };
        let config = Some(opamp::ConfigFiles { files: HashMap::from([(String::new(), file)]) });
        opamp::AgentToServer {
            description: Some(opamp::Description { identifying: self.labels.clone(), other: Vec::new() }),
            health: Some(self.health()),
            effective_config: Some(opamp::EffectiveConfig { config }),
            config_status: self.config_status.clone(),
            ..heartbeat
        }
    }

    pub fn obey(&mut self, message: opamp::ServerToAgent) {
        let restarts = message.command.is_some() || message.remote_config.is_some();
        if let Some(opamp::RemoteConfig { config, hash }) = message.remote_config {
            self.effective = self.local.clone();
            for file in config.unwrap_or_default().files.values() {
                config::merge(
                    &mut self.effective,
                    config::parse(&String::from_utf8_lossy(&file.body)).unwrap_or_default(),
                );
            }
            self.config_status =
                Some(opamp::ConfigStatus { hash, state: ConfigState::Applied.into(), error: String::new() });
        }
        if restarts {
            self.started = Timestamp::now();
        }
        self.has_news = restarts || message.flags & ServerFlag::WantsFullState as u64 != 0;
    }

    fn health(&self) -> opamp::Health {
        let endpoint = self.effective.pointer("/exporters/otlp/endpoint").and_then(Value::as_str).unwrap_or_default();
        let (status, last_error) = match endpoint {
            BACKEND => ("StatusOK", String::new()),
            _ => ("StatusRecoverableError", format!("dial tcp {endpoint}: connect: connection refused")),
        };
        let exporter = opamp::Health { healthy: true, status: status.into(), last_error, ..Default::default() };
        let parent = |child: &str, health: opamp::Health| opamp::Health {
            healthy: true,
            status: status.into(),
            children: HashMap::from([(child.into(), health)]),
            ..Default::default()
        };
        let start_unix_nanos = self.started.unix_micros().cast_unsigned() * 1000;
        opamp::Health { start_unix_nanos, ..parent("pipeline:traces", parent("exporter:otlp", exporter)) }
    }
}
