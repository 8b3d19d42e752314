//! An interface with its names resolved: a graph of sources, joins, filters and mappings.
//!
//! Analysis always gives a flow. What is wrong is left out of it and put in `diagnostics`, so that a half-wired
//! interface still draws and previews.

mod aggregate;
mod analyse;
mod ancestry;
mod bookkeeping;
mod deliveries;
mod earlier;
pub mod erasure;
mod joins;
mod logic;
mod lookups;
mod members;
mod own;
mod pins;
mod query;
mod referrers;
mod rules;
mod scope;
mod settings;
mod state_filters;
mod target;
mod totals;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono::{DateTime, FixedOffset};
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Diagnostic, Place};
use crate::expr::Expression;
use crate::project::{
    Calendar, Datastore, DatastoreRef, JoinKind, Location, Object, Project, SetOperator, SharedMembers, Table,
};
use crate::types::{DataType, Kind};

pub use aggregate::{Detail, Expiry, Sibling};
pub use ancestry::Ancestry;
pub use bookkeeping::{
    CHANGED_ON, DELETES, GENERATION, MEMBER_NOTES, NOTES, ORDER, PENDING, SEEN, SOUGHT, SPANS, WATERMARK, computes,
    is_bookkeeping, is_internal, is_lookup_time, is_sequence, sequence_column,
};
pub use earlier::{earlier_flow, renamed_design};
pub use logic::MappingLogic;
pub(crate) use logic::digest;
pub use lookups::Lookup;
pub(crate) use members::is_filled;
pub use own::{OPERATION, OwnChanges, PLACEHOLDERS};
pub(crate) use own::{check_option_name, placeholders, strategy_errors};
pub use pins::{Pin, StoredValue};
pub use query::{QueryStep, completed, query_place};
pub use referrers::Referrer;
pub use rules::{Parent, ResolvedConstraint, Test};
pub use scope::Scope;
pub use settings::{Loading, Periods};
pub use state_filters::StateFilter;
pub use totals::Total;

/// What a run is given from outside the project.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Values {
    /// By name. These come before a variable's default.
    pub variables: BTreeMap<String, String>,
    /// The run's one instant, with the offset that the project's time zone has then.
    pub instant: DateTime<FixedOffset>,
    /// One for each table that members have been erased from.
    pub erased: Vec<Arc<erasure::Reach>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Flow {
    /// One for each datastore that the interface or its reusable steps name as a source.
    pub reads: Vec<Read>,
    /// The reusable steps, each after those that it uses.
    pub steps: Vec<Body>,
    pub body: Body,
    pub target: Option<Target>,
    /// What each row must satisfy, in the order in which it is checked.
    pub constraints: Vec<ResolvedConstraint>,
    pub variables: Vec<Variable>,
    /// The names of the project's functions that its expressions and queries take.
    pub functions: BTreeSet<String>,
    pub instant: DateTime<FixedOffset>,
    pub time_zone: String,
    /// Whether any of its expressions [varies](Expression::varies).
    pub varies: bool,
    pub takes_shortcuts: bool,
    /// Those of [`Values::erased`] that concern it.
    pub erased: Vec<Arc<erasure::Reach>>,
    /// The objects that the flow was made from. An error in one of them stops its run.
    pub uses: BTreeSet<Object>,
    /// What can be told without DuckDB. [`sql::compile`](crate::compile::compile) finds the rest.
    pub diagnostics: Vec<Diagnostic>,
}

impl Flow {
    pub fn analyse(project: &Project, interface: &str, values: &Values) -> Flow {
        erasure::with_erasures(analyse::interface(project, interface, values), &values.erased)
    }

    /// A flow with one source, the datastore, and nothing else.
    pub fn of_datastore(project: &Project, datastore: &DatastoreRef, values: &Values) -> Flow {
        erasure::with_erasures(analyse::datastore(project, datastore, &[], values).with_all_columns(), &values.erased)
    }

    /// As [`Flow::of_datastore`], with the constraints that a load holds its rows to when it reads them.
    pub fn of_source(project: &Project, datastore: &DatastoreRef, values: &Values) -> Flow {
        erasure::with_erasures(analyse::source(project, datastore, values).with_all_columns(), &values.erased)
    }

    /// As [`Flow::of_datastore`], reading only these columns and those of the datastore's filters.
    pub fn of_columns(project: &Project, datastore: &DatastoreRef, columns: &[String], values: &Values) -> Flow {
        analyse::datastore(project, datastore, columns, values)
    }

    /// As [`Flow::of_datastore`], with what `verify` requires of its rows, and a read for each datastore it refers to.
    pub fn of_constraints(project: &Project, datastore: &DatastoreRef, values: &Values) -> Flow {
        erasure::with_erasures(analyse::constraints(project, datastore, values), &values.erased)
    }

    /// Of the interface and of its reusable steps.
    pub fn branches(&self) -> impl Iterator<Item = &Branch> + Clone {
        self.steps.iter().chain([&self.body]).flat_map(|body| &body.branches)
    }

    /// The query of a source that is one.
    pub fn query_of(&self, origin: Origin) -> Option<&QueryStep> {
        if let Origin::Step(step) = origin { self.steps.get(step)?.query.as_deref() } else { None }
    }

    /// Whether it has a source yet. A query may make its rows from nothing.
    pub fn has_sources(&self) -> bool {
        !self.reads.is_empty() || self.queries().next().is_some()
    }

    pub fn queries(&self) -> impl Iterator<Item = &QueryStep> {
        self.steps.iter().filter_map(|step| step.query.as_deref())
    }

    /// The datastore whose values a carried row keeps for this source. A query's rows count as one.
    pub fn kept_read(&self, origin: Origin) -> Option<&Read> {
        match origin {
            Origin::Read(read) => self.reads.get(read),
            Origin::Step(_) => self.query_of(origin).map(|query| &query.row),
        }
    }

    /// Those of its joins, and what stands for those within its queries.
    pub fn join_conditions(&self) -> impl Iterator<Item = (&Branch, &Bound)> {
        let own = self.branches().flat_map(|b| b.joins.iter().filter_map(move |it| Some((b, it.condition.as_ref()?))));
        let queries = self.steps.iter().filter(|step| step.query.is_some()).flat_map(|step| &step.branches);
        own.chain(queries.flat_map(|b| b.filters.iter().map(move |it| (b, &it.condition))))
    }

    pub fn lookups(&self) -> impl Iterator<Item = &Lookup> {
        self.branches().flat_map(|branch| &branch.lookups)
    }

    pub fn has_windows(&self) -> bool {
        let mappings = self.branches().flat_map(|branch| &branch.mappings).map(|it| &it.value);
        let filters = self.branches().flat_map(|branch| &branch.filters).map(|it| &it.condition);
        mappings.chain(filters).any(|bound| bound.level() == Level::Window)
    }

    /// The flow that reads its sources so that a carried row can keep them: each value as it was written, and also the
    /// declared columns which it doesn't use, in case it comes to use them later. None of those can make a row bad, and
    /// a file's are taken as text.
    #[must_use]
    pub fn traced(&self) -> Flow {
        let mut flow = self.clone();
        let drawn = self.steps.iter().chain([&self.body]).filter(|it| it.query.is_none()).flat_map(|it| &it.branches);
        for (index, read) in flow.reads.iter_mut().enumerate() {
            read.is_traced = drawn.clone().flat_map(|it| &it.sources).any(|it| it.origin == Origin::Read(index));
            let is_looked_up = self.lookups().any(|it| it.read == index);
            if !read.is_traced || is_looked_up || matches!(read.location, Location::Calendar(_)) {
                continue;
            }
            let unkept = erasure::unkept_columns(self, read);
            let (used, is_file) = (std::mem::take(&mut read.columns), matches!(read.location, Location::Files(_)));
            for (name, column) in &mut Arc::make_mut(&mut read.datastore).columns {
                if !used.contains(name) {
                    if column.data_type.kind() == Kind::Blob || unkept.contains(name) {
                        continue;
                    }
                    column.required = false;
                    column.data_type = if is_file { DataType::text() } else { column.data_type.clone() };
                    read.spare.push(name.clone());
                }
                read.columns.push(name.clone());
            }
        }
        flow
    }

    /// Whether a row of the result can be made of several rows of one source.
    pub fn has_groups(&self) -> bool {
        self.branches().any(|branch| branch.is_grouped) || self.has_windows()
    }

    /// The columns of sources that a column of the result is a copy of, each as its read, its alias and its name.
    pub fn copied_from<'a>(&'a self, body: &'a Body, column: &str) -> Vec<(&'a Read, &'a String, &'a String)> {
        let of_branch = |branch: &'a Branch| {
            let mapping = branch.mappings.iter().find(|it| it.column == column && it.value.expression.is_column())?;
            let used = mapping.value.columns.first().filter(|used| used.fields.is_empty())?;
            let source = branch.sources.iter().find(|it| used.alias.as_ref() == Some(&it.alias))?;
            Some(match (self.kept_read(source.origin), source.origin) {
                (None, Origin::Step(step)) => self.copied_from(&self.steps[step], &used.column),
                (read, _) => vec![(read?, &source.alias, &used.column)],
            })
        };
        body.branches.iter().filter_map(of_branch).flatten().collect()
    }

    /// A load reads only the columns that it uses. A preview shows them all.
    #[must_use]
    pub fn with_all_columns(mut self) -> Flow {
        for read in &mut self.reads {
            read.columns = read.datastore.columns.keys().cloned().collect();
        }
        self
    }
}

/// A part of the interface itself whose rows can be shown. Positions are those of the interface's own lists.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Node {
    Source {
        dataset: usize,
        alias: String,
    },
    Join {
        dataset: usize,
        index: usize,
    },
    Filter {
        dataset: usize,
        index: usize,
    },
    /// The rows with what the lookup found for each.
    Lookup {
        dataset: usize,
        alias: String,
    },
    /// What one dataset gives.
    Mapping {
        dataset: usize,
    },
    /// What all datasets give together, in the target's types.
    Result,
}

impl Node {
    /// Where the node stands in the interface's file. For a mapping, add the column with [`Place::at`].
    pub fn place(&self, interface: &str) -> Place {
        match self {
            Self::Source { dataset, alias } => dataset_place(interface, *dataset).at("sources").at(alias),
            Self::Join { dataset, index } => dataset_place(interface, *dataset).at("joins").at(index),
            Self::Filter { dataset, index } => dataset_place(interface, *dataset).at("filters").at(index),
            Self::Lookup { dataset, alias } => dataset_place(interface, *dataset).at("lookups").at(alias),
            Self::Mapping { dataset } => dataset_place(interface, *dataset).at("mappings"),
            Self::Result => dataset_place(interface, 0).at("target"),
        }
    }
}

fn dataset_place(interface: &str, dataset: usize) -> Place {
    let file = Place::new(Object::Interface(interface.to_owned()).file());
    match dataset.checked_sub(1) {
        Some(position) => file.at("combine").at(position),
        None => file,
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Read {
    pub reference: DatastoreRef,
    pub datastore: Arc<Datastore>,
    pub location: Location,
    /// The columns that are used, in the datastore's order. No other is converted.
    pub columns: Vec<String>,
    /// Those among them that are read only for [carried rows to keep](Flow::traced).
    pub spare: Vec<String>,
    pub is_traced: bool,
    /// The columns that are blank in what the warehouse keeps of an erased member.
    pub blanked: BTreeSet<String>,
    pub filters: Vec<Bound>,
    /// What each of its rows must satisfy by itself.
    pub constraints: Vec<ResolvedConstraint>,
}

impl Read {
    fn new(reference: DatastoreRef, datastore: Arc<Datastore>, location: Location) -> Self {
        let (columns, spare, is_traced, blanked, filters, constraints) = Default::default();
        Self { reference, datastore, location, columns, spare, is_traced, blanked, filters, constraints }
    }

    pub fn typed_columns(&self) -> impl Iterator<Item = (&str, &DataType)> {
        let declared = self.columns.iter().filter_map(|name| self.datastore.columns.get_key_value(name));
        declared.map(|(name, column)| (name.as_str(), &column.data_type))
    }

    pub fn calendar(&self) -> Option<Calendar> {
        if let Location::Calendar(calendar) = self.location { Some(calendar) } else { None }
    }

    /// Where its rows are, which stays when it is renamed.
    pub fn place(&self) -> String {
        self.datastore.place(&self.reference)
    }

    /// A column's name, and then its earlier ones.
    pub fn names<'a>(&'a self, column: &'a String) -> impl Iterator<Item = &'a String> + Clone {
        [column].into_iter().chain(self.datastore.columns.get(column).into_iter().flat_map(|it| &it.also_named))
    }

    pub fn table(&self) -> Option<Table> {
        let Location::Schema(schema) = &self.location else { return None };
        Some(Table { schema: schema.clone(), name: self.datastore.resource(&self.reference).to_owned() })
    }
}

/// The logic of an interface or a reusable step.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Body {
    pub name: String,
    /// One for each dataset.
    pub branches: Vec<Branch>,
    pub distinct: bool,
    /// The columns that it gives, in order. A branch that doesn't map one gives NULL for it.
    pub columns: Vec<String>,
    /// For the step that stands for a dataset's `sql`.
    pub query: Option<Box<QueryStep>>,
}

impl Body {
    /// Whether it makes one row of each joined row, whatever other rows there are.
    pub fn is_row_by_row(&self) -> bool {
        let [branch] = &self.branches[..] else { return false };
        let mut values =
            branch.mappings.iter().map(|it| &it.value).chain(branch.filters.iter().map(|it| &it.condition));
        !self.distinct && self.query.is_none() && values.all(|value| value.level() == Level::Row)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Branch {
    pub operator: SetOperator,
    pub sources: Vec<Source>,
    pub joins: Vec<Join>,
    /// The rows that filters and mappings work on: all sources joined, or else the most that are.
    pub root: Option<Input>,
    pub lookups: Vec<Lookup>,
    /// In the order in which they apply.
    pub filters: Vec<Filter>,
    pub mappings: Vec<Mapping>,
    /// Whether an aggregate makes the other mappings a `GROUP BY`.
    pub is_grouped: bool,
    /// Whether each row of a fact is one of this dataset's, and takes its keys from lookups of its own.
    pub is_row_by_row: bool,
}

impl Branch {
    pub fn is_lookup(&self, used: &ColumnUse) -> bool {
        self.lookups.iter().any(|lookup| used.alias.as_ref() == Some(&lookup.alias))
    }

    /// The sources whose columns the joined rows have, by position, each with whether an outer join may leave it out.
    pub fn joined_sources(&self) -> Vec<(usize, bool)> {
        let (mut open, mut sources) = (Vec::from_iter(self.root.map(|root| (root, false))), Vec::new());
        while let Some((input, is_optional)) = open.pop() {
            match input {
                Input::Source(position) => sources.push((position, is_optional)),
                Input::Join(position) => {
                    let Join { kind, left, right, .. } = self.joins[position];
                    open.push((left, is_optional || matches!(kind, JoinKind::Right | JoinKind::Full)));
                    let right = right.filter(|_| !matches!(kind, JoinKind::Semi | JoinKind::Anti));
                    open.extend(
                        right.map(|right| (right, is_optional || matches!(kind, JoinKind::Left | JoinKind::Full))),
                    );
                }
            }
        }
        sources.sort_unstable();
        sources
    }

    /// The mappings that use what a lookup found.
    pub fn looked_up(&self) -> impl Iterator<Item = &Mapping> {
        let own = self.mappings.iter().filter(|mapping| !is_bookkeeping(&mapping.column));
        own.filter(|mapping| mapping.value.columns.iter().any(|used| self.is_lookup(used)))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub alias: String,
    pub origin: Origin,
}

/// An index into the flow's `reads` or `steps`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Read(usize),
    Step(usize),
}

/// An index into the branch's `sources` or `joins`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Source(usize),
    Join(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Join {
    /// Its position among the dataset's joins.
    pub index: usize,
    pub kind: JoinKind,
    pub left: Input,
    /// `None` where earlier joins had already brought both sides together, so that it only adds its condition.
    pub right: Option<Input>,
    /// `None` for a cross join, and for a condition with errors, which matches nothing.
    pub condition: Option<Bound>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    /// Its position among the dataset's filters.
    pub index: usize,
    pub condition: Bound,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mapping {
    pub column: String,
    pub value: Bound,
}

/// What an expression is computed over, in the order in which SQL does so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Row,
    Group,
    Window,
}

/// An expression whose every column and variable exists.
#[derive(Clone, Debug, PartialEq)]
pub struct Bound {
    pub place: Place,
    pub text: String,
    pub expression: Expression,
    /// One for each of the expression's references.
    pub columns: Vec<ColumnUse>,
    /// For each of the expression's variables, an index into the flow's.
    pub variables: Vec<usize>,
}

impl Bound {
    /// The parts of a condition that `AND` joins.
    pub fn conjuncts(&self) -> Vec<Self> {
        let part = |(expression, kept): (Expression, Vec<usize>)| Self {
            expression,
            columns: kept.into_iter().map(|index| self.columns[index].clone()).collect(),
            ..self.clone()
        };
        self.expression.conjuncts().into_iter().map(part).collect()
    }

    pub fn uses(&self, alias: &str) -> bool {
        self.columns.iter().any(|used| used.alias.as_deref() == Some(alias))
    }

    pub fn level(&self) -> Level {
        match (self.expression.has_window, self.expression.has_aggregate) {
            (true, _) => Level::Window,
            (false, true) => Level::Group,
            (false, false) => Level::Row,
        }
    }
}

/// Names are spelt as they were declared.
#[derive(Clone, Debug, PartialEq)]
pub struct ColumnUse {
    /// `None` in a datastore's own filters and checks.
    pub alias: Option<String>,
    pub column: String,
    /// Fields of a struct that follow the column's name.
    pub fields: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub name: String,
    pub data_type: DataType,
    /// `None` if it has no default and was given no value, which stops a run but not a check.
    pub value: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub reference: DatastoreRef,
    /// With the columns that the load keeps for itself after the declared ones.
    pub datastore: Arc<Datastore>,
    /// Those of the load's own columns that only the work table has.
    pub unstored: Vec<String>,
    /// Those that are stored in a table beside the target.
    pub kept_beside: Vec<String>,
    pub table: Table,
    pub load: Loading,
    /// Where its strategy is one of the project's own.
    pub own: Option<Box<OwnChanges>>,
    pub detail: Option<Detail>,
    pub expiry: Option<Expiry>,
    /// The load key, where the load uses one.
    pub key: Option<ResolvedConstraint>,
    /// For a keyed load from an inbox: the last column of `sequence`, which has the name of the row's file.
    pub file_column: Option<String>,
    /// A hierarchy's.
    pub shared: Option<SharedMembers>,
    pub pins: Vec<Pin>,
    pub state_filters: Vec<StateFilter>,
    /// The other tables that hold its keys.
    pub referrers: Vec<Referrer>,
    /// For a target with members: the interface and its steps, from which [`earlier_flow`] makes this flow again.
    pub design: Option<String>,
}
