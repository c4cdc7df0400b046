//! What to say about a name that is not known.

use std::str::FromStr;

use strum::VariantNames;

use super::{Failure, Result, text};

const MAX_SUGGESTIONS: usize = 5;
const MAX_NAME_BYTES: usize = 200;
const LEAST_LIKENESS: f64 = 0.4;

/// The known names that are most like `name`, best first.
pub fn nearest(name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut scored: Vec<_> = known.into_iter().map(|known| (likeness(name, known.as_ref()), known)).collect();
    scored.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    scored.into_iter().take(MAX_SUGGESTIONS).map(|(_, known)| known.as_ref().to_owned()).collect()
}

/// The known name that `name` could be a slip for, if there is one.
pub fn alike(name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    nearest(name, known).into_iter().next().filter(|nearest| likeness(name, nearest) >= LEAST_LIKENESS)
}

fn likeness(name: &str, known: &str) -> f64 {
    let [name, known] = [name, known].map(|name| text::clip(name, MAX_NAME_BYTES).to_lowercase());
    let is_part = f64::from(u8::from(known.contains(&name)));
    strsim::normalized_damerau_levenshtein(&name, &known) + is_part / 2.0
}

/// `not_found` for a `kind` of thing, such as "event store", with the nearest names.
pub fn not_found(kind: &str, name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Failure {
    let nearest = nearest(name, known);
    let advice = match alike(name, &nearest) {
        Some(_) => "Use one that exists: see nearest.",
        None if nearest.is_empty() => "There are none.",
        None => "None is like it; nearest only shows some that exist.",
    };
    Failure::not_found(format!("No {kind} is named '{}'. {advice}", text::clip(name, MAX_NAME_BYTES)))
        .with("nearest", nearest)
}

/// One of an enum's names. Derive `EnumString` with `ascii_case_insensitive`, and `VariantNames`.
pub fn choice<T: FromStr + VariantNames>(argument: &str, value: &str) -> Result<T> {
    value.trim().parse().map_err(|_| {
        let value = text::clip(value, MAX_NAME_BYTES);
        Failure::invalid_argument(format!("{argument} cannot be '{value}'. Use one of: {}.", T::VARIANTS.join(", ")))
    })
}

/// Several of an enum's names, separated by commas.
pub fn choices<T: FromStr + VariantNames>(argument: &str, list: &str) -> Result<Vec<T>> {
    text::comma_separated(list).map(|value| choice(argument, value)).collect()
}
