//! `sluice doctor`.

use std::fs::File;
use std::path::Path;

use serde_json::json;

use super::output::{BAD, CAUTION, FAINT, GOOD, STRONG, print_json, print_table, say, shown};
use super::policy::Review;
use super::{Error, Exit, Options, block_on};
use crate::base::doctor::{Check, Grade};
use crate::base::text::printable;
use crate::policy::Policy;
use crate::settings::{Fault, Profile, Settings, file};
use crate::state::State;
use crate::tools::Backends;

pub fn run(options: &Options) -> Result<Exit, Error> {
    let (review, settings) = Review::of(options);
    let mut checks = vec![file_check(review.file.as_deref())];

    let risky = |warning: &Fault| Check { grade: Grade::Warning, ..Check::ok("Settings", warning.to_string()) };
    checks.extend(review.faults.0.iter().map(fault_check).chain(review.warnings.iter().map(risky)));
    let origins = settings.as_ref().map(|settings| settings.origins.clone()).unwrap_or_default();
    if let Some(mut settings) = settings {
        checks.extend(review.file.as_deref().and_then(|file| protection_check(file, &settings)));
        checks.push(state_check(&settings));
        checks.extend(block_on(async {
            let _simulation = options.simulate(&mut settings).await?;
            // The review has said why they cannot be set up, if they cannot.
            let Ok(backends) = Backends::new(&settings) else { return Ok(Vec::new()) };
            Ok(backends.doctor().await)
        })?);
    }

    if options.json {
        let origins: serde_json::Map<_, _> =
            origins.into_iter().map(|(path, origin)| (path, origin.to_string().into())).collect();
        print_json(
            &json!({ "file": review.file.as_deref().map(Path::to_string_lossy), "settings": origins, "checks": checks }),
        )?;
    } else {
        print_table(["setting", "from"], origins.into_iter().map(|(path, origin)| [path, origin.to_string()]))?;
        say!("{FAINT}Every other setting has its default.{FAINT:#}\n")?;
        checks.iter().try_for_each(print_check)?;
    }
    Ok(match checks.iter().any(|check| check.grade == Grade::Failed) {
        _ if !review.faults.0.is_empty() => Exit::FaultySettings,
        true => Exit::Failed,
        false => Exit::Done,
    })
}

fn print_check(check: &Check) -> std::io::Result<()> {
    let (style, word) = match check.grade {
        Grade::Ok => (GOOD, "ok"),
        Grade::Warning => (CAUTION, "warn"),
        Grade::Failed => (BAD, "fail"),
    };
    say!("{style}{word:4}{style:#}  {STRONG}{}{STRONG:#}  {}", printable(&check.subject), printable(&check.detail))?;
    check.fix.iter().try_for_each(|fix| say!("      {FAINT}fix:{FAINT:#} {}", printable(fix)))
}

fn fault_check(fault: &Fault) -> Check {
    if *fault == Policy::expired() {
        Check::failed("Policy", "It has expired, so a Mutation server does not start.", Policy::AFTER_EXPIRY)
    } else {
        Check::failed("Settings", fault.to_string(), "Mend it, then run `sluice policy check`.")
    }
}

fn file_check(chosen: Option<&Path>) -> Check {
    const SUBJECT: &str = "Settings file";
    match chosen {
        Some(file) => Check::ok(SUBJECT, shown(file)),
        None if file::is_in_working_directory() => {
            Check::warning(SUBJECT, "The one in this folder is not read.", "Name it with --config.")
        }
        None => Check::ok(
            SUBJECT,
            format!(
                "There is none. It is looked for beside the executable and at {}.",
                file::users_own().as_deref().map(shown).unwrap_or_default()
            ),
        ),
    }
}

/// Whoever can edit the policy can do anything.
fn protection_check(file: &Path, settings: &Settings) -> Option<Check> {
    const SUBJECT: &str = "Policy protection";
    let policy = &settings.rules.authorization;
    let restricts = settings.rules.profile == Profile::Mutation
        || !policy.grants.is_empty()
        || policy.reads.is_some()
        || !policy.tokens.is_empty();
    let real = file.canonicalize().ok()?;
    // A file in a writable folder can be replaced, whatever its own permissions.
    let in_writable_folder = |path: &Path| path.parent().is_some_and(|folder| tempfile::tempfile_in(folder).is_ok());
    let is_editable =
        File::options().append(true).open(&real).is_ok() || in_writable_folder(file) || in_writable_folder(&real);
    let fix = "Give the file and its folder to an administrator, readable but not writable by this account. See docs/security.md.";
    let detail = "This account can edit the policy, and so can an agent with a shell under it.";
    Some(match (is_editable, restricts) {
        (true, true) => Check::warning(SUBJECT, detail, fix),
        (true, false) => Check::ok(SUBJECT, "None is needed yet: the file grants and restricts nothing."),
        (false, _) => Check::ok(SUBJECT, "This account cannot edit the policy."),
    })
}

fn state_check(settings: &Settings) -> Check {
    let state = State::new(settings.state.clone());
    let fix = "Set StateDirectory to a folder that this account can write.";
    match state.check().and_then(|()| state.directory()) {
        Ok(directory) => Check::ok(
            "State",
            format!("{} is writable; servers running: {}.", shown(directory), state.running_servers().len()),
        ),
        Err(failure) if settings.rules.profile == Profile::Mutation => Check::failed("State", failure.to_string(), fix),
        Err(failure) => Check::warning("State", format!("Reads are not audited: {failure}"), fix),
    }
}
