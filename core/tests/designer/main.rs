//! What the designer asks of `core`, tried on one small shop.
#![cfg(test)]

mod browse;
mod diagram;
mod editors;
mod lineage;
mod lookup_gestures;
mod lookups;
mod merging;
mod own_files;
mod propose;
mod queries;
mod refactor;
mod saving;
mod share;
mod shop;
