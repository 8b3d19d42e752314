//! A `SELECT` as a drawing that gives exactly its rows, or the reason why there is none.
//!
//! DuckDB has accepted the query by now. So this need not find errors, and only gives up wherever it can't be sure.

mod faithful;
mod from;
mod select;

use indexmap::IndexMap;
use sqlparser::ast::{self, Query, SetExpr, SetQuantifier};

use crate::expr::column_text;
use crate::flow::is_bookkeeping;
use crate::project::{
    Dataset, Interface, Object, Project, SetOperator, check_identifier, find, object_name, same_name, unique_name,
};

pub(super) use faithful::{holds, make_faithful};

/// The end of the sentence "It is a SQL step, because…".
pub(super) type Why = String;

#[derive(Default)]
pub(super) struct Drawing {
    /// It has no target yet.
    pub interface: Interface,
    /// One for each CTE and subquery that is more than another name for a table.
    pub steps: IndexMap<String, Interface>,
    pub drops_order: bool,
    pub casts_quotients: bool,
}

/// The steps' names start with `name`. The result's columns get the names that DuckDB gives them.
pub(super) fn draw(project: &Project, name: &str, query: &Query, columns: &[&String]) -> Result<Drawing, Why> {
    let mut drawer = Drawer { project, name, steps: IndexMap::new(), ctes: Vec::new() };
    let mut interface = drawer.query(query)?;
    if let Some(last) = drawer.only_source(&interface).and_then(|source| drawer.steps.shift_remove(&source)) {
        interface = last;
    }
    if columns_of(&interface).len() != columns.len() {
        return Err("its columns can't be told from its text".to_owned());
    }
    rename_columns(&mut interface, columns);
    // Each step comes after those that it reads.
    let mut steps = IndexMap::<String, Interface>::new();
    for (name, step) in drawer.steps.into_iter().rev() {
        if steps.values().chain([&interface]).any(|reader| reader.has_input(&name)) {
            steps.insert(name, step);
        }
    }
    steps.reverse();
    Ok(Drawing { interface, steps, drops_order: query.order_by.is_some(), casts_quotients: false })
}

/// A datastore or a reusable step.
#[derive(Clone)]
struct Table {
    source: String,
    /// Each column's name in the query, and its own.
    columns: Vec<(String, String)>,
}

struct Drawer<'a> {
    project: &'a Project,
    name: &'a str,
    steps: IndexMap<String, Interface>,
    /// Those that can be seen, the innermost last.
    ctes: Vec<(String, Table)>,
}

fn columns_of(interface: &Interface) -> Vec<String> {
    interface.datasets.iter().take(1).flat_map(|first| first.mappings.keys().cloned()).collect()
}

/// By position.
fn rename_columns<S: AsRef<str>>(interface: &mut Interface, names: &[S]) {
    let old = columns_of(interface);
    for dataset in &mut interface.datasets {
        let mut mappings = std::mem::take(&mut dataset.mappings);
        let renamed = |(old, new): (&String, &S)| Some((new.as_ref().to_owned(), mappings.shift_remove(old)?));
        dataset.mappings = old.iter().zip(names).filter_map(renamed).collect();
    }
}

fn of_dataset(dataset: Dataset) -> Interface {
    Interface { datasets: vec![dataset], ..Interface::default() }
}

fn lacking<T>(what: &str) -> Result<T, Why> {
    Err(format!("a drawing has no {what}"))
}

impl Drawer<'_> {
    /// Without its `ORDER BY`.
    fn query(&mut self, query: &Query) -> Result<Interface, Why> {
        if query.limit_clause.is_some() || query.fetch.is_some() {
            return lacking("LIMIT or OFFSET");
        }
        let outer = self.ctes.len();
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            if query.with.as_ref().is_some_and(|with| with.recursive) {
                return lacking("recursive CTE");
            }
            let body = self.subquery(&cte.query)?;
            let table = self.table_of(body, &cte.alias.name.value)?;
            self.ctes.push((cte.alias.name.value.clone(), from::with_column_aliases(table, &cte.alias)));
        }
        let body = self.body(&query.body);
        self.ctes.truncate(outer);
        body
    }

    fn subquery(&mut self, query: &Query) -> Result<Interface, Why> {
        let body = self.query(query)?;
        // What reads it may go by that order, as `first` and `string_agg` do.
        if query.order_by.is_some() { lacking("ORDER BY in a subquery") } else { Ok(body) }
    }

    fn body(&mut self, body: &SetExpr) -> Result<Interface, Why> {
        match body {
            SetExpr::Select(select) => self.select(select),
            SetExpr::Query(query) => self.subquery(query),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let (left, right) = (self.body(left)?, self.body(right)?);
                self.combined(left, (op, set_quantifier), right)
            }
            _ => lacking("VALUES"),
        }
    }

    fn combined(
        &mut self,
        left: Interface,
        (op, quantifier): (&ast::SetOperator, &SetQuantifier),
        right: Interface,
    ) -> Result<Interface, Why> {
        let operator = match (op, matches!(quantifier, SetQuantifier::All | SetQuantifier::AllByName)) {
            (ast::SetOperator::Union, true) => SetOperator::UnionAll,
            (ast::SetOperator::Union, false) => SetOperator::Union,
            (ast::SetOperator::Intersect, false) => SetOperator::Intersect,
            (ast::SetOperator::Except, false) => SetOperator::Except,
            _ => return lacking(&format!("{op} {quantifier}")),
        };
        // Datasets combine from top to bottom, and `distinct` comes last. The other operators leave each row once anyway.
        let needs_distinct = |side: &Interface| side.distinct && operator == SetOperator::UnionAll;
        let mut all = if needs_distinct(&left) { self.through_step(left, "part")? } else { left };
        let mut right =
            if needs_distinct(&right) || right.datasets.len() > 1 { self.through_step(right, "part")? } else { right };
        if matches!(quantifier, SetQuantifier::ByName | SetQuantifier::AllByName | SetQuantifier::DistinctByName) {
            let mut names = columns_of(&right);
            let mappings = &mut all.datasets[0].mappings;
            for name in &mut names {
                match find(mappings, name) {
                    Some((own, _)) => name.clone_from(own),
                    None => drop(mappings.insert(name.clone(), "NULL".to_owned())),
                }
            }
            rename_columns(&mut right, &names);
        } else {
            rename_columns(&mut right, &columns_of(&all));
        }
        all.distinct = false;
        all.datasets.extend(right.datasets.into_iter().map(|dataset| Dataset { operator, ..dataset }));
        Ok(all)
    }

    /// The same rows, read from a step of their own.
    fn through_step(&mut self, body: Interface, alias: &str) -> Result<Interface, Why> {
        let Table { source, columns } = self.table_of(body, alias)?;
        let mappings = columns.into_iter().map(|(name, own)| (name, column_text(alias, &own))).collect();
        Ok(of_dataset(Dataset { sources: [(alias.to_owned(), source)].into(), mappings, ..Dataset::default() }))
    }

    fn table_of(&mut self, body: Interface, name: &str) -> Result<Table, Why> {
        let columns = columns_of(&body);
        if let Some(kept) = columns.iter().find(|name| is_bookkeeping(name) || check_identifier(name).is_some()) {
            return Err(format!("a reusable step can't have a column named `{kept}`"));
        }
        let source = self.only_source(&body).unwrap_or_else(|| {
            let is_taken = |name: &str| {
                self.steps.keys().any(|own| same_name(own, name))
                    || self.project.is_taken(&Object::Interface(name.to_owned()), None)
            };
            let name = unique_name(&format!("{}_{}", self.name, object_name(name)), is_taken);
            self.steps.insert(name.clone(), body);
            name
        });
        Ok(Table { source, columns: columns.into_iter().map(|name| (name.clone(), name)).collect() })
    }

    fn source_columns(&self, source: &str) -> Vec<String> {
        match self.steps.get(source) {
            Some(step) => columns_of(step),
            None => self.project.source_columns(source).into_iter().map(str::to_owned).collect(),
        }
    }

    /// Its source, if it is no more than `SELECT * FROM` that.
    fn only_source(&self, body: &Interface) -> Option<String> {
        let [dataset] = &body.datasets[..] else { return None };
        let (alias, source) = dataset.sources.first()?;
        let all = self.source_columns(source).into_iter().map(|name| (column_text(alias, &name), name));
        let is_all = all.eq(dataset.mappings.iter().map(|(name, text)| (text.clone(), name.clone())));
        (is_all && dataset.sources.len() == 1 && dataset.filters.is_empty() && !body.distinct).then(|| source.clone())
    }
}
