//! A context: the same project on another warehouse, with other variables and sources.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Model, Project, Settings, WarehouseSetting, find, is_default};
use crate::words::listed;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Context {
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    #[serde(skip_serializing_if = "is_default")]
    pub warehouse: Option<WarehouseSetting>,
    #[serde(skip_serializing_if = "is_default")]
    pub variables: IndexMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub models: IndexMap<String, Model>,
}

impl Settings {
    pub fn context(&self, name: &str) -> Result<(&String, &Context), String> {
        find(&self.contexts, name).ok_or_else(|| {
            let known = if self.contexts.is_empty() { "none".to_owned() } else { listed(self.contexts.keys()) };
            format!("there is no context `{name}`: the project has {known}")
        })
    }

    /// One that names no warehouse still has its own, a file, so that its rows and load state never mix with another's.
    pub fn warehouse_of(&self, context: &str) -> WarehouseSetting {
        let named = self.contexts.get(context).and_then(|context| context.warehouse.clone());
        let own = self.warehouse.clone().filter(|it| it.lake().is_none()).unwrap_or_default().path();
        named.unwrap_or_else(|| WarehouseSetting::File(format!("{}-{context}.duckdb", own.trim_end_matches(".duckdb"))))
    }

    pub fn warehouse_in_use(&self) -> WarehouseSetting {
        self.context_in_use.as_ref().map_or_else(|| self.warehouse(), |context| self.warehouse_of(context))
    }
}

impl Project {
    /// With the context's variables and models in place. It is for reading and running, and not for saving. The
    /// warehouse stays the project's own, from which [`Settings::warehouse_of`] names every context's.
    pub fn in_context(&self, name: &str) -> Result<Project, String> {
        let (name, context) = self.settings.context(name)?;
        let mut project = self.clone();
        project.settings.context_in_use = Some(name.clone());
        for (name, variable) in &mut project.settings.variables {
            variable.default = find(&context.variables, name).map(|(_, it)| it.clone()).or(variable.default.take());
        }
        for (name, model) in &mut project.models {
            *model = context.models.get(name).unwrap_or(model).clone();
        }
        project.provide();
        Ok(project)
    }
}
