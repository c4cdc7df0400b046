//! Keeps secrets, and the masks that stand for them, out of a push.

use serde_json::Value;
use serde_saphyr::options::MergeKeyPolicy;

use super::{comments, masked, parse_with};
use crate::base::mask::MASK;
use crate::base::text;

const MAX_PATH_BYTES: usize = 300;
const COLLECTORS_MASK: &str = "[REDACTED]";
const REMEDY: &str = "leave that key out if the collector's local files set it, and otherwise write ${env:NAME} of a \
                      variable that the collector has, or ${file:PATH}; a rule that blots a secret out can write ***";

/// A proposal stores the text of its push. With no secret in it, the approver's diff hides nothing of it either.
pub fn refusals(text: &str, config: &Value) -> Vec<String> {
    let masks = masked_paths(config);
    if !masks.is_empty() {
        return worded("a masked secret", "replace the real one", masks);
    }
    let mut places = masked_paths(&masked(config.clone()));
    if places.is_empty() {
        // The text also holds what a map overrides of those that are merged into it.
        match parse_with(text, MergeKeyPolicy::AsOrdinary) {
            Ok(unmerged) => places = masked_paths(&masked(unmerged)),
            Err(error) => return vec![error],
        }
    }
    let commented = comments::lines_with_secrets(text).into_iter().map(|number| {
        format!("the comment on line {number} reads like a secret, and would be stored with the proposal; remove or reword it")
    });
    worded("a secret as text", "be stored with the proposal", places).into_iter().chain(commented).collect()
}

fn worded(what: &str, harm: &str, places: Vec<String>) -> Vec<String> {
    let mut places = places.into_iter();
    let first = places.next().map(|place| format!("it holds {what} at {place}, which would {harm}; {REMEDY}"));
    first.into_iter().chain(places.map(|place| format!("another is at {place}"))).collect()
}

/// The paths at which a configuration has our mask, or the collector's, in place of a secret.
fn masked_paths(config: &Value) -> Vec<String> {
    let mut found = Vec::new();
    find_masks(config, &mut String::new(), &mut found);
    found
}

fn find_masks(value: &Value, path: &mut String, found: &mut Vec<String>) {
    let mut descend = |step: &str, item| {
        let parent = path.len();
        path.push_str(step);
        // A key can hold a mask too.
        if step.contains(MASK) || is_mask(item) {
            found.push(text::clip(path.trim_start_matches('.'), MAX_PATH_BYTES).into_owned());
        } else {
            find_masks(item, path, found);
        }
        path.truncate(parent);
    };
    match value {
        Value::Object(entries) => entries.iter().for_each(|(key, item)| descend(&format!(".{key}"), item)),
        Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| descend(&format!("[{index}]"), item)),
        _ => {}
    }
}

fn is_mask(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(MASK) || text == COLLECTORS_MASK,
        // Unquoted, a mask is a list of one word.
        Value::Array(items) => {
            matches!(items.as_slice(), [Value::String(word)] if [MASK, COLLECTORS_MASK].contains(&&*format!("[{word}]")))
        }
        _ => false,
    }
}
