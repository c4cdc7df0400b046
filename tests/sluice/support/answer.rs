//! What a tool answered, with assertions that quote it when they fail.

use serde_json::Value;

#[derive(Debug)]
pub struct Answer {
    /// The text block, or the message of a protocol error.
    pub text: String,
    pub json: Value,
    /// The error's code, or the number of a protocol error.
    pub code: Option<String>,
}

impl Answer {
    /// From the JSON-RPC response to `tools/call`.
    pub fn of(response: &Value) -> Self {
        if let Some(error) = response.get("error") {
            return Self {
                text: error["message"].to_string(),
                json: Value::Null,
                code: Some(error["code"].to_string()),
            };
        }
        let result = &response["result"];
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        let json: Value = serde_json::from_str(&text).unwrap();
        assert_eq!(json, result["structuredContent"], "the text and the structured content differ");
        let code = (result["isError"] == true).then(|| json["error"]["code"].as_str().unwrap().to_owned());
        Self { text, json, code }
    }

    /// The answer of a call that must have succeeded.
    #[track_caller]
    pub fn body(&self) -> &Value {
        assert_eq!(self.code, None, "the call failed: {}", self.text);
        &self.json
    }

    #[track_caller]
    pub fn items(&self) -> &Vec<Value> {
        let Some(items) = self.body()["items"].as_array() else { panic!("expected a list: {}", self.text) };
        items
    }

    /// The error's code, or the change's outcome, or else `ok`.
    pub fn ending(&self) -> &str {
        self.code.as_deref().or(self.json["outcome"].as_str()).unwrap_or("ok")
    }

    #[track_caller]
    pub fn ends(&self, expected: &str) -> &Self {
        assert_eq!(self.ending(), expected, "in {}", self.text);
        self
    }

    #[track_caller]
    pub fn says(&self, expected: &str) -> &Self {
        assert!(self.text.contains(expected), "expected {expected} in {}", self.text);
        self
    }

    #[track_caller]
    pub fn omits(&self, unexpected: &str) -> &Self {
        assert!(!self.text.contains(unexpected), "did not expect {unexpected} in {}", self.text);
        self
    }
}
