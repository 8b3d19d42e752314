//! A warehouse in one DuckDB file. Row ids, compaction, indexes and statistics are known here alone.

mod apply;
pub mod comments;
mod compaction;
pub mod erase;
pub mod index;
pub mod migrate;
pub mod schema;
pub mod session;
mod statistics;
mod undeclared;
pub mod undo;
pub mod upgrade;

use comments::Comments;
use index::Index;

use crate::api::{Effect, Heading, Phase, Statement, Written};
use crate::flow::Target;
use crate::load::change_set::ChangeSet;
use crate::load::{Catalog, LoadContext, UniqueKey, Warehouse};
use crate::project::Table;

/// What the file holds of a table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableInfo {
    /// Empty if there is no such table or view.
    pub columns: Vec<Heading>,
    /// Those that Starwright made, and whether there are any at all.
    pub indexes: Vec<Index>,
    pub is_indexed: bool,
    /// So large that [deleting rows from it](compaction) can pass the memory limit.
    pub is_large: bool,
    /// Those of a large table, for a copy of it to keep.
    pub comments: Comments,
}

impl TableInfo {
    /// Each of DuckDB's catalogue functions walks the whole catalogue, so as few are called as will do.
    pub fn read(catalog: &dyn Catalog, table: &Table) -> Result<Self, String> {
        let entry = catalog.rows(&session::entry(table))?.pop();
        let is_set = |position: usize| entry.as_ref().is_some_and(|row| row[position].as_deref() == Some("true"));
        let columns = session::stored_columns(catalog, table, entry.is_some())?;
        let comments = if is_set(0) { catalog.rows(&index::stored(table))?.concat() } else { Vec::new() };
        let is_large = is_set(1) && catalog.value(&compaction::can_be_copied(table))?.as_deref() == Some("1");
        Ok(Self {
            columns,
            indexes: comments.iter().flatten().filter_map(|comment| Index::from_comment(comment)).collect(),
            is_indexed: is_set(0),
            is_large,
            comments: if is_large { Comments::stored(catalog, table)? } else { Comments::default() },
        })
    }
}

/// The file, for the step that loads this target.
pub struct DuckDbFile<'a> {
    pub target: &'a Target,
    pub info: TableInfo,
}

impl DuckDbFile<'_> {
    /// An index is quicker to build over loaded rows than to keep up while they load.
    fn pending_indexes(&self) -> Vec<Index> {
        Index::of(&self.target.datastore).into_iter().filter(|index| !self.info.indexes.contains(index)).collect()
    }
}

impl Warehouse for DuckDbFile<'_> {
    fn located_rows(&self, table: &Table, columns: &[&String]) -> String {
        apply::located_rows(table, columns, &self.info)
    }

    fn new_keys(&self) -> Vec<UniqueKey> {
        let unique = self.pending_indexes().into_iter().filter(|index| index.is_unique);
        unique.map(|Index { constraint, columns, .. }| UniqueKey { constraint, columns }).collect()
    }

    fn is_up_to_date(&self) -> bool {
        self.pending_indexes().is_empty()
    }

    fn prepare(&self, step: &LoadContext) -> Vec<Statement> {
        statistics::of_work_table(step).into_iter().collect()
    }

    fn apply(
        &self,
        step: &LoadContext,
        diff: Vec<Statement>,
        changes: &ChangeSet,
        checks: Vec<Statement>,
    ) -> Vec<Statement> {
        let table = &self.target.table;
        let lock = (!diff.is_empty() || self.info.is_indexed).then(|| apply::lock(table));
        let writes = changes.tables.iter().flat_map(|change| apply::table_change(change, self));
        // A first load copies nothing for an undo, which needs only to know that the table was empty.
        let writes = writes.map(|statement| match &statement.writes[..] {
            [(own, rows)]
                if own == table && step.scope.is_target_empty && !matches!(rows, Written::Selected { .. }) =>
            {
                Statement { writes: vec![(table.clone(), Written::Everything)], ..statement }
            }
            _ => statement,
        });
        let state = apply::state_change(table, &changes.state, Some(statistics::stale_rows(step, changes)));
        let (note, put_back) = undeclared::around_writes(self).map(|[note, put_back]| (note, put_back)).unzip();
        let writes = note.into_iter().chain(writes).chain(put_back);
        let statements = lock.into_iter().chain(diff).chain(writes).chain(checks).chain(state);
        let mut plan = Phase::Write.transaction(Effect::Begin, statements.collect());
        if step.slice.is_last() {
            let build = |index: &Index| index.create(table, Phase::Finish);
            plan.extend(
                Phase::Finish.transaction(Effect::BeginAfterOthers, self.pending_indexes().iter().map(build).collect()),
            );
            plan.push(statistics::of_target(step));
        }
        plan
    }

    fn apply_state(&self, changes: &ChangeSet) -> Vec<Statement> {
        let writes = changes.tables.iter().flat_map(|change| apply::table_change(change, self));
        let state = apply::state_change(&self.target.table, &changes.state, None);
        Phase::Write.transaction(Effect::Begin, writes.chain(state).collect())
    }
}
