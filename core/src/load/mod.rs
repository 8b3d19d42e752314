//! The load compiler. It plans a step as a list of statements, which the server executes:
//!
//! ```text
//! sources + carried rows -> flow -> work table -> checks -> a strategy's diff -> change set -> Warehouse::apply
//! ```

mod audit;
pub mod carried;
pub mod change_set;
mod compare;
pub mod consent;
mod context;
mod counts;
pub mod deletions;
pub mod deliveries;
mod direct;
mod forecast;
mod handover;
pub mod identity;
mod max_deletes;
mod missing_members;
mod progress;
pub mod published;
pub mod rewind;
mod scope;
pub mod stage;
pub mod state;
pub mod step;
pub(crate) mod strategy;
pub mod tables;
mod warehouse;
pub(crate) mod work;

pub(crate) use compare::any_differs;
pub use context::{LoadContext, Slice};
pub use counts::Tally;
pub use forecast::forecast;
pub use missing_members::Misses;
pub use scope::{IncrementalScope, Rebuild, Remapping, Reread, RunMode, depends_on_rows_of};
pub use strategy::dimension::amendments;
pub use warehouse::{Catalog, UniqueKey, Warehouse};
