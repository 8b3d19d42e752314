//! Lets a source database leave out the rows that an incremental load has passed.

use chrono::{NaiveDateTime, TimeDelta, Timelike};

use super::pushdown::{Pushdown, Pushed, Test, is_comparable, is_preserved, moment};
use crate::flow::{CHANGED_ON, Flow, Level, Mapping, Origin};
use crate::plan::{Course, Errand};
use crate::project::{Location, Missing, SetOperator};
use crate::sql::Kind;
use crate::sql::quote::time;

impl Pushdown {
    /// The read's column that is `changed_on`, if a row of the read makes only rows with that time, and no other
    /// row depends on it.
    pub fn watermark(flow: &Flow, index: usize) -> Option<(&str, Kind)> {
        let (Location::Database(database), load) = (&flow.reads[index].location, &flow.target.as_ref()?.load) else {
            return None;
        };
        let reads_it = |origin: Origin| origin == Origin::Read(index);
        let uses = flow.branches().flat_map(|branch| &branch.sources).filter(|it| reads_it(it.origin)).count();
        let branch = flow.body.branches.iter().find(|branch| branch.sources.iter().any(|it| reads_it(it.origin)))?;
        let source = branch.sources.iter().position(|it| reads_it(it.origin))?;
        let Mapping { value, .. } = branch.mappings.iter().find(|mapping| mapping.column == CHANGED_ON)?;
        let [used] = &value.columns[..] else { return None };
        let kind = flow.reads[index].datastore.columns.get(&used.column)?.data_type.kind();
        let mut values =
            branch.mappings.iter().map(|it| &it.value).chain(branch.filters.iter().map(|it| &it.condition));
        let is_safe = (load.lookback.is_some() || load.earliest().is_some())
            && load.missing == Missing::Keep
            && (uses == 1 && flow.lookups().all(|lookup| lookup.read != index))
            && (value.expression.is_column() && used.fields.is_empty())
            && used.alias.as_ref() == Some(&branch.sources[source].alias)
            && branch.root.is_some_and(|root| is_preserved(branch, root, source))
            && values.all(|value| value.level() == Level::Row)
            && flow
                .body
                .branches
                .iter()
                .skip(1)
                .all(|it| matches!(it.operator, SetOperator::Union | SetOperator::UnionAll))
            && matches!(kind, Kind::Date | Kind::Timestamp | Kind::TimestampWithZone)
            && is_comparable(database.system, kind);
        is_safe.then_some((&used.column, kind))
    }

    /// A reload and `verify` must see every key.
    #[must_use]
    pub fn within(mut self, flow: &Flow, index: usize, course: &Course) -> Self {
        let lower = course.since.max(flow.target.as_ref().and_then(|target| target.load.earliest()));
        if let Some(((column, kind), lower)) =
            Self::watermark(flow, index).zip(lower).filter(|_| course.errand == Errand::Run)
        {
            // A little earlier does no harm, and suits every driver and either pass of a repeated hour.
            let lower: NaiveDateTime = match kind {
                Kind::Date => lower.date().into(),
                Kind::TimestampWithZone => lower - TimeDelta::hours(2),
                _ => lower,
            };
            let lower = lower.with_nanosecond(0).unwrap_or(lower);
            let test = |operator, operands| Test::Column(column.to_owned(), operator, operands);
            let either = [test(">=", vec![moment(&time(lower), kind)]), test("IS NULL", Vec::new())];
            let tests = vec![Test::Both(Box::new(either), "OR")];
            self.filters.push(Pushed { text: format!("{column} >= {lower}"), is_whole: true, tests });
        }
        self
    }
}
