//! A trace as a bounded tree, with its errors and its slowest path first.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};

use super::span::{Received, Span, Summary, millis};

const MAX_ERRORS: usize = 10;
const MAX_DEPTH: usize = 24;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Trace {
    #[serde(flatten)]
    summary: Option<Summary>,
    /// Whether it was too large to read to its end.
    partial: bool,
    /// Those with no failure below them first, since they are the causes.
    errors: Vec<Highlight>,
    /// From the root, always into the longest child.
    slowest_path: Vec<Highlight>,
    spans_left_out: usize,
    tree: Vec<Branch>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Label {
    span_id: String,
    service: Arc<str>,
    operation: String,
    duration_ms: f64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Highlight {
    #[serde(flatten)]
    label: Label,
    /// The time in which none of its children ran.
    self_ms: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    attributes: Map<String, Value>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Branch {
    #[serde(flatten)]
    label: Label,
    /// After the start of the trace.
    start_ms: f64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    failed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    children_left_out: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    children: Vec<Branch>,
}

struct Node<'a> {
    span: &'a Span,
    children: Vec<usize>,
    failure_below: bool,
    on_slowest_path: bool,
    shown: bool,
}

/// Nodes refer to each other by position. A parent comes before its children.
struct Forest<'a> {
    nodes: Vec<Node<'a>>,
    roots: Vec<usize>,
    start: u64,
}

impl Trace {
    pub(super) fn of(Received { spans, is_partial }: &Received, max_spans: usize) -> Self {
        let mut forest = Forest::grow(spans);
        let path = forest.mark_slowest_path();
        let shown = forest.choose(max_spans);
        let mut failed: Vec<_> = forest.nodes.iter().filter(|node| node.span.failed).collect();
        failed.sort_by_key(|node| (node.failure_below, node.span.end));
        // Of a very long path, the end says the most.
        let path = path.iter().skip(path.len().saturating_sub(MAX_DEPTH)).filter_map(|index| forest.nodes.get(*index));
        Self {
            summary: Summary::of(spans),
            partial: *is_partial,
            errors: failed.into_iter().take(MAX_ERRORS).map(|node| forest.highlight(node)).collect(),
            slowest_path: path.map(|node| forest.highlight(node)).collect(),
            spans_left_out: spans.len() - shown,
            tree: forest.branches(&forest.roots),
        }
    }
}

impl<'a> Forest<'a> {
    /// A span whose parent is missing, or is its own descendant, becomes a root.
    fn grow(spans: &'a [Span]) -> Self {
        let mut by_parent = HashMap::<_, Vec<&Span>>::new();
        let ids: HashSet<_> = spans.iter().map(|span| span.id).collect();
        for span in spans {
            by_parent.entry(span.parent.filter(|parent| ids.contains(parent))).or_default().push(span);
        }
        let node =
            |span| Node { span, children: Vec::new(), failure_below: false, on_slowest_path: false, shown: false };
        let (mut nodes, mut roots) = (Vec::new(), Vec::new());
        for parent in std::iter::once(None).chain(spans.iter().map(|span| span.parent)) {
            let mut next = nodes.len();
            nodes.extend(by_parent.remove(&parent).into_iter().flatten().map(node));
            roots.extend(next..nodes.len());
            while let Some(id) = nodes.get(next).map(|node| node.span.id) {
                let first_child = nodes.len();
                nodes.extend(by_parent.remove(&Some(id)).into_iter().flatten().map(node));
                let children = (first_child..nodes.len()).collect();
                if let Some(parent) = nodes.get_mut(next) {
                    parent.children = children;
                }
                next += 1;
            }
        }
        let mut forest = Self { nodes, roots, start: spans.iter().map(|span| span.start).min().unwrap_or_default() };
        for index in (0..forest.nodes.len()).rev() {
            let failure_below = forest.children(index).any(|(_, child)| child.span.failed || child.failure_below);
            forest.update(index, |node| node.failure_below = failure_below);
        }
        forest
    }

    fn mark_slowest_path(&mut self) -> Vec<usize> {
        let longest =
            |among: &[usize]| self.at(among).max_by_key(|(_, node)| node.span.nanos()).map(|(index, _)| index);
        let path: Vec<_> =
            std::iter::successors(longest(&self.roots), |index| longest(&self.nodes.get(*index)?.children)).collect();
        path.iter().for_each(|index| self.update(*index, |node| node.on_slowest_path = true));
        path
    }

    /// Marks the spans to show, always the most telling one whose parent is shown, and counts them.
    fn choose(&mut self, max_spans: usize) -> usize {
        let mut candidates: BinaryHeap<_> =
            self.at(&self.roots).map(|(index, node)| (node.interest(), index, 1)).collect();
        let mut shown = 0;
        while let Some((_, index, depth)) = candidates.pop().filter(|_| shown < max_spans) {
            self.update(index, |node| node.shown = true);
            shown += 1;
            if depth < MAX_DEPTH {
                candidates.extend(self.children(index).map(|(index, child)| (child.interest(), index, depth + 1)));
            }
        }
        shown
    }

    fn branches(&self, among: &[usize]) -> Vec<Branch> {
        let mut shown: Vec<_> = self.at(among).map(|(_, node)| node).filter(|node| node.shown).collect();
        shown.sort_by_key(|node| (!node.leads_to_failure(), Reverse(node.span.nanos()), node.span.start));
        let branch = |node: &Node| {
            let children = self.branches(&node.children);
            Branch {
                label: node.label(),
                start_ms: millis(node.span.start - self.start),
                failed: node.span.failed,
                children_left_out: Some(node.children.len() - children.len()).filter(|count| *count > 0),
                children,
            }
        };
        shown.into_iter().map(branch).collect()
    }

    fn highlight(&self, node: &Node) -> Highlight {
        let span = node.span;
        let mut busy: Vec<_> = self.at(&node.children).map(|(_, child)| (child.span.start, child.span.end)).collect();
        busy.sort_unstable();
        let (mut idle, mut reached) = (0, span.start);
        for (start, end) in busy.into_iter().chain([(span.end, span.end)]) {
            idle += start.min(span.end).saturating_sub(reached);
            reached = reached.max(end);
        }
        // Attributes are long, so they go only where the time or the failure comes from.
        let is_source = if span.failed { !node.failure_below } else { idle >= span.nanos() / 2 };
        let attributes = if is_source { span.attributes() } else { Map::new() };
        Highlight { label: node.label(), self_ms: millis(idle), error: span.error(), attributes }
    }

    fn at<'s>(&'s self, indexes: &'s [usize]) -> impl Iterator<Item = (usize, &'s Node<'a>)> {
        indexes.iter().filter_map(|index| Some((*index, self.nodes.get(*index)?)))
    }

    fn children(&self, index: usize) -> impl Iterator<Item = (usize, &Node<'a>)> {
        self.at(self.nodes.get(index).map_or(&[], |node| &node.children))
    }

    fn update(&mut self, index: usize, change: impl FnOnce(&mut Node)) {
        self.nodes.get_mut(index).map(change);
    }
}

impl Node<'_> {
    fn leads_to_failure(&self) -> bool {
        self.span.failed || self.failure_below
    }

    fn interest(&self) -> (bool, bool, u64) {
        (self.on_slowest_path, self.leads_to_failure(), self.span.nanos())
    }

    fn label(&self) -> Label {
        let Span { id, service, .. } = self.span;
        Label {
            span_id: format!("{id:016x}"),
            service: service.clone(),
            operation: self.span.operation(),
            duration_ms: millis(self.span.nanos()),
        }
    }
}
