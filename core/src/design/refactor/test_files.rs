//! Keeps tests in step with a rename or a delete, and renames them.

use std::sync::Arc;

use super::objects::is_due;
use super::rewrite::rekey;
use crate::project::{DatastoreRef, Object, Project, REJECT_CONSTRAINT, Test, TestRow, same_name};

pub fn rename_test(project: &mut Project, old: &str, new: &str) -> Result<(), String> {
    let object = Object::Test(old.to_owned());
    project.check_editable(&object)?;
    if is_due(project, &object, &Object::Test(new.to_owned()), new)? {
        let test = project.tests.remove(old);
        project.tests.extend(test.map(|test| (new.to_owned(), test)));
    }
    Ok(())
}

/// `edit` is also told what holds the rows that the test expects: a datastore, or a reusable step. A test that doesn't
/// change stays shared, and one with faults is never written back.
fn edit_each(project: &mut Project, mut edit: impl FnMut(&mut Test, &str)) {
    let Project { tests, interfaces, faults, .. } = project;
    for (_, shared) in tests.iter_mut().filter(|(name, _)| !faults.contains_key(&Object::Test((*name).clone()))) {
        let target = interfaces.get(&shared.interface).and_then(|it| it.target.as_ref());
        let mut test = Test::clone(shared);
        edit(&mut test, &target.map_or(shared.interface.clone(), ToString::to_string));
        if test != **shared {
            *shared = Arc::new(test);
        }
    }
}

/// Each row that has the columns of `source`.
fn edit_rows(project: &mut Project, source: &str, mut edit: impl FnMut(&mut TestRow)) {
    edit_each(project, |test, result| {
        for run in test.parts_mut() {
            let given = run.given.iter_mut().filter(|(reference, _)| reference.to_string() == source);
            given.flat_map(|(_, rows)| rows).for_each(&mut edit);
            run.expected_mut().filter(|_| result == source).for_each(&mut edit);
        }
    });
}

pub(super) fn follow_column(project: &mut Project, source: &str, old: &str, new: &str) -> Result<(), String> {
    let mut outcome = Ok(());
    edit_rows(project, source, |row| outcome = outcome.clone().and(rekey(row, old, new, "in a test a value for")));
    outcome
}

pub(crate) fn drop_tested_column(project: &mut Project, reference: &DatastoreRef, name: &str) {
    edit_rows(project, &reference.to_string(), |row| row.retain(|column, _| !same_name(column, name)));
}

/// A source's own constraints reject rows too, unless the target has one of that name.
pub(crate) fn follow_constraint(project: &mut Project, reference: &DatastoreRef, old: &str, new: &str) {
    let datastores = project.datastores.clone();
    edit_each(project, |test, result| {
        let is_given = test.parts_mut().any(|run| run.given.contains_key(reference));
        let target = result.parse().ok().and_then(|target: DatastoreRef| datastores.get(&target));
        if result == reference.to_string() || (is_given && target.is_none_or(|it| !it.constraints.contains_key(old))) {
            let rejects = test.parts_mut().flat_map(|run| run.rejects.iter_mut().flatten());
            let named = rejects.filter_map(|row| row.get_mut(REJECT_CONSTRAINT)?.0.as_mut());
            named.filter(|name| *name == old).for_each(|name| new.clone_into(name));
        }
    });
}

pub(super) fn follow_datastores(project: &mut Project, moved: &dyn Fn(&DatastoreRef) -> Option<DatastoreRef>) {
    edit_each(project, |test, _| {
        for run in test.parts_mut() {
            let given = std::mem::take(&mut run.given).into_iter();
            run.given = given.map(|(reference, rows)| (moved(&reference).unwrap_or(reference), rows)).collect();
        }
    });
}

pub(super) fn follow_interface(project: &mut Project, old: &str, new: &str) {
    edit_each(project, |test, _| {
        if test.interface == old {
            new.clone_into(&mut test.interface);
        }
    });
}

pub(super) fn follow_variable(project: &mut Project, old: &str, new: &str) {
    edit_each(project, |test, _| {
        let renamed = |(name, value): (String, _)| (if same_name(&name, old) { new.to_owned() } else { name }, value);
        for run in test.parts_mut() {
            run.variables = std::mem::take(&mut run.variables).into_iter().map(renamed).collect();
        }
    });
}
