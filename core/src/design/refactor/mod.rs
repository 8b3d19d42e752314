//! Renames that rewrite all that uses the name, and what a delete would break.
//!
//! A rename never changes what is loaded. One that is refused leaves the project as it was.

mod column;
mod functions;
mod objects;
mod plans;
mod query;
mod rewrite;
mod strategies;
mod test_files;
mod words;

use std::collections::HashMap;

use crate::diagnostic::Diagnostic;
use crate::flow::{Flow, Values};
use crate::project::Project;
use crate::{check, format};

pub use column::rename_column;
pub(crate) use column::was_saved;
pub use functions::rename_function;
pub(crate) use functions::{callers, is_called};
pub use objects::{rename_datastore, rename_interface, rename_model};
pub use plans::{rename_context, rename_plan};
pub(crate) use rewrite::mentions;
pub(crate) use strategies::rename_option;
pub use strategies::rename_strategy;
pub use test_files::rename_test;
pub(crate) use test_files::{drop_tested_column, follow_constraint};
pub use words::{rename_alias, rename_variable};

/// The errors that `after` has and `before` had not, of those that can be told without DuckDB.
pub fn breakage(before: &Project, after: &Project) -> Vec<Diagnostic> {
    // A delete shifts what follows it in a list, so positions are no part of what makes an error the same.
    let identity = |error: &Diagnostic| {
        let keys = error.place.path.iter().filter(|key| key.parse::<usize>().is_err());
        (error.place.file.clone(), keys.cloned().collect::<Vec<_>>(), error.message.clone())
    };
    let mut known = HashMap::new();
    for error in errors(before) {
        *known.entry(identity(&error)).or_insert(0) += 1;
    }
    let mut found = errors(after);
    found.retain(|error| {
        let left = known.entry(identity(error)).or_insert(0);
        *left -= 1;
        *left < 0
    });
    found
}

pub(crate) fn errors(project: &Project) -> Vec<Diagnostic> {
    let flows = project.interfaces.keys().flat_map(|name| Flow::analyse(project, name, &Values::default()).diagnostics);
    format::locate(project, check::structure(project).into_iter().chain(flows).filter(Diagnostic::is_error).collect())
}
