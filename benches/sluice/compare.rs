//! Tools beside their own backend requests, over stdio and HTTP, on a small input and a large one.
//!
//! A row's label is a tool's name, perhaps with a remark after a comma. `TOOL=text` runs only the rows that hold it.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::measure::{Prepared, medians, ratio, row, show, table};
use crate::support::http::Http;
use crate::support::{Client, Deployment, merged};

const TIME_PER_CELL: Duration = Duration::from_millis(300);
const EVERY_TOOL: [&str; 2] = ["--toolsets", "all"];

static TIMED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Two MCP servers with the same settings.
pub struct Servers {
    pub stdio: Client,
    pub http: Http,
}

pub struct Timing {
    pub direct: Duration,
    pub stdio: Duration,
    pub http: Duration,
}

impl Servers {
    pub fn start(deployment: &Deployment, settings: Value) -> Self {
        let http = Http::serve_with(deployment, settings, &EVERY_TOOL);
        Self { http, stdio: Client::launch(deployment.command().args(EVERY_TOOL)) }
    }

    pub fn time(&mut self, request: &Prepared, direct: &mut dyn FnMut()) -> Timing {
        self.http.reconnect();
        for answer in [request.ask(&mut self.stdio), request.post(&mut self.http)] {
            assert!(!answer.contains(r#""isError":true"#) && answer.contains("structuredContent"), "{answer}");
        }
        let started = Instant::now();
        request.ask(&mut self.stdio);
        let rounds = TIME_PER_CELL.div_duration_f64(started.elapsed()).clamp(7.0, 1000.0) as usize;
        let [direct, stdio, http] = medians(
            rounds,
            [direct, &mut || drop(request.ask(&mut self.stdio)), &mut || drop(request.post(&mut self.http))],
        );
        Timing { direct, stdio, http }
    }
}

impl Timing {
    /// A time that adds more than both 0.2 ms and 30% is in bold.
    fn cells(&self) -> String {
        let most = (self.direct + Duration::from_micros(200)).max(self.direct.mul_f64(1.3));
        let cell = |time| if time > most { format!("**{}**", show(time)) } else { show(time) };
        [self.direct, self.stdio, self.http].map(cell).join(" | ")
    }
}

pub fn tool_table() {
    table(&["Tool", "Small: direct", "stdio", "HTTP", "Large: direct", "stdio", "HTTP", "Large ÷ small"]);
}

/// Prints the row of one call. `time` gives its timing on one of the two inputs.
pub fn compare<T>(
    label: &str,
    arguments: Value,
    inputs: &mut [T; 2],
    mut time: impl FnMut(&mut T, &Prepared) -> Timing,
) {
    let tool = label.split(',').next().unwrap();
    TIMED.lock().unwrap().insert(tool.to_owned());
    if label.contains(&std::env::var("TOOL").unwrap_or_default()) {
        let request = Prepared::call(tool, arguments);
        let [small, large] = inputs.each_mut().map(|input| time(input, &request));
        row(&[&label, &small.cells(), &large.cells(), &ratio(large.stdio, small.stdio)]);
    }
}

pub fn dry(arguments: Value) -> Value {
    merged(arguments, json!({ "dryRun": true }))
}

pub fn tools_without_a_row() -> Vec<&'static str> {
    let timed = TIMED.lock().unwrap();
    sluice::tools::catalogue().iter().map(|tool| tool.name()).filter(|name| !timed.contains(*name)).collect()
}
