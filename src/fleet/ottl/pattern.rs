//! Compiles the collector's (Go's) regular expressions, where ours are known to mean the same.

use std::str::Chars;

use regex::{Regex, RegexBuilder};

use super::Fault;

const MAX_COMPILED_BYTES: usize = 256 * 1024;
const MAX_REPEAT: u32 = 1000;

pub fn compile(pattern: &str) -> Result<Regex, Fault> {
    RegexBuilder::new(&translate(pattern)?)
        .size_limit(MAX_COMPILED_BYTES)
        .dfa_size_limit(MAX_COMPILED_BYTES)
        .build()
        .map_err(|_| unsure())
}

fn unsure() -> Fault {
    Fault::NotChecked("a pattern uses syntax, or has a size, outside the supported subset".into())
}

fn invalid(why: &str) -> Fault {
    Fault::Invalid(format!("a pattern {why}"))
}

#[derive(Clone, Copy, PartialEq)]
enum Last {
    Opening,
    Atom,
    Repeat,
    Lazy,
}

fn translate(pattern: &str) -> Result<String, Fault> {
    let mut translated = String::new();
    let mut chars = pattern.chars();
    let mut open_groups = 0_usize;
    let mut last = Last::Opening;
    // Go limits the product of nested counts; that of all counts is no smaller.
    let mut repeats = 1_u32;
    while let Some(next) = chars.next() {
        if next != '\\' {
            translated.push(next);
        }
        last = match (next, last) {
            ('\\', _) => escape(&mut chars, &mut translated).map(|()| Last::Atom)?,
            ('[', _) => class(&mut chars, &mut translated).map(|()| Last::Atom)?,
            ('(', _) => {
                open_groups += usize::from(group(&mut chars, &mut translated)?);
                Last::Opening
            }
            (')', _) => {
                open_groups = open_groups.checked_sub(1).ok_or_else(|| invalid("closes a group that is not open"))?;
                Last::Atom
            }
            ('|', _) => Last::Opening,
            ('*' | '+' | '?', Last::Atom) => Last::Repeat,
            ('?', Last::Repeat) => Last::Lazy,
            ('*' | '+' | '?', Last::Opening) if translated.len() > 1 => return Err(unsure()),
            ('*' | '+' | '?', _) => return Err(invalid("has a repetition with nothing to repeat")),
            ('{', Last::Atom) => {
                let (counts, after) = chars.as_str().split_once('}').ok_or_else(unsure)?;
                let most = counts.trim_end_matches(',').rsplit(',').next().and_then(|count| count.parse().ok());
                repeats = repeats.saturating_mul(most.unwrap_or(u32::MAX).max(1));
                let is_padded = counts.split(',').any(|count| count.len() > 1 && count.starts_with('0'));
                if is_padded || repeats > MAX_REPEAT || !counts.chars().all(|c| c.is_ascii_digit() || c == ',') {
                    return Err(unsure());
                }
                translated.extend([counts, "}"]);
                chars = after.chars();
                Last::Repeat
            }
            ('{', _) => return Err(unsure()),
            _ => Last::Atom,
        };
    }
    if open_groups > 0 { Err(invalid("leaves a group open")) } else { Ok(translated) }
}

/// Reads what follows `(`, and tells whether a group is now open: `(?i)` opens none.
fn group(chars: &mut Chars, translated: &mut String) -> Result<bool, Fault> {
    let Some(rest) = chars.as_str().strip_prefix('?') else { return Ok(true) };
    if ["=", "!", "<=", "<!"].iter().any(|look| rest.starts_with(look)) {
        return Err(invalid("looks ahead or behind, which the collector does not support"));
    }
    let (flags, after) = rest.split_at(rest.find(|c| !"ims".contains(c)).unwrap_or(rest.len()));
    *chars = after.chars();
    let end = chars.next().filter(|end| matches!(end, ':' | ')')).ok_or_else(unsure)?;
    translated.push_str(&format!("?{flags}{end}"));
    Ok(end == ':')
}

fn class(chars: &mut Chars, translated: &mut String) -> Result<(), Fault> {
    if chars.as_str().starts_with(']') || chars.as_str().starts_with("^]") {
        return Err(unsure());
    }
    while let Some(next) = chars.next() {
        match next {
            '\\' => {
                // In Go a shorthand cannot be an end of a range.
                let after = chars.as_str().strip_prefix(['d', 'D', 'w', 'W', 's', 'S']);
                if after.is_some_and(|after| {
                    translated.ends_with('-') || after.starts_with('-') && !after.starts_with("-]")
                }) {
                    return Err(unsure());
                }
                escape(chars, translated)?;
            }
            // Nested classes and set operations mean something else in Go.
            '[' => return Err(unsure()),
            '&' | '-' | '~' if chars.as_str().starts_with(next) => return Err(unsure()),
            _ => translated.push(next),
        }
        if next == ']' {
            return Ok(());
        }
    }
    Err(invalid("leaves a character class open"))
}

/// Go's shorthand classes are ASCII only.
fn escape(chars: &mut Chars, translated: &mut String) -> Result<(), Fault> {
    match chars.next().ok_or_else(|| invalid("ends in a backslash"))? {
        'd' => translated.push_str("[0-9]"),
        'D' => translated.push_str("[^0-9]"),
        'w' => translated.push_str("[0-9A-Za-z_]"),
        'W' => translated.push_str("[^0-9A-Za-z_]"),
        's' => translated.push_str(r"[\t\n\f\r ]"),
        'S' => translated.push_str(r"[^\t\n\f\r ]"),
        'b' => translated.push_str(r"(?-u:\b)"),
        same @ ('n' | 'r' | 't' | 'A' | 'z') => translated.extend(['\\', same]),
        mark if mark.is_ascii_punctuation() => translated.push_str(&format!(r"\x{:02x}", u32::from(mark))),
        _ => return Err(unsure()),
    }
    Ok(())
}
