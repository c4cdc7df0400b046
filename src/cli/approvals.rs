//! `sluice approvals` and `sluice reject`.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::output::{GOOD, STRONG, print_json, print_outline, print_table, say, shown};
use super::{Error, Exit, Options};
use crate::base::clock::{Timestamp, describe_span};
use crate::base::text::printable;
use crate::base::{Json, mask};
use crate::gate::approval;
use crate::gate::proposal::Proposal;
use crate::settings::file;
use crate::state::State;
use crate::state::audit::Record;
use crate::state::proposals::{Status, Stored};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// Also list those that are decided, expired or run
    #[arg(long, global = true)]
    all: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the proposals that wait (the default)
    List,
    /// Show all that a proposal would do
    Show { id: String },
    /// Write a proposal to a file, for an approver to sign elsewhere with `sluice approve --file`
    Export {
        id: String,
        /// Where to write it, or - for stdout [default: ID.json]
        #[arg(long, short, value_name = "PATH")]
        output: Option<PathBuf>,
    },
    /// Take the signature that an approver made of an exported proposal
    Import { id: String, signature: PathBuf },
}

#[derive(clap::Args)]
pub struct Rejection {
    id: String,
    /// What the agent is told
    #[arg(long)]
    reason: Option<String>,
}

pub fn run(arguments: Arguments, options: &Options) -> Result<Exit, Error> {
    let state = options.state()?;
    match arguments.command.unwrap_or(Command::List) {
        Command::List => list(&state, arguments.all, options)?,
        Command::Show { id } => {
            let stored = state.proposal(&id)?;
            let proposal = Proposal::parse(&stored.document)?;
            if options.json {
                print_json(&with_status(&stored, &proposal))?;
            } else {
                print_proposal(&proposal)?;
                say!(
                    "\nIt is {STRONG}{}{STRONG:#}. {}",
                    stored.status,
                    printable(stored.note.as_deref().unwrap_or_default())
                )?;
            }
        }
        Command::Export { id, output } => export(&pending(&state, &id)?, output, options)?,
        Command::Import { id, signature } => accept(&state, pending(&state, &id)?, &read_text(&signature)?, options)?,
    }
    Ok(Exit::Done)
}

pub fn reject(Rejection { id, reason }: Rejection, options: &Options) -> Result<Exit, Error> {
    let state = options.state()?;
    let note = reason.map(|reason| mask::credentials(&reason).into_owned());
    let rejected = Stored { status: Status::Rejected, signature: None, note, ..state.proposal(&id)? };
    decide(&state, &rejected, &[Status::Pending, Status::Approved], None, options)?;
    Ok(Exit::Done)
}

pub fn pending(state: &State, id: &str) -> Result<Stored, Error> {
    let stored = state.proposal(id)?;
    if stored.status == Status::Pending { Ok(stored) } else { Err(stored.status.refusal().into()) }
}

/// Stores a signature that the gate will accept.
pub fn accept(state: &State, stored: Stored, signature: &str, options: &Options) -> Result<(), Error> {
    let approver = approval::verify(&options.policy()?, &stored.document, signature).map_err(|failure| {
        let theirs = Proposal::parse(&stored.document).ok().and_then(|proposal| proposal.deployment.settings_file);
        let ours = options.sources().ok().and_then(|sources| sources.file().map(Path::to_owned));
        match theirs.filter(|theirs| Some(theirs) != ours.as_ref()) {
            Some(theirs) => Error::message(format!(
                "{failure} It was proposed under other settings; try --config {}",
                shown(&theirs)
            )),
            None => failure.into(),
        }
    })?;
    let approved = Stored { status: Status::Approved, signature: Some(signature.to_owned()), ..stored };
    decide(state, &approved, &[Status::Pending], Some(approver), options)
}

fn decide(
    state: &State,
    decided: &Stored,
    from: &[Status],
    approver: Option<String>,
    options: &Options,
) -> Result<(), Error> {
    let Stored { id, status, .. } = decided;
    let proposal = Proposal::parse(&decided.document).ok();
    let record = Record {
        simulated: proposal.as_ref().is_some_and(|proposal| proposal.deployment.simulated),
        principal: proposal.map(|proposal| proposal.principal),
        account: std::env::var(if cfg!(windows) { "USERNAME" } else { "USER" }).ok(),
        action_id: Some(id.clone()),
        approver: approver.clone(),
        ..Record::new("sluice".into(), Record::DECISIONS.into(), status.into())
    };
    state.advance_proposal(decided, from, &[record])?;
    match approver {
        _ if options.json => print_json(&json!({ "actionId": id, "status": status, "approver": approver }))?,
        Some(approver) => {
            say!("{GOOD}Approved{GOOD:#} by {}. The agent can now call actions_run.", printable(&approver))?
        }
        None => say!("Rejected {}.", printable(id))?,
    }
    Ok(())
}

pub fn print_proposal(proposal: &Proposal) -> std::io::Result<()> {
    let Proposal { action_id, principal, tool, .. } = proposal;
    say!(
        "{STRONG}{}{STRONG:#}: {} asks to run {STRONG}{}{STRONG:#}",
        printable(action_id),
        printable(principal),
        printable(tool)
    )?;
    print_outline(
        &Json::of(
            &json!({ "deployment": proposal.deployment, "expires": format!("{} ({})", proposal.expires_at, time_left(proposal)) }),
        ),
        2,
    )?;
    print_outline(&Json::object([("arguments", proposal.arguments.clone())]), 2)?;
    print_outline(&Json::of(&proposal.preview), 2)
}

fn time_left(proposal: &Proposal) -> String {
    let left = proposal.expires_at.since(Timestamp::now());
    if left.is_zero() { "past".into() } else { format!("in {}", describe_span(left)) }
}

fn with_status(stored: &Stored, proposal: &Proposal) -> Json {
    Json::of(proposal).with_field("status", &stored.status).with_field("note", &stored.note)
}

fn list(state: &State, wants_all: bool, options: &Options) -> Result<(), Error> {
    let wanted = state
        .proposals((!wants_all).then(Timestamp::now))?
        .into_iter()
        .filter(|stored| wants_all || matches!(stored.status, Status::Pending | Status::Approved));
    let proposals: Vec<_> =
        wanted.filter_map(|stored| Some((Proposal::parse(&stored.document).ok()?, stored))).collect();
    if options.json {
        print_json(&proposals.iter().map(|(proposal, stored)| with_status(stored, proposal)).collect::<Vec<_>>())?;
    } else if proposals.is_empty() {
        say!("No proposal waits in {}.", shown(state.directory()?))?;
    } else {
        let row = |(proposal, stored): (Proposal, Stored)| {
            [
                stored.id,
                stored.status.to_string(),
                time_left(&proposal),
                proposal.principal,
                proposal.tool,
                proposal.preview.effect,
            ]
        };
        print_table(["id", "status", "expires", "principal", "tool", "effect"], proposals.into_iter().map(row))?;
    }
    Ok(())
}

fn export(stored: &Stored, output: Option<PathBuf>, options: &Options) -> Result<(), Error> {
    let output = output.unwrap_or_else(|| {
        format!("{}.json", stored.id.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-")).into()
    });
    if output == Path::new("-") {
        return Ok(stored.document.lines().try_for_each(|line| say!("{}", printable(line)))?);
    }
    std::fs::write(&output, &stored.document)
        .map_err(|error| Error::message(format!("cannot write {}: {error}", shown(&output))))?;
    if options.json {
        return Ok(print_json(&json!({ "file": output.to_string_lossy() }))?);
    }
    let (file, id) = (shown(&output), printable(&stored.id));
    Ok(say!("Wrote {file}.\n  There: sluice approve --file {file}\n  Here:  sluice approvals import {id} {file}.sig")?)
}

/// A proposal or a signature, as it was before a shell, a chat or a mail program passed it on.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let bytes = std::fs::read(path).map_err(|error| Error::message(format!("cannot read {}: {error}", shown(path))))?;
    Ok(file::decode(&bytes).trim().lines().map(|line| format!("{}\n", line.trim_end())).collect())
}
