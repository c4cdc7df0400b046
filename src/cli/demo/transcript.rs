//! Prints the demo as a dialogue in 80 columns, or its calls as JSON lines.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::base::text::printable;
use crate::cli::output::{CAUTION, FAINT, STRONG, print_json, say};

const WIDTH: usize = 79;
/// Where speech starts, after the speaker's name.
const MARGIN: usize = 13;
/// Lets the eye follow, on a terminal.
const BEAT: Duration = Duration::from_millis(350);
const AGENT: Style = AnsiColor::Cyan.on_default();
const OPERATOR: Style = AnsiColor::Magenta.on_default();
const PLAIN: Style = Style::new();

pub struct Transcript {
    as_json: bool,
    scenes: usize,
}

impl Transcript {
    pub fn new(as_json: bool) -> Self {
        Self { as_json, scenes: 0 }
    }

    pub fn paragraph(&self, style: Style, text: &str) -> io::Result<()> {
        self.write(0, "", &[(style, text)])
    }

    pub fn gap(&self) -> io::Result<()> {
        self.paragraph(PLAIN, "")
    }

    pub async fn scene(&mut self, title: &str) -> io::Result<()> {
        if !self.as_json && io::stdout().is_terminal() {
            tokio::time::sleep(BEAT).await;
        }
        self.scenes += 1;
        self.gap()?;
        self.write(3, &format!("{FAINT}{:<3}{FAINT:#}", self.scenes), &[(STRONG, title)])
    }

    /// The agent's call. The store and the namespace never change, and are left out.
    pub fn call(&self, tool: &str, arguments: &Value, answer: &Value) -> io::Result<()> {
        if self.as_json {
            return print_json(&json!({ "tool": tool, "arguments": arguments, "answer": answer }));
        }
        let named = arguments.as_object().into_iter().flatten();
        let telling = named.filter(|(name, _)| !["serviceName", "tenantId"].contains(&name.as_str()));
        let shown: Vec<_> =
            telling.map(|(name, value)| format!("{name}={}", value.to_string().replace('"', ""))).collect();
        self.speech(AGENT, "agent", &[(AGENT.bold(), tool), (PLAIN, &shown.join(" "))])
    }

    pub fn answer(&self, verdict: (Style, &str), rest: &str) -> io::Result<()> {
        self.speech(FAINT, "sluice", &[verdict, (PLAIN, rest)])
    }

    /// Starts a part of the last answer.
    pub fn heading(&self, text: &str) -> io::Result<()> {
        self.speech(PLAIN, "", &[(CAUTION, text)])
    }

    /// More of the last answer, indented.
    pub fn detail(&self, label: (Style, &str), text: &str) -> io::Result<()> {
        self.write(MARGIN + 2, &" ".repeat(MARGIN + 2), &[label, (PLAIN, text)])
    }

    pub fn command(&self, arguments: &str) -> io::Result<()> {
        if self.as_json {
            return print_json(&json!({ "command": format!("sluice {arguments}") }));
        }
        self.speech(OPERATOR, "operator", &[(FAINT, "$"), (OPERATOR.bold(), &format!("sluice {arguments}"))])
    }

    fn speech(&self, style: Style, speaker: &str, parts: &[(Style, &str)]) -> io::Result<()> {
        self.write(MARGIN, &format!("   {style}{speaker:<10}{style:#}"), parts)
    }

    /// Wraps the parts' words after `opening`, which is `margin` columns wide.
    fn write(&self, margin: usize, opening: &str, parts: &[(Style, &str)]) -> io::Result<()> {
        if self.as_json {
            return Ok(());
        }
        let (mut text, mut column) = (opening.to_owned(), margin);
        for (style, word) in
            parts.iter().flat_map(|(style, part)| part.split_whitespace().map(move |word| (style, word)))
        {
            let word = with_short_ids(&printable(word));
            let length = word.chars().count();
            if column > margin && column + 1 + length > WIDTH {
                text += &format!("\n{:margin$}", "");
                column = margin;
            }
            let space = if column > margin { " " } else { "" };
            text += &format!("{space}{style}{word}{style:#}");
            column += space.len() + length;
        }
        say!("{text}")
    }
}

fn with_short_ids(word: &str) -> String {
    let ids = word
        .split(|letter: char| !letter.is_ascii_hexdigit() && letter != '-')
        .filter(|part| Uuid::try_parse(part).is_ok());
    ids.fold(word.to_owned(), |word, id| word.replace(id, &format!("{id:.8}…")))
}
