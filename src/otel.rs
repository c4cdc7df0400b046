//! The OpenTelemetry messages that the hub and the trace client share.
