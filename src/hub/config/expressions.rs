//! Finds and checks the OTTL in a configuration's filter and transform processors.

use serde_json::Value;

use super::{Findings, entries, items, kind};
use crate::fleet::Signal;
use crate::fleet::ottl::{self, Context, Fault};

const MAX_EXPRESSIONS: usize = 200;

/// Where the two processors keep lists of OTTL: the path, and the context unless an item names its own.
const PLACES: [(&str, &str); 11] = [
    ("/logs/log_record", "log"),
    ("/traces/span", "span"),
    ("/traces/spanevent", "spanevent"),
    ("/metrics/metric", "metric"),
    ("/metrics/datapoint", "datapoint"),
    ("/log_conditions", "log"),
    ("/trace_conditions", "span"),
    ("/metric_conditions", "datapoint"),
    ("/log_statements", "log"),
    ("/trace_statements", "span"),
    ("/metric_statements", "datapoint"),
];

struct Expression<'a> {
    place: String,
    text: &'a str,
    context: &'a str,
    is_statement: bool,
}

pub fn check(config: &Value, findings: &mut Findings) {
    let mut expressions = Vec::new();
    for (name, processor) in entries(config.get("processors")) {
        if matches!(kind(name), "filter" | "transform") {
            for (path, context) in PLACES {
                let place = format!("processors.{name}{}", path.replace('/', "."));
                collect(processor.pointer(path), &place, context, &mut expressions, &mut findings.not_checked);
            }
            let unread = entries(Some(processor)).filter(|(key, _)| key.contains("::"));
            findings
                .not_checked
                .extend(unread.map(|(key, _)| format!("processors.{name}.{key}: keys with :: are not read")));
        }
    }
    for (index, expression) in expressions.iter().enumerate() {
        let result = if index < MAX_EXPRESSIONS {
            expression.check()
        } else {
            Err(Fault::NotChecked(format!("only the first {MAX_EXPRESSIONS} expressions are read")))
        };
        match result {
            Ok(()) => {}
            Err(Fault::Invalid(why)) => findings.errors.push(format!("{} is not valid OTTL: {why}", expression.place)),
            Err(Fault::NotChecked(why)) => findings.not_checked.push(format!("{}: {why}", expression.place)),
        }
    }
}

fn collect<'a>(
    list: Option<&'a Value>,
    place: &str,
    context: &'a str,
    found: &mut Vec<Expression<'a>>,
    unread: &mut Vec<String>,
) {
    if list.is_some_and(|list| !list.is_array() && !list.is_null()) {
        unread.push(format!("{place}: it is not a list"));
    }
    let is_statement = place.ends_with("statements");
    for (index, item) in items(list).enumerate() {
        let place = format!("{place}[{index}]");
        if let Some(text) = item.as_str() {
            if place.ends_with(&format!("_statements[{index}]")) && !text.contains(&format!("{context}.")) {
                unread.push(format!(
                    "{place}: with no path such as {context}.attributes, its context may not be inferred"
                ));
            }
            found.push(Expression { place, text, context, is_statement });
            continue;
        }
        let stated = item.get("context").and_then(Value::as_str).unwrap_or(context);
        if signal_of(stated).is_some_and(|signal| Some(signal) != signal_of(context)) {
            unread.push(format!("{place}: the context {stated} belongs to another signal"));
        }
        let context = stated;
        for part in ["conditions", "statements"] {
            collect(item.get(part), &format!("{place}.{part}"), context, found, unread);
        }
    }
}

fn signal_of(context: &str) -> Option<Signal> {
    Some(match context.parse().ok()? {
        Context::Log => Signal::Logs,
        Context::Span => Signal::Traces,
        Context::Metric | Context::Datapoint => Signal::Metrics,
    })
}

impl Expression<'_> {
    fn check(&self) -> Result<(), Fault> {
        ottl::syntax(self.text)?;
        let context: Context = self
            .context
            .parse()
            .map_err(|_| Fault::NotChecked(format!("the context {} is outside the supported subset", self.context)))?;
        if self.is_statement {
            ottl::statement(self.text, context)
        } else {
            ottl::condition(self.text, context).map(drop)
        }
    }
}
