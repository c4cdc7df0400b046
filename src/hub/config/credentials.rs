//! Keeps secrets, and the masks that stand for them, out of a push.

use serde_json::{Value, json};

use crate::base::mask::MASK;
use crate::base::text;
use crate::hub::secrets;

const MAX_PATH_BYTES: usize = 300;
const COLLECTORS_MASK: &str = "[REDACTED]";
const REMEDY: &str = "leave that key out if the collector's local files set it, and otherwise write ${env:NAME} of a \
                      variable that the collector has, or ${file:PATH}";

/// A proposal stores the text of its push. With no secret in it, the approver's diff hides nothing of it either.
pub fn refusals(text: &str, config: &Value) -> Vec<String> {
    let masks = masked_paths(config);
    if !masks.is_empty() {
        return worded("a masked secret", "replace the real one", masks);
    }
    let mut places = masked_paths(&super::masked(config.clone()));
    let commented = (1..).zip(text.lines()).filter(|(_, line)| comment_on(line).is_some_and(has_secret));
    places.extend(commented.map(|(number, _)| format!("the comment on line {number}")));
    worded("a secret as text", "be stored with the proposal", places)
}

fn worded(what: &str, harm: &str, places: Vec<String>) -> Vec<String> {
    let mut places = places.into_iter();
    let first = places.next().map(|place| format!("it holds {what} at {place}, which would {harm}; {REMEDY}"));
    first.into_iter().chain(places.map(|place| format!("another is at {place}"))).collect()
}

fn comment_on(line: &str) -> Option<&str> {
    let mut splits = line.match_indices('#').map(|(index, _)| line.split_at(index));
    splits.find(|(before, _)| before.is_empty() || before.ends_with([' ', '\t'])).map(|(_, comment)| comment)
}

/// A comment may be a setting that was turned off, whose name then counts too.
fn has_secret(comment: &str) -> bool {
    let comment = comment.trim_start_matches([' ', '#', '-']);
    let (name, value) = comment.split_once(": ").filter(|(name, _)| !name.contains(' ')).unwrap_or(("", comment));
    secrets::mask_tree(&mut json!({ name: value.trim_matches([' ', '"', '\'']) }))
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
