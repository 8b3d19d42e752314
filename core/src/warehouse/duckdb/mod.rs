//! A warehouse in one DuckDB file. Compaction, indexes and statistics are known here alone.

pub(super) mod apply;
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

use crate::api::{Effect, Heading, Phase, Statement};
use crate::flow::Target;
use crate::load::change_set::ChangeSet;
use crate::load::{Catalog, LoadContext, UniqueKey, Warehouse};
use crate::project::{Datastore, Table, WarehouseKind};
use crate::warehouse::row_id;

/// What the warehouse holds of a table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableInfo {
    pub kind: WarehouseKind,
    /// Empty if there is no such table or view.
    pub columns: Vec<Heading>,
    /// Those that Starwright made, and whether there are any at all.
    pub indexes: Vec<Index>,
    pub is_indexed: bool,
    /// So large that [deleting rows from it](compaction) can pass the memory limit.
    pub is_large: bool,
    /// For a copy of the table to keep. They are read only where one may be made.
    pub comments: Comments,
}

impl TableInfo {
    /// Each of DuckDB's catalogue functions walks the whole catalogue, so as few are called as will do.
    pub fn read(catalog: &dyn Catalog, table: &Table) -> Result<Self, String> {
        let entry = session::entry(catalog, table)?;
        let [is_indexed, is_large] = entry.unwrap_or_default();
        let columns = session::stored_columns(catalog, table, entry.is_some())?;
        let comments = if is_indexed { catalog.rows(&index::stored(table))?.concat() } else { Vec::new() };
        let is_large = is_large && catalog.value(&compaction::can_be_copied(table))?.as_deref() == Some("1");
        Ok(Self {
            kind: catalog.kind(),
            columns,
            indexes: comments.iter().flatten().filter_map(|comment| Index::from_comment(comment)).collect(),
            is_indexed,
            is_large,
            comments: if is_large { Comments::stored(catalog, table)? } else { Comments::default() },
        })
    }

    /// With all that giving the table these columns takes: a lake copies a table to change a type.
    pub fn for_migration(catalog: &dyn Catalog, table: &Table, declared: &Datastore) -> Result<Self, String> {
        let info = Self::read(catalog, table)?;
        let stays =
            |it: &Heading| declared.columns.get(&it.name).is_some_and(|own| own.data_type.stored() == it.data_type);
        let may_be_copied = info.kind == WarehouseKind::DuckLake && !info.columns.iter().all(stays);
        Ok(if may_be_copied { Self { comments: Comments::stored(catalog, table)?, ..info } } else { info })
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
        row_id::located_rows(table, columns, &self.info)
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
        let writes = apply::writes(self, step, changes);
        let state = apply::state_change(table, &changes.state, Some(statistics::stale_rows(step, changes)));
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
        apply::state_alone(self, changes)
    }
}
