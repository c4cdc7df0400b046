//! Which address and which credentials win. Those that could lead elsewhere than to a simulator are only resolved.

use secrecy::ExposeSecret;
use serde_json::{Value, json};
use sluice::chronicle::connection::{Credentials, Destination};
use sluice::demo::chronicle::{API_KEY, Release, Simulator, shop};
use sluice::settings::Profile;
use sluice::settings::chronicle::ChronicleSettings;

use super::{Rig, deployment};
use crate::support::{Client, Deployment, in_seconds, merged};

/// The server, the secret or token in use, and the default store; or the fault.
fn resolve(file: Value, profile: Profile, change: impl FnOnce(&mut ChronicleSettings)) -> Result<[String; 3], String> {
    let folder = tempfile::tempdir().unwrap();
    let cli_file = folder.path().join("config.json");
    if !file.is_null() {
        std::fs::write(&cli_file, file.as_str().map_or(file.to_string(), String::from)).unwrap();
    }
    let mut settings = ChronicleSettings { cli_file: Some(cli_file), ..Default::default() };
    change(&mut settings);
    let (destination, defaults) = Destination::resolve(&settings, profile).map_err(|fault| fault.to_string())?;
    let secret = match &destination.credentials {
        Credentials::Anonymous => "",
        Credentials::ApiKey(token) | Credentials::Login { token, .. } => token.expose_secret(),
        Credentials::Client(pair) => pair.secret.expose_secret(),
    };
    Ok([destination.servers.to_string(), secret.into(), defaults.store])
}

fn contexts(staging: Value) -> Value {
    let base = json!({ "server": "chronicle://staging.test", "eventStore": "books", "clientId": "cli", "clientSecret": "pair", "namespace": null });
    let live = json!({ "server": "chronicle://live.test" });
    json!({ "activeContext": "staging", "contexts": { "staging": merged(base, staging), "live": live } })
}

fn login(seconds: i64) -> Value {
    json!({ "accessToken": "login", "tokenExpiry": in_seconds(seconds) })
}

const DEVELOPMENT: &str = "chronicle-dev-secret";

#[test]
fn credentials_are_taken_in_order() {
    let expected = ["embedded", "key", "setting", "login", "pair", DEVELOPMENT];
    for (first, secret) in expected.into_iter().enumerate() {
        let context = match first {
            ..=3 => login(600),
            4 => login(30),
            _ => json!({ "clientId": null, "clientSecret": "" }),
        };
        let resolved = resolve(contexts(context), Profile::ReadOnly, |settings| {
            let pair = if first == 0 { "id:embedded@" } else { "" };
            settings.connection_string = Some(format!("chronicle://{pair}STAGING.test:35000").into());
            settings.api_key = (first <= 1).then(|| "key".into());
            settings.client = (first <= 2).then(|| ("id".into(), "setting".into()));
        });
        assert_eq!(resolved.unwrap()[1], secret);
    }
}

#[test]
fn the_address_is_the_setting_then_the_variable_then_the_context_then_localhost() {
    let server = |file, setting: Option<&str>, variable: Option<&str>| {
        let resolved = resolve(file, Profile::ReadOnly, |settings| {
            (settings.connection_string, settings.address_variable) =
                (setting.map(Into::into), variable.map(Into::into));
        });
        resolved.unwrap()[0].clone()
    };
    assert_eq!(server(contexts(json!({})), Some("chronicle://a"), Some("chronicle://b")), "a:35000");
    assert_eq!(server(contexts(json!({})), None, Some("chronicle://b")), "b:35000");
    assert_eq!(server(contexts(json!({})), None, None), "staging.test:35000");
    assert_eq!(server(Value::Null, None, None), "localhost:35000");
}

#[test]
fn a_contexts_credentials_go_only_to_its_own_server() {
    for other in ["live.test", "staging.test:1", "staging.test,live.test"] {
        for context in [login(600), json!({ "server": "chronicle://id:embedded@staging.test" })] {
            let address = Some(format!("chronicle://{other}").into());
            let resolved =
                resolve(contexts(context), Profile::ReadOnly, |settings| settings.connection_string = address);
            assert_eq!(resolved.unwrap()[1], DEVELOPMENT, "{other}");
        }
    }
    for (token_server, secret) in [("staging.test:35000", "login"), ("live.test:35000", "pair")] {
        let file = contexts(merged(login(600), json!({ "tokenServer": token_server })));
        assert_eq!(resolve(file, Profile::ReadOnly, |_| {}).unwrap()[1], secret);
    }
}

#[test]
fn mutation_uses_a_context_only_by_name() {
    let file = || contexts(json!({}));
    assert_eq!(resolve(file(), Profile::Mutation, |_| {}).unwrap(), ["localhost:35000", DEVELOPMENT, "default"]);
    let named = resolve(file(), Profile::Mutation, |settings| settings.context = Some("staging".into()));
    assert_eq!(named.unwrap(), ["staging.test:35000", "pair", "books"]);
}

#[test]
fn the_flat_form_of_the_cli_file_is_a_context() {
    let file = json!({ "defaultServer": "chronicle://old.test", "defaultEventStore": "attic", "clientId": "a", "clientSecret": "b" });
    assert_eq!(resolve(file, Profile::ReadOnly, |_| {}).unwrap(), ["old.test:35000", "b", "attic"]);
}

#[test]
fn a_context_that_cannot_be_used_is_an_error_unless_nothing_depends_on_it() {
    let fault = |file, name: Option<&str>| {
        resolve(file, Profile::ReadOnly, |it| it.context = name.map(Into::into)).unwrap_err()
    };
    for (fault, cause) in [
        (fault(contexts(json!({})), Some("HUSH")), "no context of that name"),
        (fault(Value::Null, Some("HUSH")), "cannot be read"),
        (fault(json!({ "activeContext": "HUSH", "contexts": {} }), None), "activeContext"),
        (fault(contexts(json!({ "clientId": null, "clientSecret": "HUSH" })), None), "only one of"),
        (fault(json!({ "contexts": "HUSH" }), None), "not valid at line 1"),
        (fault(contexts(json!({ "server": "HUSH" })), None), "must start with chronicle://"),
    ] {
        assert!(fault.contains(cause) && !fault.contains("HUSH"), "{fault}");
    }
    let beside =
        resolve("{ broken".into(), Profile::ReadOnly, |it| it.connection_string = Some("chronicle://a".into()));
    assert_eq!(beside.unwrap()[0], "a:35000");
    assert!(resolve(Value::Null, Profile::ReadOnly, |it| it.use_development_credentials = false).is_err());
}

#[test]
fn half_a_pair_and_a_context_without_the_cli_refuse_to_start() {
    for (settings, path) in [
        (json!({ "ClientId": "HUSH" }), "ClientSecret"),
        (json!({ "ClientSecret": "HUSH" }), "ClientId"),
        (json!({ "Context": "HUSH" }), "Context"),
    ] {
        assert_ne!(Deployment::new(settings).run(&[]).says(&format!("Mcp:{path} ")).omits("HUSH").code, Some(0));
    }
}

#[test]
fn a_login_that_the_server_has_forgotten_gives_way_to_the_contexts_pair() {
    let chronicle = Simulator::start(Release::V16, shop::calm()).unwrap();
    chronicle.world().client = ("cli".into(), "pair".into());
    let deployment = Deployment::new(
        json!({ "UseCliConfiguration": true, "CliConfigurationPath": "cli.json", "Context": "staging" }),
    );
    let own =
        json!({ "server": chronicle.connection_string(), "eventStore": shop::STORE, "namespace": shop::NAMESPACE });
    std::fs::write(deployment.file().with_file_name("cli.json"), contexts(merged(login(600), own)).to_string())
        .unwrap();
    deployment.launch(json!({})).call("list_observers", json!({})).says(shop::FAILING);
    assert_eq!(chronicle.tokens_issued(), 1);
}

#[test]
fn an_api_key_and_the_address_variable_need_no_token() {
    let chronicle = Simulator::start(Release::V19, shop::calm()).unwrap();
    let deployment = deployment("");
    deployment.write(json!({ "ApiKey": API_KEY }));
    let mut client =
        Client::launch(deployment.command().env("CHRONICLE_CONNECTION_STRING", chronicle.connection_string()));
    client.call("list_jobs", json!({})).ends("ok");
    assert_eq!(chronicle.tokens_issued(), 0);
}

#[test]
fn wrong_credentials_are_denied_and_never_shown() {
    for settings in [
        json!({ "ApiKey": "HUSH" }),
        json!({ "ApiKey": "HUSH\n\u{1}x" }),
        json!({ "ClientId": "ops", "ClientSecret": "HUSH" }),
    ] {
        let mut rig = Rig::new(Release::V16, shop::calm(), settings);
        assert_eq!(
            rig.call("list_jobs", json!({})).json,
            json!({ "error": { "code": "chronicle_denied", "operation": "list_jobs" } })
        );
        rig.client.close();
        assert!(!rig.client.log().contains("HUSH"));
    }
}

#[test]
fn one_token_serves_concurrent_calls_and_is_replaced_once() {
    let mut rig = Rig::reading(Release::V16);
    for round in 1..=2 {
        let calls: Vec<_> = (0..12).map(|_| rig.client.begin_call("list_jobs", json!({}))).collect();
        for id in calls {
            crate::support::Answer::of(&rig.client.response(id)).ends("ok");
        }
        assert_eq!(rig.chronicle.tokens_issued(), round);
        rig.chronicle.forget_tokens();
    }
}

#[test]
fn a_token_is_renewed_when_its_time_is_up() {
    let mut world = shop::calm();
    world.token_seconds = 1;
    let mut rig = Rig::new(Release::V19, world, json!({}));
    crate::support::eventually("a third token", || {
        rig.call("list_jobs", json!({})).ends("ok");
        rig.chronicle.tokens_issued() >= 3
    });
}
