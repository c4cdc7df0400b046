//! `sluice install`.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::document::Document;
use super::output::{GOOD, print_json, say, shown};
use super::{Error, Exit, Options};
use crate::base::Json;
use crate::settings::Profile;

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
    let wanted = [("sluice", Profile::ReadOnly)]
        .into_iter()
        .chain(arguments.repairs.then_some(("sluice-repairs", Profile::Mutation)));
    let entries = wanted.map(|(name, profile)| Ok((name.to_owned(), entry(client, profile, options)?)));
    let entries = entries.collect::<Result<Map<_, _>, Error>>()?;
    if arguments.print {
        say!("{}", Json::of(&json!({ client.list_key(): entries })).indented())?;
        return Ok(Exit::Done);
    }

    let file = arguments
        .file
        .clone()
        .or_else(|| client.file())
        .ok_or_else(|| Error::message("name the client's file with --file"))?;
    let document = Document::open(&file)?;
    for (name, entry) in &entries {
        // Key by key, so that an `env` that the user has added stays.
        for (key, value) in entry.as_object().into_iter().flatten() {
            document.set(&[client.list_key(), name, key], value.clone())?;
        }
    }
    document.save()?;
    if options.json {
        print_json(&json!({ "file": file.to_string_lossy(), "entries": entries }))?;
    } else {
        let names: Vec<_> = entries.keys().map(String::as_str).collect();
        say!("{GOOD}Added {}{GOOD:#} to {}. Restart the client to load it.", names.join(" and "), shown(&file))?;
    }
    Ok(Exit::Done)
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
