//! `sluice policy`.

mod check;
mod explain;
mod grant;

pub(super) use check::Review;

use super::output::say;
use super::settings_edit::SettingsEdit;
use super::{Error, Exit, Options};

const SCHEMA: &str = include_str!("../../../docs/appsettings.schema.json");

#[derive(clap::Subcommand)]
pub enum Command {
    /// Report every fault of the settings at once, and risky grants
    Check {
        /// Fail on warnings too
        #[arg(long)]
        strict: bool,
    },
    /// Show which check decides a call, and why. No backend is asked
    Explain(explain::Arguments),
    /// Add a grant that ends by itself
    Grant(grant::Arguments),
    /// Deny a principal every change and all business data, from its next call on
    Revoke { principal: String },
    /// Print the JSON Schema of the settings file
    Schema,
}

pub fn run(command: Command, options: &Options) -> Result<Exit, Error> {
    match command {
        Command::Check { strict } => check::run(strict, options),
        Command::Explain(arguments) => explain::run(arguments, options),
        Command::Grant(arguments) => grant::run(&arguments, options),
        Command::Revoke { principal } => revoke(&principal, options),
        Command::Schema => Ok(say!("{}", SCHEMA.trim_end()).map(|()| Exit::Done)?),
    }
}

/// Works on a file with other faults too: mending those must not let the principal back in.
fn revoke(principal: &str, options: &Options) -> Result<Exit, Error> {
    let mut edit = SettingsEdit::open(options)?;
    let is_revoked = |edit: &SettingsEdit| {
        edit.settings().map(|(settings, _)| settings.rules.authorization.revoked.iter().any(|name| name == principal))
    };
    if !is_revoked(&edit)? {
        edit.append("Authorization:RevokedPrincipals", principal)?;
    }
    let (settings, faults) = edit.settings()?;
    if !is_revoked(&edit)? {
        return Err(faults.into());
    }
    let policy = settings.rules.authorization;
    let reaches =
        policy.grants.iter().map(|grant| &grant.reach).chain(policy.reads.iter().flatten().map(|grant| &grant.reach));
    let mut known: Vec<_> = (reaches.map(|reach| &reach.principal).chain(&policy.principal))
        .chain(policy.tokens.iter().map(|token| &token.principal))
        .chain(policy.approvers.iter().map(|approver| &approver.name))
        .map(String::as_str)
        .collect();
    known.sort_unstable();
    known.dedup();
    if !known.contains(&principal) {
        edit.notes.push(format!(
            "nobody in this file has that name, and names match exactly; it has: {}",
            if known.is_empty() { "none".into() } else { known.join(", ") }
        ));
    }
    edit.save(options, None)?.report(&format!("Revoked {principal}"), options)
}
