//! `models/NAME.yaml`: where a group of datastores keeps its data.

use serde::{Deserialize, Serialize};

use super::is_default;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "ModelFile", into = "ModelFile")]
pub struct Model {
    pub description: String,
    pub location: Location,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    /// A folder of CSV and Parquet files, relative to the project's.
    Files(String),
    /// A schema of the warehouse.
    Schema(String),
}

impl Model {
    pub fn new(location: Location) -> Self {
        Self { description: String::new(), location }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ModelFile {
    #[serde(default, skip_serializing_if = "is_default")]
    description: String,
    #[serde(default, skip_serializing_if = "is_default")]
    files: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    schema: Option<String>,
}

impl TryFrom<ModelFile> for Model {
    type Error = &'static str;

    fn try_from(file: ModelFile) -> Result<Self, Self::Error> {
        let location = match (file.files, file.schema) {
            (Some(folder), None) => Location::Files(folder),
            (None, Some(schema)) => Location::Schema(schema),
            _ => return Err("a model has exactly one of `files` and `schema`"),
        };
        Ok(Self { description: file.description, location })
    }
}

impl From<Model> for ModelFile {
    fn from(Model { description, location }: Model) -> Self {
        match location {
            Location::Files(folder) => Self { description, files: Some(folder), schema: None },
            Location::Schema(schema) => Self { description, files: None, schema: Some(schema) },
        }
    }
}
