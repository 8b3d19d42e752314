//! Turns a mapping's graph into interfaces.
//!
//! Nodes gather in one dataset for as long as that gives the same rows. Where it wouldn't, as for a filter after an
//! aggregate, or where several nodes read one, what has gathered becomes a reusable step.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;

use super::catalogue::Catalogue;
use super::definitions::{Definitions, Field, Value, field};
use super::graph::{Kind, Mapping, Node, Output, Sql};
use super::report::{Entry, Failure};
use super::stamp::{Names, safe_name};
use super::strategy::Loading;
use super::text;
use crate::design::import::oracle::Type;
use crate::expr::{Expression, column_text};
use crate::project::{
    Dataset, Datastore, DatastoreRef, Interface, JoinKind, Project, Role, find, fold, same_name, unique_name,
};

use crate::types::Kind as TypeKind;

mod join;

/// Between a mapping's origin and the name of one of its parts.
pub const PART: &str = " > ";

/// What a reusable step gives: its name, and its columns with their types.
pub type Step = (String, Vec<(String, Type)>);

#[derive(Clone, Default)]
struct Branch {
    /// Without its mappings.
    dataset: Dataset,
    fields: Vec<Field>,
    /// Some of its fields are more than a source's column.
    is_computed: bool,
    /// The table, if it is just that.
    table: Option<(DatastoreRef, Arc<Datastore>)>,
}

#[derive(Clone)]
struct Rows {
    alias: String,
    /// Several are combined, and have the same fields.
    branches: Vec<Branch>,
    distinct: bool,
    /// Its fields decide which rows it has, so nothing more can gather in it.
    is_closed: bool,
}

impl Rows {
    fn open(branch: Branch) -> Self {
        let alias = branch.dataset.sources.keys().next().cloned().unwrap_or_default();
        Self { alias, branches: vec![branch], distinct: false, is_closed: false }
    }
}

pub struct Drawer<'a> {
    pub project: &'a Project,
    pub catalogue: &'a Catalogue<'a>,
    /// Of each table of the catalogue.
    pub references: &'a [DatastoreRef],
    /// By a mapping's origin, one for each of its outputs.
    pub steps: &'a HashMap<String, Vec<Step>>,
    pub definitions: &'a mut Definitions,
    pub names: &'a mut Names,
    pub mapping: &'a Mapping,
    pub entry: &'a mut Entry,
    /// Each with its origin and name.
    pub made: Vec<(String, String, Interface)>,
}

fn parsed(text: &str) -> Option<Expression> {
    Expression::parse(text).ok()
}

fn has(fields: &[Field], test: fn(Expression) -> bool) -> bool {
    fields.iter().filter_map(|it| parsed(&it.value.as_ref().ok()?.text)).any(test)
}

/// An alias can't hold a dot.
fn usable(alias: &str) -> String {
    let alias = alias.trim().replace(|c: char| c == '.' || c.is_control(), "_");
    if alias.is_empty() { "source".to_owned() } else { alias }
}

impl Drawer<'_> {
    /// For each output, its interface without a target and the types of its mappings.
    pub fn draw(&mut self, loadings: &[Loading]) -> Vec<(Interface, Vec<(String, Type)>)> {
        let mapping = self.mapping;
        let mut readers = vec![0_usize; mapping.nodes.len()];
        let inputs = mapping.nodes.iter().flat_map(|it| &it.inputs).chain(mapping.outputs.iter().map(|it| &it.input));
        inputs.for_each(|input| readers[*input] += 1);
        let mut drawn: Vec<Rows> = Vec::new();
        for (node, readers) in mapping.nodes.iter().zip(readers) {
            let rows = self.node(node, node.inputs.iter().map(|input| drawn[*input].clone()).collect());
            let is_shared = readers > 1 && !node.inputs.is_empty();
            drawn.push(if is_shared {
                Rows::open(self.step(Rows { alias: node.alias.clone(), ..rows }))
            } else {
                rows
            });
        }
        mapping
            .outputs
            .iter()
            .zip(loadings)
            .map(|(output, loading)| self.output(output, drawn[output.input].clone(), loading))
            .collect()
    }

    fn translate(&mut self, sql: &Sql, wanted: (Type, &str), fields: &[Field]) -> Result<Value, Failure> {
        self.definitions.translate(sql, wanted, fields, self.entry)
    }

    fn condition(&mut self, part: &str, sql: &Sql, fields: &[Field]) -> String {
        self.translate(sql, (Type::Condition, ""), fields)
            .map_or_else(|failure| self.entry.fail(part, &failure), |it| it.text)
    }

    fn mapped(&mut self, column: &str, value: Result<Value, Failure>) -> (String, Type) {
        let part = format!("The expression for `{column}`");
        value.map_or_else(|failure| (self.entry.fail(&part, &failure), Type::Unknown), |it| (it.text, it.value_type))
    }

    fn fields(&mut self, node: &Node, columns: &[(String, Sql)], from: &[Field]) -> Vec<Field> {
        let field = |(name, sql): &(String, Sql)| {
            let value = self.translate(sql, (Type::Unknown, name), from);
            Field { within: String::new(), owner: node.alias.clone(), name: name.clone(), value }
        };
        columns.iter().map(field).collect()
    }

    fn node(&mut self, node: &Node, inputs: Vec<Rows>) -> Rows {
        let mut inputs: Vec<Branch> = inputs.into_iter().map(|it| self.opened(it)).collect();
        let closed = |branches, distinct| Rows { alias: node.alias.clone(), branches, distinct, is_closed: true };
        if let Kind::Set(parts) = &node.kind {
            for (branch, (operator, columns)) in inputs.iter_mut().zip(parts) {
                (branch.fields, branch.dataset.operator) = (self.fields(node, columns, &branch.fields), *operator);
            }
            return closed(inputs, false);
        }
        let mut others = inputs.into_iter();
        let mut branch = others.next().unwrap_or_default();
        match &node.kind {
            Kind::Table(table) => return Rows::open(self.table(node, *table)),
            Kind::Step(origin, output) => match self.steps.get(origin).and_then(|it| it.get(*output)) {
                Some((name, columns)) => {
                    branch = source(node, name, columns.iter().map(|(name, it)| (name.as_str(), *it, false)))
                }
                None => {
                    let failure = Failure::new(format!("`{}` reads {origin}, which is not imported", node.alias), "");
                    branch.dataset.filters.push(self.entry.fail("A source", &failure));
                }
            },
            Kind::Join(kind, condition) => {
                branch = self.join([branch, others.next().unwrap_or_default()], *kind, condition)
            }
            Kind::Lookup(condition, is_single) => {
                branch = self.lookup([branch, others.next().unwrap_or_default()], condition, *is_single)
            }
            Kind::Filter(condition) if condition.is_empty() => return Rows::open(branch),
            Kind::Filter(condition) => {
                let filter = self.condition("A filter", condition, &branch.fields);
                branch.dataset.filters.push(filter);
            }
            Kind::Expression(columns) | Kind::Projection(columns) => {
                let own = self.fields(node, columns, &branch.fields);
                let is_of_all_rows = has(&own, |it| it.has_window || it.has_aggregate);
                branch.is_computed |= has(&own, |it| !it.is_column());
                branch.fields.retain(|_| matches!(node.kind, Kind::Expression(_)));
                branch.fields.extend(own);
                if is_of_all_rows {
                    branch = self.step(Rows { alias: node.alias.clone(), ..Rows::open(branch) });
                }
            }
            Kind::Distinct(columns) => {
                return closed(vec![Branch { fields: self.fields(node, columns, &branch.fields), ..branch }], true);
            }
            Kind::Aggregate { columns, keys, having } => {
                let is_grouped = self.aggregate(node, &mut branch, (columns, keys), having);
                return closed(vec![branch], !is_grouped);
            }
            Kind::Unknown(failure, columns) => {
                branch = others.fold(branch, |left, right| self.join([left, right], JoinKind::Cross, &Sql::default()));
                branch.dataset.filters.push(self.entry.fail("A part of its flow", failure));
                let field = |name: &String| Field {
                    within: String::new(),
                    owner: node.alias.clone(),
                    name: name.clone(),
                    value: Err(failure.clone()),
                };
                branch.fields.extend(columns.iter().map(field));
            }
            Kind::Set(_) => {}
        }
        Rows::open(Branch { table: None, ..branch })
    }

    fn table(&self, node: &Node, table: usize) -> Branch {
        let (reference, declared) = (&self.references[table], &self.catalogue.tables[table]);
        let datastore = self.project.datastores.get(reference).cloned().unwrap_or_default();
        let is_oracle = |table: usize| self.catalogue.is_oracle(table);
        let may_be_empty = !is_oracle(table) && self.mapping.outputs.iter().filter_map(|it| it.table).all(is_oracle);
        let columns =
            datastore.columns.keys().map(|name| (name.as_str(), column_type(&datastore, declared, name), may_be_empty));
        let mut branch = source(node, &reference.to_string(), columns);
        // The current flag is 1 or 0 in ODI, unless it is text.
        let flag = datastore.with_role(Role::Current).map(|(name, _)| name);
        for Field { name, value, .. } in branch.fields.iter_mut().filter(|it| flag.is_some_and(|flag| *flag == it.name))
        {
            let was = declared.columns.get(&fold(name)).map(|it| it.declared.here("").0.kind());
            *value = match was {
                Some(TypeKind::Boolean) => continue,
                Some(TypeKind::Text { .. }) => {
                    Err(Failure::new(format!("the current flag `{name}` is a BOOLEAN here"), name))
                }
                _ => {
                    let text = format!("CAST({} AS INTEGER)", column_text(&usable(&node.alias), name));
                    Ok(Value { text, value_type: Type::Integer, may_be_empty: false })
                }
            };
        }
        // ODI's table has no default rows.
        let key = datastore.with_role(Role::SurrogateKey).map(|(key, _)| column_text(&usable(&node.alias), key));
        branch.dataset.filters.extend(key.map(|key| format!("{key} > 0")));
        Branch { table: Some((reference.clone(), datastore)), ..branch }
    }

    /// Gives whether anything is aggregated. If not, its rows are only made distinct.
    fn aggregate(
        &mut self,
        node: &Node,
        branch: &mut Branch,
        (columns, keys): (&[(String, Sql)], &[Sql]),
        having: &Sql,
    ) -> bool {
        let mut own = self.fields(node, columns, &branch.fields);
        let in_sight = [branch.fields.clone(), own.clone()].concat();
        for (at, key) in keys.iter().enumerate() {
            let value = self.translate(key, (Type::Unknown, ""), &in_sight);
            if !own
                .iter()
                .any(|it| it.value.as_ref().ok().zip(value.as_ref().ok()).is_some_and(|(a, b)| a.text == b.text))
            {
                own.push(Field {
                    within: String::new(),
                    owner: node.alias.clone(),
                    name: format!("group_key_{}", at + 1),
                    value,
                });
            }
        }
        let having = (!having.is_empty()).then(|| self.condition("The condition on its groups", having, &in_sight));
        let is_grouped =
            has(&own, |it| it.has_aggregate) || having.as_deref().and_then(parsed).is_some_and(|it| it.has_aggregate);
        branch.dataset.filters.extend(having);
        branch.fields = own;
        is_grouped
    }

    fn opened(&mut self, mut rows: Rows) -> Branch {
        if rows.is_closed { self.step(rows) } else { rows.branches.pop().unwrap_or_default() }
    }

    /// Makes a reusable step of them, and gives what reads that.
    fn step(&mut self, rows: Rows) -> Branch {
        let Rows { alias, branches, distinct, is_closed } = rows;
        let (alias, mut fields) = (usable(&alias), branches.first().map(|it| it.fields.clone()).unwrap_or_default());
        let names: HashSet<String> =
            self.mapping.expressions().flat_map(|it| text::words(&it.text)).map(|it| fold(&it)).collect();
        let is_needed = |it: &Field| is_closed || (names.contains(&fold(&it.name)) && it.value.is_ok());
        let mut kept: Vec<usize> = (0..fields.len()).filter(|at| is_needed(&fields[*at])).collect();
        kept.extend((kept.is_empty() && !fields.is_empty()).then_some(0));
        let mut columns: IndexMap<String, usize> = IndexMap::new();
        for at in kept {
            let Field { owner, name, .. } = &fields[at];
            let wanted = if find(&columns, name).is_some() { format!("{owner}_{name}") } else { name.clone() };
            columns.insert(unique_name(&wanted, |name| find(&columns, name).is_some()), at);
        }
        let (mut datasets, mut types) = (Vec::new(), HashMap::new());
        for Branch { mut dataset, fields, .. } in branches {
            for (name, Field { value, .. }) in columns.iter().filter_map(|(name, at)| Some((name, fields.get(*at)?))) {
                let (text, value_type) = self.mapped(name, value.clone());
                if text != "NULL" {
                    types.entry(name).or_insert(value_type);
                }
                dataset.mappings.insert(name.clone(), text);
            }
            datasets.push(dataset);
        }
        for (name, at) in &columns {
            let (value_type, may_be_empty) = (
                types.get(name).copied().unwrap_or(Type::Unknown),
                fields[*at].value.as_ref().is_ok_and(|it| it.may_be_empty),
            );
            fields[*at].value = Ok(Value { text: column_text(&alias, name), value_type, may_be_empty });
        }
        let exported: HashSet<usize> = columns.values().copied().collect();
        let fields = fields
            .into_iter()
            .enumerate()
            .filter(|(at, it)| exported.contains(at) || it.value.is_err())
            .map(|(_, it)| it);
        let name = self.add(&alias, Interface { datasets, distinct, ..Interface::default() });
        Branch {
            dataset: Dataset { sources: [(alias, name)].into(), ..Dataset::default() },
            fields: fields.collect(),
            ..Branch::default()
        }
    }

    /// Adds one of the mapping's several interfaces, and gives its name.
    pub fn add(&mut self, part: &str, interface: Interface) -> String {
        let origin = |part: &str| format!("{}{PART}{part}", self.mapping.origin);
        let part =
            unique_name(&safe_name(part), |part| self.made.iter().any(|(own, ..)| same_name(own, &origin(part))));
        let origin = origin(&part);
        let name = self.names.claim(&origin, &format!("{}_{part}", safe_name(&self.mapping.name)));
        self.made.push((origin, name.clone(), interface));
        name
    }

    /// Whether the target only takes each of the fields as it is, and adds constants.
    fn only_copies(&mut self, columns: &[&Sql], rows: &Rows) -> bool {
        let (fields, mut copied) = (rows.branches.first().map_or(&[][..], |it| &it.fields), HashSet::new());
        for sql in columns {
            match text::column(&sql.text).and_then(|(alias, name)| field(fields, &[alias, name]).ok()) {
                Some(field) => drop(copied.insert(&field.name)),
                None if self
                    .translate(sql, (Type::Unknown, ""), &[])
                    .ok()
                    .and_then(|it| parsed(&it.text))
                    .is_some_and(|it| !it.has_aggregate && !it.has_window) => {}
                None => return false,
            }
        }
        copied.len() == fields.len()
    }

    fn output(&mut self, output: &Output, mut rows: Rows, loading: &Loading) -> (Interface, Vec<(String, Type)>) {
        let columns: Vec<_> = output.columns.iter().filter(|it| loading.maps(&it.name)).collect();
        let expressions: Vec<&Sql> = columns.iter().map(|it| &it.sql).collect();
        if rows.is_closed && (loading.is_counted || !self.only_copies(&expressions, &rows)) {
            rows = Rows::open(self.step(rows));
        }
        let target = output.table.and_then(|table| {
            Some((self.project.datastores.get(&self.references[table])?, &self.catalogue.tables[table]))
        });
        let (mut datasets, mut types) = (Vec::new(), IndexMap::new());
        for Branch { mut dataset, fields, .. } in rows.branches {
            dataset.mappings.extend(loading.counter().map(|name| (name.clone(), "row_number() OVER ()".to_owned())));
            for column in &columns {
                let own = target
                    .and_then(|(datastore, _)| find(&datastore.columns, &column.name))
                    .map_or(&column.name, |(own, _)| own);
                let wanted = target.map_or(Type::Unknown, |(datastore, table)| column_type(datastore, table, own));
                // Only Oracle converts a column with its formats.
                let is_foreign = output.table.is_some_and(|it| !self.catalogue.is_oracle(it));
                let wanted =
                    if is_foreign && text::column(&column.sql.text).is_some() { Type::Unknown } else { wanted };
                let value = self.translate(&column.sql, (wanted, own), &fields);
                let (text, value_type) = self.mapped(own, value);
                dataset.mappings.insert(own.clone(), text);
                types.entry(own.clone()).or_insert(value_type);
            }
            dataset.filters.extend(output.failures.iter().map(|it| self.entry.fail("A part of its load", it)));
            datasets.push(dataset);
        }
        (Interface { datasets, distinct: rows.distinct, ..Interface::default() }, types.into_iter().collect())
    }
}

fn column_type(datastore: &Datastore, table: &super::catalogue::Table, name: &str) -> Type {
    match datastore.columns.get(name).filter(|_| !datastore.untyped.iter().any(|it| it == name)) {
        Some(column) => Type::of(&column.data_type, table.columns.get(&fold(name)).map_or("", |it| &it.declared.name)),
        None => Type::Unknown,
    }
}

/// Each column has its type, and whether it may hold empty text.
fn source<'a>(node: &Node, name: &str, columns: impl Iterator<Item = (&'a str, Type, bool)>) -> Branch {
    let alias = usable(&node.alias);
    let field = |(name, value_type, may_be_empty): (&str, Type, bool)| {
        let value = Ok(Value { text: column_text(&alias, name), value_type, may_be_empty });
        Field { within: node.within.clone(), owner: node.alias.clone(), name: name.to_owned(), value }
    };
    let fields = columns.map(field).collect();
    Branch {
        dataset: Dataset { sources: [(alias, name.to_owned())].into(), ..Dataset::default() },
        fields,
        ..Branch::default()
    }
}
