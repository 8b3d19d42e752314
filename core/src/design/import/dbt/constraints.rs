//! dbt's four tests as constraints.

use std::sync::Arc;

use super::manifest::{Node, text};
use super::{Importer, column_of};
use crate::check;
use crate::compile::Options;
use crate::expr::name_text;
use crate::flow::{Flow, Values};
use crate::order::Graph;
use crate::project::{Constraint, DatastoreRef, Object, Rule, Strategy, object_name, unique_name};

/// A test of one column of a datastore.
struct Tested<'a> {
    node: &'a Node,
    datastore: DatastoreRef,
    column: String,
    kind: Kind,
    is_warning: bool,
}

#[derive(PartialEq)]
enum Kind {
    Unique,
    NotNull,
    /// Their SQL.
    Values(Vec<String>),
    Relationship(DatastoreRef, String),
}

impl<'a> Importer<'a> {
    /// Gives how many came over.
    pub(super) fn tests(&mut self) -> usize {
        let mut tests = Vec::new();
        for node in self.manifest.nodes.values().filter(|node| node.resource_type == "test") {
            match self.tested(node) {
                Ok(test) => tests.push(test),
                Err(why) => self.report.leaves_out(&node.label(), why),
            }
        }
        // A column that others refer to has the first claim to be the primary key, and a reference needs that to be there.
        let is_referred_to = |test: &Tested| {
            let wanted = Kind::Relationship(test.datastore.clone(), test.column.clone());
            tests.iter().any(|other| other.kind == wanted)
        };
        let mut order: Vec<&Tested> = tests.iter().collect();
        order.sort_by_cached_key(|test| (test.kind != Kind::Unique, !is_referred_to(test)));
        let mut count = 0;
        for test in order {
            let is_required = tests.iter().any(|it| {
                it.kind == Kind::NotNull
                    && !it.is_warning
                    && (&it.datastore, &it.column) == (&test.datastore, &test.column)
            });
            match self.constrain(test, is_required) {
                Ok(()) => count += 1,
                Err(why) => self.report.leaves_out(&test.node.label(), why),
            }
        }
        if count > 0 {
            let how = "Tests became constraints, so a row that breaks one fails its load before anything is written. \
                Identical rows with one primary key count once.";
            self.report.differs("", how);
        }
        count
    }

    fn tested(&self, node: &'a Node) -> Result<Tested<'a>, String> {
        let other = "Only dbt's tests unique, not_null, accepted_values and relationships become constraints.";
        let test = node.test_metadata.as_ref().filter(|test| test.namespace.as_deref().is_none_or(|it| it == "dbt"));
        let (test, needs) = (test.ok_or(other)?, &node.depends_on.nodes);
        let argument = |name: &str| test.kwargs.get(name).map(text).unwrap_or_default();
        let column = |id: Option<&String>, name: &str| {
            let id =
                id.map(String::as_str).filter(|id| self.sources.contains_key(id) || self.datastores.contains_key(id));
            let id = id.ok_or("It tests what didn't come over.")?;
            let reference = self.datastores.get(id).ok_or("It tests a reusable step, which has no constraints.")?;
            let column = self.project.datastores.get(reference).and_then(|it| column_of(it, &argument(name)));
            Ok::<_, &str>((reference.clone(), column.ok_or("It tests something else than a column.")?))
        };
        // A source's test isn't attached to it. The tested node comes last.
        let own = node.attached_node.as_ref().or(needs.last());
        let kind = match test.name.as_str() {
            "unique" => Kind::Unique,
            "not_null" => Kind::NotNull,
            "accepted_values" => {
                let quote = if test.kwargs.get("quote").and_then(|it| it.as_bool()) == Some(false) { "" } else { "'" };
                let values = test.kwargs.get("values").and_then(|it| it.as_array()).into_iter().flatten();
                Kind::Values(values.map(|value| format!("{quote}{}{quote}", text(value))).collect())
            }
            "relationships" => {
                let (parent, field) = column(needs.iter().find(|id| Some(*id) != own).or(own), "field")?;
                Kind::Relationship(parent, field)
            }
            _ => return Err(other.to_owned()),
        };
        let (datastore, column) = column(own, "column_name")?;
        let is_strict = node.setting("error_if").is_none_or(|it| ["!=0", ">0"].contains(&it.replace(' ', "").as_str()));
        if node.has("where") || !is_strict {
            return Err("It holds only for some rows, and a constraint holds for all.".to_owned());
        }
        let is_warning = node.setting("severity").is_some_and(|it| it.eq_ignore_ascii_case("warn"));
        Ok(Tested { node, datastore, column, kind, is_warning })
    }

    fn constrain(&mut self, test: &Tested, is_required: bool) -> Result<(), String> {
        let Tested { datastore: reference, column, is_warning, .. } = test;
        let mut project = self.project.clone();
        // A primary key would be a load key too, which changes what these strategies do.
        let loader = project.interfaces.values().find(|it| it.target.as_ref() == Some(reference));
        let takes_key = loader.is_none_or(|it| it.load.strategy == Some(Strategy::Replace));
        let Some(datastore) = project.datastores.get_mut(reference).map(Arc::make_mut) else { return Ok(()) };
        let (columns, is_key) = (vec![column.clone()], datastore.primary_key() == [column]);
        let named = |prefix: &str, rule| Some((format!("{prefix}_{}", object_name(column)), rule));
        let constraint = match &test.kind {
            Kind::Unique if is_key => None,
            Kind::Unique if is_required && !is_warning && takes_key && datastore.primary_key().is_empty() => {
                Some((format!("pk_{}", object_name(&reference.name)), Rule::PrimaryKey(columns)))
            }
            Kind::Unique => named("ak", Rule::AlternateKey(columns)),
            Kind::NotNull if *is_warning => named("has", Rule::Required(columns)),
            Kind::NotNull => {
                datastore.columns[column].required = true;
                None
            }
            Kind::Values(values) => {
                named("known", Rule::Check(format!("{} IN ({})", name_text(column), values.join(", "))))
            }
            Kind::Relationship(to, field) => {
                if self.project.datastores.get(to).is_none_or(|parent| parent.referenced_key() != [field]) {
                    return Err(format!("A reference is to a primary key, and `{field}` is not that of `{to}`."));
                }
                named("fk", Rule::Reference { columns, to: to.clone() })
            }
        };
        if let Some((name, rule)) =
            constraint.filter(|(_, rule)| datastore.constraints.values().all(|it| it.rule != *rule))
        {
            let name = unique_name(&name, |name| datastore.constraints.contains_key(name));
            datastore.constraints.insert(name, Constraint { on_load: !is_warning, ..rule.into() });
        }
        let flow = Flow::of_constraints(&project, reference, &Values::default());
        let found = [
            check::object(&project, &Object::Datastore(reference.clone())),
            self.binder.compile(Options::default(), &flow).diagnostics,
            flow.diagnostics,
        ];
        if let Some(error) = found.iter().flatten().find(|it| it.is_error()) {
            return Err(format!("Its constraint would have an error: {}.", error.message));
        }
        let faults = |project| Graph::new(project).diagnostics().len();
        if matches!(test.kind, Kind::Relationship(..)) && faults(&project) > faults(&self.project) {
            return Err(
                "A table loads after those that it refers to, and this one's parent is loaded from it.".to_owned()
            );
        }
        if *is_warning {
            self.report.differs(&test.node.label(), "It only warns, so no load checks it. Verifying does.");
        }
        self.project = project;
        Ok(())
    }
}
