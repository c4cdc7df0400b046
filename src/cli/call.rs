//! `sluice call`.

use std::io::IsTerminal;

use futures_util::future::BoxFuture;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::deployment::{Deployment, Purpose};
use super::output::{remark, say};
use super::{Error, Exit, Options, block_on};
use crate::base::{Code, json, listener, names, text};
use crate::policy::Caller;
use crate::tools::{self, Progress, Reply, Request, Tool};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sluice call list_jobs status=Running limit=5\n  sluice call replay_dead_letters '{\"serviceName\": \"shop\", \"ids\": [\"ID\"], \"dryRun\": true}'"
)]
pub struct Arguments {
    #[command(flatten)]
    call: ToolCall,
}

/// A call as it is typed.
#[derive(clap::Args)]
pub struct ToolCall {
    /// A name from `sluice tools`
    tool: String,
    /// Each is name=value, or a JSON object. Repeat the name of an array; a string that takes several has commas between them
    #[arg(value_name = "ARGUMENT")]
    arguments: Vec<String>,
}

impl ToolCall {
    pub fn resolve(self) -> Result<(&'static Tool, Map<String, Value>), Error> {
        let tool = find(&self.tool)?;
        let is_list = |name: &str| {
            tool.input_schema()
                .get("properties")
                .and_then(|all| all.get(name)?.get("type"))
                .is_some_and(|kind| kind == "array")
        };
        let mut given = Map::new();
        for argument in &self.arguments {
            let fields = match argument.split_once('=') {
                _ if argument.trim_start().starts_with('{') => serde_json::from_str(argument)
                    .map_err(|error| Error::Usage(format!("an argument is not a JSON object: {error}")))?,
                Some((name, value)) if is_list(name) && !value.starts_with('[') => {
                    Map::from_iter([(name.into(), vec![value].into())])
                }
                Some((name, value)) => Map::from_iter([(name.into(), value.into())]),
                None => return Err(Error::Usage(format!("write '{argument}' as name=value"))),
            };
            for (name, value) in fields {
                match (given.get_mut(&name), value) {
                    (None, value) => drop(given.insert(name, value)),
                    (Some(Value::Array(list)), Value::Array(more)) => list.extend(more),
                    _ => {
                        return Err(Error::Usage(format!(
                            "{name} is given twice, but is not an array; where it takes several, put commas between them"
                        )));
                    }
                }
            }
        }
        Ok((tool, given))
    }
}

pub fn find(name: &str) -> Result<&'static Tool, Error> {
    let nearest = || names::nearest(name, tools::catalogue().iter().map(Tool::name)).join(", ");
    tools::find(name).ok_or_else(|| Error::Usage(format!("there is no tool {name}; the nearest are {}", nearest())))
}

pub fn run(arguments: Arguments, options: &Options) -> Result<Exit, Error> {
    let (tool, arguments) = arguments.call.resolve()?;
    let reply = block_on(async {
        let deployment = Deployment::start(options, Purpose::Call).await?;
        let cancellation = CancellationToken::new();
        let interrupted = cancellation.clone().drop_guard();
        tokio::spawn(async move { (listener::termination().await, interrupted) });
        let request = Request {
            caller: &Caller::Deployment,
            client: "sluice call",
            tool: tool.name(),
            arguments,
            progress: std::io::stderr().is_terminal().then_some(&show_progress),
            cancellation: &cancellation,
        };
        Ok(deployment.toolbox.call(request).await)
    })?;
    let (answer, failure) = match reply {
        Reply::Answer(answer) => (answer, None),
        Reply::Failed { code, answer } => (answer, Some(code)),
        Reply::NotOffered(failure) => return Err(failure.into()),
        Reply::Cancelled => return Err(Error::message("interrupted; nothing was changed")),
    };
    say!("{}", if options.json { text::printable(&answer) } else { json::indent(&answer).into() })?;
    if let Some(advice) = failure.and_then(way_to_the_reason).filter(|_| !options.json) {
        remark(advice);
    }
    Ok(failure.map_or(Exit::Done, Exit::from))
}

/// A denial does not give its reason.
fn way_to_the_reason(code: Code) -> Option<&'static str> {
    match code {
        Code::ChronicleDenied | Code::BackendDenied => {
            Some("the backend refused Sluice's credentials; `sluice doctor` says why")
        }
        Code::RateLimited => None,
        code => code.is_denial().then_some("`sluice policy explain`, with the same tool and arguments, says why"),
    }
}

fn show_progress(progress: Progress) -> BoxFuture<'static, ()> {
    remark(&progress.message);
    Box::pin(async {})
}
