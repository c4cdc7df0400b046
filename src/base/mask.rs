//! Masks credentials inside stored text, and keeps the text around them.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, Input, MatchKind};
use regex::{Captures, Regex};

/// What stands in place of a credential.
pub const MASK: &str = "[masked]";

/// A name that ends in one of these, ignoring case and punctuation, names a credential.
const SECRET_ENDINGS: [&str; 19] = [
    "password",
    "passwd",
    "pwd",
    "passphrase",
    "secret",
    "token",
    "api key",
    "access key",
    "account key",
    "secret key",
    "private key",
    "license key",
    "signing key",
    "subscription key",
    "access signature",
    "credential",
    "credentials",
    "authorization",
    "cookie",
];

/// What a payment's authorization or a token can be said to be. None of these is anybody's credential.
const STATES: &str = "approved|authorized|declined|denied|expired|failed|invalid|missing|none|null|pending|refused|rejected|required|revoked";

/// The group that matches is the credential.
static CREDENTIALS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let name = SECRET_ENDINGS.join("|").replace(' ', "[ _.-]?");
    let assigned = r#"\\?["']?[ \t]*(?:=>|[:=])[ \t]*"#;
    let ended = r#"(?:[ \t\r\n",;]|\. |\.?$)"#;
    let patterns = [
        // A path of our own settings, not a header.
        r"(?-i:Authorization:(?:Approvers|ExpiresAt|Grants|Principal|Reads|RevokedPrincipals|Tokens))\b".to_owned(),
        r"(-----BEGIN [A-Z ]*PRIVATE KEY-----(?su:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|$))".to_owned(),
        // Prose, which stays. A user and password in base64 never start with a digit.
        format!(r#"(?:token|authorization){assigned}"?(?:{STATES}){ended}"#),
        format!(r"\bbasic[ \t]+[0-9][a-z0-9./-]{{0,10}}{ended}"),
        // No pattern may run far and then fail, or text that holds many of them would take quadratic time.
        r#"://(?u:[^ \t\r\n/:"']*):((?u:/?[^ \t\r\n/"'])+/?)@"#.to_owned(),
        format!(r#"(?:{name}){assigned}(?:\\"((?u:.*?))(?:\\"|\n|$)|"((?u:[^"\\]|\\.|"")*)|'((?u:[^']|'')*))"#),
        format!(r#"(?:authorization|cookie){assigned}((?u:[^\r\n]+))"#),
        // In a connection string a value runs to the semicolon, spaces and all.
        format!(r#"(?:{name})=((?u:[^;=\r\n]+));"#),
        format!(r#"(?:{name}|[?&]sig){assigned}((?:bearer |basic )?(?u:[^ \t\r\n;]+))"#),
        r"\b(?:bearer|basic)[ \t]+([a-z0-9._~+/=-]*[0-9=_~+][a-z0-9._~+/=-]*|[a-z0-9./-]{20,})".to_owned(),
        r"\b((?-i:eyJ)[a-z0-9_-]{8,}\.[a-z0-9_-]{8,}\.[a-z0-9_-]*)".to_owned(),
    ];
    Regex::new(&format!("(?i-u){}", patterns.join("|"))).ok()
});

pub fn credentials(text: &str) -> Cow<'_, str> {
    if !may_hold_one(text) {
        return text.into();
    }
    let Some(pattern) = &*CREDENTIALS else { return MASK.into() };
    pattern.replace_all(text, |found: &Captures<'_>| {
        let whole = found.get_match();
        let Some(secret) = found.iter().skip(1).flatten().next() else { return whole.as_str().to_owned() };
        let part = |range| text.get(range).unwrap_or_default();
        [part(whole.start()..secret.start()), MASK, part(secret.end()..whole.end())].concat()
    })
}

/// Whether a header or setting of this name holds a credential.
pub fn is_secret_name(name: &str) -> bool {
    // Longer than any ending.
    let mut backwards = [0; 16];
    for (slot, letter) in backwards.iter_mut().zip(name.bytes().rev().filter(u8::is_ascii_alphabetic)) {
        *slot = letter.to_ascii_lowercase();
    }
    let letters = |ending: &'static str| ending.bytes().rev().filter(|letter| *letter != b' ');
    let mut candidates = SECRET_ENDINGS.iter().filter(|ending| ending.as_bytes().last() == backwards.first());
    candidates.any(|ending| letters(ending).zip(&backwards).all(|(wanted, found)| wanted == *found))
}

/// The value of a header or setting, masked whole if its name says so.
pub fn named<'a>(name: &str, value: &'a str) -> Cow<'a, str> {
    let is_state = || STATES.split('|').any(|state| state.eq_ignore_ascii_case(value));
    if is_secret_name(name) && !is_state() { MASK.into() } else { credentials(value) }
}

/// Most text fails this, which spares a process the cost of building the pattern, and of running it.
fn may_hold_one(text: &str) -> bool {
    /// These start a credential, whereas a name must also be given a value.
    const OPENINGS: [&str; 6] = ["-----begin", "?sig", "&sig", "bearer", "basic", "eyj"];
    // Only a search that minds case, and takes the leftmost match, looks at many bytes at once.
    static HINTS: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
        let names: BTreeSet<_> = SECRET_ENDINGS.into_iter().filter_map(|name| name.rsplit(' ').next()).collect();
        AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(OPENINGS.into_iter().chain(names)).ok()
    });
    let Some(hints) = &*HINTS else { return true };
    let (lowered, mut from) = (text.to_ascii_lowercase(), 0);
    while let Some(hint) = hints.find(Input::new(&lowered).range(from..)) {
        let after = text.get(hint.end()..).unwrap_or_default().trim_start_matches(['\\', '"', '\'', ' ', '\t']);
        if hint.pattern().as_usize() < OPENINGS.len() || after.starts_with([':', '=']) {
            return true;
        }
        // Hints can overlap.
        from = hint.start() + 1;
    }
    text.contains('@') && text.contains("://")
}
