use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use secrecy::ExposeSecret;
use serde_json::json;
use sluice::chronicle::connection::{ConnectionString, Credentials, Host, Malformed, Protection, Servers};

use crate::support::{Deployment, seeded};

fn parse(text: &str) -> ConnectionString {
    text.parse().unwrap()
}

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

fn host() -> impl Strategy<Value = Host> {
    let name = prop_oneof![
        "[a-z][a-z0-9-]{0,8}(\\.[a-z]{2,5}){0,2}",
        any::<std::net::Ipv4Addr>().prop_map(|address| address.to_string()),
        any::<std::net::Ipv6Addr>().prop_map(|address| address.to_string()),
    ];
    (name, prop_oneof![Just(35000), 1..=u16::MAX]).prop_map(|(name, port)| Host { name, port })
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn what_is_written_is_read_back(
        hosts in prop::collection::vec(host(), 1..4),
        (id, secret, password) in ("\\PC{1,12}", "\\PC{1,24}", "\\PC{0,12}"),
        skip: bool,
        path in "(/[a-z]{0,5})?",
    ) {
        let written: Vec<_> = hosts.iter().map(|host| host.to_string().trim_end_matches(":35000").to_uppercase()).collect();
        let options = format!("SKIPtlsValidation={skip}&certificatePassword={}", escaped(&password));
        let read = parse(&format!("chronicle://{}:{}@{}{path}?{options}", escaped(&id), escaped(&secret), written.join(",")));
        let Some(Credentials::Client(pair)) = &read.credentials else { panic!("no pair in {read:?}") };
        prop_assert_eq!((pair.id.as_str(), pair.secret.expose_secret()), (id.as_str(), secret.as_str()));
        prop_assert_eq!(read.servers, Servers::Hosts(hosts));
        prop_assert_eq!(read.tls.skip_validation, Some(skip));
        prop_assert_eq!(read.tls.certificate_password.map(|it| it.expose_secret().to_owned()), Some(password));
    }

    /// Whatever a secret holds, the string names the intended host or is refused, and nothing shows the secret.
    #[test]
    fn an_unescaped_secret_never_becomes_a_host(before in "[0-9a-z:/?@&=,%#\\[\\]]{0,6}", after in "[0-9a-z:/?@&=,%#\\[\\]]{0,6}") {
        match format!("chronicle://id:{before}HUSH{after}@example.test").parse::<ConnectionString>() {
            Ok(read) => {
                prop_assert_eq!(read.servers.to_string(), "example.test:35000");
                let shown = format!("{read:?}");
                prop_assert!(!shown.contains("HUSH"));
            }
            Err(fault) => prop_assert!(!fault.to_string().contains("HUSH")),
        }
    }

    #[test]
    fn any_text_is_read_or_refused(text in "(chronicle(\\+srv)?://)?([a-z0-9:/?@&=,%\\[\\].]|apiKey=|auth=none|\\PC){0,40}") {
        if let Ok(read) = text.parse::<ConnectionString>() {
            prop_assert!(!read.servers.to_string().is_empty());
        }
    }
}

#[test]
fn a_plus_a_colon_and_an_equals_sign_stay_in_a_credential() {
    let Some(Credentials::Client(pair)) = parse("chronicle://a:b:c+d@e@host").credentials else { panic!() };
    assert_eq!(pair.secret.expose_secret(), "b:c+d@e");
    let Some(Credentials::ApiKey(key)) = parse("chronicle://host?APIKEY=a+b==").credentials else { panic!() };
    assert_eq!(key.expose_secret(), "a+b==");
}

#[test]
fn auth_none_overrides_every_credential() {
    for text in [
        "chronicle://a:b@host?auth=none",
        "chronicle://host?auth=None&apiKey=k",
        "chronicle://a:b@host?apiKey=k&auth=none",
    ] {
        assert!(matches!(parse(text).credentials, Some(Credentials::Anonymous)), "{text}");
    }
}

#[test]
fn each_fault_has_its_own_cause() {
    let option = |option, expected| Malformed::Option { option, expected };
    for (text, fault) in [
        ("https://host", Malformed::Scheme),
        ("host:35000", Malformed::Scheme),
        ("chronicle://", Malformed::Host),
        ("chronicle://a,,b", Malformed::Host),
        ("chronicle://::1", Malformed::Host),
        ("chronicle://host:0", Malformed::Port),
        ("chronicle://host:65536", Malformed::Port),
        ("chronicle+srv://host:1", Malformed::SrvName),
        ("chronicle+srv://a,b", Malformed::SrvName),
        ("chronicle://id@host", Malformed::HalfPair),
        ("chronicle://id:12/34@host", Malformed::UnescapedSecret),
        ("chronicle://id:12?a=b@host", Malformed::UnescapedSecret),
        ("chronicle://a:b@host?apiKey=k", Malformed::TwoCredentials),
        ("chronicle://a:%ff@host", Malformed::Escape),
        ("chronicle://host?disableTls=true&DisableTls=false", Malformed::RepeatedOption),
        ("chronicle://host?skipTlsValidation=1", option("skipTlsValidation", "true or false")),
        ("chronicle://host?apiKey=", option("apiKey", "filled in")),
        (&format!("chronicle://{}", "a,".repeat(10_000)), Malformed::TooLong),
    ] {
        assert_eq!(text.parse::<ConnectionString>().unwrap_err(), fault, "{text:.60}");
    }
}

#[test]
fn only_a_local_certificate_goes_unchecked_by_default() {
    use Protection::{Checked, Unchecked};
    for (text, expected) in [
        ("localhost,127.0.0.2,[::1],HOST.docker.internal", vec![Unchecked; 4]),
        ("localhost,db.example.test,10.0.0.1,localhost.example.test", vec![Unchecked, Checked, Checked, Checked]),
        ("db.example.test?skipTlsValidation=true", vec![Unchecked]),
        ("localhost?skipTlsValidation=false", vec![Checked]),
        ("localhost?caCertificatePath=ca.pem", vec![Checked]),
    ] {
        let ConnectionString { servers: Servers::Hosts(hosts), tls, .. } = parse(&format!("chronicle://{text}")) else {
            panic!()
        };
        assert_eq!(hosts.iter().map(|host| tls.protection(host)).collect::<Vec<_>>(), expected, "{text}");
    }
}

#[test]
fn start_up_names_a_malformed_string_without_quoting_it() {
    let deployment = Deployment::new(json!({ "ConnectionString": "chronicle://ops:HUSH" }));
    let ended = deployment.run(&[]);
    assert_ne!(ended.says("Mcp:ConnectionString has a port").omits("HUSH").code, Some(0));
}
