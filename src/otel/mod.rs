//! What the hub, its client and the trace client share: the OTLP, OpAMP and Jaeger messages, and a gRPC connection.

mod remote;
mod secrets;

use serde_json::Value;

#[allow(clippy::all, clippy::indexing_slicing, clippy::unwrap_used, reason = "generated")]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/otel/mod.rs"));
}

pub use generated::jaeger::api_v3 as jaeger;
pub use generated::{opamp, otlp};
use otlp::any_value::Kind;
use otlp::{AnyValue, KeyValue};
pub use remote::{Advice, Remote};
pub use secrets::{is_plain_header, masked, names_headers, names_secret, shown};

/// The status code of a span that failed.
pub const STATUS_ERROR: i32 = 2;

/// Attributes as a JSON object.
pub fn object(attributes: Vec<KeyValue>) -> Value {
    Value::Object(attributes.into_iter().map(|entry| (entry.key, json(entry.value))).collect())
}

pub fn json(value: Option<AnyValue>) -> Value {
    match value.and_then(|value| value.kind) {
        None => Value::Null,
        Some(Kind::Text(text)) => text.into(),
        Some(Kind::Flag(flag)) => flag.into(),
        Some(Kind::Integer(integer)) => integer.into(),
        Some(Kind::Real(real)) => real.into(),
        Some(Kind::List(list)) => list.values.into_iter().map(|item| json(Some(item))).collect(),
        Some(Kind::Map(map)) => object(map.entries),
        Some(Kind::Binary(bytes)) => hex::encode(bytes).into(),
    }
}

/// The service that a resource's attributes name.
pub fn service_name(resource: &Value) -> &str {
    resource.get("service.name").and_then(Value::as_str).unwrap_or("unknown_service")
}

impl KeyValue {
    pub fn text(key: &str, value: &str) -> Self {
        Self { key: key.into(), value: Some(AnyValue { kind: Some(Kind::Text(value.into())) }) }
    }
}
