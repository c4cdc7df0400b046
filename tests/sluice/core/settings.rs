//! Reading settings as .NET does, from files as people save them.

use proptest::prelude::*;
use serde_json::{Value, json};
use sluice::settings::{Faults, Origin, Profile, Settings, Sources};

use super::{revoked, variables};
use crate::support::{PRINCIPAL, merged, seeded};

fn file(section: Value) -> String {
    format!("{:#}", json!({ "Cratis": { "Chronicle": { "Mcp": section } } }))
}

fn bind(bytes: impl AsRef<[u8]>, environment: Value) -> Result<Settings, Faults> {
    Sources::new(None, variables(&environment))?.bind(Some(bytes.as_ref()))
}

#[track_caller]
fn fault(bytes: impl AsRef<[u8]>, environment: Value) -> String {
    bind(bytes, environment).unwrap_err().to_string()
}

fn revocations(list: Value) -> Value {
    json!({ "Authorization": { "RevokedPrincipals": list } })
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let section = merged(revoked(), revocations(json!([PRINCIPAL, "Åse"])));
    let section = merged(section, json!({ "Limits": { "MaxTargets": 77 } }));
    let clean = file(section.clone());
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{clean}\r\n").encode_utf16().flat_map(to_bytes).collect::<Vec<_>>()
    };
    let flat: serde_json::Map<_, _> =
        variables(&section).into_iter().map(|(name, value)| (name.replace("__", ":"), value.into())).collect();
    let variants: [Vec<u8>; 12] = [
        format!("\u{feff}{clean}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        clean.replace('\n', "\r\n").replace("  ", "\t").into(),
        format!("/* on call */\n{}\n// end", clean.replace('\n', " // note\n")).into(),
        regex::Regex::new(r"\n(\s*[\]}])").unwrap().replace_all(&clean, ",\n$1").as_bytes().into(),
        regex::Regex::new(r#""\w+":"#)
            .unwrap()
            .replace_all(&clean, |key: &regex::Captures| key[0].to_uppercase())
            .as_bytes()
            .into(),
        Value::from(flat).to_string().into(),
        clean.replace(": 77", ": 77.0").into(),
        clean.replace("Z\"", "+0000\"").into(),
        [b"// caf\xe9, in a Windows code page\n", clean.as_bytes()].concat(),
        clean.replacen('{', r#"{ "$schema": "x", "Logging": { "a": 1, "a": 2 },"#, 1).into(),
    ];
    let meaning =
        |bytes: &[u8]| bind(bytes, json!({})).map(|settings| (format!("{:?}", settings.rules), settings.warnings));
    assert!(meaning(clean.as_bytes()).unwrap().0.contains("Åse"));
    for variant in variants {
        assert_eq!(meaning(&variant), meaning(clean.as_bytes()), "{}", String::from_utf8_lossy(&variant));
    }
}

#[test]
fn an_ambiguous_or_damaged_file_is_refused_with_its_cause() {
    let section = |inner: &str| format!(r#"{{"Cratis:Chronicle:Mcp":{{{inner}}}}}"#).into_bytes();
    let nested = |depth: usize| format!(r#"{{"Other":{}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1));
    assert!(bind(nested(64), json!({})).is_ok());
    for (bytes, cause) in [
        (b" // nothing\n".to_vec(), "is empty"),
        (b"[]".to_vec(), "one JSON object"),
        (nested(65).into(), "more than 64 levels"),
        (nested(100_000).into(), "more than 64 levels"),
        (section(&format!(r#""{}": 1"#, ["a"; 100].join(":"))), "more than 64 levels"),
        (section(r#""Profile": "ReadOnly", "profile": "Mutation""#), "profile is given twice"),
        (section(r#""Limits": {"MaxTargets": 1}, "Limits:MaxTargets": 2"#), "Limits:MaxTargets is given twice"),
        (br#"{"Cratis": {}, "cratis": {}}"#.to_vec(), "is given twice"),
        (section("\n“Profile”: 1"), "is not JSON at line 2"),
        (section(r#""Profile": "ReadOnly" "Redact": []"#), "expected comma"),
        (section(r#""Redact": {"a": "b"}"#), "Redact must be a list"),
        (section(r#""RevokedPrincipals": []"#), "write Authorization:RevokedPrincipals"),
        (section(r#""Authorisation": {}"#), "write Authorization"),
        (section(&format!(r#""Redact": [{}1]"#, "1,".repeat(100_000))), "more than 100000 values"),
        (section(r#""Redact": [null]"#), "Redact:0 must be text"),
        (section(r#""Profile": ["Mutation"]"#), "Profile must be a single value"),
        (section(r#""Limits": {"ReadsPerMinute": 0}"#), "from 1 to"),
        (
            [br#"{"Cratis:Chronicle:Mcp:Authorization:RevokedPrincipals": ["#, &b"\"\xc5se\"]}"[..]].concat(),
            "save the file as UTF-8",
        ),
        ("{}".encode_utf16().flat_map(u16::to_le_bytes).collect(), "UTF-16 with a byte order mark"),
    ] {
        let fault = fault(&bytes, json!({}));
        assert!(fault.contains(cause), "expected '{cause}' in: {fault}");
    }
}

#[test]
fn flags_beat_the_environment_which_beats_the_file_whatever_their_case() {
    let text = file(json!({ "Profile": "ReadOnly", "Redact": ["a", "b"], "Limits": { "MaxTargets": 3 } }));
    let sources = Sources::new(None, variables(&json!({ "PROFILE": "Mutation", "redact": { "1": "c" } }))).unwrap();
    let settings = sources.bind(Some(text.as_bytes())).unwrap();
    assert_eq!((settings.rules.profile, settings.rules.limits.max_targets), (Profile::Mutation, 3));
    assert_eq!(
        ["a", "b", "c"].map(|name| settings.rules.redaction.covers(name)),
        [true, true, true],
        "a name to redact is never lost"
    );
    assert!(settings.origins.contains(&("Profile".into(), Origin::Environment)));
    assert_eq!(
        sources.with_flag("Profile", "ReadOnly").bind(Some(text.as_bytes())).unwrap().rules.profile,
        Profile::ReadOnly
    );
}

#[test]
fn lists_merge_by_index() {
    let targets = |list: Value| json!({ "Authorization": { "Grants": [{ "Targets": list }] } });
    let settings = bind(file(targets(json!(["a", "b"]))), targets(json!({ "1": "c", "10": "e", "9": "007" }))).unwrap();
    assert_eq!(settings.rules.authorization.grants[0].targets, ["a", "c", "007", "e"]);
}

#[test]
fn revocations_add_up_whatever_their_indexes() {
    for (in_file, expected) in [(json!(["ann"]), vec!["ann", "bob"]), (json!([]), vec!["bob"])] {
        let mut revoked =
            bind(file(revocations(in_file)), revocations(json!(["bob"]))).unwrap().rules.authorization.revoked;
        revoked.sort();
        assert_eq!(revoked, expected);
    }
}

#[test]
fn a_list_with_both_a_value_and_children_is_ambiguous() {
    for value in ["", "ann"] {
        assert!(
            fault(file(revocations(json!(["bob"]))), revocations(value.into())).contains("RevokedPrincipals has both")
        );
    }
}

#[test]
fn an_unknown_key_outside_the_policy_is_a_warning_with_the_nearest() {
    let warnings = bind(file(json!({ "Limits": { "ReadPerMinute": 1 } })), json!({})).unwrap().warnings;
    assert_eq!(
        warnings[0].to_string(),
        "Cratis:Chronicle:Mcp:Limits:ReadPerMinute is not a known setting; the nearest is ReadsPerMinute"
    );
    assert!(
        bind(r#"{"Mcp": {}}"#, json!({})).unwrap().warnings[0]
            .to_string()
            .contains("has no Cratis:Chronicle:Mcp section")
    );
}

#[test]
fn reads_that_are_present_but_empty_grant_nothing() {
    for empty in [json!([]), json!({}), json!(null), json!("")] {
        let settings = bind(file(json!({ "Authorization": { "Reads": empty } })), json!({})).unwrap();
        assert_eq!(settings.rules.authorization.reads.map(|reads| reads.len()), Some(0));
    }
}

#[test]
fn a_relative_path_in_the_file_starts_at_the_file() {
    let folder = std::env::temp_dir();
    let sources = Sources::of_file(folder.join("appsettings.json")).unwrap();
    let settings = sources.bind(Some(file(json!({ "StateDirectory": "state" })).as_bytes())).unwrap();
    assert_eq!(settings.state.directory, Some(folder.join("state")));
}

proptest! {
    #![proptest_config(seeded(1_000))]

    #[test]
    fn a_file_that_is_cut_short_never_binds(cut in any::<prop::sample::Index>()) {
        let text = file(revoked());
        prop_assert!(bind(&text[..cut.index(text.len())], Value::Null).is_err());
    }

    #[test]
    fn a_fault_never_quotes_a_value(key in "(Profile|Redact|Limits(:MaxTargets)?|Authorization:(ExpiresAt|Grants(:0(:Approval|:MaxTargets)?)?|Reads:0:Capabilities:0|Tokens:0:Sha256))", junk in "\\PC{0,12}") {
        let told = bind(file(json!({ key: format!("Marked{junk}") })), json!({})).unwrap_err().to_string();
        prop_assert!(!told.contains("Marked"), "{}", told);
    }
}
