//! The parser of connection strings.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use secrecy::ExposeSecret;
use sluice::settings::services::{ConnectionString, ConnectionStringError as Error, SslMode};

use crate::support::seeded;

fn parse(text: &str) -> ConnectionString {
    text.parse().unwrap()
}

fn password(parsed: &ConnectionString) -> &str {
    parsed.password.as_ref().unwrap().0.expose_secret()
}

#[test]
fn both_forms_mean_the_same() {
    let npgsql = parse(
        "Server=a.example,[::1]:6543; Port=5433;User ID=sam;PWD='x;''y';DB=fares;SSL Mode=VerifyFull;\
         Root Certificate=/etc/ca.pem;Maximum Pool Size=40;Include Error Detail=true;",
    );
    let url = "postgres://sam:x%3B'y@a.example:5433,[::1]:6543/fares?sslmode=verify-full&sslrootcert=/etc/ca.pem";
    assert_eq!(npgsql, parse(url));
    assert_eq!(
        (password(&npgsql), npgsql.ssl_mode, npgsql.hosts[1].name.as_str()),
        ("x;'y", SslMode::VerifyFull, "::1")
    );
}

#[test]
fn defaults_are_npgsqls() {
    let parsed = parse("Host=::1;Username=sam");
    assert_eq!(
        (parsed.server().as_str(), parsed.database.as_str(), parsed.ssl_mode),
        ("::1:5432", "sam", SslMode::Prefer)
    );
    assert_eq!(parse("postgresql:///fares?host=/run/postgresql&user=sam").hosts[0].name, "/run/postgresql");
}

#[test]
fn what_could_weaken_tls_in_silence_is_an_error() {
    for (text, error) in [
        ("Host=a;Username=b;SSL Mod=VerifyFull", Error::UnknownKeyword(3)),
        ("Host=a;Username=b;SSL Mode=Verify", Error::BadSslMode),
        ("Host=a;Username=b;Password='open;SSL Mode=Require", Error::BadQuotes(3)),
        ("Host=a;Username=b;Password=one;two", Error::NotAPair(4)),
        ("Username=b", Error::Missing("Host")),
        ("Host=a;Port=0;Username=b", Error::BadPort),
        ("postgres://sam:12/34@a/fares", Error::StrayAt),
    ] {
        assert_eq!(text.parse::<ConnectionString>().unwrap_err(), error, "{text}");
    }
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn any_password_survives_either_form(secret in "\\PC{1,30}", quote in "['\"]") {
        let quoted = format!("{quote}{}{quote}", secret.replace(&quote, &quote.repeat(2)));
        let escaped = utf8_percent_encode(&secret, NON_ALPHANUMERIC);
        for text in [format!("Host=a;Password= {quoted} ;Username=b"), format!("postgresql://b:{escaped}@a")] {
            let parsed = parse(&text);
            prop_assert_eq!((password(&parsed), parsed.username.as_str()), (secret.as_str(), "b"));
        }
    }

    #[test]
    fn no_text_panics_or_is_quoted_in_an_error(text in "(postgres://)?(Host|Port|Username|Password|SSL Mode|marked|[=;'\":@/?&,%\\[\\] é]|5){0,24}") {
        match text.parse::<ConnectionString>() {
            Ok(parsed) => prop_assert!(!parsed.hosts.is_empty() && !parsed.username.is_empty()),
            Err(error) => prop_assert!(!error.to_string().contains("marked")),
        }
    }
}
