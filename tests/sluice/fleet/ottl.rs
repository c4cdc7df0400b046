//! The OTTL subset: its verdicts, and what its conditions decide.

use proptest::prelude::*;
use serde_json::json;
use sluice::fleet::ottl::{self, Context, Fault, Record};

use super::rig::Rig;
use crate::support::seeded;

fn record() -> Record {
    Record {
        resource: json!({ "service.name": "till" }).into(),
        attributes: json!({ "status": 404, "ratio": 0.5, "http": { "method": "GET" }, "digit": "٣" }),
        subject: "GET /Health".into(),
        severity_text: "INFO".into(),
        severity_number: 9,
        ..Record::default()
    }
}

fn decide(condition: &str, record: &Record) -> Option<bool> {
    ottl::condition(condition, Context::Log).unwrap_or_else(|fault| panic!("{condition} is {fault}")).matches(record)
}

#[test]
fn conditions_decide_as_the_collector_documents() {
    let cases = [
        (r#"severity_number < SEVERITY_NUMBER_WARN and IsMatch(body, "(?i)health")"#, Some(true)),
        (
            r#"log.severity_number == SEVERITY_NUMBER_INFO and resource.attributes["service.name"] == "till""#,
            Some(true),
        ),
        ("true or false and false", Some(true)),
        ("not false and false", Some(false)),
        (r#"attributes["status"] >= 404.0 and attributes["ratio"] > -1"#, Some(true)),
        (r#"attributes["status"] == "404""#, Some(false)),
        (r#"attributes["status"] != "404""#, Some(true)),
        (r#"attributes["missing"] == nil"#, Some(true)),
        (r#"attributes["missing"] < 1 or attributes["missing"] >= 1"#, Some(false)),
        (r#"attributes["http"]["method"] == "GET""#, Some(true)),
        (r#"IsMatch(attributes["status"], "^4\\d{2}$")"#, Some(true)),
        (r#"IsMatch(attributes["digit"], "[\\d]")"#, Some(false)),
        (r#"IsMatch(attributes["missing"], ".*")"#, Some(false)),
        (r#"HasSuffix(ToLowerCase(body), "/health") and Len(body) == 11 and IsString(body) == true"#, Some(true)),
        (r#"Len(attributes["status"]) > 1"#, None),
        (r#"false and body["key"] == 1"#, Some(false)),
    ];
    for (condition, expected) in cases {
        assert_eq!(decide(condition, &record()), expected, "{condition}");
    }
}

#[test]
fn outside_the_subset_the_verdict_is_never_valid() {
    let verdicts = [
        (
            "valid",
            vec![r#"set(attributes["a"], 1) where body != nil"#, r#"keep_keys(attributes, ["a"])"#, "not (true)"],
        ),
        (
            "invalid",
            vec![
                "",
                "body = 1",
                "body == 'a'",
                "(true",
                "true && true",
                r#"IsMatch(body, "\d")"#,
                r#"IsMatch(body, "(")"#,
                r#"IsMatch(body, "(?=a)")"#,
                r#"IsMatch(body, "*a")"#,
                "IsMatch(body)",
                r#""text""#,
                "set(body)",
                "true and isMatch(body)",
            ],
        ),
        (
            "notChecked",
            vec![
                "IsMap(body)",
                "Len(1) == 1",
                r#"HasPrefix(1, "a")"#,
                r#"set(severity_number, "high")"#,
                "set(resource.attributes, 1)",
                r#"IsMatch(body, "[+-\\d]")"#,
                r#"IsMatch(body, "a{01}")"#,
                "time_unix_nano > 1",
                "name == nil",
                "1 + 1 == 2",
                "severity_number == SPAN_KIND_SERVER",
                r#"IsMatch(body, "\\pL")"#,
                r#"IsMatch(body, "a{2000}")"#,
                r#"IsMatch(body, "[a&&b]")"#,
                r#"body == "${env:X}""#,
                "flatten(body)",
                r#"set(body, {"a": 1})"#,
                r#"ParseJSON(body)["a"] == 1"#,
                "body == 0x01",
                "body == log.body",
            ],
        ),
    ];
    let rig = Rig::start();
    let mut client = rig.reader();
    for (verdict, expressions) in verdicts {
        for expression in expressions {
            let answer = client.call("fleet_validate_ottl", json!({ "expression": expression }));
            assert_eq!(answer.body()["verdict"], verdict, "{expression}: {}", answer.text);
        }
    }
}

#[test]
fn depth_and_length_have_limits() {
    for text in ["(".repeat(4000), "-".repeat(4000), "a[".repeat(4000), "true or ".repeat(2000) + "true"] {
        assert!(matches!(ottl::condition(&text, Context::Log), Err(Fault::NotChecked(_))));
    }
}

/// A condition's text, and what it must decide for [`record`].
fn conditions() -> impl Strategy<Value = (String, bool)> {
    let comparison = (-20..20_i32, 0..6_usize).prop_map(|(number, which)| {
        let results = [9 == number, 9 != number, 9 < number, 9 <= number, 9 > number, 9 >= number];
        (format!("severity_number {} {number}", ["==", "!=", "<", "<=", ">", ">="][which]), results[which])
    });
    comparison.prop_recursive(5, 40, 3, |inner| {
        let all = prop::collection::vec(inner, 1..3).prop_map(|parts| {
            let (texts, results): (Vec<_>, Vec<bool>) = parts.into_iter().unzip();
            (texts.join(" and "), !results.contains(&false))
        });
        (prop::collection::vec(all, 1..3), any::<bool>()).prop_map(|(parts, negated)| {
            let (texts, results): (Vec<_>, Vec<bool>) = parts.into_iter().unzip();
            (
                format!("{}({})", if negated { "not " } else { "" }, texts.join(" or ")),
                results.contains(&true) != negated,
            )
        })
    })
}

const PIECES: &str = "body|attributes|set|IsMatch|Len|where|and|not|nil|(|)|[|]|{|}|,|.|:|==|=|-|*|\"|\"a\"|\\|1|1.5|\
                      9999999999999999999999| |é|\0";

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn nested_logic_agrees_with_a_model((text, expected) in conditions()) {
        prop_assert_eq!(decide(&text, &record()), Some(expected));
    }

    #[test]
    fn a_condition_cut_inside_its_parentheses_is_invalid((text, _) in conditions(), cut: prop::sample::Index) {
        let cut = format!("({}", &text[..cut.index(text.len())]);
        prop_assert!(matches!(ottl::condition(&cut, Context::Log), Err(Fault::Invalid(_))));
    }

    #[test]
    fn no_text_is_both_a_condition_and_a_statement(pieces in prop::collection::vec(prop::sample::select(Vec::from_iter(PIECES.split('|'))), 0..14)) {
        let text = pieces.concat();
        let as_condition = ottl::condition(&text, Context::Log).map(|condition| condition.matches(&record()));
        prop_assert!(as_condition.is_err() || ottl::statement(&text, Context::Log).is_err());
    }

    #[test]
    fn a_quoted_text_equals_and_matches_itself(text in "[ -#%-~é\n]{0,20}") {
        let quote = |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
        let condition = format!("body == {} and IsMatch(body, {})", quote(&text), quote(&format!("^{}$", regex::escape(&text))));
        prop_assume!(!condition.contains("${"));
        prop_assert_eq!(decide(&condition, &Record { subject: text.into(), ..record() }), Some(true));
    }

    #[test]
    fn a_pattern_that_passes_as_valid_compiles(pattern in r"[a(|)?*+{},1\[\]^\\d:i-]{0,8}") {
        let condition = format!("IsMatch(body, \"{}\")", pattern.replace('\\', r"\\"));
        prop_assert!(ottl::condition(&condition, Context::Log).is_err() || regex::Regex::new(&pattern).is_ok());
    }
}
