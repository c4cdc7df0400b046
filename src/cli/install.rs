//! `sluice install`.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::document::Document;
use super::output::{GOOD, print_json, remark, say, shown};
use super::{Error, Exit, Options};
use crate::base::Json;
use crate::base::clock::Timestamp;
use crate::policy::{Audience, Policy};
use crate::settings::Profile;
use crate::tools;

const READS: &str = "sluice";
const REPAIRS: &str = "sluice-repairs";

#[derive(clap::Args)]
pub struct Arguments {
    client: Client,
    /// Also add `sluice-repairs`, which can change what the policy grants. It starts only while there is a grant
    #[arg(long)]
    repairs: bool,
    /// Show the entries, and write nothing
    #[arg(long)]
    print: bool,
    /// The client's file [default: the one for your user]
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Client {
    ClaudeDesktop,
    Cursor,
    Vscode,
    ClaudeCode,
}

impl Client {
    fn file(self) -> Option<PathBuf> {
        let (folder, path): (_, &[_]) = match self {
            Self::ClaudeDesktop => (dirs::config_dir(), &["Claude", "claude_desktop_config.json"]),
            Self::Cursor => (dirs::home_dir(), &[".cursor", "mcp.json"]),
            Self::Vscode => (dirs::config_dir(), &["Code", "User", "mcp.json"]),
            Self::ClaudeCode => (dirs::home_dir(), &[".claude.json"]),
        };
        Some(folder?.join(path.iter().collect::<PathBuf>()))
    }

    fn list_key(self) -> &'static str {
        if self == Self::Vscode { "servers" } else { "mcpServers" }
    }
}

pub fn run(arguments: &Arguments, options: &Options) -> Result<Exit, Error> {
    let client = arguments.client;
    // Two servers, so that an expired policy, which stops the second from starting, never takes the reads away.
    let mut entries = Map::from_iter([(READS.into(), entry(client, Profile::ReadOnly, options)?)]);
    if arguments.repairs {
        entries.insert(REPAIRS.into(), entry(client, Profile::Mutation, options)?);
    }
    if arguments.print {
        say!("{}", Json::of(&json!({ client.list_key(): entries })).indented())?;
    } else {
        write(arguments, &mut entries, options)?;
    }
    if entries.contains_key(REPAIRS) && !can_start_repairs(options) {
        remark(&format!(
            "{REPAIRS} starts only while there is a grant: run `sluice policy grant`, then restart it in the client"
        ));
    }
    Ok(Exit::Done)
}

fn write(arguments: &Arguments, entries: &mut Map<String, Value>, options: &Options) -> Result<(), Error> {
    let (client, list) = (arguments.client, arguments.client.list_key());
    let file = arguments.file.clone().or_else(|| client.file());
    let file = file.ok_or_else(|| Error::message("name the client's file with --file"))?;
    let document = Document::open(&file)?;
    let has_repairs = document.has(&[list, REPAIRS]);
    // A client that is put on the simulation must keep no way to real backends. The way back takes --repairs.
    if has_repairs && options.demo {
        entries.insert(REPAIRS.into(), entry(client, Profile::Mutation, options)?);
    }
    let before = document.text();
    let verb = if entries.keys().all(|name| document.has(&[list, name])) { "Updated" } else { "Added" };
    for (name, entry) in &*entries {
        // Key by key, so that an `env` that the user has added stays.
        for (key, value) in entry.as_object().into_iter().flatten() {
            document.set(&[list, name, key], value.clone())?;
        }
    }
    let is_changed = document.text() != before;
    if is_changed {
        document.save()?;
    }

    let names = entries.keys().map(String::as_str).collect::<Vec<_>>().join(" and ");
    let backends = if options.demo { "the simulation" } else { "real backends" };
    if options.json {
        print_json(&json!({ "file": file.to_string_lossy(), "entries": entries, "changed": is_changed }))?;
    } else if is_changed {
        say!("{GOOD}{verb} {names}{GOOD:#} in {}, on {backends}. Restart the client.", shown(&file))?;
    } else {
        say!("Nothing changed: {} already has {names}, on {backends}.", shown(&file))?;
    }
    if has_repairs && !entries.contains_key(REPAIRS) {
        remark(&format!("{REPAIRS} keeps its earlier settings and backends; add --repairs to give it these"));
    }
    Ok(())
}

fn can_start_repairs(options: &Options) -> bool {
    let settings =
        options.sources().and_then(|sources| sources.with_flag("Profile", Profile::Mutation.to_string()).load());
    settings.is_ok_and(|settings| {
        Policy::new(settings.rules, &tools::operations()).start_up_faults(Audience::One, Timestamp::now()).0.is_empty()
    })
}

/// Names the settings file and copies nothing from it or from the environment, so no secret is written.
fn entry(client: Client, profile: Profile, options: &Options) -> Result<Value, Error> {
    let text = |path: &std::path::Path| {
        path.to_str().map(str::to_owned).ok_or_else(|| Error::message(format!("{} is not UTF-8", shown(path))))
    };
    let mut arguments = vec!["--profile".to_owned(), profile.to_string()];
    if let Some(file) = options.sources()?.file() {
        if !file.is_file() {
            return Err(Error::message(format!("{} does not exist, so the server would not start", shown(file))));
        }
        arguments.extend(["--config".into(), text(file)?]);
    }
    if !options.toolsets.is_empty() {
        arguments.extend(["--toolsets".into(), options.toolsets.join(",")]);
    }
    arguments.extend(options.demo.then(|| "--demo".into()));
    let kind = (client != Client::ClaudeDesktop).then(|| ("type", "stdio".into()));
    let fields = kind
        .into_iter()
        .chain([("command", text(&std::env::current_exe()?)?.into()), ("args", Value::from(arguments))]);
    Ok(fields.collect())
}
