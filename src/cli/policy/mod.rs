//! `sluice policy`.

mod check;
mod explain;
mod grant;

pub(super) use check::Review;

use super::output::say;
use super::settings_edit::{SettingsEdit, not_blank};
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
    Revoke {
        #[arg(value_parser = not_blank)]
        principal: String,
    },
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
    edit.require_existing()?;
    if !edit.settings()?.0.rules.authorization.revokes(principal) {
        edit.append("Authorization:RevokedPrincipals", principal)?;
    }
    let (settings, faults) = edit.settings()?;
    if !settings.rules.authorization.revokes(principal) {
        return Err(faults.into());
    }
    let (servers, _) = edit.servers()?;
    let mut known = settings.rules.authorization.names();
    known.extend(servers.iter().filter_map(|server| server.principal.as_deref()));
    if known.contains(principal) {
        return edit.save(options, None)?.report(&format!("Revoked {principal}"), options);
    }
    // It is listed all the same, as a server that starts later may take that name from its environment.
    let known = if known.is_empty() { "none".into() } else { Vec::from_iter(known).join(", ") };
    edit.notes.push(format!(
        "this may have stopped nobody: names match exactly, and this file and its servers have: {known}"
    ));
    edit.save(options, None)?
        .report(&format!("Found nobody named {principal}, but listed the name as revoked"), options)?;
    Ok(Exit::Failed)
}
