//! A mapping as a graph, which is what both an 11g interface and a 12c mapping are read into. Its expressions are still ODI's.

use std::collections::{BTreeMap, BTreeSet};

use super::report::{Entry, Failure};
use super::text;
use crate::project::{JoinKind, RowLimit, SetOperator, fold, same_name};

pub struct Mapping {
    pub origin: String,
    pub name: String,
    pub description: String,
    /// Each comes after its inputs.
    pub nodes: Vec<Node>,
    pub outputs: Vec<Output>,
    pub entry: Entry,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sql {
    pub text: String,
    /// As ODI shows it.
    pub original: String,
}

impl From<&str> for Sql {
    fn from(text: &str) -> Self {
        Self { text: text.to_owned(), original: text.to_owned() }
    }
}

impl Sql {
    pub fn column(alias: &str, name: &str) -> Self {
        Self { text: format!("{}.{}", text::quoted(alias), text::quoted(name)), original: format!("{alias}.{name}") }
    }

    pub fn is_empty(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// `operator` is `AND` or `OR`. A line break ends any comment.
    pub fn combined(parts: &[&Sql], operator: &str) -> Self {
        let join = |of: fn(&Sql) -> &String, end: &str| match parts {
            [only] => of(only).clone(),
            _ => parts.iter().map(|it| format!("({}{end})", of(it))).collect::<Vec<_>>().join(&format!(" {operator} ")),
        };
        Self { text: join(|it| &it.text, "\n"), original: join(|it| &it.original, "") }
    }
}

pub struct Node {
    pub alias: String,
    /// The name of the dataset that holds it, in 12c.
    pub within: String,
    pub inputs: Vec<usize>,
    pub kind: Kind,
}

pub enum Kind {
    /// By its position in the catalogue.
    Table(usize),
    /// Another mapping that loads nothing, by its origin, and which of its outputs.
    Step(String, usize),
    Join(JoinKind, Sql),
    /// Its second input is looked up. With `true`, ODI gives one row at most.
    Lookup(Sql, bool),
    Filter(Sql),
    /// The columns of its input stay in sight.
    Expression(Vec<(String, Sql)>),
    Projection(Vec<(String, Sql)>),
    Distinct(Vec<(String, Sql)>),
    Aggregate {
        columns: Vec<(String, Sql)>,
        keys: Vec<Sql>,
        having: Sql,
    },
    /// For each input, its operator and its expressions for the columns.
    Set(Vec<(SetOperator, Vec<(String, Sql)>)>),
    /// It gives the columns of its inputs, and these.
    Unknown(Failure, Vec<String>),
}

impl Kind {
    pub fn expressions(&self) -> Vec<&Sql> {
        fn of(columns: &[(String, Sql)]) -> impl Iterator<Item = &Sql> {
            columns.iter().map(|(_, sql)| sql)
        }
        match self {
            Self::Table(_) | Self::Step(..) | Self::Unknown(..) => Vec::new(),
            Self::Join(_, sql) | Self::Lookup(sql, _) | Self::Filter(sql) => vec![sql],
            Self::Expression(columns) | Self::Projection(columns) | Self::Distinct(columns) => of(columns).collect(),
            Self::Aggregate { columns, keys, having } => of(columns).chain(keys).chain([having]).collect(),
            Self::Set(inputs) => inputs.iter().flat_map(|(_, columns)| of(columns)).collect(),
        }
    }

    fn hides_inputs(&self) -> bool {
        matches!(self, Self::Projection(_) | Self::Distinct(_) | Self::Aggregate { .. } | Self::Set(_))
    }
}

/// A target, or what a reusable mapping gives.
#[derive(Default)]
pub struct Output {
    pub alias: String,
    pub table: Option<usize>,
    pub input: usize,
    pub columns: Vec<TargetColumn>,
    pub module: Module,
    /// The columns of the update key.
    pub key: Vec<String>,
    pub max_errors: Option<RowLimit>,
    /// What else decides its rows, and can't come over.
    pub failures: Vec<Failure>,
}

pub struct TargetColumn {
    pub name: String,
    pub sql: Sql,
    pub is_inserted: bool,
    pub is_updated: bool,
    /// Flow control rejects a row that has NULL in it.
    pub is_required: bool,
}

/// The IKM.
#[derive(Default)]
pub struct Module {
    pub name: String,
    /// Such as `INCREMENTAL_UPDATE`, where the export tells.
    pub integration_type: String,
    /// By [`text::code`].
    pub defaults: BTreeMap<String, String>,
    /// Those that the mapping sets. One whose name the export lacks is under the empty name.
    pub options: BTreeMap<String, String>,
}

/// A join of a dataset, which names its sides only in its condition unless `sides` does.
pub struct Clause {
    pub kind: JoinKind,
    /// Two of the dataset's members.
    pub sides: Option<[usize; 2]>,
    pub condition: Sql,
    /// For a lookup, whether ODI gives one row at most.
    pub lookup: Option<bool>,
}

impl Mapping {
    pub fn new(kind: &str, origin: &str, name: &str, description: String) -> Self {
        let (entry, origin, name) = (Entry::new(kind, origin), origin.to_owned(), name.to_owned());
        Self { origin, name, description, nodes: Vec::new(), outputs: Vec::new(), entry }
    }

    pub fn add(&mut self, alias: &str, inputs: Vec<usize>, kind: Kind) -> usize {
        self.nodes.push(Node { alias: alias.to_owned(), within: String::new(), inputs, kind });
        self.nodes.len() - 1
    }

    pub fn unknown(&mut self, alias: &str, inputs: Vec<usize>, reason: impl Into<String>, original: &str) -> usize {
        self.add(alias, inputs, Kind::Unknown(Failure::new(reason, original), Vec::new()))
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Sql> {
        let mapped = self.outputs.iter().flat_map(|it| &it.columns).map(|it| &it.sql);
        self.nodes.iter().flat_map(|node| node.kind.expressions()).chain(mapped)
    }

    pub fn join_conditions(&self) -> impl Iterator<Item = &Sql> {
        self.nodes.iter().filter_map(|node| match &node.kind {
            Kind::Join(_, condition) | Kind::Lookup(condition, false) => Some(condition),
            _ => None,
        })
    }

    /// A node and those before it, each once. `goes_past` says whose inputs count.
    fn upstream(&self, start: usize, goes_past: impl Fn(&Kind) -> bool) -> Vec<&Node> {
        let (mut seen, mut open) = (BTreeSet::from([start]), vec![start]);
        while let Some(node) = open.pop().map(|at| &self.nodes[at]) {
            open.extend(node.inputs.iter().filter(|input| goes_past(&node.kind) && seen.insert(**input)));
        }
        seen.into_iter().map(|at| &self.nodes[at]).collect()
    }

    /// Those whose columns an expression after this node can name.
    pub fn in_sight(&self, node: usize) -> Vec<&Node> {
        self.upstream(node, |kind| !kind.hides_inputs())
    }

    pub fn tables_before(&self, node: usize) -> BTreeSet<usize> {
        let table = |node: &Node| if let Kind::Table(table) = node.kind { Some(table) } else { None };
        self.upstream(node, |_| true).into_iter().filter_map(table).collect()
    }

    /// The source whose rows the others are joined to, unless they are grouped or combined after that.
    pub fn driver(&self, mut node: usize) -> Option<(&str, usize)> {
        loop {
            match &self.nodes[node] {
                Node { kind: Kind::Table(table), alias, .. } => return Some((alias, *table)),
                Node { kind, .. } if kind.hides_inputs() && !matches!(kind, Kind::Distinct(_)) => return None,
                Node { inputs, .. } => node = *inputs.first()?,
            }
        }
    }

    /// What an expression comes to, if it is just the column of a node that computes it.
    pub fn traced<'a>(&'a self, mut node: usize, mut sql: &'a Sql) -> &'a Sql {
        while let Some((alias, name)) = text::column(&sql.text) {
            let owner = self.in_sight(node).into_iter().rev().find(|it| same_name(&it.alias, &alias));
            let Some(Node { kind: Kind::Expression(columns) | Kind::Distinct(columns), inputs, .. }) = owner else {
                break;
            };
            let Some(((_, inner), input)) = columns.iter().find(|it| same_name(&it.0, &name)).zip(inputs.first())
            else {
                break;
            };
            (node, sql) = (*input, inner);
        }
        sql
    }

    /// The members that a condition names, in that order.
    pub fn named_by(&self, members: &[usize], condition: &Sql) -> Vec<usize> {
        let aliases = |member: usize| self.in_sight(member).into_iter().map(move |node| (fold(&node.alias), member));
        let owners: BTreeMap<String, usize> = members.iter().copied().flat_map(aliases).collect();
        let mut named = Vec::new();
        for member in text::columns(&condition.text).iter().filter_map(|(alias, _)| owners.get(&fold(alias))) {
            if !named.contains(member) {
                named.push(*member);
            }
        }
        named
    }
}
