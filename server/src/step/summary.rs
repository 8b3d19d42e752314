//! A step's outcome without the values of any row, for a webhook and for the read-only token. It is put together from
//! what is known of the step, since an error's own words may quote anything that a source holds.

use starwright_core::api::StepRun;
use starwright_core::flow::Flow;
use starwright_core::load::carried::rejects;
use starwright_core::words::{argument, plural};

use crate::error::Error;
use crate::files::folder::DataFile;
use crate::warehouse::Session;

pub fn rejected_at(session: &Session, flow: &Flow, record: &StepRun) -> Vec<String> {
    let target = flow.target.as_ref().filter(|_| !record.rejected_by.is_empty());
    target.and_then(|target| session.list(&rejects::first_places(&target.table)).ok()).unwrap_or_default()
}

pub fn of_failure(record: &StepRun, error: &Error, files: &[Vec<DataFile>]) -> String {
    // These are about the design, and never about its rows.
    if matches!(error, Error::Invalid(_)) {
        return error.to_string();
    }
    let last = record.statements.iter().rfind(|it| it.name.ends_with("(failed)"));
    let doing = last.map(|it| it.name.trim_end_matches(" (failed)"));
    let mut lines = vec![doing.map_or("it failed".to_owned(), |doing| format!("it failed at \"{doing}\""))];
    lines.extend(files.iter().flatten().find_map(|file| place_in(&error.to_string(), file)));
    lines.extend(
        record.at_fault.as_ref().map(|it| format!("see {} {}", it.file, it.path.join(".")).trim_end().to_owned()),
    );
    let open = record.questions.iter().filter(|question| !question.is_accepted);
    lines.extend(open.map(|question| format!("it needs consent for {}", question.subject)));
    lines.extend(record.rejected_by.iter().map(|(rule, rows)| format!("{} rejected by {rule}", plural(*rows, "row"))));
    lines.extend(record.rejected_at.iter().cloned());
    lines.join("\n")
}

/// The error as it is shown and kept. A file's reader may quote any line, which may be about a person who was erased.
pub fn without_erased(record: &StepRun, error: &Error, flow: &Flow, files: &[Vec<DataFile>]) -> String {
    let error = error.to_string();
    let mut reads = flow.reads.iter().zip(files).filter(|(read, _)| !read.blanked.is_empty());
    match reads
        .find(|(_, files)| files.iter().any(|file| place_in(&error, file).is_some()))
        .zip(record.summary.as_ref())
    {
        Some(((read, _), summary)) => format!(
            "{summary}\nthe cause may quote an erased person, so it isn't kept: `starwright verify {}` shows it",
            argument(&read.reference.to_string())
        ),
        None => error,
    }
}

/// The file and any line, if the error starts with them.
fn place_in(error: &str, file: &DataFile) -> Option<String> {
    let line = error.strip_prefix(&file.name)?.split(':').nth(1).and_then(|line| line.parse::<u64>().ok());
    Some(format!("in {}{}", file.name, line.map(|line| format!(":{line}")).unwrap_or_default()))
}
