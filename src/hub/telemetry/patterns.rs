//! Groups log lines that differ only in their variable parts.

use std::collections::HashMap;

const WILDCARD: &str = "<*>";
const MAX_WORDS: usize = 40;
/// How many patterns of one shape a line is compared with, which keeps the work linear.
const MAX_CANDIDATES: usize = 32;

#[derive(Debug)]
pub struct Pattern {
    words: Vec<String>,
    pub lines: u32,
    pub weight: f64,
}

#[derive(Default)]
pub struct Miner {
    /// By number of words and first word: only such lines can merge.
    shapes: HashMap<(usize, Option<String>), Vec<Pattern>>,
}

impl Miner {
    pub fn add(&mut self, line: &str, weight: f64) {
        let words: Vec<String> = line.split_whitespace().take(MAX_WORDS).map(generalize).collect();
        let patterns = self.shapes.entry((words.len(), words.first().cloned())).or_default();
        let candidates = patterns.iter().enumerate().rev().take(MAX_CANDIDATES);
        let nearest = candidates.map(|(index, pattern)| (pattern.differences(&words), index)).min();
        let near_enough = nearest.filter(|(differences, _)| differences * 4 <= words.len());
        match near_enough.and_then(|(_, index)| patterns.get_mut(index)) {
            Some(pattern) => pattern.absorb(&words, weight),
            None => patterns.push(Pattern { words, lines: 1, weight }),
        }
    }

    pub fn patterns(self) -> impl Iterator<Item = Pattern> {
        self.shapes.into_values().flatten()
    }
}

impl Pattern {
    pub fn text(&self) -> String {
        self.words.join(" ")
    }

    fn differences(&self, words: &[String]) -> usize {
        self.words.iter().zip(words).filter(|(own, other)| own != other).count()
    }

    fn absorb(&mut self, words: &[String], weight: f64) {
        for (own, _) in self.words.iter_mut().zip(words).filter(|(own, other)| own != other) {
            *own = WILDCARD.into();
        }
        self.lines += 1;
        self.weight += weight;
    }
}

/// Replaces each part of a word that has a digit or is an address: `/orders/42?by=a@b.c` becomes `/orders/<*>?by=<*>`.
fn generalize(word: &str) -> String {
    let is_divider = |c: char| "/=?&:,;()[]{}\"'".contains(c);
    let mut general = String::with_capacity(word.len());
    for part in word.split_inclusive(is_divider) {
        if part.contains(|c: char| c.is_ascii_digit() || c == '@') {
            general.push_str(WILDCARD);
            general.extend(part.chars().next_back().filter(|last| is_divider(*last)));
        } else {
            general.push_str(part);
        }
    }
    general
}
