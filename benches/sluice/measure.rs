//! Timing, memory and tables.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::http::{Http, TOKEN};
use crate::support::{Client, memory_mib};

/// The median time of each contender. They take turns, so that a busy moment costs all of them alike.
/// Runs `rounds` times after a warm-up, or fewer if that would take over five seconds.
pub fn medians<const N: usize>(rounds: usize, mut contenders: [&mut dyn FnMut(); N]) -> [Duration; N] {
    contenders.iter_mut().for_each(|contender| contender());
    let mut times = [const { Vec::new() }; N];
    let started = Instant::now();
    for _ in (0..rounds).take_while(|round| *round < 3 || started.elapsed() < Duration::from_secs(5)) {
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            let start = Instant::now();
            contender();
            times.push(start.elapsed());
        }
    }
    times.map(median)
}

pub fn median<T: Ord>(mut values: Vec<T>) -> T {
    values.sort_unstable();
    values.swap_remove(values.len() / 2)
}

/// A request that is encoded once, and whose reply is not parsed, so that the client's own work is not timed.
pub struct Prepared(String);

impl Prepared {
    pub fn request(method: &str, params: Value) -> Self {
        Self(format!("{}\n", json!({ "jsonrpc": "2.0", "id": 0, "method": method, "params": params })))
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::request("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    pub fn post(&self, http: &mut Http) -> String {
        let response = http.post(&[("Authorization", &format!("Bearer {TOKEN}"))], &self.0);
        assert_eq!(response.status, 200, "{response:?}");
        response.body
    }

    pub fn ask(&self, client: &mut Client) -> String {
        client.write(self.0.as_bytes());
        client.read_line().expect("a reply")
    }
}

/// Resident memory now, in MiB. Linux only.
pub fn resident_mib(pid: u32) -> f64 {
    memory_mib(pid, "VmRSS")
}

/// The most resident memory so far, in MiB. Linux only.
pub fn peak_mib(pid: u32) -> f64 {
    memory_mib(pid, "VmHWM")
}

/// Google's MCP Toolbox for Databases, from the variable `TOOLBOX`.
fn toolbox() -> PathBuf {
    std::env::var_os("TOOLBOX").expect("TOOLBOX is not set; benches/run installs it and sets it").into()
}

/// Toolbox over stdio, with the one tool `execute_sql` on this database of the throwaway cluster.
pub fn toolbox_on(folder: &std::path::Path, database: &str) -> std::process::Command {
    let source = json!({ "kind": "postgres", "host": "127.0.0.1", "port": crate::cluster::CLUSTER.port, "database": database, "user": "postgres", "password": "unused" });
    let tool = json!({ "kind": "postgres-execute-sql", "source": "database", "description": "Runs SQL." });
    let file = folder.join("toolbox.yaml");
    std::fs::write(&file, json!({ "sources": { "database": source }, "tools": { "execute_sql": tool } }).to_string())
        .unwrap();
    let mut command = std::process::Command::new(toolbox());
    command.args(["--stdio", "--disable-version-check", "--config"]).arg(file);
    command
}

pub fn ratio(time: Duration, yardstick: Duration) -> String {
    format!("{:.2}x", time.as_secs_f64() / yardstick.as_secs_f64())
}

pub fn show(time: Duration) -> String {
    match time.as_secs_f64() * 1e6 {
        micros @ ..1000.0 => format!("{micros:.0} µs"),
        micros => format!("{:.1} ms", micros / 1000.0),
    }
}

/// Starts a Markdown table.
pub fn table(headings: &[&str]) {
    println!("\n| {} |\n|{}", headings.join(" | "), "---|".repeat(headings.len()));
}

pub fn row(cells: &[&dyn std::fmt::Display]) {
    println!("| {} |", cells.iter().map(ToString::to_string).collect::<Vec<_>>().join(" | "));
}
