//! `sluice audit`.

use std::io::{BufWriter, Write};
use std::time::Duration;

use super::output::{BAD, FAINT, GOOD, STRONG, print_json, say, shown};
use super::{Error, Exit, Options};
use crate::base::Json;
use crate::base::clock::{Timestamp, parse_span};
use crate::base::text::{clip, printable};
use crate::state::State;
use crate::state::audit::{Link, Record};
use crate::state::search::{Entry, Filter, Walk};

const BATCH: usize = 1000;
const FOLLOW_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    selection: Selection,
    /// How many of the newest records to show
    #[arg(long, short = 'n', default_value_t = 50)]
    limit: usize,
    /// Go on to show records as they are written
    #[arg(long, short)]
    follow: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print every matching record with its hash, oldest first, as a line of JSON each
    Export,
    /// Check that no record was altered or removed
    Verify {
        /// A head that an earlier run printed. The chain must still pass through it
        #[arg(long, value_name = "SEQUENCE:HASH", value_parser = link)]
        head: Option<Link>,
    },
}

#[derive(clap::Args)]
struct Selection {
    /// Only this principal's calls
    #[arg(long, global = true)]
    principal: Option<String>,
    /// Only calls of this tool
    #[arg(long, global = true)]
    tool: Option<String>,
    /// Only calls in this event store or service
    #[arg(long, global = true, visible_alias = "service")]
    store: Option<String>,
    /// Only calls with this target
    #[arg(long, global = true)]
    target: Option<String>,
    /// Only calls with this outcome, such as changed or outcome_unknown
    #[arg(long, global = true)]
    outcome: Option<String>,
    /// Only denied calls
    #[arg(long, global = true)]
    denied: bool,
    /// Only changes that were sent
    #[arg(long, global = true)]
    changes: bool,
    /// From this time on: RFC 3339, or a span ago such as 2h
    #[arg(long, global = true, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,
    /// Up to this time
    #[arg(long, global = true, value_name = "TIME", value_parser = moment)]
    until: Option<Timestamp>,
}

fn moment(text: &str) -> Result<Timestamp, String> {
    parse_span(text)
        .map(|span| Timestamp::now().minus(span))
        .or_else(|_| text.parse().map_err(|error| format!("it {error}")))
}

fn link(text: &str) -> Result<Link, &'static str> {
    text.split_once(':')
        .and_then(|(sequence, hash)| Some(Link { sequence: sequence.parse().ok()?, hash: hash.to_owned() }))
        .ok_or("expected SEQUENCE:HASH")
}

pub fn run(arguments: Arguments, options: &Options) -> Result<Exit, Error> {
    let Selection { principal, tool, store, target, outcome, denied, changes, since, until } = arguments.selection;
    let filter =
        Filter { principal, tool, store, target, outcome, only_denied: denied, only_changes: changes, since, until };
    let state = options.state()?;
    if let Some(tool) =
        filter.tool.as_deref().filter(|tool| *tool != Record::DECISIONS && crate::tools::find(tool).is_none())
    {
        tracing::warn!("there is no tool {}", printable(tool));
    }
    match arguments.command {
        Some(Command::Verify { head }) => return verify(&state, head, options),
        Some(Command::Export) => {
            let mut output = BufWriter::new(std::io::stdout());
            catch_up(&state, &filter, 0, |entry| writeln!(output, "{}", printable(Json::of(entry).as_str())))?;
            output.flush()?;
        }
        None => {
            let show = |entry: &Entry| if options.json { print_json(entry) } else { print_entry(entry) };
            let mut seen = state.audit_ends()?.head.sequence;
            let newest = state.audit_entries(&filter, Walk::BackFrom(seen), arguments.limit)?;
            newest.iter().rev().try_for_each(show)?;
            if arguments.follow {
                loop {
                    seen = catch_up(&state, &filter, seen, show)?;
                    std::thread::sleep(FOLLOW_INTERVAL);
                }
            } else if newest.is_empty() && !options.json {
                say!("No record matches in {}.", shown(state.directory()?))?;
            }
        }
    }
    Ok(Exit::Done)
}

/// Shows the matching records after the one that was `seen`, and says how far it has looked.
fn catch_up(
    state: &State,
    filter: &Filter,
    mut seen: i64,
    mut show: impl FnMut(&Entry) -> std::io::Result<()>,
) -> Result<i64, Error> {
    let head = state.audit_ends()?.head.sequence;
    loop {
        let entries = state.audit_entries(filter, Walk::After(seen), BATCH)?;
        entries.iter().try_for_each(&mut show)?;
        let Some(last) = entries.last() else { return Ok(seen.max(head)) };
        seen = last.sequence;
    }
}

fn print_entry(entry: &Entry) -> std::io::Result<()> {
    let Some(record) = entry.record.decode::<Record>() else {
        return say!("{BAD}record {} is unreadable{BAD:#}", entry.sequence);
    };
    let (style, ending) = match &record.change_id {
        _ if record.decision != Record::ALLOWED => (BAD, &record.decision),
        Some(_) => (STRONG, &record.outcome),
        None => (FAINT, &record.outcome),
    };
    let (actor, other) = if record.tool == Record::DECISIONS {
        (
            record.approver.as_ref().or(record.account.as_ref()),
            record.principal.as_ref().map(|name| format!("proposed by {name}")),
        )
    } else {
        (record.principal.as_ref(), record.approver.as_ref().map(|name| format!("approved by {name}")))
    };
    let particulars = (record.scope.iter().map(|scope| format!("{}/{}", scope.store, scope.namespace)))
        .chain(record.targets.iter().cloned())
        .chain(record.target_count.map(|count| format!("({count} in all)")))
        .chain(record.simulated.then(|| "(simulated)".into()))
        .chain(record.action_id.clone())
        .chain(other)
        .chain(record.statement.iter().map(|statement| clip(statement, 200).into_owned()));
    say!(
        "{FAINT}{}{FAINT:#}  {:16} {:26} {style}{:17}{style:#} {}",
        record.time.format("%Y-%m-%d %H:%M:%SZ"),
        printable(actor.map_or("-", String::as_str)),
        printable(&record.tool),
        printable(ending),
        printable(&particulars.collect::<Vec<_>>().join(" ")),
    )
}

fn verify(state: &State, earlier_head: Option<Link>, options: &Options) -> Result<Exit, Error> {
    if !state.exists() {
        return Err(Error::message(format!("there is no audit trail in {}", shown(state.directory()?))));
    }
    let mut verification = state.verify_audit()?;
    if let Some(earlier) = earlier_head
        && !passes_through(state, &earlier)?
    {
        verification.broken_at.get_or_insert(earlier.sequence);
    }
    let head = format!("{}:{}", verification.head.sequence, printable(&verification.head.hash));
    match verification.broken_at {
        _ if options.json => print_json(&verification)?,
        None => say!("{GOOD}The chain holds{GOOD:#} over {} records. Its head is {head}", verification.records)?,
        Some(sequence) => say!("{BAD}The chain is broken:{BAD:#} record {sequence} is missing or was altered.")?,
    }
    Ok(if verification.broken_at.is_none() { Exit::Done } else { Exit::Failed })
}

fn passes_through(state: &State, link: &Link) -> Result<bool, Error> {
    let pruned = state.audit_ends()?.pruned;
    if link.sequence < pruned.sequence {
        let gone =
            format!("retention has removed the records up to {}, so that head cannot be checked", pruned.sequence);
        return Err(Error::message(gone));
    }
    let held = state.audit_entries(&Filter::default(), Walk::BackFrom(link.sequence), 1)?;
    Ok(*link == pruned || held.iter().any(|entry| (entry.sequence, &entry.hash) == (link.sequence, &link.hash)))
}
