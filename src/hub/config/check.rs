//! What can be said about a configuration before any collector sees it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::expressions;
use crate::hub::secrets;

const SECTIONS: [&str; 6] = ["receivers", "processors", "exporters", "connectors", "extensions", "service"];
const SIGNALS: [&str; 4] = ["logs", "metrics", "traces", "profiles"];
/// Of each kind.
const MAX_FINDINGS: usize = 20;

#[derive(Debug, Default)]
pub struct Findings {
    /// Each is a reason to refuse the push.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    pub not_checked: Vec<String>,
    /// Components that pipelines use but the text does not define, as section and name.
    pub undefined: Vec<(&'static str, String)>,
}

pub fn check(config: &Value) -> Findings {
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
    findings.check_secrets(config);
    findings.check_pipelines(config);
    expressions::check(config, &mut findings);
    for list in [&mut findings.errors, &mut findings.warnings, &mut findings.not_checked] {
        let left_out = list.len().saturating_sub(MAX_FINDINGS);
        *list = list.iter().take(MAX_FINDINGS).map(|finding| secrets::line(finding)).collect();
        list.extend((left_out > 0).then(|| format!("and {left_out} more")));
    }
    findings
}

/// The kinds of component that it defines, such as `receivers/otlp`.
pub fn components_used(config: &Value) -> BTreeSet<String> {
    let sections = SECTIONS.into_iter().filter(|section| *section != "service");
    sections
        .flat_map(|section| entries(config.get(section)).map(move |(name, _)| format!("{section}/{}", kind(name))))
        .collect()
}

pub(super) fn entries(map: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    map.and_then(Value::as_object).into_iter().flatten()
}

pub(super) fn items(list: Option<&Value>) -> impl Iterator<Item = &Value> {
    list.and_then(Value::as_array).into_iter().flatten()
}

/// `otlp` of `otlp/backup`. The collector also reads `a::b` as the key `b` under `a`.
pub(super) fn kind(name: &str) -> &str {
    name.split(['/', ':']).next().unwrap_or(name).trim()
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

    fn check_secrets(&mut self, config: &Value) {
        let masked = secrets::masked_paths(config);
        if let [first, others @ ..] = masked.as_slice() {
            self.errors.push(format!(
                "it holds a masked secret at {first}, which would replace the real one; leave that key out if the \
                 collector's local files set it, and otherwise write ${{env:NAME}} of a variable that the collector has"
            ));
            self.errors.extend(others.iter().map(|path| format!("another is at {path}")));
        } else if secrets::mask_tree(&mut config.clone()) {
            let warning = "It holds secrets as text, which a proposal stores and shows its approver. The diff masks them, \
                so it does not show whether they change.";
            self.warnings.push(warning.into());
        }
    }

    fn check_pipelines(&mut self, config: &Value) {
        let pipelines = config.pointer("/service/pipelines");
        match pipelines {
            None => self.warnings.push("It has no pipelines, so the collector's local files must have them.".into()),
            Some(Value::Object(pipelines)) if !pipelines.is_empty() => {}
            Some(_) => self.errors.push("service.pipelines must be a map with at least one pipeline".into()),
        }
        let mut undefined = BTreeSet::new();
        for (name, pipeline) in entries(pipelines) {
            if !SIGNALS.contains(&kind(name)) {
                self.errors.push(format!("the pipeline {name} must be named for one of {}", SIGNALS.join(", ")));
            }
            for section in ["receivers", "processors", "exporters"] {
                let is_end = section != "processors";
                match pipeline.get(section) {
                    Some(Value::Array(list)) if list.is_empty() && is_end => {
                        self.errors.push(format!("the pipeline {name} has no {section}"));
                    }
                    Some(Value::Bool(_) | Value::Number(_) | Value::Object(_)) => {
                        self.errors.push(format!("the {section} of the pipeline {name} must be a list"));
                    }
                    Some(Value::String(_)) => self.not_checked.push(format!("{section} of {name}: it is not a list")),
                    None if is_end => self.warnings.push(format!("The pipeline {name} names no {section}.")),
                    _ => {}
                }
                let defines = |section, name| config.get(section).and_then(|defined| defined.get(name)).is_some();
                let used = items(pipeline.get(section)).filter_map(Value::as_str).filter(|name| !name.contains("${"));
                let missing = used.filter(|name| !(defines(section, *name) || is_end && defines("connectors", *name)));
                undefined.extend(missing.map(|name| (section, name.to_owned())));
            }
        }
        self.warnings.extend(undefined.iter().map(|(section, name)| {
            format!("A pipeline uses {section}.{name}, which this text lacks. Unless the collector's local files define it, it will \
 not start: what an earlier push defined is gone.")
        }));
        self.undefined = undefined.into_iter().collect();
    }
}
