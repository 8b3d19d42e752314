//! Whether a test names only what its interface has.

use crate::diagnostic::{Diagnostic, Place};
use crate::order;
use crate::project::{
    DatastoreRef, Interface, Location, MAX_TEST_ROWS, MAX_TEST_RUNS, Object, Project, REJECT_CONSTRAINT, Rule, Test,
    TestRow, TestRun, check_identifiers, find, same_name,
};
use crate::words::grouped;

/// The datastores whose rows a test of the interface can give: what it reads, what its target refers to, and that target.
pub fn test_inputs<'a>(project: &'a Project, interface: &'a Interface) -> Vec<&'a DatastoreRef> {
    let target = interface.target.iter().filter_map(|target| project.datastores.get(target));
    let parents = target.flat_map(|target| target.active_constraints()).filter_map(|(_, it)| match &it.rule {
        Rule::Reference { to, .. } if project.table(to).is_some() => Some(to),
        _ => None,
    });
    let is_calendar = |it: &DatastoreRef| {
        project.models.get(&it.model).is_some_and(|model| matches!(model.location, Location::Calendar(_)))
    };
    let mut all = Vec::new();
    for reference in order::reads(project, interface).into_iter().chain(parents).chain(&interface.target) {
        if project.datastores.contains_key(reference) && !is_calendar(reference) && !all.contains(&reference) {
            all.push(reference);
        }
    }
    all
}

pub(super) fn check(project: &Project, test: &Test, file: &Place) -> Vec<Diagnostic> {
    let name = &test.interface;
    let Some(interface) = project.interfaces.get(name) else {
        let is_unread = project.faults.contains_key(&Object::Interface(name.clone()));
        let unknown = file.at("interface").error(format!("there is no interface `{name}`"));
        return Vec::from_iter((!is_unread).then(|| unknown.suggest(name, project.interfaces.keys())));
    };
    let mut found = shape(test, file);
    let result = interface.target.as_ref().map_or(name.clone(), ToString::to_string);
    let (inputs, columns) = (test_inputs(project, interface), project.source_columns(&result));
    for (position, (place, run)) in test.parts(file).enumerate() {
        for name in run.variables.keys().filter(|name| find(&project.settings.variables, name).is_none()) {
            let unknown = place.at("variables").at(name).error(format!("there is no variable `{name}`"));
            found.push(unknown.suggest(name, project.settings.variables.keys()));
        }
        for (reference, given) in &run.given {
            let (place, owner) = (place.at("given").at(reference), reference.to_string());
            if !project.datastores.contains_key(reference) {
                found.push(project.no_datastore(reference, &place));
            } else if !inputs.contains(&reference) {
                let unread = place.error(format!("`{name}` takes no rows from `{reference}`"));
                found.push(unread.suggest(&owner, inputs.iter().map(ToString::to_string)));
            } else if position > 1 && interface.target.as_ref() == Some(reference) {
                found.push(place.error("the target's own rows can be given only before the first run"));
            } else {
                found.extend(rows(&place, given, &owner, &project.source_columns(&owner)));
            }
        }
        // Where the columns aren't known, the interface or its target has the error.
        if !columns.is_empty() {
            found.extend(rows(&place.at("expect"), run.expect.as_deref().unwrap_or_default(), &result, &columns));
            let columns = [&columns[..], &[REJECT_CONSTRAINT]].concat();
            found.extend(rows(&place.at("rejects"), run.rejects.as_deref().unwrap_or_default(), &result, &columns));
        }
    }
    found
}

fn shape(test: &Test, file: &Place) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    let TestRun { as_of, allow_deletes, expect, rejects, fails, .. } = &test.base;
    let of_one_run = [
        ("as_of", as_of.is_some()),
        ("allow_deletes", *allow_deletes),
        ("expect", expect.is_some()),
        ("rejects", rejects.is_some()),
        ("fails", fails.is_some()),
    ];
    for (key, _) in of_one_run.into_iter().filter(|(_, is_set)| *is_set && !test.runs.is_empty()) {
        found.push(file.at(key).error("this test has a list of runs, so this belongs in one of them"));
    }
    if test.runs.len() > MAX_TEST_RUNS {
        found.push(file.at("runs").error(format!("a test can't have more than {MAX_TEST_RUNS} runs")));
    }
    if found.is_empty() && !test.played().iter().any(TestRun::checks_anything) {
        found.push(file.error("this test checks nothing").hint("say which rows, rejects or failure it expects"));
    }
    found
}

fn rows(place: &Place, rows: &[TestRow], owner: &str, columns: &[&str]) -> Vec<Diagnostic> {
    if rows.len() > MAX_TEST_ROWS {
        return vec![
            place.error(format!("a test can't list more than {} rows at once", grouped(MAX_TEST_ROWS as u64))),
        ];
    }
    let mut found = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        let place = place.at(index);
        found.extend(check_identifiers(&place, row.keys()));
        for name in row.keys().filter(|name| !columns.iter().any(|column| same_name(column, name))) {
            found.push(place.at(name).error(format!("`{owner}` has no column `{name}`")).suggest(name, columns));
        }
    }
    found
}
