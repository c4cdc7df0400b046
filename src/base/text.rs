//! Small operations on text that came from elsewhere.

use std::borrow::Cow;

const ELLIPSIS: &str = "…";

/// At most `max_bytes` of the text, ending in an ellipsis if some is missing.
pub fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let Some(room) = max_bytes.checked_sub(ELLIPSIS.len()) else { return "".into() };
    let (start, _) = text.split_at(text.floor_char_boundary(room));
    [start, ELLIPSIS].concat().into()
}

/// The entries of a comma-separated argument, trimmed, without empty ones.
pub fn comma_separated(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

/// One line that cannot steer a terminal or hide part of itself. Escapes are those of JSON.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |character: char| {
        character.is_control()
            || matches!(character, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let escape = |character| {
        if is_unsafe(character) { format!("\\u{:04x}", u32::from(character)) } else { character.to_string() }
    };
    text.chars().map(escape).collect::<String>().into()
}
