//! The command line: one file for each subcommand.

mod demo;
mod error;
mod hub;
mod log;
mod options;
mod output;
mod serve;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use error::{Error, Exit};
use options::Options;

/// An MCP server that inspects and repairs event-driven systems, under a policy that you can change while it runs.
///
/// With no command, it serves MCP over stdio.
#[derive(Parser)]
#[command(name = "sluice", version, after_long_help = error::EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    /// Work a simulated incident from start to end, with nothing else installed
    Demo(demo::Arguments),
    /// Serve MCP, over stdio or HTTP
    Serve(serve::Arguments),
    /// Run and manage the server that OpenTelemetry collectors dial
    Hub(hub::Arguments),
}

pub fn run() -> ExitCode {
    let Cli { command, options } = Cli::parse();
    let log = log::start(options.log);
    let result = match command.unwrap_or(Command::Serve(serve::Arguments::default())) {
        Command::Demo(arguments) => demo::run(arguments, &options),
        Command::Serve(arguments) => serve::run(arguments, &options),
        Command::Hub(arguments) => hub::run(arguments, &options),
    };
    log.finish();
    result.unwrap_or_else(|error| error.report(options.json)).into()
}

/// Runs `work` on this thread, and does not wait for what it leaves behind.
fn block_on<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}
