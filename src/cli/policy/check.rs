//! `sluice policy check`.

use std::path::PathBuf;

use serde::Serialize;

use crate::base::Scope;
use crate::base::clock::Timestamp;
use crate::cli::output::{BAD, CAUTION, GOOD, print_json, say, shown};
use crate::cli::{Error, Exit, Options};
use crate::policy::{Audience, Policy};
use crate::settings::{Fault, Faults, Settings, file};
use crate::tools::{self, Backends, Effect, Tool};

/// All that can be said about the settings without asking a backend.
#[derive(Default, Serialize)]
pub struct Review {
    pub file: Option<PathBuf>,
    pub faults: Faults,
    pub warnings: Vec<Fault>,
}

impl Review {
    /// Also gives the settings, if the file could be parsed.
    pub fn of(options: &Options) -> (Self, Option<Settings>) {
        let mut review = Self::default();
        let bound = options.sources().and_then(|sources| {
            review.file = sources.file().map(ToOwned::to_owned);
            sources.load_leniently()
        });
        let (settings, faults) = match bound {
            Ok(bound) => bound,
            Err(faults) => return (Self { faults, ..review }, None),
        };
        let now = Timestamp::now();
        let policy = Policy::new(settings.rules.clone(), &tools::operations());

        review.faults = faults;
        review.faults.add_new(policy.start_up_faults(Audience::of(policy.authorization()), now));
        review.faults.add_new(Faults(policy.malformed().to_vec()));
        review.faults.add_new(Backends::new(&settings).err().unwrap_or_default());

        let destructive = tools::catalogue().iter().filter(|tool| tool.effect() == Effect::DestructiveChange);
        let destructive: Vec<_> = destructive.map(Tool::name).collect();
        review.warnings = [settings.warnings.clone(), policy.risks(&destructive, now)].concat();
        for grant in &policy.authorization().grants {
            if stray_target(&grant.operations, &grant.targets).is_some() {
                review.warnings.push(Fault::at(
                    &format!("{}:Targets", grant.reach.path),
                    "has one that is not a GUID, and so matches no call of these operations",
                ));
            }
        }
        let bytes = review.file.as_deref().and_then(|path| file::read(path).ok());
        if bytes.is_some_and(|bytes| file::decode(&bytes).contains(char::REPLACEMENT_CHARACTER)) {
            review.warnings.push(Fault::of_file("is not UTF-8, so `sluice policy` cannot edit it"));
        }
        (review, Some(settings))
    }
}

/// A target that none of these operations could ever name.
pub(super) fn stray_target<'a>(operations: &[String], targets: &'a [String]) -> Option<&'a String> {
    let rules_out = |operation: &String, target| tools::find(operation).is_some_and(|tool| !tool.can_target(target));
    let mut named = targets.iter().filter(|target| *target != Scope::ALL && !operations.is_empty());
    named.find(|target| operations.iter().all(|operation| rules_out(operation, target.as_str())))
}

pub fn run(is_strict: bool, options: &Options) -> Result<Exit, Error> {
    let (review, _) = Review::of(options);
    if options.json {
        print_json(&review)?;
    } else {
        review.faults.0.iter().try_for_each(|fault| say!("{BAD}fault:{BAD:#} {fault}"))?;
        review.warnings.iter().try_for_each(|warning| say!("{CAUTION}warning:{CAUTION:#} {warning}"))?;
        let subject = review.file.as_deref().map_or("There is no settings file. The environment".into(), shown);
        match review.faults.0.len() {
            0 => say!("{subject} is {GOOD}valid{GOOD:#}.")?,
            1 => say!("{subject} has {BAD}1 fault{BAD:#}.")?,
            count => say!("{subject} has {BAD}{count} faults{BAD:#}.")?,
        }
    }
    let passes = review.faults.0.is_empty() && (review.warnings.is_empty() || !is_strict);
    Ok(if passes { Exit::Done } else { Exit::FaultySettings })
}
