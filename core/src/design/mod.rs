//! What the designer does, as plain functions that know nothing of the DOM.

pub mod browse;
pub mod canvas;
pub mod diagram;
pub mod edit;
pub mod import;
pub mod lineage;
pub mod make;
mod part;
pub mod propose;
pub mod query;
pub mod refactor;
pub mod reverse;
pub mod select;
pub mod setup;
pub mod share;
