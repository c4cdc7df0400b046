//! Fuzzes the parser that the variable `PARSER` names.
#![no_main]

mod parsers;

use std::sync::LazyLock;

static CHOSEN: LazyLock<parsers::Check> = LazyLock::new(|| {
    let name = std::env::var("PARSER").expect("PARSER");
    parsers::ALL.iter().find(|(known, _)| *known == name).expect("a parser's name").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| CHOSEN(input));
