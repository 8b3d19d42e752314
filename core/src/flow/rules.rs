//! A datastore's constraints, resolved: what a load or `verify` requires of each row.

use super::analyse::Analyser;
use super::erasure::Mask;
use super::{Bound, Scope};
use crate::diagnostic::Place;
use crate::project::{Datastore, DatastoreRef, Object, Rule, Table};

/// What the load key is called where it is no primary key.
const NATURAL_KEY: &str = "natural key";

#[derive(Clone, Debug, PartialEq)]
pub struct ResolvedConstraint {
    /// The constraint that a reject is filed under.
    pub name: String,
    pub columns: Vec<String>,
    pub test: Test,
    /// It yields where one of these has blanked its columns.
    pub waivers: Vec<Mask>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    Required,
    Length(u32),
    Check(Box<Bound>),
    Unique,
    /// A mapped surrogate key isn't that of a default row.
    NoDefaultKey,
    Operator,
    /// A member's parent is a member, and so on up to a root.
    Rooted,
    Acyclic,
    /// `key` has the parent's column for each of the requirement's.
    Reference {
        to: DatastoreRef,
        parent: Parent,
        key: Vec<String>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Parent {
    Itself,
    Table(Table),
    /// An index into the flow's reads.
    Read(usize),
}

impl ResolvedConstraint {
    pub(crate) fn new(name: &str, columns: Vec<String>, test: Test) -> Self {
        Self { name: name.to_owned(), columns, test, waivers: Vec::new() }
    }

    /// Whether rejecting one row can make another break this.
    pub fn depends_on_other_rows(&self) -> bool {
        matches!(
            self.test,
            Test::Unique | Test::Rooted | Test::Acyclic | Test::Reference { parent: Parent::Itself, .. }
        )
    }

    pub fn describe(&self) -> String {
        let columns = self.columns.join(", ");
        match &self.test {
            Test::Required => format!("{columns} given"),
            Test::Length(max) => format!("{columns} at most {max} long"),
            Test::Check(bound) => bound.text.clone(),
            Test::Unique => format!("one row per {columns}"),
            Test::NoDefaultKey => format!("{columns} neither 0 nor -99"),
            Test::Operator => format!("{columns} is +, -, *, /, %, ~ or ^"),
            Test::Rooted => format!("each {columns} is a member"),
            Test::Acyclic => "no member is below itself".to_owned(),
            Test::Reference { to, .. } => format!("{columns} in {to}"),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occasion {
    Load,
    /// A load reads the datastore, and checks each row by itself.
    Read,
    Verify,
}

/// The load key, as a requirement that it be unique.
pub(super) fn load_key(datastore: &Datastore) -> Option<ResolvedConstraint> {
    let key = datastore.load_key();
    let primary = datastore.active_constraints().find(|(_, c)| matches!(c.rule, Rule::PrimaryKey(_)));
    let name = primary.filter(|_| datastore.primary_key() == key).map_or(NATURAL_KEY, |(name, _)| name).to_owned();
    (!key.is_empty()).then(|| ResolvedConstraint::new(&name, owned(key), Test::Unique))
}

fn owned(names: Vec<&str>) -> Vec<String> {
    names.into_iter().map(str::to_owned).collect()
}

fn is_same_set(a: &[String], b: &[String]) -> bool {
    a.len() == b.len() && a.iter().all(|column| b.contains(column))
}

impl Analyser<'_> {
    /// Those that look at one row come first. `key` is the load key, whose repeats a load settles by itself.
    /// What the load fills isn't there yet when it checks, so only `verify` looks at that.
    pub(super) fn require(
        &mut self,
        own: &DatastoreRef,
        datastore: &Datastore,
        occasion: Occasion,
        key: Option<&ResolvedConstraint>,
        is_filled: &dyn Fn(&String) -> bool,
    ) -> Vec<ResolvedConstraint> {
        let required = datastore
            .columns
            .iter()
            .filter(|(name, column)| column.required && !is_filled(name))
            .map(|(name, _)| name.clone());
        let required = ResolvedConstraint::new("required", required.collect(), Test::Required);
        let mut all: Vec<_> =
            key.map(|key| ResolvedConstraint { test: Test::Required, ..key.clone() }).into_iter().collect();
        all.extend(Some(required).filter(|required| !required.columns.is_empty() && occasion == Occasion::Load));
        all.extend(key.filter(|_| occasion == Occasion::Verify).cloned());
        for (name, constraint) in datastore.active_constraints() {
            // A unique index would refuse the whole step, so its rows are always checked first.
            let applies = match occasion {
                Occasion::Load => constraint.on_load || constraint.in_database,
                Occasion::Read => constraint.on_load && constraint.rule.is_of_one_row(),
                Occasion::Verify => constraint.on_verify,
            };
            let mut columns = owned(datastore.declared(constraint.rule.columns()));
            let tests = match &constraint.rule {
                _ if !applies
                    || key.is_some_and(|key| constraint.rule.is_key() && is_same_set(&key.columns, &columns)) =>
                {
                    Vec::new()
                }
                Rule::PrimaryKey(_) => vec![Test::Required, Test::Unique],
                Rule::AlternateKey(_) => vec![Test::Unique],
                Rule::Index(_) => Vec::new(),
                Rule::Required(_) => vec![Test::Required],
                Rule::Length { max, .. } => vec![Test::Length(*max)],
                Rule::Reference { to, .. } => self.reference(own, to, occasion).into_iter().collect(),
                Rule::Check(text) => {
                    let place =
                        Place::new(Object::Datastore(own.clone()).file()).at("constraints").at(name).at("check");
                    let bound = self.bind_row(&Scope::of_datastore(own, datastore), place, text, &|_| true);
                    let is_used =
                        |column: &&String| bound.iter().flat_map(|b| &b.columns).any(|used| used.column == **column);
                    columns = datastore.columns.keys().filter(is_used).cloned().collect();
                    bound.map(Box::new).map(Test::Check).into_iter().collect()
                }
            };
            all.extend(
                tests
                    .into_iter()
                    .filter(|_| !columns.iter().any(is_filled))
                    .map(|test| ResolvedConstraint::new(name, columns.clone(), test)),
            );
        }
        all.sort_by_key(|requirement| {
            (requirement.depends_on_other_rows(), matches!(requirement.test, Test::Reference { .. }))
        });
        all
    }

    fn reference(&mut self, own: &DatastoreRef, to: &DatastoreRef, occasion: Occasion) -> Option<Test> {
        self.depend_on(to);
        let datastore = self.project.datastores.get(to)?;
        let key = owned(datastore.referenced_key());
        let parent = match occasion {
            _ if to == own => Parent::Itself,
            Occasion::Load | Occasion::Read => Parent::Table(self.project.table(to)?),
            Occasion::Verify => Parent::Read(self.read_columns(to, datastore, &key)?),
        };
        Some(Test::Reference { to: to.clone(), parent, key })
    }
}
