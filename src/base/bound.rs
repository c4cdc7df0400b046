//! Keeps an answer under its size limit, and names what that cost.

use serde::Serialize;

use super::redact::Redaction;
use super::{Json, text};

/// Room for the note that says what was cut.
const NOTE_BYTES: usize = 600;
const MAX_NAMED_CUTS: usize = 4;
/// A value is dropped rather than cut to less than this.
const LEAST_VALUE_BYTES: usize = 48;
const ADVICE: &str = "Ask for less at once, or have the operator raise Limits:MaxAnswerBytes.";

type Fields = Vec<(String, Json)>;

/// How large an answer may be, and what it may not show.
#[derive(Clone, Debug)]
pub struct Bound {
    max_bytes: usize,
    redaction: Redaction,
}

impl Bound {
    pub fn new(max_bytes: usize, redaction: Redaction) -> Self {
        Self { max_bytes, redaction }
    }

    pub fn max_bytes(&self) -> usize {
        self.max_bytes
    }

    pub fn redaction(&self) -> &Redaction {
        &self.redaction
    }

    /// What is left once `bytes` are set aside for other parts of the answer.
    #[must_use]
    pub fn less(&self, bytes: usize) -> Self {
        self.at_most(self.max_bytes.saturating_sub(bytes))
    }

    #[must_use]
    pub fn at_most(&self, bytes: usize) -> Self {
        Self { max_bytes: self.max_bytes.min(bytes), redaction: self.redaction.clone() }
    }

    /// The value, redacted. An object that is too large keeps its shape, loses the ends of its largest
    /// parts, and gains a field `cut` that names them.
    pub fn fit(&self, value: &impl Serialize) -> Json {
        self.fit_json(Json::of(value))
    }

    /// The same for JSON text, which is not parsed if it needs no change.
    pub fn fit_text(&self, json: String) -> String {
        if self.redaction.is_empty() && json.len() <= self.max_bytes {
            json
        } else {
            self.fit_json(Json::from_text(json)).into_string()
        }
    }

    pub fn fit_json(&self, json: Json) -> Json {
        let json = self.redaction.apply(json);
        if json.as_str().len() <= self.max_bytes {
            return json;
        }
        let (room, mut cuts) = (self.max_bytes.saturating_sub(NOTE_BYTES), Vec::new());
        let Some(fields) = json.fields() else { return shrink(json, room, "", &mut cuts) };
        let mut fields = shrink_fields(fields, room, "", &mut cuts);
        fields.retain(|(name, _)| name != "cut");
        if let Some((_, truncated)) = fields.iter_mut().find(|(name, _)| name == "truncated") {
            *truncated = Json::of(&true);
        }
        let named: Vec<_> = cuts.iter().take(MAX_NAMED_CUTS).map(|cut| clip_json(cut, 110)).collect();
        let more = if cuts.len() > named.len() { "; and more" } else { "" };
        fields.push(("cut".into(), Json::of(&format!("{}{more}. {ADVICE}", named.join("; ")))));
        Json::object(fields)
    }
}

fn shrink(json: Json, room: usize, path: &str, cuts: &mut Vec<String>) -> Json {
    let size = json.as_str().len();
    if size <= room {
        json
    } else if let Some(fields) = json.fields() {
        Json::object(shrink_fields(fields, room, path, cuts))
    } else if let Some(items) = json.decode() {
        shrink_list(items, room, path, cuts)
    } else {
        cuts.push(format!("{path}: cut from {size} bytes"));
        Json::of(&clip_json(&json.decode::<String>().unwrap_or_else(|| json.to_string()), room))
    }
}

fn shrink_list(items: Vec<Json>, room: usize, path: &str, cuts: &mut Vec<String>) -> Json {
    let total = items.len();
    let mut used = 1;
    let fitting = items.iter().take_while(|item| {
        used += item.as_str().len() + 1;
        used <= room
    });
    let count = fitting.count().max(usize::from(room >= LEAST_VALUE_BYTES));
    if count < total {
        cuts.push(format!("{path}: kept {count} of {total} items"));
    }
    let first = format!("{path}[0]");
    let kept = items.into_iter().take(count).map(|item| shrink(item, room.saturating_sub(2), &first, cuts));
    Json::of(&kept.collect::<Vec<_>>())
}

/// Small values stay whole, and the large ones share what is left equally.
fn shrink_fields(mut fields: Fields, room: usize, path: &str, cuts: &mut Vec<String>) -> Fields {
    let label_bytes = |name: &str| Json::of(name).as_str().len() + 2;
    let total = fields.len();
    let mut used = 1;
    let fitting = fields.iter().take_while(|(name, value)| {
        used += label_bytes(name) + value.as_str().len().min(LEAST_VALUE_BYTES);
        used <= room
    });
    let count = fitting.count();
    if count < total {
        cuts.push(format!("{path}: kept {count} of {total} properties"));
        fields.truncate(count);
    }
    let mut left = room.saturating_sub(1 + fields.iter().map(|(name, _)| label_bytes(name)).sum::<usize>());
    let mut by_size: Vec<_> = fields.iter_mut().collect();
    by_size.sort_by_key(|(_, value)| value.as_str().len());
    for (index, (name, value)) in by_size.into_iter().enumerate() {
        let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        *value = shrink(std::mem::take(value), left / (count - index), &path, cuts);
        left = left.saturating_sub(value.as_str().len());
    }
    fields
}

/// The start of `whole` that takes at most `room` bytes as a JSON string.
fn clip_json(whole: &str, room: usize) -> String {
    let mut bytes = room.saturating_sub(2);
    loop {
        let clipped = text::clip(whole, bytes);
        let size = Json::of(&clipped).as_str().len();
        if size <= room || bytes == 0 {
            return clipped.into_owned();
        }
        bytes = (bytes * room / size).min(bytes - 1);
    }
}
