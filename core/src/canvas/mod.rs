//! The mapping canvas without a browser: what stands where, what is under the pointer, and what a drop means.

mod clip;
mod columns;
mod commands;
mod drop;
mod fold;
mod geometry;
mod lookups;
mod placement;
mod proposals;
mod reach;
mod scene;
#[cfg(test)]
mod tests;

use std::fmt;
use std::str::FromStr;

pub use clip::{Clip, Pasted};
pub use drop::{Board, Dragged, Landing, Outcome, SourceColumn};
pub use fold::Fold;
pub use geometry::{Curve, Point, Rect, Viewport};
pub use proposals::Proposal;
pub use reach::Way;
pub use scene::{Card, Pin, Row, Scene, Wire};

use crate::flow::Node;

/// A box or pill on the canvas of one dataset.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// A source or a lookup, which share their aliases.
    Source(String),
    Target,
    Join(usize),
    Filter(usize),
}

impl Part {
    /// Its name in a layout file. An alias holds no dot, so none of the others can be taken for one.
    pub fn key(&self, dataset: usize) -> String {
        match self {
            Self::Source(alias) if dataset == 0 => alias.clone(),
            Self::Source(alias) => format!("source.{dataset}.{alias}"),
            Self::Target => format!("target.{dataset}"),
            Self::Join(index) => format!("join.{dataset}.{index}"),
            Self::Filter(index) => format!("filter.{dataset}.{index}"),
        }
    }

    /// The reverse of [`Part::key`].
    pub fn of_key(key: &str) -> Option<(usize, Self)> {
        let Some((kind, rest)) = key.split_once('.') else { return Some((0, Self::Source(key.to_owned()))) };
        let (dataset, own) = rest.split_once('.').unwrap_or((rest, ""));
        Some((dataset.parse().ok()?, format!("{kind}.{own}").parse().ok()?))
    }

    /// The dataset and the part that show a node.
    pub fn of_node(node: Node) -> (usize, Self) {
        match node {
            Node::Source { dataset, alias } | Node::Lookup { dataset, alias } => (dataset, Self::Source(alias)),
            Node::Join { dataset, index } => (dataset, Self::Join(index)),
            Node::Filter { dataset, index } => (dataset, Self::Filter(index)),
            Node::Mapping { dataset } => (dataset, Self::Target),
            Node::Result => (0, Self::Target),
        }
    }

    pub fn is_pill(&self) -> bool {
        matches!(self, Self::Join(_) | Self::Filter(_))
    }
}

impl Scene {
    /// The reverse of [`Part::of_node`].
    pub fn node(&self, part: &Part, dataset: usize) -> Node {
        match part.clone() {
            Part::Source(alias) if self.is_lookup(part) => Node::Lookup { dataset, alias },
            Part::Source(alias) => Node::Source { dataset, alias },
            Part::Target => Node::Mapping { dataset },
            Part::Join(index) => Node::Join { dataset, index },
            Part::Filter(index) => Node::Filter { dataset, index },
        }
    }

    pub fn is_lookup(&self, part: &Part) -> bool {
        self.card(part).is_some_and(|card| card.is_lookup)
    }
}

/// As it stands in a URL.
impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Source(alias) => write!(f, "source.{alias}"),
            Self::Target => write!(f, "target"),
            Self::Join(index) => write!(f, "join.{index}"),
            Self::Filter(index) => write!(f, "filter.{index}"),
        }
    }
}

impl FromStr for Part {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match text.split_once('.').unwrap_or((text, "")) {
            ("source", alias) => Ok(Self::Source(alias.to_owned())),
            ("target", _) => Ok(Self::Target),
            ("join", index) => index.parse().map(Self::Join).map_err(|_| ()),
            ("filter", index) => index.parse().map(Self::Filter).map_err(|_| ()),
            _ => Err(()),
        }
    }
}

/// What can be selected or dropped on: a part, or one of its columns.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spot {
    pub part: Part,
    pub column: Option<String>,
}

impl Spot {
    pub fn column(part: Part, column: &str) -> Self {
        Self { part, column: Some(column.to_owned()) }
    }
}

impl From<Part> for Spot {
    fn from(part: Part) -> Self {
        Self { part, column: None }
    }
}
