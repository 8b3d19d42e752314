//! A dataset's `sql`. The query becomes a reusable step of its own, and the dataset has that as its one source.
//!
//! The step's one branch is never compiled. It says what the query reads, and which columns go into each of its own,
//! for all that follows a column through a flow.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::analyse::Analyser;
use super::members::is_filled;
use super::{Body, Bound, Branch, ColumnUse, Filter, Mapping, Origin, Read, Source};
use crate::diagnostic::Place;
use crate::expr::{Expression, Part, Select, column_text};
use crate::project::{
    Column, Dataset, Datastore, DatastoreRef, Interface, Location, Object, Project, QUERY_ALIAS, Role, Strategy,
    check_identifier, find, fold, same_name, unique_name,
};
use crate::query::{Cell, Derivation, Fault, Outline, Passage, Query, TableName};
use crate::types::DataType;
use crate::words::nearest;

/// No model can have this name.
const MODEL: &str = "(sql)";

#[derive(Clone, Debug, PartialEq)]
pub struct QueryStep {
    pub query: Query,
    pub place: Place,
    /// `None` if the query has an error. Otherwise the step has a source for each of its tables.
    pub select: Option<Select>,
    /// For each of those, the columns that the query can reach.
    pub columns: Vec<Vec<String>>,
    /// Its rows as if they were a datastore's, which is how a carried row keeps them. Only DuckDB knows their types.
    pub row: Read,
    /// The target that its columns go to.
    pub target: Option<DatastoreRef>,
    /// Whether one of its columns has been reported, and those that the target has no place for.
    pub has_wrong_columns: bool,
    pub spare: Vec<String>,
    /// The names that it may expect of a `PIVOT`.
    pub guessed: Vec<String>,
    /// For each column, its [moved](Derivation::moved) inputs.
    pub(super) moved: Vec<(String, ColumnUse, Vec<ColumnUse>)>,
    /// Its text without the names of tables and of their columns, and then those columns.
    pub(super) shape: (String, Option<Bound>),
}

/// Whether the load gives this column its values, though a query has a column of its name.
fn is_given(interface: &Interface, name: &str, column: &Column) -> bool {
    (is_filled(interface, name, column) && column.role != Some(Role::SurrogateKey))
        || (column.role, interface.load.strategy) == (Some(Role::Period), Some(Strategy::Aggregate))
}

/// Where a dataset's query stands in the interface's file.
pub fn query_place(interface: &str, dataset: usize) -> Place {
    super::dataset_place(interface, dataset).at("sql")
}

/// The interface with each query as a source, and with a mapping for each column that goes on by its name.
pub fn completed<'a>(project: &Project, interface: &'a Interface) -> Cow<'a, Interface> {
    let mut whole = Cow::Borrowed(interface);
    let target = interface.target.as_ref().and_then(|target| project.datastores.get(target));
    for (index, dataset) in interface.datasets.iter().enumerate() {
        let Some(query) = &dataset.sql else { continue };
        let rows = project.outline(query).rows;
        let names: Vec<&str> = match target {
            None => rows.names().collect(),
            Some(target) => {
                let is_there = |name: &str, column: &Column| {
                    rows.names().any(|own| same_name(own, name))
                        || (rows.rest.is_some() && !is_filled(interface, name, column))
                };
                let columns =
                    target.columns.iter().filter(|(name, it)| is_there(name, it) && !is_given(interface, name, it));
                columns.map(|(name, _)| name.as_str()).collect()
            }
        };
        let own = &mut whole.to_mut().datasets[index];
        let mut written = std::mem::take(&mut own.mappings);
        for name in names.into_iter().filter(|name| check_identifier(name).is_none()) {
            let mapped =
                written.keys().position(|key| same_name(key, name)).and_then(|at| written.shift_remove_index(at));
            if find(&own.mappings, name).is_none() {
                own.mappings.extend([mapped.unwrap_or_else(|| (name.to_owned(), column_text(QUERY_ALIAS, name)))]);
            }
        }
        own.mappings.extend(written);
        own.sources = [(QUERY_ALIAS.to_owned(), String::new())].into();
        own.joins.clear();
    }
    whole
}

/// The columns of each table that a query may take. Any word counts that could name one.
fn reachable(query: &Query, outline: &Outline, columns: &[Vec<&str>]) -> Vec<Vec<String>> {
    let words: BTreeSet<String> = query.tokens().iter().filter(|it| it.is_name()).map(|it| fold(&it.value)).collect();
    let of_table = |(table, columns): (usize, &Vec<&str>)| {
        let is_whole = outline.whole.contains(&table);
        columns.iter().filter(|name| is_whole || words.contains(&fold(name))).map(|name| (*name).to_owned()).collect()
    };
    columns.iter().enumerate().map(of_table).collect()
}

/// Without comments, spacing, or letter case outside its texts. `other` may give another text for a token.
pub(super) fn spelt(select: &Select, other: &dyn Fn(usize, &Part) -> Option<String>) -> String {
    let own = |part: &Part| match part {
        Part::Plain(word) if word.eq_ignore_ascii_case("as") => String::new(),
        Part::Plain(word) | Part::Name(word) | Part::Qualifier(word) => fold(word) + " ",
        Part::Text(text) => format!("'{}' ", text.replace('\'', "''")),
        Part::Table(position, _) => format!("#{position} "),
        Part::Variable(name) => format!("${} ", fold(name)),
        Part::Clock(clock) => format!("{clock:?} "),
        Part::PivotValues(_) => String::new(),
    };
    select.pieces.iter().map(|it| other(it.token, &it.part).unwrap_or_else(|| own(&it.part))).collect()
}

/// A rename of a table, of one of its columns, of a variable or of a column of the result leaves it as it is.
fn shape(query: &Query, select: &Select, outline: &Outline) -> String {
    let items: Vec<_> = outline.rows.columns.iter().filter_map(|column| column.item.as_ref()).collect();
    spelt(select, &|at, part| {
        let range = &query.tokens()[at].range;
        let item = items.iter().find(|(item, _)| item.contains(&range.start));
        match (outline.uses.get(&at).filter(|_| query.tokens()[at].is_name()), item) {
            _ if matches!(part, Part::Qualifier(_) | Part::Variable(_)) => Some("? ".to_owned()),
            (Some(used), None) if used.is_item => Some(format!("? {} ", fold(&query.tokens()[at].value))),
            (Some(_), _) => Some("? ".to_owned()),
            (None, Some((_, Some(alias)))) if alias == range => Some(String::new()),
            _ => None,
        }
    })
}

impl Analyser<'_> {
    fn table(&mut self, query: &Query, place: &Place, table: &TableName) -> Option<Origin> {
        let (project, error) = (self.project, |message| query.error(place, Fault::new(message, table.range.clone())));
        if let Some(name) = project.source_named(table) {
            let reported = self.flow.diagnostics.len();
            let origin = self.origin(place, &name);
            for own in
                self.flow.diagnostics[reported..].iter_mut().filter(|it| it.place == *place && it.range.is_none())
            {
                *own = error(own.message.clone());
            }
            return origin;
        }
        let name = table.to_string();
        let unknown =
            error(format!("a query reads only datastores, and there is no datastore or reusable step `{name}`"));
        let steps = project.interfaces.iter().filter(|(_, it)| it.target.is_none()).map(|(name, _)| name.clone());
        let namesake = project.datastores.keys().find(|it| same_name(&it.name, &name)).map(ToString::to_string);
        let loaded = project.interfaces.get(&name).and_then(|it| it.target.as_ref()).map(ToString::to_string);
        let near = loaded
            .or(namesake)
            .or_else(|| nearest(&name, project.datastores.keys().map(ToString::to_string).chain(steps)));
        let unknown = super::scope::fixed(unknown, near.map(|near| crate::expr::table_text(&near)));
        self.missing(name.parse().map_or(Object::Interface(name), Object::Datastore), unknown);
        None
    }

    /// The step of a dataset's query. [`Analyser::close_query`] must follow.
    pub(super) fn open_query(&mut self, (name, index): (&str, usize), place: &Place, query: &Query) -> Origin {
        let (project, place) = (self.project, place.at("sql"));
        let select = Select::admit(query, &project.settings.functions);
        let faults = select.as_ref().err().into_iter().flatten();
        self.flow.diagnostics.extend(faults.map(|fault| query.error(&place, fault.clone())));
        let mut sources: Vec<Source> = Vec::new();
        for table in query.tables() {
            let alias = unique_name(&table.qualifier().replace('.', "_"), |alias| {
                sources.iter().any(|it| same_name(&it.alias, alias))
            });
            sources.extend(self.table(query, &place, table).map(|origin| Source { alias, origin }));
        }
        let mut select = select.ok().filter(|_| sources.len() == query.tables().len());
        for word in select.iter().flat_map(|it| it.variables.clone()).collect::<Vec<_>>() {
            if self.variable(&word, &place).is_none() {
                select = None;
                let lead = query.error(&place, Fault::new("", word.range)).lead;
                self.flow.diagnostics.last_mut().into_iter().for_each(|unknown| unknown.lead.clone_from(&lead));
            }
        }
        self.flow.varies |= select.as_ref().is_some_and(|it| it.varies);
        self.flow.functions.extend(select.iter().flat_map(|it| it.functions.clone()));

        let is_step = project.interfaces.get(name).is_none_or(|it| it.target.is_none());
        let own = if index == 0 { name.to_owned() } else { format!("{name} ({})", index + 1) };
        // A correction finds the rows of an interface's own query under any name that the interface gets.
        let resource = (!is_step).then(|| format!("({index})"));
        let (reference, datastore) =
            (DatastoreRef::new(MODEL, own), Arc::new(Datastore { resource, ..Datastore::default() }));
        let row = Read::new(reference, datastore, Location::Schema(String::new()));
        let target = project.interfaces.get(name).and_then(|it| it.target.clone());
        let (columns, has_wrong_columns, spare, guessed, moved, shape) = Default::default();
        self.flow.steps.push(Body {
            name: row.reference.to_string(),
            branches: vec![Branch { sources, is_grouped: true, ..Branch::default() }],
            query: Some(Box::new(QueryStep {
                query: query.clone(),
                place,
                select,
                columns,
                row,
                target,
                has_wrong_columns,
                spare,
                guessed,
                moved,
                shape,
            })),
            ..Body::default()
        });
        Origin::Step(self.flow.steps.len() - 1)
    }

    /// `taken` are the columns of the query that the dataset's mappings, filters, lookups and settings name.
    pub(super) fn close_query(&mut self, step: usize, interface: &Interface, dataset: &Dataset, taken: &[&String]) {
        let mut body = std::mem::take(&mut self.flow.steps[step]);
        if let (Some(own), [branch], Some(query)) = (body.query.as_deref_mut(), &mut body.branches[..], &dataset.sql) {
            let outline = self.project.outline(query);
            let faults =
                if query.faults().is_empty() { self.faults_of_columns(interface, &outline, taken) } else { Vec::new() };
            let whole = query.tokens().first().map_or(0..0, |first| first.range.clone());
            for (range, message, hint) in faults {
                let error = query.error(&own.place, Fault::new(message, range.unwrap_or_else(|| whole.clone())));
                self.report(crate::diagnostic::Diagnostic { hint, ..error });
                own.has_wrong_columns = true;
            }
            for name in outline.rows.names().chain(taken.iter().map(|name| name.as_str())) {
                let is_new = check_identifier(name).is_none() && !body.columns.iter().any(|own| same_name(own, name));
                body.columns.extend(is_new.then(|| name.to_owned()));
            }
            let target = interface.target.as_ref().and_then(|target| self.project.datastores.get(target));
            let is_spare = |name: &&String| {
                target.is_some_and(|it| find(&it.columns, name).is_none())
                    && !taken.iter().any(|own| same_name(own, name))
            };
            own.spare = body.columns.iter().filter(is_spare).cloned().collect();
            own.row.columns.clone_from(&body.columns);
            let declared = body.columns.iter().map(|name| (name.clone(), Column::new(DataType::text())));
            Arc::make_mut(&mut own.row.datastore).columns = declared.collect();
            own.select.take_if(|_| outline.is_too_complex);
            if branch.sources.len() == query.tables().len() {
                self.wire(own, branch, &outline);
            }
        }
        self.flow.steps[step] = body;
    }

    /// Each with its bytes, its message and a hint.
    fn faults_of_columns(&self, interface: &Interface, outline: &Outline, taken: &[&String]) -> Vec<ColumnFault> {
        let target = interface.target.as_ref().and_then(|target| self.project.datastores.get_key_value(target));
        let (mut faults, mut seen) = (Vec::new(), BTreeSet::new());
        if outline.is_too_complex {
            return vec![(None, "this query is too complex: split it over reusable steps".to_owned(), None)];
        }
        for column in &outline.rows.columns {
            let range = column.item.as_ref().map(|(item, alias)| alias.as_ref().unwrap_or(item).clone());
            let (message, hint) = match (column.name, target) {
                (None, _) => ("this column has no name".to_owned(), Some("give it one with AS".to_owned())),
                (Some(name), _) if check_identifier(name).is_some() => {
                    (check_identifier(name).unwrap_or_default(), None)
                }
                (Some(name), _) if !seen.insert(fold(name)) => (
                    format!("the query gives two columns `{name}`"),
                    Some("leave one out, or name it with AS".to_owned()),
                ),
                (Some(name), Some((reference, datastore))) if !taken.iter().any(|own| same_name(own, name)) => {
                    match find(&datastore.columns, name) {
                        Some((own, column)) if is_given(interface, own, column) => {
                            (format!("the load fills `{own}`, so the query can't give it"), None)
                        }
                        Some((own, _)) => {
                            (format!("the query's `{name}` goes nowhere, since `{own}` has a mapping"), None)
                        }
                        None => (
                            format!("the query gives `{name}`, and `{reference}` has no such column"),
                            Some(match nearest(name, datastore.columns.keys()) {
                                Some(near) => format!("did you mean `{near}`?"),
                                None => "add it to the target, or leave it out of the query".to_owned(),
                            }),
                        ),
                    }
                }
                _ => continue,
            };
            faults.push((range, message, hint));
        }
        faults
    }

    fn wire(&mut self, own: &mut QueryStep, branch: &mut Branch, outline: &Outline) {
        let names = own.query.tables().iter().map(|table| self.project.source_named(table).unwrap_or_default());
        let columns: Vec<Vec<&str>> = names.map(|name| self.project.source_columns(&name)).collect();
        own.columns = reachable(&own.query, outline, &columns);
        for (source, columns) in branch.sources.iter().zip(&own.columns) {
            if let Origin::Read(read) = source.origin {
                self.note_used(read, columns);
            }
        }
        let used = |(table, column): Cell| {
            let column = (*columns.get(table)?.get(column)?).to_owned();
            Some(ColumnUse { alias: Some(branch.sources[table].alias.clone()), column, fields: Vec::new() })
        };
        let bound = |place: Place, expression: Expression, columns: Vec<ColumnUse>| Bound {
            place,
            text: String::new(),
            expression,
            columns,
            variables: Vec::new(),
        };
        let mapping = |column: &String| {
            let value = outline.rows.value_of(column).cloned().unwrap_or_default();
            let Derivation { inputs, passage, .. } = &value;
            let mut all: Vec<ColumnUse> = value.shown().filter_map(used).collect();
            let shown = all.len();
            all.extend(inputs.iter().filter(|(_, is_shown)| !**is_shown).filter_map(|(cell, _)| used(*cell)));
            let expression = Expression::standing_for(*passage, shown, all.len());
            Mapping { column: column.clone(), value: bound(own.place.at(column), expression, all) }
        };
        let filter = |(index, pair): (usize, &[Cell; 2])| {
            let (expression, columns) = (Expression::parse("a = b").ok()?, vec![used(pair[0])?, used(pair[1])?]);
            Some(Filter { index, condition: bound(own.place.at("=").at(index), expression, columns) })
        };
        let mappings = own.row.columns.iter().map(mapping).collect();
        for column in &own.row.columns {
            for (cell, partition) in outline.rows.value_of(column).into_iter().flat_map(|it| &it.moved) {
                let partition = partition.iter().copied().filter_map(used).collect();
                own.moved.extend(used(*cell).map(|input| (column.clone(), input, partition)));
            }
        }
        let filters = outline.equal.iter().enumerate().filter_map(filter).collect();
        let text = own.select.as_ref().map(|select| shape(&own.query, select, outline)).unwrap_or_default();
        let named: Vec<ColumnUse> = outline.uses.values().filter_map(|it| used(it.cell)).collect();
        let all = Expression::standing_for(Passage::Computed, 0, named.len());
        own.shape = (text, Some(bound(own.place.clone(), all, named)));
        own.guessed = outline.guessed.iter().map(|name| (*name).to_owned()).collect();
        (branch.mappings, branch.filters) = (mappings, filters);
    }
}

type ColumnFault = (Option<std::ops::Range<usize>>, String, Option<String>);
