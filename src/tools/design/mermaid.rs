//! Mermaid flowcharts in which stored names stay text.

use std::collections::HashMap;

const MAX_LABEL_CHARS: usize = 120;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Figure {
    Event,
    ReadModel,
    Automation,
    Person,
}

#[derive(Clone, Copy)]
pub struct Node(usize);

pub struct Flowchart {
    text: String,
    nodes: HashMap<(Figure, String), Node>,
    groups: usize,
    is_full: bool,
}

impl Flowchart {
    pub fn left_to_right() -> Self {
        Self::new("LR")
    }

    pub fn top_down() -> Self {
        Self::new("TD")
    }

    fn new(direction: &str) -> Self {
        Self { text: format!("flowchart {direction}"), nodes: HashMap::new(), groups: 0, is_full: false }
    }

    /// Draws a part, unless that takes the chart past this size. After one that does not fit, no more are drawn.
    pub fn within(&mut self, max_bytes: usize, part: impl FnOnce(&mut Self)) -> bool {
        if !self.is_full {
            let before = self.text.len();
            part(self);
            self.is_full = self.text.len() > max_bytes;
            self.text.truncate(if self.is_full { before } else { max_bytes });
        }
        !self.is_full
    }

    /// The node with this figure and label, drawn at its first mention.
    pub fn node(&mut self, figure: Figure, label: &str) -> Node {
        let next = Node(self.nodes.len());
        *self.nodes.entry((figure, label.to_owned())).or_insert_with(|| {
            let (open, close) = match figure {
                Figure::Event => ("[", "]"),
                Figure::ReadModel => ("[(", ")]"),
                Figure::Automation => ("{{", "}}"),
                Figure::Person => ("([", "])"),
            };
            self.text += &format!("\nn{}{open}{}{close}", next.0, quoted(label));
            next
        })
    }

    /// Draws a frame around the nodes that `members` mentions.
    pub fn group(&mut self, label: &str, members: impl FnOnce(&mut Self)) {
        self.text += &format!("\nsubgraph g{}[{}]", self.groups, quoted(label));
        self.groups += 1;
        members(self);
        self.text += "\nend";
    }

    pub fn arrow(&mut self, from: Node, to: Node) {
        self.text += &format!("\nn{} --> n{}", from.0, to.0);
    }

    pub fn dotted_arrow(&mut self, from: Node, to: Node) {
        self.text += &format!("\nn{} -.-> n{}", from.0, to.0);
    }

    pub fn finish(self) -> String {
        self.text
    }
}

/// Mermaid gives meaning to quotes, markup, directives and more inside a label, so all but plain text is an entity.
fn quoted(label: &str) -> String {
    let mut text = String::from('"');
    for letter in label.chars().take(MAX_LABEL_CHARS) {
        match letter {
            // `direction LR` is a statement wherever it stands on a line.
            ' ' if text.ends_with("direction") => text.push_str("#32;"),
            ' ' | '.' | ',' | '-' | '/' => text.push(letter),
            _ if letter.is_alphanumeric() => text.push(letter),
            _ if letter.is_control() => text.push('\u{fffd}'),
            _ => text += &format!("#{};", u32::from(letter)),
        }
    }
    if label.chars().nth(MAX_LABEL_CHARS).is_some() || label.trim().is_empty() {
        text.push('…');
    }
    text + "\""
}
