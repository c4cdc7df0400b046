//! `sluice token`.

use std::time::Duration;

use secrecy::ExposeSecret;
use serde_json::json;

use super::output::{STRONG, print_json, say};
use super::settings_edit::{SettingsEdit, not_blank, require_unrevoked};
use super::{Error, Exit, Options};
use crate::base::clock::{Timestamp, parse_span};
use crate::base::{Json, token};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token, and add its digest to Authorization:Tokens. The token is shown once
    New {
        /// Whom its holder acts as
        #[arg(value_parser = not_blank)]
        principal: String,
        /// How long it is valid, such as 12h or 30d
        #[arg(long = "for", value_name = "SPAN", default_value = "30d", value_parser = parse_span)]
        span: Duration,
        /// Only print the entry, for a file that is kept elsewhere
        #[arg(long)]
        print: bool,
    },
}

pub fn run(Command::New { principal, span, print }: Command, options: &Options) -> Result<Exit, Error> {
    let secret = token::generate("sluice")?;
    let secret = secret.expose_secret();
    let entry = json!({ "Principal": principal, "Sha256": token::sha256_hex(secret), "ExpiresAt": Timestamp::now().plus(span) });
    let saved = (!print).then(|| {
        let edit = SettingsEdit::open(options)?;
        edit.append("Authorization:Tokens", entry.clone())?;
        require_unrevoked(&edit.sound_settings()?.rules.authorization, &principal)?;
        edit.save(options, None)
    });
    let saved = saved.transpose()?;
    if options.json {
        print_json(&json!({ "token": secret, "entry": entry, "saved": saved }))?;
        return Ok(Exit::Done);
    }
    match saved {
        Some(saved) => drop(saved.report(&format!("Added a token for {principal}"), options)?),
        None => say!("Add this to Authorization:Tokens:\n{}", Json::of(&entry).indented())?,
    }
    say!("\nThe token is stored nowhere, and is shown only now:\n{STRONG}{secret}{STRONG:#}")?;
    Ok(Exit::Done)
}
