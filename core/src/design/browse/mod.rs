//! What a datastore's page makes of its data: a timeline, a tree that folds, and a grid to edit.

mod grid;
pub mod query;
mod timeline;
mod tree;

pub use grid::{Cell, Grid};
pub use timeline::{Period, Timeline, VersionValue};
pub use tree::{Tree, TreeLine};
