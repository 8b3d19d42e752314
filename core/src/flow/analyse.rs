//! Resolves an interface, and the reusable steps and datastores that it names, into a [`Flow`].

use std::collections::BTreeSet;
use std::sync::Arc;

use super::bookkeeping::{Shared, shared};
use super::joins::Wiring;
use super::rules::{Occasion, load_key};
use super::scope::{Scope, at, fixed};
use super::{
    Body, Bound, Branch, Expiry, Filter, Flow, Level, Lookup, Mapping, Origin, Read, Source, Target, Test, Values,
    Variable, completed, dataset_place, deliveries, earlier, pins, referrers, state_filters, totals,
};
use crate::diagnostic::{Diagnostic, Place};
use crate::expr::{Expression, Word};
use crate::project::{
    self, Dataset, Datastore, DatastoreRef, Interface, MAX_SOURCES, MAX_STEP_DEPTH, Object, Project, QUERY_ALIAS, Role,
    Strategy, check_identifiers, find, same_name,
};
use crate::words::nearest;

pub fn interface(project: &Project, name: &str, values: &Values) -> Flow {
    analysed(project, name, values, true)
}

/// An aggregate's detail takes the logic of its other aggregates, which is therefore told without theirs.
pub(super) fn analysed(project: &Project, name: &str, values: &Values, with_detail: bool) -> Flow {
    let mut analyser = Analyser::new(project, values);
    if let Some(interface) = project.interfaces.get(name) {
        let interface = &completed(project, interface);
        analyser.flow.target = analyser.target(name, interface);
        let mut body = analyser.body(name, interface);
        analyser.own_strategy(name, interface, &body.columns);
        analyser.order_by_file(&mut body);
        analyser.track_lookups(&mut body);
        analyser.constrain_sources();
        let is_aggregate = analyser.flow.target.is_some() && interface.load.strategy == Some(Strategy::Aggregate);
        let detail = (is_aggregate && with_detail).then(|| analyser.detail(name, interface, &body)).flatten();
        if let Some(target) = &mut analyser.flow.target {
            target.detail = detail;
        }
        analyser.flow.body = body;
    }
    analyser.flow.uses.insert(Object::Interface(name.to_owned()));
    let mut flow = analyser.finish();
    if with_detail && let Some(target) = &flow.target {
        let complete = Target {
            pins: pins::of(&flow, target),
            state_filters: state_filters::of(&flow, target),
            referrers: referrers::of(project, &flow, target),
            design: target.load.strategy.has_members().then(|| earlier::design(project, &flow, target)),
            expiry: target.expiry.clone().map(|it| Expiry { totals: totals::of(project, &target.table, values), ..it }),
            ..target.clone()
        };
        flow.diagnostics.extend(deliveries::check(&flow, &complete));
        flow.target = Some(complete);
    }
    flow
}

pub fn source(project: &Project, reference: &DatastoreRef, values: &Values) -> Flow {
    let mut analyser = Analyser::new(project, values);
    if let Some(datastore) = project.datastores.get(reference) {
        analyser.read_columns(reference, datastore, &[]);
    }
    analyser.constrain_sources();
    analyser.finish()
}

pub fn datastore(project: &Project, reference: &DatastoreRef, columns: &[String], values: &Values) -> Flow {
    let mut analyser = Analyser::new(project, values);
    if let Some(datastore) = project.datastores.get(reference) {
        analyser.read_columns(reference, datastore, columns);
    }
    analyser.finish()
}

pub fn constraints(project: &Project, reference: &DatastoreRef, values: &Values) -> Flow {
    let mut analyser = Analyser::new(project, values);
    if let Some(datastore) = project.datastores.get(reference) {
        analyser.read_columns(reference, datastore, &datastore.columns.keys().cloned().collect::<Vec<_>>());
        let mut natural_key = load_key(datastore).filter(|key| !datastore.constraints.contains_key(&key.name));
        // A snapshot or an aggregate has each key once in each period.
        if let Some((key, (period, _))) = natural_key.as_mut().zip(datastore.with_role(Role::Period)) {
            key.columns.push(period.clone());
        }
        analyser.flow.constraints =
            analyser.require(reference, datastore, Occasion::Verify, natural_key.as_ref(), &|_| false);
        // A member from before the key gained a column stays for its facts, with no value there.
        let is_of_key = |column: &String| datastore.is_dimension() && datastore.load_key().contains(&column.as_str());
        analyser.flow.constraints.retain(|it| it.test != Test::Required || !it.columns.iter().all(is_of_key));
    }
    analyser.finish()
}

pub(super) struct Analyser<'a> {
    pub project: &'a Project,
    pub values: &'a Values,
    pub flow: Flow,
    /// The interface and the reusable steps that are being analysed, outermost first.
    open: Vec<String>,
    /// The columns of each read that an expression names.
    used: BTreeSet<(usize, String)>,
}

impl<'a> Analyser<'a> {
    fn new(project: &'a Project, values: &'a Values) -> Self {
        let takes_shortcuts = project.settings.shortcuts();
        let flow = Flow {
            instant: values.instant,
            time_zone: project.settings.time_zone().to_owned(),
            takes_shortcuts,
            uses: [Object::Settings].into(),
            ..Flow::default()
        };
        Self { project, values, flow, open: Vec::new(), used: BTreeSet::new() }
    }

    fn finish(mut self) -> Flow {
        for (index, read) in self.flow.reads.iter_mut().enumerate() {
            let is_used = |column: &&String| self.used.contains(&(index, (*column).clone()));
            read.columns = read.datastore.columns.keys().filter(is_used).cloned().collect();
        }
        self.flow
    }

    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.flow.diagnostics.push(diagnostic);
    }

    /// Reports that an object doesn't exist, unless its file does and has its own errors.
    pub fn missing(&mut self, object: Object, diagnostic: Diagnostic) {
        if !self.project.faults.contains_key(&object) {
            self.report(diagnostic);
        }
        self.flow.uses.insert(object);
    }

    pub fn depend_on(&mut self, reference: &DatastoreRef) {
        self.flow.uses.extend([Object::Model(reference.model.clone()), Object::Datastore(reference.clone())]);
    }

    fn body(&mut self, name: &str, interface: &Interface) -> Body {
        self.open.push(name.to_owned());
        self.check_queries(name);
        let mut columns = self.result_columns(name, interface);
        let target = self.flow.target.as_ref().filter(|_| interface.target.is_some());
        let is_aggregate = target.is_some_and(|target| target.load.strategy == Strategy::Aggregate);
        let settings =
            target.map_or(Vec::new(), |target| shared(&dataset_place(name, 0).at("load"), interface, target));
        for Shared { column, .. } in
            settings.iter().filter(|setting| !columns.contains(&setting.column)).collect::<Vec<_>>()
        {
            columns.insert(if is_aggregate { 0 } else { columns.len() }, column.clone());
        }
        let mut branches = Vec::new();
        for (index, dataset) in interface.datasets.iter().enumerate() {
            let branch = self.branch((name, interface), (index, dataset), &columns, &settings);
            branches.push(Branch { is_grouped: branch.is_grouped || is_aggregate, ..branch });
        }
        self.open.pop();
        Body { name: name.to_owned(), branches, distinct: interface.distinct, columns, query: None }
    }

    fn check_queries(&mut self, name: &str) {
        let datasets = self.project.interfaces.get(name).into_iter().flat_map(|it| it.datasets.iter().enumerate());
        for (index, dataset) in datasets.filter(|(_, it)| it.sql.is_some()) {
            let keys = [("sources", dataset.sources.len()), ("joins", dataset.joins.len())];
            for (key, _) in keys.into_iter().filter(|(_, count)| *count > 0) {
                let error = dataset_place(name, index).at(key).error(format!("a query takes the place of {key}"));
                self.report(error.hint("name the datastores in the query's FROM"));
            }
        }
    }

    fn branch(
        &mut self,
        (name, interface): (&str, &Interface),
        (index, dataset): (usize, &Dataset),
        columns: &[String],
        settings: &[Shared],
    ) -> Branch {
        let place = &dataset_place(name, index);
        if !(1..=MAX_SOURCES).contains(&dataset.sources.len()) {
            let message = match dataset.sources.len() {
                0 => "there is no source yet".to_owned(),
                _ => format!("a dataset can't have more than {MAX_SOURCES} sources"),
            };
            self.report(place.at("sources").error(message));
            return Branch { operator: dataset.operator, ..Branch::default() };
        }
        self.flow
            .diagnostics
            .extend(check_identifiers(&place.at("sources"), dataset.sources.keys().chain(dataset.lookups.keys())));
        self.flow.diagnostics.extend(check_identifiers(&place.at("mappings"), dataset.mappings.keys()));
        let mut sources = Vec::new();
        if let Some(query) = &dataset.sql {
            sources
                .push(Source { alias: QUERY_ALIAS.to_owned(), origin: self.open_query((name, index), place, query) });
        }
        for (alias, name) in dataset.sources.iter().filter(|_| dataset.sql.is_none()) {
            let place = place.at("sources").at(alias);
            if alias.contains('.') {
                self.report(place.error("an alias can't hold a dot"));
            }
            sources.extend(self.origin(&place, name).map(|origin| Source { alias: alias.clone(), origin }));
        }
        let scope = Scope::of_dataset(self.project, dataset);
        let mut wiring = Wiring::new(dataset, &sources);
        let joins = wiring.join_all(self, place, &scope);
        let root = wiring.root(self, place);

        let mut lookups = Vec::new();
        for (alias, written) in &dataset.lookups {
            let place = place.at("lookups").at(alias);
            self.flow.diagnostics.extend(alias.contains('.').then(|| place.error("an alias can't hold a dot")));
            lookups.extend(self.lookup(&place, alias, written, &|analyser, place, text| {
                wiring.bind_at_root(analyser, &scope, place, text)
            }));
            wiring.add_lookup(alias);
        }

        let mut filters = Vec::new();
        for (index, text) in dataset.filters.iter().enumerate() {
            let condition = wiring.bind_at_root(self, &scope, place.at("filters").at(index), text);
            filters.extend(condition.map(|condition| Filter { index, condition }));
        }
        filters.sort_by_key(|filter| filter.condition.level());
        let mut mappings = Vec::new();
        for (name, text) in &dataset.mappings {
            let value = wiring.bind_at_root(self, &scope, place.at("mappings").at(name), text);
            let column = columns.iter().find(|column| same_name(column, name)).cloned();
            mappings.extend(column.zip(value).map(|(column, value)| Mapping { column, value }));
        }

        for setting in settings {
            let text = self.shared_text(setting, (index, dataset, &scope));
            let value = text.and_then(|(place, text)| wiring.bind_at_root(self, &scope, place, text));
            mappings.extend(value.map(|value| Mapping { column: setting.column.clone(), value }));
        }

        let results = || filters.iter().map(|filter| &filter.condition).chain(mappings.iter().map(|m| &m.value));
        let is_grouped = results().any(|bound| bound.expression.has_aggregate);
        let conditions = joins.iter().filter_map(|join| join.condition.as_ref());
        let mut taken = Vec::new();
        for used in
            results().chain(conditions).chain(lookups.iter().flat_map(Lookup::inputs)).flat_map(|bound| &bound.columns)
        {
            let source =
                sources.iter().find(|source| Some(&source.alias) == used.alias.as_ref()).map(|source| source.origin);
            let lookup = lookups
                .iter()
                .find(|lookup| Some(&lookup.alias) == used.alias.as_ref())
                .map(|lookup| Origin::Read(lookup.read));
            if let Some(Origin::Read(read)) = source.or(lookup) {
                self.used.insert((read, used.column.clone()));
            }
            taken.extend(source.map(|_| &used.column));
        }
        if let (Some(_), [Source { origin: Origin::Step(step), .. }]) = (&dataset.sql, &sources[..]) {
            self.close_query(*step, interface, dataset, &taken);
        }
        Branch {
            operator: dataset.operator,
            sources,
            joins,
            root,
            lookups,
            filters,
            mappings,
            is_grouped,
            is_row_by_row: false,
        }
    }

    pub fn origin(&mut self, place: &Place, name: &str) -> Option<Origin> {
        let project = self.project;
        match project.source(name) {
            Some(project::Source::Datastore(reference, datastore)) => self.read(reference, datastore).map(Origin::Read),
            Some(project::Source::Step(step)) => self.step(place, name, step).map(Origin::Step),
            None => {
                let unknown = place.error(format!("there is no datastore or reusable step `{name}`"));
                let unknown = match project.interfaces.get(name).and_then(|loader| loader.target.as_ref()) {
                    Some(target) => unknown.hint(format!("the interface `{name}` has a target: read `{target}`")),
                    None => {
                        let datastores = project.datastores.keys().map(ToString::to_string);
                        unknown.suggest(name, datastores.chain(project.interfaces.keys().cloned()))
                    }
                };
                self.missing(name.parse().map_or(Object::Interface(name.to_owned()), Object::Datastore), unknown);
                None
            }
        }
    }

    fn step(&mut self, place: &Place, name: &str, step: &Interface) -> Option<usize> {
        if let Some(known) = self.flow.steps.iter().position(|step| step.name == name) {
            return Some(known);
        }
        if let Some(start) = self.open.iter().position(|open| *open == name) {
            let cycle = [&self.open[start..], &[name.to_owned()]].concat().join(" → ");
            self.report(place.error(format!("reusable steps read each other in a cycle: {cycle}")));
            return None;
        }
        if self.open.len() > MAX_STEP_DEPTH {
            self.report(place.error(format!("reusable steps can't be nested more than {MAX_STEP_DEPTH} deep")));
            return None;
        }
        self.flow.uses.insert(Object::Interface(name.to_owned()));
        let body = self.body(name, &completed(self.project, step));
        self.flow.steps.push(body);
        Some(self.flow.steps.len() - 1)
    }

    fn read(&mut self, reference: &DatastoreRef, datastore: &Arc<Datastore>) -> Option<usize> {
        if let Some(known) = self.flow.reads.iter().position(|read| read.reference == *reference) {
            return Some(known);
        }
        self.depend_on(reference);
        let location = self.project.models.get(&reference.model)?.location.clone();
        let index = self.flow.reads.len();
        let place = Place::new(Object::Datastore(reference.clone()).file()).at("filters");
        let scope = Scope::of_datastore(reference, datastore);
        let texts = datastore.filters.iter().enumerate();
        let filters: Vec<Bound> =
            texts.filter_map(|(i, text)| self.bind_row(&scope, place.at(i), text, &|_| true)).collect();
        self.used.extend(filters.iter().flat_map(|filter| &filter.columns).map(|used| (index, used.column.clone())));
        self.flow.reads.push(Read { filters, ..Read::new(reference.clone(), Arc::clone(datastore), location) });
        Some(index)
    }

    /// A table that an interface loads was checked when its rows were written.
    fn constrain_sources(&mut self) {
        for index in 0..self.flow.reads.len() {
            let Read { reference, datastore, .. } = self.flow.reads[index].clone();
            if self.project.interfaces.values().any(|it| it.target.as_ref() == Some(&reference)) {
                continue;
            }
            let constraints = self.require(&reference, &datastore, Occasion::Read, None, &|_| false);
            self.used.extend(constraints.iter().flat_map(|it| &it.columns).map(|column| (index, column.clone())));
            self.flow.reads[index].constraints = constraints;
        }
    }

    /// A read of which these columns are used.
    pub fn read_columns(
        &mut self,
        reference: &DatastoreRef,
        datastore: &Arc<Datastore>,
        columns: &[String],
    ) -> Option<usize> {
        let read = self.read(reference, datastore)?;
        self.note_used(read, columns);
        Some(read)
    }

    pub fn note_used(&mut self, read: usize, columns: &[String]) {
        self.used.extend(columns.iter().map(|column| (read, column.clone())));
    }

    pub fn bind(&mut self, scope: &Scope, place: Place, text: &str, visible: &dyn Fn(&str) -> bool) -> Option<Bound> {
        let expression = Expression::parse(text).and_then(|it| it.inlined(&self.project.settings.functions));
        let (expression, functions) = expression.map_err(|error| self.report(error.at(&place))).ok()?;
        self.flow.functions.extend(functions);
        // Every name is looked at before giving up, so that all of the errors are reported at once.
        let columns = expression.references.iter().map(|reference| scope.resolve_among(reference, &place, visible));
        let columns: Vec<_> = columns
            .map(|found| found.map_err(|fault| self.flow.diagnostics.extend(fault.map(|fault| *fault))).ok())
            .collect();
        let variables: Vec<_> = expression.variables.iter().map(|word| self.variable(word, &place)).collect();
        let (columns, variables) =
            (columns.into_iter().collect::<Option<_>>()?, variables.into_iter().collect::<Option<_>>()?);
        self.flow.varies |= expression.varies;
        Some(Bound { place, text: text.to_owned(), expression, columns, variables })
    }

    /// For a condition that sees one row at a time.
    pub fn bind_row(
        &mut self,
        scope: &Scope,
        place: Place,
        text: &str,
        visible: &dyn Fn(&str) -> bool,
    ) -> Option<Bound> {
        let bound = self.bind(scope, place, text, visible)?;
        if bound.level() != Level::Row {
            let error = bound.place.error("an aggregate or window function can't be used in this condition");
            self.report(error.hint("compute it in a mapping of a reusable step, and use that column"));
            return None;
        }
        Some(bound)
    }

    pub fn variable(&mut self, word: &Word, place: &Place) -> Option<usize> {
        let declared = &self.project.settings.variables;
        let Some((name, variable)) = find(declared, &word.name) else {
            let unknown = at(word, place, format!("there is no variable `${}`", word.name));
            let unknown = unknown.hint("declare it under `variables` in starwright.yaml");
            self.report(fixed(unknown, nearest(&word.name, declared.keys()).map(|near| format!("${near}"))));
            return None;
        };
        if let Some(known) = self.flow.variables.iter().position(|known| known.name == *name) {
            return Some(known);
        }
        let given = self.values.variables.iter().find(|(given, _)| same_name(given, name)).map(|(_, value)| value);
        let value = given.or(variable.default.as_ref()).cloned();
        self.flow.variables.push(Variable { name: name.clone(), data_type: variable.data_type.clone(), value });
        Some(self.flow.variables.len() - 1)
    }
}
