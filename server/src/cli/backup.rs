//! `backup` and `restore`.

use std::path::Path;

use super::Outcome;
use super::output::{plural, say};
use super::runs::local;
use crate::engine::Engine;
use crate::service::{self, Manifest, Restored};
use crate::store::Store;

pub fn backup(store: &Store, engine: &Engine, file: &Path) -> Outcome {
    let versions = plural(service::backup(store, engine, file)?.versions.len(), "published version");
    say(&format!("Wrote the warehouse, its history and {versions} to {}.", file.display()));
    Ok(true)
}

pub fn restore(store: &Store, engine: &Engine, file: &Path, is_agreed: bool) -> Outcome {
    let warehouse = engine.warehouse.path();
    if warehouse.exists() && !is_agreed {
        let backup = named(&service::describe_restore(engine, file)?);
        say(&format!(
            "This would replace {} and its history with {backup}, and lose all that was loaded since. Add --yes to go ahead.",
            warehouse.display()
        ));
        return Ok(false);
    }
    let Restored { manifest, later_version, set_aside } = service::restore(store, engine, file)?;
    say(&format!("Restored {}.", named(&manifest)));
    if let Some(folder) = set_aside {
        say(&format!("The published versions that had the same numbers as the backup's are now in {folder}."));
    }
    if let Some((later, own)) = later_version.zip(manifest.versions.first()) {
        say(&format!(
            "Version {later} was published since, and is still the last. `starwright publish --from {own}` goes back."
        ));
    }
    Ok(true)
}

fn named(Manifest { project, context, made, .. }: &Manifest) -> String {
    let context = context.as_ref().map(|context| format!(" ({context})")).unwrap_or_default();
    format!("the backup of {project}{context} from {}", local(*made))
}
