//! What every answer shares: exact JSON, the bound, pages, redaction and masking.

use std::time::Duration;

use proptest::prelude::*;
use serde_json::{Value, json};
use sluice::base::bound::Bound;
use sluice::base::clock::parse_span;
use sluice::base::page::{Page, Paging};
use sluice::base::redact::Redaction;
use sluice::base::{Json, mask, text};

use crate::support::seeded;

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<i64>().prop_map(Value::from),
        "[a\"\\\\\n é\u{1}{},:]{0,300}".prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 120, 12, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..12).prop_map(Value::from),
            prop::collection::vec(("(email|EMAIL|[a-z\"]{1,40})", inner), 0..12).prop_map(Value::from_iter)
        ]
    })
}

fn redacted(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(redacted).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(name, value)| {
                (name.clone(), if name.eq_ignore_ascii_case("email") { "[redacted]".into() } else { redacted(value) })
            })
            .collect(),
        value => value,
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn stored_json_loses_only_its_white_space(value in any_json()) {
        let json = Json::parse(&format!(" {value:#}\r\n")).unwrap();
        prop_assert_eq!(json.as_str(), value.to_string());
        prop_assert_eq!(serde_json::from_str::<Value>(&json.indented()).unwrap(), value);
    }

    #[test]
    fn an_answer_fits_its_bound_and_says_if_it_was_cut(value in any_json(), max_bytes in 1_000..6_000_usize) {
        let answer = json!({ "truncated": false, "data": value });
        let fitted = Bound::new(max_bytes, Redaction::default()).fit(&answer);
        prop_assert!(fitted.as_str().len() <= max_bytes);
        let fitted: Value = fitted.decode().unwrap();
        prop_assert!(fitted == answer || (fitted["truncated"] == true && fitted["cut"].as_str().unwrap().starts_with("data")), "{}", fitted);
    }

    #[test]
    fn redaction_masks_the_named_properties_and_nothing_else(value in any_json()) {
        prop_assert_eq!(Redaction::new(["Email"]).apply(Json::of(&value)).to_string(), redacted(value).to_string());
    }

    #[test]
    fn pages_give_each_item_once(sizes in prop::collection::vec(0..6_000_usize, 0..30), limit in 1..10_usize) {
        let bound = Bound::new(4_000, Redaction::default());
        let (mut paging, mut seen) = (Paging { limit: Some(limit), cursor: None }, Vec::new());
        loop {
            let page = Page::of(sizes.iter().enumerate().rev(), |(id, _)| *id, |(id, size)| json!({ "id": id, "text": "x".repeat(*size) }), &paging, &bound).unwrap();
            prop_assert!(Json::of(&page).as_str().len() <= 4_000 && page.items.len() <= limit);
            seen.extend(page.items.iter().map(|item| item.decode::<Value>().unwrap()["id"].as_u64().unwrap()));
            paging.cursor = page.next_cursor;
            if !page.truncated {
                break;
            }
        }
        prop_assert_eq!(seen, (0..sizes.len() as u64).collect::<Vec<_>>());
    }
}

proptest! {
    #![proptest_config(seeded(5_000))]

    #[test]
    fn the_quick_look_for_credentials_misses_none(
        text in r#"(Token|secret|Credentials?|api[ _]?KEY|cookie|Bearer |&sig|eyJabcdefgh\.abcdefghi\.|a://u:p|@|-----BEGIN PRIVATE KEY-----|[:=]|=>|[ \t\\"';]|x1|é){1,6}"#,
    ) {
        // This line is a hint and no credential, so all that follows it gets the full search.
        let searched = mask::credentials(&format!("basic\n{text}")).into_owned();
        prop_assert_eq!(format!("basic\n{}", mask::credentials(&text)), searched);
    }

    #[test]
    fn taking_out_white_space_neither_mends_nor_breaks_json(
        text in r#"\[(1|-|\.5|e|tr|ue|"a b"|"\\""|"\\\\"|"\\ud83d ?\\ude00"|"|\\|é|,|,|\[\]| | |\n|\x0c){0,5}\]"#,
    ) {
        prop_assert_eq!(Json::parse(&text).map(|json| json.decode::<Value>().unwrap()), serde_json::from_str(&text).ok());
    }
}

#[test]
fn stored_numbers_keep_every_digit() {
    let exact = r#"{"a":19.899999999999999,"b":18014398509481985000001,"c":1.10}"#;
    assert_eq!(Bound::new(4_000, Redaction::new(["x"])).fit(&Json::parse(exact)).as_str(), exact);
}

#[test]
fn json_that_a_client_could_not_read_does_not_parse() {
    for text in ["", "{", "{} {}", &format!("{}{}", "[".repeat(65), "]".repeat(65)), r#""\ud800""#] {
        assert_eq!(Json::parse(text), None, "{text}");
    }
}

#[test]
fn redaction_sees_through_escapes_and_into_quoted_json() {
    let json = Json::parse(r#"{"\u0065mail":{"a":["b"]},"raw":"{\"Email\":\"b","note":"email me"}"#).unwrap();
    assert_eq!(
        Redaction::new(["email"]).apply(json).as_str(),
        r#"{"\u0065mail":"[redacted]","raw":"[redacted]","note":"email me"}"#
    );
}

#[test]
fn credentials_are_masked_and_the_text_around_them_stays() {
    for (stored, shown) in [
        ("Login failed: Host=db;Password=s3 cret;Database=a", "Login failed: Host=db;Password=[masked];Database=a"),
        ("Pwd='a;b' was refused", "Pwd='[masked]' was refused"),
        ("cannot reach amqp://bus:s3c@ret@mq:5672/a today", "cannot reach amqp://bus:[masked]@mq:5672/a today"),
        (r#"sent {"client_secret": "a\"b", "id": 1}"#, r#"sent {"client_secret": "[masked]", "id": 1}"#),
        (r#"sent "{\"apiKey\":\"abc\"}""#, r#"sent "{\"apiKey\":\"[masked]\"}""#),
        ("Authorization: Bearer abc\nHost: a", "Authorization: [masked]\nHost: a"),
        ("401 for bearer a1b2c3 at noon", "401 for bearer [masked] at noon"),
        ("AccountKey=ab+c==;EndpointSuffix=a", "AccountKey=[masked];EndpointSuffix=a"),
        ("token=invalid-1 and Basic dXNlcjE6cHc=", "token=[masked] and Basic [masked]"),
        ("password='cut sho", "password='[masked]"),
        ("redis://:a/b+c/@cache is down", "redis://:[masked]@cache is down"),
        ("X-Api-Key: abc was refused", "X-Api-Key: [masked] was refused"),
        ("key -----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY----- is bad", "key [masked] is bad"),
    ] {
        assert_eq!(mask::credentials(stored), shown);
    }
    for harmless in [
        "The token has expired",
        "Payment authorization: declined by the issuer",
        "Invalid token: expired.",
        "Moved to Basic 2030, with basic 24/7 support",
        r#"{"Authorization":"Approved","Amount":5}"#,
        "a basic check of the key failed",
        "mail ann@example.org at https://example.org:8443/a",
    ] {
        assert_eq!(mask::credentials(harmless), harmless);
    }
    assert_eq!(["Approved", "abc"].map(|value| mask::named("CardAuthorization", value)), ["Approved", "[masked]"]);
    assert_eq!(
        ["X-API-KEY", "db.password", "Ocp-Apim-Subscription-Key", "key", "tenant-id"].map(mask::is_secret_name),
        [true, true, true, false, false]
    );
}

#[test]
fn text_cannot_steer_a_terminal() {
    assert_eq!(text::printable("a\u{1b}[2J\r\u{9b}\u{202e}é"), r"a\u001b[2J\u000d\u009b\u202eé");
}

#[test]
fn spans_are_read_as_people_type_them() {
    assert_eq!(
        ["90s", "30m", "1h30m", " 2d "].map(|text| parse_span(text).unwrap()),
        [90, 1_800, 5_400, 172_800].map(Duration::from_secs)
    );
    for text in ["", "30", "0m", "-1h", "1.5h", "m", "99999999999999999999d"] {
        assert!(parse_span(text).is_err(), "{text}");
    }
}
