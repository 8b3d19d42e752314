//! A flow's rows put straight into the target, and checked on their way or once they are there.

use crate::compile::OnError;
use crate::compile::constraint::repeats;
use crate::compile::ctes::Relation;
use crate::compile::dataset::builder::{Builder, is_key};
use crate::compile::dataset::settings::period_of;
use crate::compile::expression::arithmetic::NARROW_DIGITS;
use crate::compile::field::field_name;
use crate::flow::{Bound, CHANGED_ON, ColumnUse, Lookup, Mapping, Node, ResolvedConstraint, is_lookup_time};
use crate::load::Counter;
use crate::load::sql::progress::within_reason;
use crate::load::sql::span::STAGED;
use crate::load::sql::state::{self, TARGETS};
use crate::load::sql::work::{CARRIED, MARK, Outcome, WORK, Work};
use crate::project::JoinKind;
use crate::sql::{Name, indented, joined, names, select, time};

impl Builder<'_, '_> {
    /// A lookup by time or band is slow, so it comes before the joins if it can: an order then needs it once, and not
    /// for each of its lines.
    pub(crate) fn is_early(&self, lookup: &Lookup, alias: &str) -> bool {
        let is_own = |input: &Bound| input.columns.iter().all(|used| used.alias.as_deref() == Some(alias));
        self.compiler.mode == OnError::Direct
            && (lookup.is_ranged() && self.branch.joins.iter().all(|join| join.kind == JoinKind::Inner))
            && (lookup.inputs().all(is_own) && lookup.inputs().any(|input| !input.columns.is_empty()))
    }

    /// In 64 bits, DuckDB's own arithmetic is exact or fails, and is several times as quick as in 128.
    pub(crate) fn can_stay_narrow(&self, mapping: &Mapping, rows: &Relation) -> bool {
        let is_narrow = |used: &ColumnUse| {
            let field = rows.fields.iter().find(|field| field.name == field_name(used));
            field.and_then(|field| field.data_type.exact()).is_some_and(|(digits, _)| digits <= NARROW_DIGITS)
        };
        self.compiler.mode == OnError::Direct
            && (mapping.value.columns.iter().all(is_narrow) && !is_key(self.branch, mapping))
            && mapping.value.expression.is_plain_arithmetic()
    }
}

impl Work<'_> {
    /// The flow's rows in these columns. It fails at the first that is bad by itself, or must wait.
    fn sound_rows<'c>(&self, columns: impl Iterator<Item = &'c String>, order: &str) -> String {
        let result = &self.compiled.nodes[&Node::Result];
        let own = self.flow.constraints.iter().filter(|constraint| !constraint.depends_on_other_rows());
        let tests = own.map(|constraint| format!("({})", self.violation(constraint, &Outcome::default()).condition));
        let must_wait = self.target.load.is_timed.then(|| format!("{CHANGED_ON} > {}", time(self.course.bound)));
        let mut rows = format!("{}\nFROM {}", select(&self.items(false)), self.compiled.ctes.name(result));
        rows.extend(self.is_in_span().map(|span| format!("\nWHERE {span}")));
        let mut items: Vec<String> = columns.map(|column| Name(column).to_string()).collect();
        let is_bad = joined(tests.chain(must_wait), "\n  OR ");
        if let Some(first) = items.first_mut().filter(|_| !is_bad.is_empty()) {
            *first =
                format!("CASE WHEN {is_bad}\n  THEN error('a row is bad, or must wait') ELSE {first} END AS {first}");
        }
        self.compiled.ctes.with(&[result], &format!("{}\nFROM (\n{}\n) AS new{order}", select(&items), indented(&rows)))
    }

    pub fn insert_straight(&self) -> String {
        let columns = names(self.stored_columns());
        format!("INSERT INTO {} ({columns})\n{}", self.table(), self.sound_rows(self.stored_columns(), ""))
    }

    /// Whether the rows are set aside first, to be cut into slices or to keep times that the target doesn't.
    pub fn stages_sound_rows(&self) -> bool {
        self.target.load.is_timed && (self.is_sliced() || !self.target.stores_order())
    }

    pub fn stage_sound_rows(&self) -> String {
        let slice = self.target.load.slice.filter(|_| self.is_sliced());
        let order = slice.map(|slice| format!("\nORDER BY {}", period_of(CHANGED_ON, slice))).unwrap_or_default();
        format!(
            "CREATE OR REPLACE TEMP TABLE staged AS\n{}",
            self.sound_rows(self.target.datastore.columns.keys(), &order)
        )
    }

    /// A guard that follows the write.
    pub fn has_emptied(&self) -> String {
        let (deleted, inserted) = (state::has_counted(Counter::Deleted), state::has_counted(Counter::Inserted));
        format!("SELECT 'the flow gives no rows' WHERE {deleted} AND NOT {inserted}")
    }

    fn lookup_times(&self) -> impl Iterator<Item = &String> {
        self.mapped().iter().filter(|column| is_lookup_time(column))
    }

    /// The staged rows of the slice serve as the work table, or else the target's.
    pub fn stand_in_for_work(&self) -> String {
        let items = ["*".to_owned(), format!("NULL::INTEGER AS {MARK}"), format!("false AS {CARRIED}")];
        let rows =
            if self.stages_sound_rows() { format!("{STAGED} WHERE {}", self.is_in_slice()) } else { self.table() };
        format!("CREATE OR REPLACE TEMP VIEW work AS\n{}\nFROM {rows}", select(&items))
    }

    pub fn any_repeat(&self, columns: &[String]) -> String {
        format!("SELECT 1 FROM (\n{}\n) LIMIT 1", indented(&repeats(columns, WORK)))
    }

    pub fn any_breach(&self, constraint: &ResolvedConstraint) -> String {
        format!(
            "SELECT 1 FROM {WORK} AS new\nWHERE {}\nLIMIT 1",
            self.violation(constraint, &Outcome::default()).condition
        )
    }

    /// Notes the latest time at which a lookup looked, from all of the flow's rows.
    pub fn note_lookup_times(&self) -> Option<String> {
        let result = &self.compiled.nodes[&Node::Result];
        let search = |column: &String| self.latest(column, result, self.is_in_span());
        self.note_latest(self.lookup_times().map(search).collect())
    }

    /// The same from the sources alone, where each time is a column of one. It may be too late, which can only make a
    /// later step read its sources again.
    pub fn bound_lookup_times(&self) -> Option<String> {
        let branches = self.flow.body.branches.iter().enumerate();
        let times =
            branches.flat_map(|(dataset, branch)| branch.mappings.iter().map(move |mapping| (dataset, mapping)));
        let search = |(dataset, Mapping { value, .. }): (usize, &Mapping)| {
            let used = value.columns.first().filter(|used| value.expression.is_column() && used.fields.is_empty())?;
            self.compiled.type_at(&value.place).filter(|data_type| data_type.kind().is_time())?;
            let source = self.compiled.nodes.get(&Node::Source { dataset, alias: used.alias.clone()? })?;
            Some(self.latest(&format!("TRY_CAST({} AS TIMESTAMP)", Name(&field_name(used))), source, None))
        };
        self.note_latest(times.filter(|(_, it)| is_lookup_time(&it.column)).map(search).collect::<Option<_>>()?)
    }

    /// Gives a reason if that bound is close enough to keep.
    pub fn is_bound_close(&self) -> String {
        let own = state::of(&self.target.table);
        format!(
            "SELECT 'no source has a time after the last change' FROM {TARGETS}\nWHERE {own} AND latest_at <= (SELECT max({CHANGED_ON}) FROM {WORK})"
        )
    }

    fn latest(&self, time: &str, rows: &Relation, span: Option<String>) -> String {
        let tests = joined(span.into_iter().chain([within_reason(time)]), " AND ");
        let query = format!("SELECT max({time}) FROM {} WHERE {tests}", self.compiled.ctes.name(rows));
        format!(", (\n{}\n)", indented(&self.compiled.ctes.with(&[rows], &query)))
    }

    fn note_latest(&self, searches: Vec<String>) -> Option<String> {
        let (own, earlier) =
            (state::of(&self.target.table), self.course.before.latest_at.map_or("NULL".to_owned(), time));
        (!searches.is_empty())
            .then(|| format!("UPDATE {TARGETS}\nSET latest_at = greatest({earlier}{})\nWHERE {own}", searches.concat()))
    }
}

pub fn drop_stand_in() -> String {
    format!("DROP VIEW IF EXISTS {WORK}")
}
