//! Finds secrets in comments. A comment may be a setting that was turned off, so the keys above it count too.

use serde_json::{Value, json};

use crate::hub::secrets;

/// With these, each comment costs little whatever stands above it.
const MAX_PARENTS: usize = 8;
const MAX_NAME_BYTES: usize = 200;

/// A line's setting, or its comment. Comments need not be valid YAML, so only their indentation gives them a shape.
#[derive(Clone, Copy)]
struct Entry<'a> {
    column: usize,
    name: Option<&'a str>,
    value: &'a str,
}

impl<'a> Entry<'a> {
    fn read(line: &'a str, from: usize) -> Self {
        let text = line.get(from..).unwrap_or_default().trim_start_matches([' ', '\t', '#', '-']);
        let unquoted = |text: &'a str| text.trim_matches([' ', '\t', '"', '\'', ',']);
        let pair =
            text.split_once(": ").or_else(|| text.split_once(":\t")).or_else(|| Some((text.strip_suffix(':')?, "")));
        let pair = pair.filter(|(name, _)| name.len() <= MAX_NAME_BYTES && !unquoted(name).contains([' ', '{']));
        let (name, value) = pair.map_or((None, text), |(name, value)| (Some(unquoted(name)), value));
        Self { column: line.len() - text.len(), name, value: unquoted(value) }
    }

    /// Leaves those of these keys that it is indented under.
    fn close_others(self, keys: &mut Vec<Self>) {
        keys.truncate(keys.partition_point(|key| key.column < self.column));
    }
}

/// Counted from 1.
pub fn lines_with_secrets(text: &str) -> Vec<usize> {
    let (mut keys, mut commented_keys, mut found) = (Vec::new(), Vec::new(), Vec::new());
    // The last `key` or `name`, which says whose the next `value` is.
    let mut subject = "";
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'))) {
        let mut splits = line.match_indices('#').map(|(index, _)| line.split_at(index).0);
        let code = splits.find(|before| before.is_empty() || before.ends_with([' ', '\t'])).unwrap_or(line);
        let (setting, comment) = (Entry::read(code, 0), Entry::read(line, code.len()));
        if !code.trim().is_empty() {
            commented_keys.clear();
            setting.close_others(&mut keys);
            keys.extend((setting.value.is_empty() || setting.value.starts_with(['&', '{'])).then_some(setting));
        }
        for entry in [setting, comment] {
            if matches!(entry.name, Some("key" | "name")) && entry.value.len() <= MAX_NAME_BYTES {
                subject = entry.value;
            }
        }
        if comment.name.is_none() && comment.value.is_empty() {
            continue;
        }
        comment.close_others(&mut commented_keys);
        // `# a: 1` right under a key is its sibling, and prose belongs to no setting.
        let column = if comment.column <= code.len() + "# ".len() { code.len() } else { comment.column };
        let is_prose =
            comment.name.is_none() && !line.split_at(code.len()).1.trim_start_matches(['#', ' ']).starts_with('-');
        let above = keys.iter().take(if is_prose { 0 } else { keys.partition_point(|key| key.column < column) });
        let parents = above.chain(&commented_keys).rev().take(MAX_PARENTS).filter_map(|key| key.name);
        if has_secret(comment, parents, subject) {
            found.push(number);
        }
        commented_keys.extend(comment.name.map(|_| comment));
    }
    found
}

fn has_secret<'a>(comment: Entry<'a>, parents: impl Iterator<Item = &'a str>, subject: &str) -> bool {
    let Entry { name, value, .. } = comment;
    let nested = value.starts_with(['{', '[']).then(|| super::parse(value).ok()).flatten();
    let as_text = json!(nested.is_some().then_some(value));
    let value = nested.unwrap_or_else(|| value.into());
    let paired = name.filter(|name| name.ends_with("value")).map_or(Value::Null, |_| json!({ subject: value }));
    let placed = name.into_iter().chain(parents).fold(value, |inner, key| Value::from_iter([(key, inner)]));
    [placed, paired, as_text].iter_mut().any(secrets::mask_tree)
}
