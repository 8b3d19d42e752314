//! The JSON Schemas of a project's files, and the settings that make an editor use them.

use std::{fs, io};

use serde_json::{Map, Value, json};
use starwright_core::project::schema::file_schemas;

use super::Store;
use crate::error::{Context, Result};

/// It belongs in git, so that a fresh clone has completion too.
pub const SCHEMA_FOLDER: &str = ".schemas";

const SETTINGS: &str = ".vscode/settings.json";
/// The setting of the YAML language server, which most editors use.
const KEY: &str = "yaml.schemas";

impl Store {
    /// Settings that aren't plain JSON are left alone, since their comments would be lost. Then this gives what to add.
    pub fn write_schemas(&self) -> Result<Option<String>> {
        let mut ours = Map::new();
        for file in file_schemas() {
            let path = format!("{SCHEMA_FOLDER}/{}.json", file.name);
            self.write_json(&path, &file.schema)?;
            ours.insert(format!("./{path}"), file.files.into());
        }
        let old = match fs::read(self.root.join(SETTINGS)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => json!({}),
            bytes => serde_json::from_slice(&bytes.at(SETTINGS)?).unwrap_or_default(),
        };
        let mut new = old.clone();
        let Some(known) = new.as_object_mut().and_then(|it| it.entry(KEY).or_insert(json!({})).as_object_mut()) else {
            return Ok(Some(format!(
                "{SETTINGS} is not plain JSON, so it is unchanged. It needs \"{KEY}\": {:#}",
                json!(ours)
            )));
        };
        for (path, files) in ours {
            known.entry(path).or_insert(files);
        }
        if new != old {
            self.write_json(SETTINGS, &new)?;
        }
        Ok(None)
    }

    fn write_json(&self, path: &str, value: &Value) -> Result<()> {
        let (file, place) = self.write_beside(path, &format!("{value:#}\n"))?;
        file.persist(place).map(drop).at(path)
    }
}
