//! Edits to a test. A part is its base at 0, and then each of its runs.

use std::sync::Arc;

use super::{Refusal, gone};
use crate::project::{DatastoreRef, Moment, Object, Project, Test, TestRow, TestRun, TestValue, find, same_name};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum RowList {
    Given(DatastoreRef),
    Expect,
    Rejects,
}

impl RowList {
    pub fn of<'a>(&self, run: &'a TestRun) -> Option<&'a Vec<TestRow>> {
        match self {
            Self::Given(reference) => run.given.get(reference),
            Self::Expect => run.expect.as_ref(),
            Self::Rejects => run.rejects.as_ref(),
        }
    }

    /// It is started if the run lacks it.
    fn open(self, run: &mut TestRun) -> &mut Vec<TestRow> {
        match self {
            Self::Given(reference) => run.given.entry(reference).or_default(),
            Self::Expect => run.expect.get_or_insert_default(),
            Self::Rejects => run.rejects.get_or_insert_default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum TestEdit {
    Description(String),
    /// It starts as a copy of the last one.
    AddRun,
    RemoveRun(usize),
    Part(usize, TestRunEdit),
}

/// Text is as the user wrote it. Empty text takes the setting or the value out.
#[derive(Clone, Debug, PartialEq)]
pub enum TestRunEdit {
    AsOf(String),
    Fails(String),
    Variable(String, String),
    AllowDeletes(bool),
    SetRows(RowList, Vec<TestRow>),
    RemoveRows(RowList),
    AddRow(RowList),
    RemoveRow(RowList, usize),
    /// The text is as [`cell_text`] gives it.
    Cell {
        list: RowList,
        row: usize,
        column: String,
        text: String,
    },
}

/// NULL is that word. Text that would be mistaken, or lose its spaces, stands in single quotes.
pub fn cell_text(value: Option<&str>) -> String {
    match value {
        None => "NULL".to_owned(),
        Some(text) if text.trim() != text || cell_value(text).is_none_or(|it| it.0.as_deref() != value) => {
            format!("'{text}'")
        }
        Some(text) => text.to_owned(),
    }
}

fn cell_value(text: &str) -> Option<TestValue> {
    let quoted = text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
    let value = (!text.eq_ignore_ascii_case("null")).then(|| quoted.unwrap_or(text).to_owned());
    (!text.is_empty()).then_some(TestValue(value))
}

pub(super) fn apply(project: &mut Project, name: &str, edit: TestEdit) -> Result<(), Refusal> {
    project.check_editable(&Object::Test(name.to_owned()))?;
    let test = Arc::make_mut(project.tests.get_mut(name).ok_or_else(|| gone("the test"))?);
    match edit {
        TestEdit::Description(text) => test.description = text,
        TestEdit::AddRun => {
            let target = project.interfaces.get(&test.interface).and_then(|it| it.target.as_ref());
            add_run(test, target);
        }
        TestEdit::RemoveRun(part) if (1..=test.runs.len()).contains(&part) => {
            test.runs.remove(part - 1);
            if test.runs.len() == 1 && test.base == TestRun::default() {
                test.base = test.runs.remove(0);
            }
        }
        TestEdit::RemoveRun(_) => return Err(gone("the run")),
        TestEdit::Part(part, edit) => of_run(test.parts_mut().nth(part).ok_or_else(|| gone("the run"))?, edit)?,
    }
    Ok(())
}

fn add_run(test: &mut Test, target: Option<&DatastoreRef>) {
    if test.runs.is_empty() {
        test.runs.push(std::mem::take(&mut test.base));
    }
    let TestRun { mut given, expect, .. } = test.runs.last().cloned().unwrap_or_default();
    given.retain(|reference, _| Some(reference) != target);
    test.runs.push(TestRun { given, expect, ..TestRun::default() });
}

fn of_run(run: &mut TestRun, edit: TestRunEdit) -> Result<(), Refusal> {
    let given = |text: String| Some(text).filter(|text| !text.is_empty());
    match edit {
        TestRunEdit::AsOf(text) => run.as_of = given(text).map(|text| Moment::parse(&text)).transpose()?,
        TestRunEdit::Fails(text) => run.fails = given(text),
        TestRunEdit::Variable(name, text) => match given(text) {
            Some(text) => {
                drop(run.variables.insert(find(&run.variables, &name).map_or(name.clone(), |it| it.0.clone()), text))
            }
            None => run.variables.retain(|own, _| !same_name(own, &name)),
        },
        TestRunEdit::AllowDeletes(is_allowed) => run.allow_deletes = is_allowed,
        TestRunEdit::SetRows(list, rows) => *list.open(run) = rows,
        TestRunEdit::RemoveRows(RowList::Given(reference)) => drop(run.given.shift_remove(&reference)),
        TestRunEdit::RemoveRows(RowList::Expect) => run.expect = None,
        TestRunEdit::RemoveRows(RowList::Rejects) => run.rejects = None,
        TestRunEdit::AddRow(list) => list.open(run).push(TestRow::new()),
        TestRunEdit::RemoveRow(list, row) => {
            let rows = list.open(run);
            rows.get(row).ok_or_else(|| gone("the row"))?;
            rows.remove(row);
        }
        TestRunEdit::Cell { list, row, column, text } => {
            let row = list.open(run).get_mut(row).ok_or_else(|| gone("the row"))?;
            let column = find(row, &column).map_or(column.clone(), |(own, _)| own.clone());
            match cell_value(&text) {
                Some(value) => drop(row.insert(column, value)),
                None => drop(row.shift_remove(&column)),
            }
        }
    }
    Ok(())
}
