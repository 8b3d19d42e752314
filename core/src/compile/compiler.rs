//! A flow as one CTE for each node: reads, reusable steps, and the datasets combined.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::api::Types;
use crate::compile::conversion::{Conversion, converted, with_errors};
use crate::compile::convert::{self, Manner, Notation};
use crate::compile::ctes::{Ctes, Relation};
use crate::compile::dataset::builder;
use crate::compile::dataset::marks::{self, Stage};
use crate::compile::expression::arithmetic::Want;
use crate::compile::expression::departure::Departure;
use crate::compile::expression::notation::{self, Notations};
use crate::compile::expression::risk::{Hoisted, Risky};
use crate::compile::expression::term::Term;
use crate::compile::expression::translate::Translator;
use crate::compile::field::Field;
use crate::compile::read::{self, ResolvedSource, origin_text};
use crate::compile::replay::{Purpose, Replay, Unpacked};
use crate::compile::trace::Trace;
use crate::compile::type_cache::{Stop, TypeCache, TypeQuery};
use crate::compile::{FATAL_ERROR, ROW_ERROR, erasure, own, query, value_error};
use crate::diagnostic::{Diagnostic, Place};
use crate::flow::{Body, Bound, Flow, Node, Origin, Read, ResolvedConstraint, Target, Test, Total};
use crate::project::Object;
use crate::sql::{Name, Text, aliased, any, names, select, subquery};
use crate::types::{DataType, Kind};

/// What becomes of a value that doesn't convert.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnError {
    /// It is NULL. This is for looking at rows, never for loading them.
    #[default]
    Null,
    /// It fails the statement, which is therefore short and quick.
    Fail,
    /// It is traced to the rows that it spoils, and so is an expression that fails.
    Capture,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub on_error: OnError,
    /// With [`OnError::Fail`], for all of a source's rows at once. It may also fail, or not compile, where nothing is wrong.
    pub is_direct: bool,
    /// Each row brings its [source values](crate::compile::trace). Otherwise a missing member counts as a bad value.
    pub is_traced: bool,
    /// Which [replays](Replay) are compiled too.
    pub retries: bool,
    pub repairs: bool,
    /// A lookup finds the version that the stored row has, where that is [pinned](crate::flow::Pin).
    pub pins: bool,
    /// The flow is compiled [without its state filters](Flow::unfiltered) too.
    pub unfilters: bool,
    /// A bit for each read whose bands or versions are [searched](Search) in order.
    pub searched: u64,
    /// The sources' rows take the [corrections](crate::compile::trace::CORRECTIONS). It needs [`OnError::Capture`].
    pub corrects: bool,
    /// Each row has its [marks](crate::compile::dataset::marks). It needs [`OnError::Capture`] and `is_traced`.
    pub is_marked: bool,
    /// A bad value that spoils a join or a lookup shows in each of their columns. A reject from format 1 has such
    /// cells, and is known by them.
    pub spreads_bad_values: bool,
    /// Each expression that doesn't mean what it would in a query is listed.
    pub notes_departures: bool,
}

impl From<OnError> for Options {
    fn from(on_error: OnError) -> Self {
        Self { on_error, ..Self::default() }
    }
}

/// Complete once `queries` is empty. An expression that DuckDB refuses is left out, with a diagnostic.
#[derive(Debug, Default)]
pub struct Compiled {
    pub queries: Vec<TypeQuery>,
    pub diagnostics: Vec<Diagnostic>,
    pub(crate) types: HashMap<Place, DataType>,
    /// By the place of each query: the name and type of each column that DuckDB gives it.
    pub(crate) described: HashMap<Place, Vec<(String, String)>>,
    /// A query for the same, of the last one whose columns depend on its rows.
    pub open_columns: Option<String>,
    pub(crate) departures: Vec<Departure>,
    pub(crate) ctes: Ctes,
    pub(crate) reads: Vec<CompiledRead>,
    pub(crate) nodes: HashMap<Node, Relation>,
    /// For each join and filter, the relations that go into it, and its condition.
    pub(crate) inputs: HashMap<Node, (Vec<Relation>, String)>,
    /// With errors captured, by a join's CTE: its condition, and for each side the error that keeps a row out of it.
    pub(crate) comparisons: HashMap<usize, (String, [Option<String>; 2])>,
    /// The SQL of each condition. For a check constraint, it is true where the check is broken.
    pub(crate) conditions: HashMap<Place, String>,
    /// A row from one of these queries means that errors must be captured.
    pub(crate) probes: Vec<String>,
    pub searches: Vec<Search>,
    /// Named queries, each of whose rows is an error.
    pub guards: Vec<(String, String)>,
    pub(crate) trace: Option<Trace>,
    pub(crate) own: Option<own::OwnQuery>,
    /// Of a marked flow.
    pub(crate) stages: Vec<Stage>,
    /// The sources with their corrections.
    pub(crate) corrected: Vec<Relation>,
    /// For each join that drops rows of an inbox: its read, and each such row's origin with whether it `is_bad`.
    pub(crate) dropped: Vec<(usize, Relation)>,
    pub(crate) retry: Option<Replay>,
    pub(crate) repair: Option<Replay>,
    /// The queries of [`Flow::unfiltered`] and [`Flow::widest`], with each row's errors.
    pub(crate) unfiltered: Option<String>,
    pub(crate) widest: Option<String>,
    /// On a row of the target, and on one of its detail: an aggregate sums it. `None` if every row is summed.
    pub(crate) own_total: Option<String>,
    pub(crate) detail_total: Option<String>,
    /// An aggregate's `date` over the columns of its detail, where that is the target, and where the target is the aggregate.
    pub(crate) own_date: Option<String>,
    pub(crate) detail_date: Option<String>,
}

#[derive(Debug)]
pub(crate) struct CompiledRead {
    pub relation: Relation,
    pub origin_labels: Vec<String>,
    pub file_names: Vec<String>,
    pub notations: Vec<Vec<Notation>>,
    /// See [`notation::of_columns`].
    pub text_notations: Vec<Option<Notation>>,
}

impl Compiled {
    /// The type of the expression at a place, as it is computed.
    pub fn type_at(&self, place: &Place) -> Option<&DataType> {
        self.types.get(place)
    }

    /// What the server tells a browser whose DuckDB can't bind the flow.
    pub fn into_types(self) -> Types {
        Types { types: self.types.into_iter().collect(), diagnostics: self.diagnostics }
    }

    /// It has no queries.
    pub fn from_types(Types { types, diagnostics }: Types) -> Self {
        Self { types: types.into_iter().collect(), diagnostics, ..Self::default() }
    }

    /// Where a row of a node came from: a file and line for each source that has them, or NULL.
    pub(crate) fn origin_text(&self, node: &Node) -> String {
        self.nodes.get(node).map_or("NULL".to_owned(), |relation| self.origins_of(relation))
    }

    pub(crate) fn origins_of(&self, relation: &Relation) -> String {
        let texts: Vec<_> = relation
            .origins
            .iter()
            .map(|(column, read)| origin_text(&Name(column).to_string(), &self.reads[*read].origin_labels))
            .collect();
        match &texts[..] {
            [] => "NULL::VARCHAR".to_owned(),
            [only] => only.clone(),
            _ => format!("nullif(concat_ws(' with ', {}), '')", texts.join(", ")),
        }
    }
}

/// For looking at rows. `sources` follows the flow's reads, and any that it lacks are taken as declared.
pub fn compile(flow: &Flow, sources: &[ResolvedSource], cache: &TypeCache) -> Compiled {
    compile_in(OnError::Null, flow, sources, cache)
}

pub fn compile_in(options: impl Into<Options>, flow: &Flow, sources: &[ResolvedSource], cache: &TypeCache) -> Compiled {
    let options = options.into();
    let mut compiler = Compiler::new(flow, options, cache);
    compiler.variables();
    if let Some(result) = compiler.result(sources) {
        if options.is_traced {
            compiler.out.trace.get_or_insert_with(|| Trace::of_columns(&result.trace));
        }
        compiler.out.nodes.insert(Node::Result, result);
    }
    let constrained =
        flow.target.as_ref().map(|target| &target.datastore).or(flow.reads.first().map(|read| &read.datastore));
    let strategy = flow.target.as_ref().and_then(|target| Some((target, target.own.as_deref()?)));
    let constraints = strategy.map_or(&flow.constraints, |(_, own)| &own.constraints);
    constrained.into_iter().for_each(|datastore| compiler.checks(constraints, &Field::all_of(datastore)));
    compiler.out.own = strategy.and_then(|(target, strategy)| own::compile(&mut compiler, target, strategy));
    flow.target.iter().filter(|_| !flow.body.branches.is_empty()).for_each(|target| compiler.dates(target));
    compiler.out.retry = options.retries.then(|| compiler.replay(Purpose::Retry, sources)).flatten();
    compiler.out.repair = options.repairs.then(|| compiler.replay(Purpose::Repair, sources)).flatten();
    if options.unfilters {
        compiler.out.unfiltered = flow.unfiltered().and_then(|flow| compiler.unfiltered(&flow, sources));
        compiler.out.widest = flow.widest().and_then(|flow| compiler.unfiltered(&flow, sources));
    }
    compiler.out
}

/// A lookup by band or by time, which is quicker as a search in order where one key has many ranges, and none overlap.
/// Each query gives a row for yes.
#[derive(Clone, Debug, PartialEq)]
pub struct Search {
    pub read: usize,
    pub any_crowded: String,
    pub any_overlap: String,
}

impl Search {
    /// Its bit in [`Options::searched`], if it has one.
    pub fn bit(read: usize) -> u64 {
        u32::try_from(read).ok().and_then(|read| 1_u64.checked_shl(read)).unwrap_or(0)
    }
}

/// Whether a body is the interface itself, whose nodes can be shown, or a step that it uses.
#[derive(Clone, Copy)]
pub(crate) enum Role<'a> {
    Interface(Option<&'a Target>),
    Step,
}

impl<'a> Role<'a> {
    pub fn target(self) -> Option<&'a Target> {
        match self {
            Self::Interface(target) => target,
            Self::Step => None,
        }
    }
}

pub(crate) struct Compiler<'a> {
    pub flow: &'a Flow,
    pub options: Options,
    pub(super) replay: Option<Unpacked>,
    cache: &'a TypeCache,
    pub steps: Vec<Option<Relation>>,
    /// [`QueryStep::row`](crate::flow::QueryStep::row) in the types that DuckDB gives, by the name of the step.
    pub query_rows: HashMap<String, Read>,
    hidden_names: usize,
    pub out: Compiled,
}

impl<'a> Compiler<'a> {
    fn new(flow: &'a Flow, options: Options, cache: &'a TypeCache) -> Self {
        let (steps, query_rows, out) = Default::default();
        Self { flow, options, replay: None, cache, steps, query_rows, hidden_names: 0, out }
    }

    /// [`Flow::kept_read`], in its true types.
    pub fn kept_read(&self, origin: Origin) -> Option<Cow<'a, Read>> {
        match origin {
            Origin::Read(read) => self.flow.reads.get(read).map(Cow::Borrowed),
            Origin::Step(step) => self.query_rows.get(&self.flow.steps[step].name).cloned().map(Cow::Owned),
        }
    }

    fn result(&mut self, sources: &[ResolvedSource]) -> Option<Relation> {
        for index in 0..self.flow.reads.len() {
            self.read(index, sources.get(index).unwrap_or(&ResolvedSource::Declared));
        }
        for step in &self.flow.steps {
            let relation = match &step.query {
                Some(own) => query::rows(self, step, own),
                None => self.body(step, Role::Step),
            };
            self.steps.push(relation);
        }
        let rows = self.body(&self.flow.body, Role::Interface(self.flow.target.as_ref()))?;
        let rows = erasure::masked_result(self, rows);
        if let Some(last) =
            self.out.stages.last_mut().filter(|it| it.node == Node::Result && it.body == self.flow.body.name)
        {
            last.rows.cte = rows.cte;
        }
        Some(rows)
    }

    fn replay(&mut self, purpose: Purpose, sources: &[ResolvedSource]) -> Option<Replay> {
        let pins = self.options.pins && purpose == Purpose::Retry;
        let options = Options { on_error: OnError::Capture, is_traced: true, pins, ..Options::default() };
        let mut again = Self::new(self.flow, options, self.cache);
        again.query_rows.clone_from(&self.query_rows);
        again.replay = Some(Unpacked::new(self.flow, purpose, &mut again.out.ctes));
        let result = again.result(sources);
        self.out.queries.append(&mut again.out.queries);
        if self.out.diagnostics.is_empty() {
            self.out.diagnostics = again.out.diagnostics;
        }
        Some(Replay { ctes: again.out.ctes, input: again.replay?.input, result: result? })
    }

    /// Compiles a flow that follows from this one.
    fn aside(&mut self, flow: &Flow, options: Options, sources: &[ResolvedSource]) -> Option<(Compiled, Relation)> {
        let mut other = Compiler::new(flow, Options { on_error: OnError::Capture, ..options }, self.cache);
        let result = other.result(sources);
        self.out.queries.append(&mut other.out.queries);
        Some((other.out, result?)).filter(|(out, _)| out.diagnostics.is_empty())
    }

    fn unfiltered(&mut self, flow: &Flow, sources: &[ResolvedSource]) -> Option<String> {
        let Options { corrects, pins, searched, .. } = self.options;
        let options = Options { corrects, pins, searched, is_traced: corrects, ..Options::default() };
        let (Compiled { ctes, .. }, rows) = self.aside(flow, options, sources)?;
        Some(ctes.with(&[&rows], &format!("SELECT * FROM {}", ctes.name(&rows))))
    }

    fn total_condition(&mut self, totals: &[Total]) -> Option<String> {
        let condition = |total: &Total| {
            let Total::Some(flow, read) = total else { return None };
            let sources: Vec<_> = flow.reads.iter().map(|it| ResolvedSource::Declared.or_as_declared(it)).collect();
            let (Compiled { ctes, reads, .. }, rows) = self.aside(flow, Options::default(), &sources)?;
            // The row in question is all that the detail has.
            let detail = &reads[*read].relation;
            let errors = detail.fields.iter().flat_map(|it| &it.errors).map(|it| aliased(&value_error::none(), it));
            let items: Vec<String> = value_error::named(&flow.reads[*read].columns).chain(errors).collect();
            let ctes = ctes.replaced(detail, select(&items));
            let query = format!("SELECT 1 FROM {} WHERE {} IS NOT NULL", ctes.name(&rows), names(&flow.body.columns));
            Some(format!("EXISTS {}", subquery(&ctes.with(&[&rows], &query))))
        };
        let is_all = totals.is_empty() || totals.contains(&Total::All);
        (!is_all).then(|| any(totals.iter().filter_map(condition)))
    }

    /// The result of a type query, if it has one. A refusal is reported at `place`.
    pub fn query(&mut self, query: TypeQuery, place: &Place) -> Option<String> {
        let result = self.answer(query);
        self.settle(result, place)
    }

    pub fn answer(&mut self, query: TypeQuery) -> Result<String, Stop> {
        self.cache.get(query, &mut self.out.queries).map(str::to_owned)
    }

    fn settle<T>(&mut self, outcome: Result<T, Stop>, place: &Place) -> Option<T> {
        if let Err(Stop::Refused(error)) = &outcome {
            self.out.diagnostics.push(error.at(place));
        }
        outcome.ok()
    }

    /// An error for columns other than the one that has the bad value.
    pub fn passed_on(&self, error: &str) -> String {
        match self.options.spreads_bad_values {
            true => error.to_owned(),
            false => value_error::changed(error, "value := NULL::VARCHAR"),
        }
    }

    /// A name that no other column has, which starts with that of a hidden column.
    pub fn hidden_name(&mut self, stem: &str) -> String {
        self.hidden_names += 1;
        format!("{stem} {}", self.hidden_names)
    }

    /// Translates parts of an expression over these fields.
    pub fn translate<T>(
        &mut self,
        bound: &Bound,
        fields: &[Field],
        hoisted: Option<&mut Vec<Hoisted>>,
        translate: impl FnOnce(&mut Translator) -> Result<T, Stop>,
    ) -> Option<T> {
        let notations = Notations { flow: self.flow, reads: &self.out.reads };
        let translator = Translator::new(notations, bound, fields, hoisted, self.cache, &mut self.out.queries);
        let outcome = translator.and_then(|mut translator| translate(&mut translator));
        self.settle(outcome, &bound.place)
    }

    /// The whole expression, with its type.
    pub fn value(
        &mut self,
        bound: &Bound,
        fields: &[Field],
        hoisted: Option<&mut Vec<Hoisted>>,
        want: Want,
    ) -> Option<(Risky, DataType)> {
        let (data_type, value) = self.translate(bound, fields, hoisted, |translator| {
            let value = translator.risky(&bound.expression.tree, want)?;
            Ok((translator.type_of(&value.term)?, value))
        })?;
        self.out.types.insert(bound.place.clone(), data_type.clone());
        if self.options.notes_departures {
            let departure = self.translate(bound, fields, None, |translator| translator.departure(want))?;
            self.out.departures.extend(departure);
        }
        Some((value, data_type))
    }

    /// The expression's value, ready for a conversion to a column's type.
    pub fn respelt(&self, bound: &Bound, value: Term, from: &DataType, to: &DataType) -> Term {
        let notations = Notations { flow: self.flow, reads: &self.out.reads };
        match notations.of(bound, &bound.expression.tree).filter(|_| from.is_text()) {
            Some(notation) => convert::respelt(&value, to, &notation),
            None => value,
        }
    }

    pub fn condition(&mut self, bound: &Bound, fields: &[Field]) -> Option<String> {
        let sql = self.truth(bound, fields)?.term.to_string();
        self.out.conditions.insert(bound.place.clone(), sql.clone());
        Some(sql)
    }

    fn truth(&mut self, bound: &Bound, fields: &[Field]) -> Option<Risky> {
        let (value, data_type) = self.value(bound, fields, None, Want::AsWritten)?;
        if data_type.kind() != Kind::Boolean {
            let error = bound.place.error(format!("a condition must be true or false, and this gives {data_type}"));
            self.out.diagnostics.push(error.hint("compare it with something"));
            return None;
        }
        Some(value)
    }

    fn variables(&mut self) {
        for variable in &self.flow.variables {
            let Some(value) = &variable.value else { continue };
            let place = Place::new(Object::Settings.file()).at("variables").at(&variable.name);
            if self
                .query(TypeQuery::Value(convert::validity_query(value, &variable.data_type)), &place)
                .is_some_and(|valid| valid != "true")
            {
                let message = format!("`{value}` is not a value of type {} for ${}", variable.data_type, variable.name);
                self.out.diagnostics.push(place.error(message));
            }
        }
    }

    fn read(&mut self, index: usize, source: &ResolvedSource) {
        let read = &self.flow.reads[index];
        let (sql, relation) = read::query(index, read, source, self.options);
        let sql = if self.options.is_marked { marks::hashed(&sql, &relation) } else { sql };
        let relation = Relation { cte: self.out.ctes.add(&read.reference.to_string(), sql, &[]), ..relation };
        let fields = relation.fields.clone();
        let is_retry = self.replay.as_ref().is_some_and(|replay| replay.purpose == Purpose::Retry);
        self.out.reads.push(CompiledRead {
            relation,
            origin_labels: source.origin_labels(),
            file_names: source.file_names(),
            notations: source.notations(),
            text_notations: notation::of_columns(read, source, is_retry),
        });
        for filter in &read.filters {
            self.condition(filter, &fields);
        }
        self.checks(&read.constraints, &fields);
    }

    /// As in SQL, a check that is NULL passes. One that fails on a row rejects it.
    fn checks(&mut self, constraints: &[ResolvedConstraint], fields: &[Field]) {
        for constraint in constraints {
            let Test::Check(bound) = &constraint.test else { continue };
            let broken = self.truth(bound, fields).map(|check| check.violation());
            self.out.conditions.extend(broken.map(|broken| (bound.place.clone(), broken)));
        }
    }

    /// An aggregate's `date` over the columns of its detail. What is wrong with it is reported with the aggregate.
    fn own_date(&mut self, date: &Bound, fields: &[Field]) -> Option<String> {
        let reported = self.out.diagnostics.len();
        let value = self.value(date, fields, None, Want::AsWritten);
        self.out.diagnostics.truncate(reported);
        value.filter(|(_, data_type)| data_type.kind().is_time()).map(|(value, _)| format!("({})", value.term))
    }

    fn dates(&mut self, target: &Target) {
        self.out.own_total = target.expiry.as_ref().and_then(|expiry| self.total_condition(&expiry.totals));
        self.out.detail_total = target.detail.as_ref().and_then(|detail| self.total_condition(&detail.totals));
        let own = target.expiry.as_ref().and_then(|expiry| expiry.date.as_ref());
        self.out.own_date = own.and_then(|date| self.own_date(date, &Field::all_of(&target.datastore)));
        self.out.detail_date = target
            .detail
            .as_ref()
            .and_then(|detail| self.own_date(detail.date.as_ref()?, &Field::all_of(&detail.datastore)));
    }

    fn body(&mut self, body: &Body, role: Role) -> Option<Relation> {
        let mut parts = Vec::new();
        for (dataset, branch) in body.branches.iter().enumerate() {
            let Some(mut relation) = builder::branch(self, body, dataset, role) else { continue };
            if let Some(target) = role.target() {
                relation = self.convert(body, &relation, target);
            }
            if let Role::Interface(_) = role {
                self.out.nodes.insert(Node::Mapping { dataset }, relation.clone());
            }
            if self.options.is_marked {
                self.out.stages.push(Stage::of_mapped(&body.name, Node::Mapping { dataset }, &relation));
            }
            parts.push((branch.operator, relation));
        }
        let result = match &parts[..] {
            [] => None,
            [(_, only)] if !body.distinct => Some(only.clone()),
            _ => self.combine(body, &parts, role.target().is_some()),
        }?;
        if self.options.is_marked {
            self.out.stages.push(Stage::of_mapped(&body.name, Node::Result, &result));
        }
        Some(result)
    }

    /// Each dataset is put into the target's types before it meets the others, so that they compare as they are stored.
    fn convert(&mut self, body: &Body, mapped: &Relation, target: &Target) -> Relation {
        let declared = body.columns.iter().filter_map(|name| target.datastore.columns.get_key_value(name));
        let conversions = declared.map(|(column, declared)| {
            let (to, own) = (&declared.data_type, mapped.fields.iter().find(|field| field.name == *column));
            Conversion { column, from: own.map_or(to, |field| &field.data_type), to, manner: Manner::Rounded }
        });
        let conversions: Vec<Conversion> = conversions.collect();
        let (input, origins) = (self.out.ctes.name(mapped), mapped.provenance());
        let sql = match self.options.on_error {
            OnError::Null => converted(&conversions, |conversion| conversion.or_null(), &origins, &input),
            OnError::Fail => converted(&conversions, |conversion| conversion.or_fail(), &origins, &input),
            OnError::Capture => {
                let unnamed = |column: &str, more: &str| {
                    value_error::changed(&Name(column).to_string(), &format!("name := NULL::VARCHAR{more}"))
                };
                let fatal_error = unnamed(FATAL_ERROR, &format!(", kind := {}", Text(value_error::UNKNOWN_GROUP)));
                with_errors(
                    &conversions,
                    true,
                    &[(FATAL_ERROR, fatal_error), (ROW_ERROR, unnamed(ROW_ERROR, ""))],
                    &origins,
                    &input,
                )
            }
        };
        let fields = conversions.iter().map(|conversion| Field::new(conversion.column, conversion.to)).collect();
        let cte = self.out.ctes.add("converted", sql, &[mapped]);
        Relation { cte, fields, origins: mapped.origins.clone(), trace: mapped.trace.clone(), ..Relation::default() }
    }
}
