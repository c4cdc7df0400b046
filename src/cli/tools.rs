//! `sluice tools`.

use serde_json::json;

use super::deployment::{Deployment, Purpose};
use super::output::{STRONG, print_json, print_table, say};
use super::{Error, Exit, Options, block_on, call};
use crate::base::text::clip;
use crate::tools::{Tool, reference};

#[derive(clap::Args)]
pub struct Arguments {
    /// Describe this tool and its arguments
    name: Option<String>,
    /// Print the reference page of every tool that exists
    #[arg(long, conflicts_with = "name")]
    markdown: bool,
}

pub fn run(arguments: &Arguments, options: &Options) -> Result<Exit, Error> {
    let described = |tool: &Tool| json!({ "name": tool.name(), "effect": tool.effect().to_string(), "description": tool.description(), "inputSchema": tool.input_schema() });
    if arguments.markdown {
        say!("{}", reference::page().trim_end())?;
    } else if let Some(name) = &arguments.name {
        let tool = call::find(name)?;
        if options.json { print_json(&described(tool))? } else { describe(tool)? }
    } else {
        let offered = block_on(Deployment::start(options, Purpose::List))?.toolbox.offered().to_vec();
        if options.json {
            print_json(&offered.into_iter().map(described).collect::<Vec<_>>())?;
        } else {
            let row = |tool: &Tool| {
                [tool.name().into(), tool.effect().to_string(), clip(reference::summary(tool), 90).into()]
            };
            print_table(["tool", "effect", "summary"], offered.into_iter().map(row))?;
        }
    }
    Ok(Exit::Done)
}

fn describe(tool: &Tool) -> std::io::Result<()> {
    say!("{STRONG}{}{STRONG:#} ({})\n\n{}\n", tool.name(), reference::effect_in_full(tool), tool.description())?;
    print_table(["argument", "type", "meaning"], reference::arguments(tool))
}
