//! What must hold of each parser, whatever its input. The fuzzer and the tests both run these.

use sluice::base::bound::Bound;
use sluice::base::redact::Redaction;
use sluice::base::{Json, mask, text};
use sluice::chronicle::connection::Servers;
use sluice::critter::sql::{AllowedTable, Catalog, judge};
use sluice::critter::wolverine::envelope::Envelope;
use sluice::fleet::ottl::{self, Context};
use sluice::settings::Sources;

pub type Check = fn(&[u8]);

/// Each has a folder under `seeds`.
pub const ALL: [(&str, Check); 7] = [
    ("settings", settings),
    ("chronicle", chronicle),
    ("postgres", postgres),
    ("envelope", envelope),
    ("sql", sql),
    ("ottl", ottl),
    ("text", stored_text),
];

fn settings(input: &[u8]) {
    let revocation = ("Cratis__Chronicle__Mcp__Authorization__RevokedPrincipals__0".to_owned(), "gone".to_owned());
    match Sources::new(None, [revocation]).unwrap().bind(Some(input)) {
        Ok(settings) => {
            assert!(settings.rules.authorization.revoked.contains(&"gone".to_owned()), "a revocation was lost")
        }
        Err(faults) => assert!(faults.0.iter().all(|fault| !fault.to_string().contains(char::is_control))),
    }
}

fn chronicle(input: &[u8]) {
    if let Ok(parsed) = String::from_utf8_lossy(input).parse::<sluice::chronicle::connection::ConnectionString>() {
        assert!(!matches!(parsed.servers, Servers::Hosts(hosts) if hosts.is_empty()));
    }
}

fn postgres(input: &[u8]) {
    if let Ok(parsed) = String::from_utf8_lossy(input).parse::<sluice::settings::services::ConnectionString>() {
        assert!(!parsed.server().is_empty() && parsed.is_same_database(&parsed));
    }
}

/// The start of a body, which is all that a list reads, names the same tenant as the whole.
fn envelope(input: &[u8]) {
    let whole = Envelope::decode_innermost(input, input.len());
    if let (Ok(whole), Ok(start)) = (whole, Envelope::decode_innermost(&input[..input.len() * 3 / 4], input.len())) {
        assert_eq!(whole.tenant(), start.tenant());
    }
}

/// What goes to the server is one statement without comments, and judging that changes it no further.
fn sql(input: &[u8]) {
    let judged = |text: &str| judge(text, &[AllowedTable { schema: "store", name: "mt_events" }], &Catalog::default());
    let Ok(sent) = judged(&String::from_utf8_lossy(input)) else { return };
    let has_quotes = sent.text.replace("\"store\".\"mt_events\"", "").contains(['\'', '"']);
    assert!(has_quotes || [";", "--", "/*"].iter().all(|forbidden| !sent.text.contains(forbidden)), "{}", sent.text);
    if let Ok(again) = judged(&sent.text) {
        assert_eq!(again.text.replace(' ', ""), sent.text.replace(' ', ""));
    }
}

fn ottl(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    for context in [Context::Log, Context::Span, Context::Metric, Context::Datapoint] {
        let evaluated = ottl::condition(&text, context).map(|condition| condition.matches(&ottl::Record::default()));
        assert!(evaluated.is_err() || ottl::statement(&text, context).is_err());
    }
}

/// Whatever a backend has stored can be masked, redacted and bounded, and a strict client can read the result.
fn stored_text(input: &[u8]) {
    let stored = String::from_utf8_lossy(input);
    assert!(!text::printable(&mask::credentials(&stored)).contains(char::is_control));
    let Some(json) = Json::parse(&stored) else { return };
    let answer = Bound::new(800, Redaction::new(["email"])).fit_json(Json::object([("data", json)]));
    assert!(answer.as_str().len() <= 800 && answer.as_str().starts_with('{'));
    assert!(Json::parse(&format!("[{answer}]")).is_some() || stored.matches(['[', '{']).count() > 60);
}
