//! The parts of a dataset that a canvas shows, and a layout file places.

use std::fmt;
use std::str::FromStr;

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
