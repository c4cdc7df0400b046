//! `sluice policy grant`.

use std::time::Duration;

use serde_json::json;

use super::check::stray_target;
use crate::base::clock::{Timestamp, parse_span};
use crate::base::names;
use crate::cli::settings_edit::{SettingsEdit, not_blank, require_unrevoked};
use crate::cli::{Error, Exit, Options};
use crate::policy::{Audience, Policy};
use crate::settings::{Authorization, Faults, Profile, Settings};
use crate::tools;

const DEFAULT_PRINCIPAL: &str = "agent";

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  sluice policy grant stop_job resume_job --store shop --namespace eu --target JOB_ID --for 30m"
)]
pub struct Arguments {
    /// The tools to allow
    #[arg(required = true, value_name = "OPERATION", value_delimiter = ',', value_parser = operation)]
    operations: Vec<String>,
    /// The event store or service, `fleet`, or '*'
    #[arg(long, visible_alias = "service", alias = "event-store")]
    store: String,
    /// The namespace, tenant or environment, or '*'
    #[arg(long, visible_alias = "tenant")]
    namespace: String,
    /// An id or name that may be changed, or '*'. Repeat it for several
    #[arg(long = "target", required = true, value_name = "TARGET", value_parser = not_blank)]
    targets: Vec<String>,
    /// How long the grant lasts, such as 30m or 2h
    #[arg(long = "for", value_name = "SPAN", value_parser = parse_span)]
    span: Duration,
    /// Whom it is for [default: Authorization:Principal]
    #[arg(long)]
    principal: Option<String>,
    /// Have a second person approve each call
    #[arg(long)]
    approval: bool,
    /// The most targets in one call [default: Limits:MaxTargets]
    #[arg(long, value_name = "COUNT")]
    max_targets: Option<u64>,
}

fn operation(name: &str) -> Result<String, String> {
    let known = tools::operations();
    if known.contains(&name) {
        return Ok(name.to_owned());
    }
    Err(format!("not a tool that changes something; the nearest are {}", names::nearest(name, known).join(", ")))
}

pub fn run(arguments: &Arguments, options: &Options) -> Result<Exit, Error> {
    if let Some(target) = stray_target(&arguments.operations, &arguments.targets) {
        return Err(Error::Usage(format!("--target {target} would match no call: give a GUID, or '*'")));
    }
    if options.demo && options.config.is_none() {
        return Err(Error::Usage("a grant in your usual settings file would also hold for real backends; give --demo a file of its own, as with --config demo.json".into()));
    }
    let mut edit = SettingsEdit::open(options)?;
    let settings = edit.sound_settings()?;
    let policy = &settings.rules.authorization;
    let now = Timestamp::now();
    let until = now.plus(arguments.span);

    let is_shared = Audience::of(policy) == Audience::TokenHolders;
    let principal =
        arguments.principal.as_deref().or(policy.principal.as_deref()).or((!is_shared).then_some(DEFAULT_PRINCIPAL));
    let principal =
        principal.ok_or_else(|| Error::message("this file serves the holders of tokens; name one with --principal"))?;
    require_unrevoked(policy, principal)?;
    if let Some(server) = edit.servers()?.0.iter().find(|server| server.has_fixed_grants) {
        return Err(Error::message(format!(
            "server {} has grants in its environment, which would merge by index with a new one; keep all grants in one place",
            server.pid
        )));
    }
    match &policy.principal {
        None if !is_shared => edit.set("Authorization:Principal", principal)?,
        Some(own) if own != principal && policy.tokens.is_empty() => {
            edit.notes.push(format!("servers on this file act as {own}, not as {principal}"))
        }
        _ => {}
    }
    allow_mutation(&mut edit, &settings, now)?;
    if policy.expires_at < Some(until) {
        extend(&edit, policy, until, now)?;
    }

    let Arguments { operations, store, namespace, targets, .. } = arguments;
    let grant = json!({
        "Principal": principal, "EventStore": store, "Namespace": namespace, "Operations": operations, "Targets": targets,
        "ExpiresAt": until, "MaxTargets": arguments.max_targets, "Approval": arguments.approval.then_some("Required"),
    });
    let given = grant.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    edit.append(
        "Authorization:Grants",
        given.map(|(key, value)| (key.clone(), value.clone())).collect::<serde_json::Map<_, _>>(),
    )?;
    if (arguments.approval || store == "fleet") && policy.approvers.is_empty() {
        edit.notes.push("nobody can approve until Authorization:Approvers lists someone".into());
    }

    if options.demo {
        edit.notes.push(
            "on a server that reads this file without --demo, the grant also holds for real backends of that name"
                .into(),
        );
    }

    let edited = Policy::new(edit.sound_settings()?.rules, &tools::operations());
    Faults(edited.malformed().to_vec()).or(())?;
    let done =
        format!("Granted {} to {principal} until {}", operations.join(", "), until.format("%Y-%m-%d %H:%M:%S UTC"));
    edit.save(options, Some(Profile::Mutation))?.report(&done, options)
}

/// A file that says ReadOnly may say so to switch its other grants off.
fn allow_mutation(edit: &mut SettingsEdit, settings: &Settings, now: Timestamp) -> Result<(), Error> {
    let policy = &settings.rules.authorization;
    let has_live_grants = policy.expires_at > Some(now) && policy.grants.iter().any(|grant| grant.reach.is_live(now));
    match settings.rules.profile {
        Profile::Mutation => {}
        Profile::ReadOnly if has_live_grants => edit.notes.push(
            "Profile stays ReadOnly, since Mutation would switch the file's other grants on too; set it yourself, or start a server with --profile Mutation".into(),
        ),
        Profile::ReadOnly => {
            edit.set("Profile", Profile::Mutation.to_string())?;
            edit.notes.push("Profile is now Mutation, which does not start once the policy has expired; to keep reading after that, give your client `--profile ReadOnly`, as `sluice install` does".into());
        }
    }
    Ok(())
}

/// Moves the policy's end, after fixing each grant's at where it is now, so that none is prolonged or revived.
fn extend(edit: &SettingsEdit, policy: &Authorization, until: Timestamp, now: Timestamp) -> Result<(), Error> {
    let old_end = policy.expires_at.unwrap_or(now);
    for reach in policy.reaches().filter(|reach| reach.is_live(old_end)) {
        edit.set(&format!("{}:ExpiresAt", reach.path), old_end.to_string())?;
    }
    edit.set("Authorization:ExpiresAt", until.to_string())
}
