//! The command line: one file for each subcommand.

mod approvals;
mod approve;
mod audit;
mod call;
mod demo;
mod deployment;
mod doctor;
mod document;
mod error;
mod hub;
mod install;
mod log;
mod options;
mod output;
mod policy;
mod serve;
mod settings_edit;
mod token;
mod tools;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tracing::level_filters::LevelFilter;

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
    /// Add Sluice to an MCP client
    Install(install::Arguments),
    /// Show where each setting came from, and check every backend
    Doctor,
    /// Check, explain and edit the policy
    #[command(subcommand)]
    Policy(policy::Command),
    /// List, show, export and import proposals that wait for approval
    Approvals(approvals::Arguments),
    /// Read a proposal and sign it
    Approve(approve::Arguments),
    /// Turn a proposal down
    Reject(approvals::Rejection),
    /// Filter, follow, export and verify the audit trail
    Audit(audit::Arguments),
    /// List the tools, or describe one
    Tools(tools::Arguments),
    /// Call a tool, through the same gate as an agent
    Call(call::Arguments),
    /// Make bearer tokens for the HTTP endpoint
    #[command(subcommand)]
    Token(token::Command),
    /// Print a script that completes commands in your shell
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Run and manage the server that OpenTelemetry collectors dial
    Hub(hub::Arguments),
}

pub fn run() -> ExitCode {
    let Cli { command, options } = Cli::parse();
    let log = log::start(match (options.log, &command) {
        (None, Some(Command::Call(_))) => log::beside_an_answer(),
        (level, _) => log::up_to(level.unwrap_or(LevelFilter::INFO)),
    });
    let result = match command.unwrap_or(Command::Serve(serve::Arguments::default())) {
        Command::Demo(arguments) => demo::run(arguments, &options),
        Command::Serve(arguments) => serve::run(arguments, &options),
        Command::Install(arguments) => install::run(&arguments, &options),
        Command::Doctor => doctor::run(&options),
        Command::Policy(command) => policy::run(command, &options),
        Command::Approvals(arguments) => approvals::run(arguments, &options),
        Command::Approve(arguments) => approve::run(&arguments, &options),
        Command::Reject(rejection) => approvals::reject(rejection, &options),
        Command::Audit(arguments) => audit::run(arguments, &options),
        Command::Tools(arguments) => tools::run(&arguments, &options),
        Command::Call(arguments) => call::run(arguments, &options),
        Command::Token(command) => token::run(command, &options),
        Command::Completions { shell } => completions(shell),
        Command::Hub(arguments) => hub::run(arguments, &options),
    };
    log.finish();
    result.unwrap_or_else(|error| error.report(options.json)).into()
}

fn completions(shell: clap_complete::Shell) -> Result<Exit, Error> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "sluice", &mut script);
    std::io::Write::write_all(&mut std::io::stdout(), &script)?;
    Ok(Exit::Done)
}

/// Runs `work` on this thread, and does not wait for what it leaves behind.
fn block_on<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}
