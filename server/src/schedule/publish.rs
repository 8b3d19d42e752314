//! Publishing, by which a project reaches the scheduler.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use starwright_core::api::{AskPublish, Version};
use starwright_core::diagnostic::Diagnostic;
use starwright_core::format;
use starwright_core::project::Files;

use crate::check;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::store::Store;
use crate::warehouse::LockTimeout;

/// Refuses a project with errors. `None` if the last version is the same already.
pub fn publish(store: &Store, ask: &AskPublish, now: DateTime<Utc>) -> Result<Option<Version>> {
    let (project, note) = match ask.from {
        Some(number) if ask.note.is_empty() => {
            (format::read(store.version(number)?.files), format!("Back to version {number}"))
        }
        Some(number) => (format::read(store.version(number)?.files), ask.note.clone()),
        None => (store.project()?, ask.note.clone()),
    };
    let files = Files::clone(&project.files);
    // A context's variables and models can be wrong on their own, so each that a schedule would run in is checked.
    let scheduled = project.plans.values().filter_map(|plan| plan.schedule.as_ref());
    let contexts: BTreeSet<_> = scheduled
        .map(|it| it.context.clone().or(store.in_own_context().context().map(str::to_owned)))
        .chain([None])
        .collect();
    let check =
        |context| check::all(&Engine::new(&store.in_context(context), project.clone(), LockTimeout::Never(|_| ())));
    let mut errors = format::locate(&project, contexts.into_iter().map(check).collect::<Result<Vec<_>>>()?.concat());
    errors.retain(Diagnostic::is_error);
    if !errors.is_empty() {
        return Err(Error::Invalid(errors));
    }
    store.add_version(files, note, now)
}
