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

pub use clip::{Clip, Pasted};
pub use drop::{Board, Dragged, DraggedColumn, Landing, Outcome};
pub use fold::{Fold, Shown};
pub use geometry::{Curve, Point, Rect, Viewport};
pub use proposals::Proposal;
pub use reach::Way;
pub use scene::{Card, Pin, Row, Scene, Wire};

pub use crate::design::part::Part;
use crate::flow::Node;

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
