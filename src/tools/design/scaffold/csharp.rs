//! C# identifiers and literals from arbitrary text.

use std::collections::HashSet;

use crate::tools::design::lifecycle::capitalized;

/// Well under the compiler's limit of 1,023 bytes for a name with its namespace and accessor prefix.
const MAX_IDENTIFIER_CHARS: usize = 100;

/// Letters that every C# compiler takes in a name. Unicode's "alphabetic" is wider than that.
fn is_letter(letter: char) -> bool {
    let in_common_script = matches!(
        letter,
        'A'..='\u{24f}' | 'Α'..='ω' | 'Ѐ'..='ҁ' | 'א'..='ת' | 'ء'..='ي' | 'ぁ'..='ゖ' | 'ァ'..='ヺ' | '一'..='龥' | '가'..='힣'
    );
    in_common_script && letter.is_alphabetic()
}

fn fits(letter: char) -> bool {
    is_letter(letter) || letter.is_ascii_digit() || letter == '_'
}

/// The text in PascalCase. No keyword starts with a capital, and those with two underscores are avoided here.
pub fn identifier(text: &str) -> String {
    let joined: String = text.split(|letter| !fits(letter)).map(capitalized).collect();
    let name: String =
        joined.trim_start_matches('_').chars().filter(|letter| fits(*letter)).take(MAX_IDENTIFIER_CHARS).collect();
    match name.chars().next() {
        None => "Unnamed".to_owned(),
        Some(first) if first.is_ascii_digit() => format!("_{name}"),
        Some(_) => capitalized(&name),
    }
}

pub fn string_literal(text: &str) -> String {
    let escaped = text.encode_utf16().map(|unit| match u8::try_from(unit) {
        Ok(byte @ b' '..=b'~') if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// Names that must differ from each other.
#[derive(Clone)]
pub struct Scope(HashSet<String>);

impl Scope {
    pub fn reserving<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self(names.into_iter().map(str::to_owned).collect())
    }

    /// An identifier for this text, numbered if the plain one is taken.
    pub fn claim(&mut self, text: &str) -> String {
        let plain = identifier(text);
        let mut name = plain.clone();
        let mut number = 1;
        while !self.0.insert(name.clone()) {
            // After a few tries, a number that is almost surely free keeps many clashes from taking quadratic time.
            number = if number < 9 { number + 1 } else { self.0.len().max(number + 1) };
            name = format!("{plain}{number}");
        }
        name
    }
}
