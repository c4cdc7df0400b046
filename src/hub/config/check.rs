//! What can be said about a configuration before any collector sees it.

use serde_json::Value;

use super::{SECTIONS, STAGES, credentials, entries, expressions, items, kind};
use crate::hub::secrets;

const SIGNALS: [&str; 4] = ["logs", "metrics", "traces", "profiles"];
/// Of each kind.
const MAX_FINDINGS: usize = 20;

#[derive(Debug, Default)]
pub struct Findings {
    /// Each is a reason to refuse the push.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    pub not_checked: Vec<String>,
}

/// Whether a configuration has come from the caller, or from the hub's own history.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Push,
    Rollback,
}

pub fn check(text: &str, config: &Value, source: Source) -> Findings {
    let mut findings = Findings::default();
    if is_empty(config) {
        findings.errors.push("it is empty, and an empty configuration stops the collector".into());
        return findings;
    }
    let Some(sections) = config.as_object() else {
        findings.errors.push("it is not a map of sections, such as receivers and service".into());
        return findings;
    };
    for (name, section) in sections {
        if !SECTIONS.contains(&name.as_str()) {
            findings.errors.push(format!("{name} is not a section; those are {}", SECTIONS.join(", ")));
        } else if !section.is_object() {
            // It would replace the section that the supervisor wrote, and with it the link to the hub.
            findings.errors.push(format!("{name} must be a map; leave it out if it has nothing"));
        }
    }
    findings.check_link(config);
    if source == Source::Push {
        findings.errors.extend(credentials::refusals(text, config));
    }
    findings.check_pipelines(config);
    expressions::check(config, &mut findings);
    for list in [&mut findings.errors, &mut findings.warnings, &mut findings.not_checked] {
        let left_out = list.len().saturating_sub(MAX_FINDINGS);
        *list = list.iter().take(MAX_FINDINGS).map(|finding| secrets::line(finding)).collect();
        list.extend((left_out > 0).then(|| format!("and {left_out} more")));
    }
    findings
}

fn is_empty(config: &Value) -> bool {
    let is_blank = |value: &Value| value.is_null() || value.as_object().is_some_and(serde_json::Map::is_empty);
    config.is_null() || config.as_object().is_some_and(|sections| sections.values().all(is_blank))
}

impl Findings {
    fn check_link(&mut self, config: &Value) {
        let defined = entries(config.get("extensions")).map(|(name, _)| name.as_str());
        let enabled = config.pointer("/service/extensions");
        if defined.chain(items(enabled).filter_map(Value::as_str)).any(|name| kind(name) == "opamp") {
            self.errors.push("it touches the opamp extension, which is the collector's link to the hub".into());
        }
        if enabled.is_some_and(|enabled| !enabled.is_array()) {
            self.errors.push("service.extensions must be a list".into());
        }
    }

    fn check_pipelines(&mut self, config: &Value) {
        let pipelines = config.pointer("/service/pipelines");
        if pipelines.is_some_and(|pipelines| entries(Some(pipelines)).next().is_none()) {
            self.errors.push("service.pipelines must be a map with at least one pipeline".into());
        }
        for (name, pipeline) in entries(pipelines) {
            if !SIGNALS.contains(&kind(name)) {
                self.errors.push(format!("the pipeline {name} must be named for one of {}", SIGNALS.join(", ")));
            }
            for section in STAGES {
                let is_end = section != "processors";
                match pipeline.get(section) {
                    Some(Value::Array(list)) if list.is_empty() && is_end => {
                        self.errors.push(format!("the pipeline {name} has no {section}"));
                    }
                    Some(Value::Bool(_) | Value::Number(_) | Value::Object(_)) => {
                        self.errors.push(format!("the {section} of the pipeline {name} must be a list"));
                    }
                    Some(Value::String(_)) => self.not_checked.push(format!("{section} of {name}: it is not a list")),
                    None if is_end => self
                        .warnings
                        .push(format!("The pipeline {name} names no {section}, so the collector's local files must.")),
                    _ => {}
                }
            }
        }
    }
}
