//! An aggregate and its detail: which rows make which period, and who has a say in trimming them.

use std::sync::Arc;

use chrono::NaiveDateTime;

use super::analyse::{Analyser, analysed};
use super::{Body, Bound, Level, Origin, Periods, Scope, Target, Total, dataset_place, totals};
use crate::diagnostic::Place;
use crate::expr::Expression;
use crate::fix::Control;
use crate::project::{Datastore, DatastoreRef, Interface, Period, Project, Role, Rule, Strategy, Table};
use crate::types::Kind;

/// The table that an aggregate sums.
#[derive(Clone, Debug, PartialEq)]
pub struct Detail {
    /// An index into the flow's reads.
    pub read: usize,
    pub table: Table,
    pub datastore: Arc<Datastore>,
    /// Over the detail's own columns. `None` if it uses others.
    pub date: Option<Bound>,
    /// Whether a period depends on no row of the detail but its own.
    pub is_by_period: bool,
    /// Every aggregate of the table, this one too.
    pub aggregates: Vec<Sibling>,
    pub totals: Vec<Total>,
}

impl Detail {
    /// The one column from which the date follows, if it is a whole number or a time.
    pub fn dating_column(&self) -> Option<(&String, Kind)> {
        let columns = &self.date.as_ref()?.columns;
        let first = columns.first().filter(|first| columns.iter().all(|used| used.column == first.column))?;
        let kind = self.datastore.columns.get(&first.column)?.data_type.kind();
        (kind.is_time() || matches!(kind, Kind::Integer { .. })).then_some((&first.column, kind))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sibling {
    pub interface: String,
    pub table: Table,
    /// `None` if its settings can't be told, which holds back trimming.
    pub grain: Option<Period>,
    pub keep: Option<Periods>,
    pub from: Option<NaiveDateTime>,
    pub logic: String,
}

/// For a target that aggregates sum, and so may trim.
#[derive(Clone, Debug, PartialEq)]
pub struct Expiry {
    /// Over the target's columns. `None` if no aggregate's `date` is of those alone.
    pub date: Option<Bound>,
    pub totals: Vec<Total>,
}

/// The alias and the datastore of an aggregate's detail: the source of its `date`, unless that is a dimension or no
/// table, and else the first.
pub(super) fn detail_of<'a>(project: &'a Project, interface: &'a Interface) -> Option<(&'a str, DatastoreRef)> {
    let dataset = interface.datasets.first().filter(|_| interface.load.strategy == Some(Strategy::Aggregate))?;
    let table = |(alias, source): (&'a String, &String)| {
        source
            .parse()
            .ok()
            .filter(|reference| project.table(reference).is_some())
            .map(|reference| (&**alias, reference))
    };
    if dataset.sql.is_some() {
        // A query's tables have no alias outside it.
        let tables = project.sources_of(dataset).into_iter().filter_map(|source| source.parse::<DatastoreRef>().ok());
        let tables = tables.filter(|reference| project.table(reference).is_some());
        return tables.min_by_key(|reference| project.datastores[reference].is_dimension()).map(|it| ("", it));
    }
    let dated = || {
        let date = Expression::parse(interface.load.date.as_ref()?).ok()?;
        let used = Scope::of_dataset(project, dataset).resolve(date.references.first()?, &Place::default()).ok()?;
        table(dataset.sources.get_key_value(used.alias.as_ref()?)?)
    };
    let is_fact = |(_, reference): &(_, DatastoreRef)| !project.datastores[reference].is_dimension();
    dated().filter(is_fact).or_else(|| table(dataset.sources.first()?))
}

pub(super) fn aggregates_of<'a>(project: &'a Project, table: &Table) -> Vec<(&'a String, &'a Interface)> {
    let sums_it = |interface: &Interface| {
        let detail = detail_of(project, interface).and_then(|(_, reference)| project.table(&reference));
        detail.is_some_and(|detail| detail.identity() == table.identity())
    };
    project.interfaces.iter().map(|(name, interface)| (name, &**interface)).filter(|(_, it)| sums_it(it)).collect()
}

impl Analyser<'_> {
    /// Another interface's errors are reported with that interface.
    fn quietly<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let reported = self.flow.diagnostics.len();
        let outcome = work(self);
        self.flow.diagnostics.truncate(reported);
        outcome
    }

    /// An aggregate's `date`, if it takes only columns of the detail, as an expression over those.
    fn own_date(&mut self, name: &str, aggregate: &Interface) -> Option<Bound> {
        let (project, place) = (self.project, dataset_place(name, 0).at("load").at("date"));
        let ((alias, _), scope) =
            (detail_of(project, aggregate)?, Scope::of_dataset(project, aggregate.datasets.first()?));
        let mut date = self.quietly(|this| this.bind(&scope, place, aggregate.load.date.as_ref()?, &|_| true))?;
        let is_own = date.columns.iter_mut().all(|used| used.alias.take().as_deref() == Some(alias));
        (is_own && date.level() == Level::Row).then_some(date)
    }

    pub(super) fn expiry(&mut self, table: &Table) -> Option<Expiry> {
        let mut aggregates = aggregates_of(self.project, table);
        aggregates.sort_by_key(|(_, aggregate)| aggregate.load.keep.is_none());
        aggregates.first().map(|(name, aggregate)| Expiry { date: self.own_date(name, aggregate), totals: Vec::new() })
    }

    fn sibling(&self, name: &str, aggregate: &Interface) -> Option<Sibling> {
        let flow = analysed(self.project, name, self.values, false);
        let Target { table, load, .. } = flow.target.as_ref()?;
        let grain = load.grain.filter(|_| load.keep.is_some() == aggregate.load.keep.is_some());
        let (interface, table) = (name.to_owned(), table.clone());
        Some(Sibling { interface, table, grain, keep: load.keep, from: load.from, logic: flow.fingerprint() })
    }

    pub(super) fn detail(&mut self, name: &str, interface: &Interface, body: &Body) -> Option<Detail> {
        let (project, place) = (self.project, dataset_place(name, 0));
        let Some((_, reference)) = detail_of(project, interface) else {
            if body.branches.first().is_some_and(|branch| !branch.sources.is_empty()) {
                let error = place.at("sources").error("an aggregate sums a table of the warehouse, and has none");
                self.report(error.hint("load the rows into a table first, and make that the first source"));
            }
            return None;
        };
        let read = self.flow.reads.iter().position(|read| read.reference == reference)?;
        let (table, date) = (project.table(&reference)?, self.own_date(name, interface));
        let branches = || self.flow.steps.iter().chain([body]).flat_map(|body| &body.branches);
        let sources = branches().flat_map(|branch| &branch.sources).filter(|it| it.origin == Origin::Read(read));
        let uses = sources.count() + branches().flat_map(|branch| &branch.lookups).filter(|it| it.read == read).count();
        let values = body.branches.iter().flat_map(|branch| {
            branch.mappings.iter().map(|it| &it.value).chain(branch.filters.iter().map(|it| &it.condition))
        });
        let has_window = values.into_iter().any(|value| value.level() == Level::Window);
        let is_by_period = date.is_some() && uses == 1 && body.branches.len() == 1 && !has_window;
        let all = aggregates_of(project, &table);
        let aggregates = all.iter().filter_map(|(name, aggregate)| self.sibling(name, aggregate)).collect();
        let datastore = Arc::clone(&project.datastores[&reference]);
        let totals = totals::of(project, &table, self.values);
        let detail = Detail { read, table, datastore, date, is_by_period, aggregates, totals };
        if let Some((keeper, keeping)) = all.iter().find(|(_, aggregate)| aggregate.load.keep.is_some()) {
            let cut_by = self.own_date(keeper, keeping);
            let fault = untrimmable(project, &reference, &detail, cut_by.as_ref());
            let key = if interface.load.keep.is_some() { "keep" } else { "date" };
            let error = |fault| {
                let error = place.at("load").at(key).error(format!("`{keeper}` trims `{reference}`, {fault}"));
                error.naming(&[Control::Date, Control::Combine])
            };
            self.flow.diagnostics.extend(fault.map(error));
            let own = all.iter().zip(&detail.totals).find(|((other, _), _)| *other == name);
            if let Some((_, Total::Unknown(why))) = own.filter(|_| fault.is_none()) {
                self.report(error(why).once_accepted());
            }
        }
        Some(detail)
    }
}

/// Why trimming the detail would lose rows, or leave this aggregate short.
fn untrimmable(
    project: &Project,
    reference: &DatastoreRef,
    detail: &Detail,
    cut_by: Option<&Bound>,
) -> Option<&'static str> {
    let loader = project.interfaces.values().find(|interface| interface.target.as_ref() == Some(reference));
    let Some(date) = &detail.date else { return Some("so `date` must use that table's columns alone") };
    let period = detail.datastore.with_role(Role::Period).map(|(name, _)| name);
    let is_period = date.expression.is_column() && date.columns.first().map(|used| &used.column) == period;
    let mut constraints = project.datastores.values().flat_map(|datastore| datastore.active_constraints());
    let is_referred_to = constraints.any(|(_, it)| matches!(&it.rule, Rule::Reference { to, .. } if to == reference));
    let is_same = |other: &Bound| (&other.expression.tree, &other.columns) == (&date.expression.tree, &date.columns);
    match loader.and_then(|loader| loader.load.strategy) {
        None => Some("but no interface loads that table, so it isn't Starwright's to trim"),
        _ if is_referred_to => Some("but a constraint refers to that table, and its rows would be left without theirs"),
        Some(strategy) if strategy.has_members() => Some("but a dimension keeps its members"),
        Some(strategy) if strategy.has_periods() && !is_period => Some("so `date` must be that table's period"),
        _ if !cut_by.is_none_or(is_same) => Some("so every aggregate of that table must have the same `date`"),
        _ if !detail.is_by_period => Some(
            "so each period must follow from its own rows: no window function, `combine` or second use of the table",
        ),
        _ => None,
    }
}

impl Target {
    /// A snapshot's key is without its period, and an aggregate's is with it.
    pub(super) fn fit_key_to_periods(&mut self) {
        let Some(period) = self.period_column().cloned() else { return };
        let is_aggregate = self.load.strategy == Strategy::Aggregate;
        if let Some(key) = &mut self.key {
            key.columns.retain(|column| *column != period);
            key.columns.extend(is_aggregate.then_some(period));
        }
        self.key.take_if(|key| key.columns.is_empty());
    }
}
