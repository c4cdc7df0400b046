//! Splits OTTL into tokens.

use super::{Fault, MAX_LENGTH};

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'a> {
    Word(&'a str),
    Number(&'a str),
    Text(String),
    Symbol(&'static str),
}

/// A token and the position of its first byte, counted from 1.
pub type Placed<'a> = (Token<'a>, usize);

/// Longer ones first, so that `<=` is not read as `<`.
const SYMBOLS: [&str; 20] =
    ["==", "!=", "<=", ">=", "<", ">", "=", "(", ")", "[", "]", "{", "}", ",", ".", ":", "+", "-", "*", "/"];

pub fn tokens(text: &str) -> Result<Vec<Placed<'_>>, Fault> {
    if text.len() > MAX_LENGTH {
        return Err(Fault::NotChecked(format!("the text is longer than {MAX_LENGTH} bytes")));
    }
    if text.contains("${") {
        return Err(Fault::NotChecked("the collector replaces ${…} before it reads the text".into()));
    }
    let mut tokens = Vec::new();
    let mut rest = text.trim_start_matches(|c: char| c.is_ascii_whitespace());
    while let Some(first) = rest.chars().next() {
        let position = text.len() - rest.len() + 1;
        let (token, after) = token(first, rest, position)?;
        tokens.push((token, position));
        rest = after.trim_start_matches(|c: char| c.is_ascii_whitespace());
    }
    Ok(tokens)
}

fn token(first: char, rest: &str, position: usize) -> Result<(Token<'_>, &str), Fault> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let opens_fraction = first == '.' && rest.chars().nth(1).is_some_and(|c| c.is_ascii_digit());
    if first.is_ascii_digit() || opens_fraction {
        let (number, after) = split_while(rest, |c| is_word(c) || c == '.');
        return Ok((Token::Number(number), after));
    }
    if is_word(first) {
        let (word, after) = split_while(rest, is_word);
        return Ok((Token::Word(word), after));
    }
    if let Some(inside) = rest.strip_prefix('"') {
        return quoted(inside, position);
    }
    if rest.starts_with("=>") {
        return Err(Fault::NotChecked("lambdas are outside the supported subset".into()));
    }
    SYMBOLS.iter().find_map(|symbol| Some((Token::Symbol(symbol), rest.strip_prefix(symbol)?))).ok_or_else(|| {
        let advice = match first {
            '\'' => "; strings take double quotes",
            '&' | '|' | '!' => "; write and, or and not",
            _ => "",
        };
        Fault::Invalid(format!("unexpected {first:?} at position {position}{advice}"))
    })
}

fn split_while(text: &str, keep: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()))
}

fn quoted(inside: &str, position: usize) -> Result<(Token<'_>, &str), Fault> {
    let mut text = String::new();
    let mut chars = inside.chars();
    while let Some(next) = chars.next() {
        text.push(match next {
            '"' => return Ok((Token::Text(text), chars.as_str())),
            '\\' => match chars.next() {
                Some(same @ ('"' | '\\')) => same,
                Some('n') => '\n',
                Some('r') => '\r',
                Some('t') => '\t',
                Some(rare @ ('a' | 'b' | 'f' | 'v' | 'x' | 'u' | 'U' | '0'..='7')) => {
                    return Err(Fault::NotChecked(format!("the escape \\{rare} is outside the supported subset")));
                }
                Some(_) => {
                    return Err(Fault::Invalid(format!(
                        "unknown escape in the string at position {position}; a pattern's backslash is written twice"
                    )));
                }
                None => break,
            },
            other => other,
        });
    }
    Err(Fault::Invalid(format!("the string at position {position} is never closed")))
}
