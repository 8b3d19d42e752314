//! What can be asked of a flow on its samples.

use std::sync::Arc;

use starwright_core::api::{BadCells, MarkedRows, NodeCounts, Rows};
use starwright_core::compile::{Compiled, OnError};
use starwright_core::flow::{Flow, Node};
use starwright_core::inspect::browser::is_beyond;
use starwright_core::inspect::profile::Profile;
use starwright_core::inspect::{marked, preview, profile, row_counts, validate};
use starwright_core::types::DataType;

use super::samples::Table;
use super::{ROWS_SHOWN, Samples, Typed, compile, query};

#[derive(Clone)]
pub struct Sampled {
    pub typed: Arc<Typed>,
    pub samples: Arc<Samples>,
}

/// The result's rows, as a load would check them.
#[derive(Clone)]
pub struct Validated {
    /// Each that would be rejected has a flaw.
    pub rows: Arc<MarkedRows>,
    /// Of the whole result, of which `rows` may be only the rejected.
    pub total: u64,
    pub rejected: u64,
}

impl Sampled {
    async fn counts(&self, sql: &str) -> Result<Vec<u64>, String> {
        let cells = query(sql, &self.samples.tables).await?.into_iter().flatten();
        Ok(cells.map(|cell| cell.and_then(|text| text.parse().ok()).unwrap_or_default()).collect())
    }

    /// The flow with its errors captured, where a source may have a bad row and the node has such rows to show.
    async fn capturing(&self, node: &Node) -> Result<Option<Compiled>, String> {
        let flow = &self.typed.flow;
        if !self.samples.have_bad_values() && flow.reads.iter().all(|read| read.constraints.is_empty()) {
            return Ok(None);
        }
        Ok(Some(compile(OnError::Capture, flow).await?).filter(|it| preview::count(it, node).is_some()))
    }

    /// `None` for a node that has errors, or nothing to show yet. Their total is only of those listed.
    pub async fn rows(&self, node: &Node) -> Result<Option<Arc<MarkedRows>>, String> {
        if let Some(compiled) = self.capturing(node).await? {
            let listing = marked::rows(&compiled, &self.typed.flow, node, ROWS_SHOWN);
            let Some(listing) = listing else { return Ok(None) };
            let rows = query(&listing.sql, &self.samples.tables).await?;
            let total = rows.len() as u64;
            return Ok(Some(Arc::new(listing.read(rows, total))));
        }
        let Some(listing) = preview::rows(&self.typed.compiled, node, ROWS_SHOWN) else { return Ok(None) };
        let rows = query(&listing.sql, &self.samples.tables).await?;
        let rows = Rows { columns: listing.columns, total: rows.len() as u64, rows };
        Ok(Some(Arc::new(MarkedRows { rows, flaws: Vec::new() })))
    }

    pub async fn count(&self, node: &Node) -> Result<u64, String> {
        let capturing = self.capturing(node).await?;
        let Some(sql) = preview::count(capturing.as_ref().unwrap_or(&self.typed.compiled), node) else { return Ok(0) };
        Ok(self.counts(&sql).await?.first().copied().unwrap_or_default())
    }

    /// `None` without a target, and where no row would be rejected.
    pub async fn validated(&self, only_rejected: bool) -> Result<Option<Validated>, String> {
        let flow = &self.typed.flow;
        let queries =
            validate::validated_rows(&compile(OnError::Capture, flow).await?, flow, &[], only_rejected, ROWS_SHOWN);
        let Some((listing, counts)) = queries else { return Ok(None) };
        let [total, rejected @ 1..=u64::MAX] = self.counts(&counts).await?[..] else { return Ok(None) };
        let rows = query(&listing.sql, &self.samples.tables).await?;
        let rows = listing.read(rows, if only_rejected { rejected } else { total });
        Ok(Some(Validated { rows: rows.into(), total, rejected }))
    }

    /// Leaves out a part that fails on a row, which its own preview shows.
    pub async fn node_counts(&self, dataset: usize) -> Result<NodeCounts, String> {
        let (mut all, capturing) = (NodeCounts::new(), compile(OnError::Capture, &self.typed.flow).await?);
        for (node, sql) in row_counts::queries(&capturing, &self.typed.compiled, &self.typed.flow, dataset) {
            all.extend(self.samples.remembered(sql).await.map(|rows| (node, row_counts::numbers(&rows))));
        }
        Ok(all)
    }

    pub async fn profile(&self, node: &Node, column: &str) -> Result<Option<Profile>, String> {
        let Some(sql) = profile::profile(&self.typed.compiled, node, column) else { return Ok(None) };
        Ok(Some(Profile::read(&self.samples.remembered(sql).await?)))
    }
}

/// Of each column of some rows of a datastore, which is the flow's one read.
pub async fn profiles(mut flow: Flow, mut rows: Rows) -> Result<Vec<(String, Profile)>, String> {
    let Some(read) = flow.reads.first_mut() else { return Ok(Vec::new()) };
    // What DuckDB in the browser has no type for is profiled as the text that the server gave.
    let declared = Arc::make_mut(&mut read.datastore).columns.values_mut().map(|column| &mut column.data_type);
    let types = declared.chain(rows.columns.iter_mut().map(|column| &mut column.data_type));
    types.filter(|data_type| is_beyond(data_type)).for_each(|data_type| *data_type = DataType::text());
    let (columns, tables) = (read.columns.clone(), [Table::new(read.reference.clone(), rows, None, &BadCells::new())]);
    let (compiled, mut profiles) = (compile(OnError::Null, &flow).await?, Vec::new());
    for column in columns {
        let Some(sql) = profile::read_profile(&compiled, 0, &column) else { continue };
        profiles.push((column, Profile::read(&query(&sql, &tables).await?)));
    }
    Ok(profiles)
}
