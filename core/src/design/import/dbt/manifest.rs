//! The parts of dbt's `manifest.json` and `run_results.json` that an import reads.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

/// dbt writes `null` for much of what it has no value for.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

type Ids = Option<BTreeMap<String, IgnoredAny>>;

#[derive(Deserialize)]
pub struct Manifest {
    pub(super) metadata: Metadata,
    pub(super) nodes: BTreeMap<String, Node>,
    pub(super) sources: BTreeMap<String, Node>,
    #[serde(default)]
    macros: BTreeMap<String, Macro>,
    exposures: Ids,
    metrics: Ids,
    semantic_models: Ids,
    saved_queries: Ids,
    unit_tests: Ids,
    functions: Ids,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Metadata {
    #[serde(deserialize_with = "or_default")]
    pub adapter_type: String,
    #[serde(deserialize_with = "or_default")]
    pub project_name: String,
    invocation_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Macro {
    macro_sql: String,
    depends_on: DependsOn,
}

#[derive(Deserialize)]
struct RunResults {
    metadata: Metadata,
    args: Map<String, Value>,
}

/// A source, seed, model, snapshot, test, analysis or hook.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Node {
    pub resource_type: String,
    pub name: String,
    pub package_name: String,
    pub original_file_path: String,
    pub root_path: Option<String>,
    pub source_name: Option<String>,
    pub version: Value,
    #[serde(deserialize_with = "or_default")]
    pub database: String,
    #[serde(deserialize_with = "or_default")]
    pub schema: String,
    /// The name of its table.
    #[serde(alias = "identifier", deserialize_with = "or_default")]
    pub alias: String,
    /// As compiled SQL spells it.
    pub relation_name: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub description: String,
    pub columns: IndexMap<String, Column>,
    pub config: Map<String, Value>,
    pub language: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub raw_code: String,
    pub compiled_code: Option<String>,
    pub depends_on: DependsOn,
    pub constraints: Vec<IgnoredAny>,
    pub freshness: Value,
    pub attached_node: Option<String>,
    pub test_metadata: Option<Test>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Column {
    #[serde(deserialize_with = "or_default")]
    pub description: String,
    pub constraints: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct DependsOn {
    pub nodes: Vec<String>,
    pub macros: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Test {
    pub name: String,
    pub namespace: Option<String>,
    pub kwargs: Map<String, Value>,
}

impl Manifest {
    pub fn parse(text: &str) -> Result<Self, String> {
        let manifest: Self =
            serde_json::from_str(text).map_err(|error| format!("this is no manifest of dbt's: {error}"))?;
        if manifest.metadata.adapter_type != "duckdb" {
            let adapter = &manifest.metadata.adapter_type;
            return Err(format!("its SQL is for `{adapter}`: compile the project with a profile of dbt-duckdb"));
        }
        let mut models = manifest.nodes.values().filter(|node| node.resource_type == "model").peekable();
        if models.peek().is_some() && models.all(|node| node.compiled_code.is_none()) {
            return Err("it has no compiled SQL: run dbt compile with a full refresh".to_owned());
        }
        Ok(manifest)
    }

    pub(super) fn node(&self, id: &str) -> Option<&Node> {
        self.nodes.get(id).or_else(|| self.sources.get(id))
    }

    /// Whether the command that wrote it was a full refresh, if these are the results of that command.
    pub(super) fn is_of_full_refresh(&self, run_results: &str) -> Option<bool> {
        let RunResults { metadata, args } = serde_json::from_str(run_results).ok()?;
        let is_full_refresh = args.get("full_refresh") == Some(&Value::Bool(true));
        (metadata.invocation_id == self.metadata.invocation_id).then_some(is_full_refresh)
    }

    /// Whether its Jinja has one of these texts, or that of a macro which it calls does.
    fn mentions(&self, node: &Node, texts: &[&str]) -> bool {
        let (mut open, mut seen) = (vec![(&node.raw_code, &node.depends_on)], BTreeSet::new());
        while let Some((code, depends_on)) = open.pop() {
            if texts.iter().any(|text| code.contains(text)) {
                return true;
            }
            let called = depends_on.macros.iter().filter(|id| seen.insert(*id)).filter_map(|id| self.macros.get(id));
            open.extend(called.map(|it| (&it.macro_sql, &it.depends_on)));
        }
        false
    }

    /// Whether its SQL is another on later runs.
    pub(super) fn filters_later_runs(&self, node: &Node) -> bool {
        self.mentions(node, &["is_incremental"])
    }

    /// Whether its SQL may be another when dbt runs it than when dbt only compiles it.
    pub(super) fn asks_for_command(&self, node: &Node) -> bool {
        self.mentions(node, &["flags.WHICH", "invocation_args_dict"])
    }

    /// Where its file may be, from dbt's folder.
    pub(super) fn paths_of(&self, node: &Node) -> Vec<String> {
        let is_own = node.package_name == self.metadata.project_name;
        let root = if is_own { ".".to_owned() } else { format!("dbt_packages/{}", node.package_name) };
        [&root].into_iter().chain(&node.root_path).map(|root| format!("{root}/{}", node.original_file_path)).collect()
    }

    pub fn has_one_database(&self) -> bool {
        self.nodes.values().chain(self.sources.values()).map(|node| &node.database).collect::<BTreeSet<_>>().len() == 1
    }

    /// What is no node, each as its kind and its name.
    pub(super) fn others(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = [
            &self.exposures,
            &self.metrics,
            &self.semantic_models,
            &self.saved_queries,
            &self.unit_tests,
            &self.functions,
        ];
        let ids = all.into_iter().flatten().flat_map(BTreeMap::keys);
        ids.filter_map(|id| id.split_once('.').and_then(|(kind, rest)| Some((kind, rest.split_once('.')?.1))))
    }
}

impl Node {
    /// What a report calls it.
    pub fn label(&self) -> String {
        match &self.source_name {
            Some(source) => format!("source {source}.{}", self.name),
            None => format!("{} {}", self.resource_type, self.versioned_name()),
        }
    }

    pub fn versioned_name(&self) -> String {
        if self.version.is_null() { self.name.clone() } else { format!("{}_v{}", self.name, text(&self.version)) }
    }

    pub fn setting(&self, key: &str) -> Option<&str> {
        self.config.get(key)?.as_str()
    }

    /// Of a setting that is one name, several with commas, or a list.
    pub fn names(&self, key: &str) -> Vec<&str> {
        match self.config.get(key) {
            Some(Value::String(names)) => names.split(',').map(str::trim).collect(),
            Some(Value::Array(names)) => names.iter().filter_map(Value::as_str).collect(),
            _ => Vec::new(),
        }
    }

    pub fn has(&self, key: &str) -> bool {
        match self.config.get(key) {
            None | Some(Value::Null | Value::Bool(false)) => false,
            Some(Value::Array(items)) => !items.is_empty(),
            Some(Value::Object(items)) => !items.is_empty(),
            Some(_) => true,
        }
    }
}

/// As Jinja prints it.
pub(super) fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
