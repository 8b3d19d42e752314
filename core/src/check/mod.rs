//! What is wrong with the objects of a project. An interface's own errors come from [`Flow`](crate::flow::Flow).

mod datastore;
mod lake;
mod operation;
mod reading;
mod test;

use crate::diagnostic::{Diagnostic, Place};
use crate::expr::{Expression, SyntaxError, Word, check_function, is_function_name};
use crate::order::Graph;
use crate::project::{FORMAT, Location, Object, Project, Settings, check_identifier, check_identifiers, find};

pub use datastore::MAX_COLUMNS;
pub use lake::in_place_of;
pub use test::test_inputs;

/// Everything that can be told without analysing an interface.
pub fn structure(project: &Project) -> Vec<Diagnostic> {
    let objects = project.objects().filter(|object| !project.faults.contains_key(object));
    let mut found: Vec<_> = objects.chain(project.faults.keys().cloned()).flat_map(|o| object(project, &o)).collect();
    for path in project.files.keys() {
        found.extend(
            Object::of_file(path).err().map(|why| Place::new(path).error(format!("this file is not read: {why}"))),
        );
    }
    found.extend(Graph::new(project).diagnostics());
    found
}

/// What is wrong with one file, taken alone.
pub fn object(project: &Project, object: &Object) -> Vec<Diagnostic> {
    let place = Place::new(object.file());
    let mut found = project.faults.get(object).cloned().unwrap_or_default();
    match object {
        Object::Settings => found.extend([settings(project, &place), operation::settings(project, &place)].concat()),
        Object::Plan(name) => {
            found.extend(project.plans.get(name).into_iter().flat_map(|plan| operation::plan(project, plan, &place)))
        }
        Object::Model(name) => {
            found.extend(project.models.get(name).and_then(|model| location(&model.location, &place)))
        }
        Object::Datastore(reference) => found.extend(datastore::check(project, reference, &place)),
        Object::Interface(_) => {}
        Object::Strategy(name) => found.extend(crate::flow::strategy_errors(project, name)),
        // Where a part couldn't be read, it may be what the test expects.
        Object::Test(name) if found.is_empty() => {
            found.extend(project.tests.get(name).into_iter().flat_map(|it| test::check(project, it, &place)))
        }
        Object::Test(_) => {}
        Object::Layout(_) => {
            let ignored = |fault: Diagnostic| Diagnostic { line: fault.line, ..fault.place.warning(fault.message) };
            return found.into_iter().map(ignored).collect();
        }
    }
    found
}

fn settings(project: &Project, place: &Place) -> Vec<Diagnostic> {
    let variables = &project.settings.variables;
    let mut found = check_identifiers(&place.at("variables"), variables.keys());
    if project.settings.format != FORMAT {
        found.push(place.at("format").error(format!("`format` must be {FORMAT}")));
    }
    let is_usable = |name: &str| {
        Expression::parse(&format!("${name}")).is_ok_and(|parsed| parsed.variables.iter().any(|word| word.name == name))
    };
    for name in variables.keys().filter(|name| !is_usable(name)) {
        found.push(place.at("variables").at(name).error("a variable's name has only letters, digits and _"));
    }
    found.extend(functions(project, &place.at("functions")));
    found
}

fn functions(project: &Project, place: &Place) -> Vec<Diagnostic> {
    let Settings { functions, variables, .. } = &project.settings;
    let mut found = check_identifiers(place, functions.keys());
    for (name, function) in functions {
        let place = place.at(name);
        found.extend(check_identifiers(&place.at("of"), function.of.iter()));
        if !is_function_name(name) {
            found.push(place.error("a function's name has only letters, digits and _, and is no word of SQL's own"));
            continue;
        }
        let unknown = |word: &Word| SyntaxError {
            message: format!("there is no variable `${}`", word.name),
            range: word.range.clone(),
        };
        let errors = match check_function(functions, name, function) {
            Ok(words) => words.iter().filter(|word| find(variables, &word.name).is_none()).map(unknown).collect(),
            Err(error) => vec![error],
        };
        found.extend(errors.into_iter().map(|error| error.at(&place.at("is"))));
    }
    found
}

fn location(location: &Location, place: &Place) -> Option<Diagnostic> {
    match location {
        Location::Files(folder) if folder.trim().is_empty() => Some(place.at("files").error("a folder is needed")),
        Location::Files(folder) if folder == crate::project::S3Url::PLACEHOLDER => {
            Some(place.at("files").error("an address is needed, such as s3://bucket/prefix"))
        }
        Location::Schema(schema) if crate::project::is_reserved_schema(schema) => {
            Some(place.at("schema").error(format!("the schema `{schema}` belongs to DuckDB or Starwright")))
        }
        Location::Schema(schema) => check_identifier(schema).map(|fault| place.at("schema").error(fault)),
        Location::Calendar(calendar) => calendar.check().err().map(|fault| place.at("calendar").error(fault)),
        Location::Files(_) | Location::Database(_) => None,
    }
}
