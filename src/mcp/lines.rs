//! JSON-RPC messages as lines of text.

use rmcp::ErrorData;
use rmcp::model::{
    CallToolRequest, CallToolRequestMethod, CallToolRequestParams, ClientJsonRpcMessage, JsonRpcRequest,
    JsonRpcVersion2_0, RequestId, ServerJsonRpcMessage, ServerResult,
};
use serde::Deserialize;
use serde_json::value::RawValue;

pub(super) const MAX_REQUEST_BYTES: usize = 4 << 20;

/// The message, or else the error to reply with, so that no caller is left waiting.
pub(super) fn decode(line: &[u8]) -> Result<ClientJsonRpcMessage, Box<ServerJsonRpcMessage>> {
    let error = if line.len() > MAX_REQUEST_BYTES {
        ErrorData::invalid_request("The request is larger than 4 MiB.", None)
    } else if let Some(call) = tool_call(line) {
        return Ok(call);
    } else {
        match serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)) {
            Ok(message) => return Ok(message),
            Err(error) if error.is_data() => ErrorData::invalid_request("That is not a JSON-RPC message of MCP.", None),
            Err(error) => ErrorData::parse_error(format!("The request cannot be read: {error}."), None),
        }
    };
    Err(ServerJsonRpcMessage::error(error, salvage_id(line)).into())
}

/// Nearly every message. rmcp buffers one, and tries each kind in turn, which costs more than many a tool does.
fn tool_call(line: &[u8]) -> Option<ClientJsonRpcMessage> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct ToolCall<'a> {
        jsonrpc: JsonRpcVersion2_0,
        id: RequestId,
        #[serde(rename = "method")]
        _method: CallToolRequestMethod,
        #[serde(borrow)]
        params: &'a RawValue,
    }

    let ToolCall { jsonrpc, id, params, .. } = object(line)?;
    let mut params: CallToolRequestParams = object(params.get().as_bytes())?;
    let meta = params.meta.take();
    let mut request = CallToolRequest::new(params);
    meta.map(|meta| request.extensions.insert(meta));
    Some(ClientJsonRpcMessage::Request(JsonRpcRequest { jsonrpc, id, request: request.into() }))
}

/// serde would also take a list of a struct's values.
fn object<'a, T: Deserialize<'a>>(text: &'a [u8]) -> Option<T> {
    text.starts_with(b"{").then(|| serde_json::from_slice(text).ok())?
}

/// The id of a request that is unusable, if it can be read before the flaw.
fn salvage_id(line: &[u8]) -> Option<RequestId> {
    use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};

    struct IdFinder<'a>(&'a mut Option<RequestId>);

    impl<'de> Visitor<'de> for IdFinder<'_> {
        type Value = ();

        fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
            while let Some(name) = fields.next_key::<String>()? {
                if name == "id" {
                    *self.0 = fields.next_value()?
                } else {
                    fields.next_value::<IgnoredAny>()?;
                }
            }
            Ok(())
        }
    }

    let mut id = None;
    serde_json::Deserializer::from_slice(line).deserialize_map(IdFinder(&mut id)).ok();
    id
}

pub(super) fn encode(message: &ServerJsonRpcMessage) -> serde_json::Result<Vec<u8>> {
    let mut answer = None;
    if let ServerJsonRpcMessage::Response(response) = message
        && let ServerResult::CallToolResult(result) = &response.result
    {
        answer = result.content.first().and_then(|block| block.as_text()).map(|block| block.text.as_str());
    }
    let mut line = Vec::with_capacity(256 + answer.map_or(0, str::len) * 5 / 2);
    serde_json::to_writer(&mut line, message)?;
    answer.into_iter().for_each(|answer| splice(&mut line, answer));
    Ok(line)
}

/// Of a message that rmcp has encoded, without reading it through. Any text in it has its quotes escaped.
pub(super) fn is_result(message: &[u8]) -> bool {
    message.starts_with(br#"{"jsonrpc":"2.0","id":"#) && message.windows(10).any(|bytes| bytes == br#""result":{"#)
}

/// Adds the answer, digit for digit, to a response, whose last field is its result.
pub(super) fn splice(response: &mut Vec<u8>, answer: &str) {
    if response.ends_with(b"}}") {
        response.truncate(response.len() - 2);
        [r#","structuredContent":"#, answer, "}}"].iter().for_each(|part| response.extend_from_slice(part.as_bytes()));
    }
}
