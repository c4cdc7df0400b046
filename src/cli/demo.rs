//! `sluice demo`.

use super::output::{CAUTION, FAINT, GOOD, STRONG, say};
use super::{Error, Exit, Options};

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_arguments: Arguments, options: &Options) -> Result<Exit, Error> {
    options.settings()?;
    say!("{CAUTION}{FAINT}{GOOD}{STRONG}{STRONG:#}")?;
    Err(Error::message("not written yet"))
}
