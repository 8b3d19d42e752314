//! JSON Schemas of the project's files, made from the types that read them, for editors to complete and check by.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use super::{
    Datastore, Interface, Layout, Lookback, Model, Moment, OwnStrategy, Plan, RowLimit, Setting, Settings, Strategy,
    Test,
};

pub struct FileSchema {
    pub name: &'static str,
    /// Its files, as a glob within the project.
    pub files: &'static str,
    pub schema: Value,
}

pub fn file_schemas() -> [FileSchema; 8] {
    [
        of::<Settings>("project", "starwright.yaml"),
        of::<Model>("model", "models/*.yaml"),
        of::<Datastore>("datastore", "models/*/*.yaml"),
        of::<Interface>("interface", "interfaces/*.yaml"),
        of::<Plan>("plan", "plans/*.yaml"),
        of::<OwnStrategy>("strategy", "strategies/*.yaml"),
        of::<Test>("test", "tests/*.yaml"),
        of::<Layout>("layout", "layout/*.yaml"),
    ]
}

fn of<T: JsonSchema>(name: &'static str, files: &'static str) -> FileSchema {
    // Draft 7 is the one that every editor knows.
    let generator = SchemaSettings::draft07().with_transform(RecursiveTransform(as_yaml_is_read)).into_generator();
    let mut schema = generator.into_root_schema_for::<T>();
    let definitions = schema.get_mut("definitions").and_then(Value::as_object_mut);
    definitions.into_iter().flat_map(|all| all.values_mut()).filter_map(Value::as_object_mut).for_each(in_any_case);
    schema.insert("title".to_owned(), format!("Starwright {name}").into());
    FileSchema { name, files, schema: schema.to_value() }
}

/// `format::de` takes any scalar where text is due, and nothing at all for an empty list or map.
fn as_yaml_is_read(schema: &mut Schema) {
    // Such as `uint32`, which editors don't know.
    schema.remove("format");
    let mut types = match schema.get("type") {
        Some(Value::Array(types)) => types.clone(),
        Some(single) => vec![single.clone()],
        None => return,
    };
    let has = |key: &str| schema.get(key).is_some();
    let others: &[&str] = match types.first().and_then(Value::as_str) {
        Some("string") if !["enum", "const", "pattern"].into_iter().any(has) => &["number", "boolean"],
        Some("array" | "object") if !has("required") && types.len() == 1 => &["null"],
        _ => return,
    };
    types.extend(others.iter().map(|other| json!(other)));
    schema.insert("type".to_owned(), types.into());
}

/// A file may have the word of an enum in any letter case. Editors offer the words as they are declared.
fn in_any_case(schema: &mut Map<String, Value>) {
    let mut choices = match (schema.remove("oneOf"), schema.remove("enum")) {
        (Some(Value::Array(choices)), _) => choices,
        (_, Some(words)) => vec![json!({"enum": words})],
        _ => return,
    };
    let words = choices.iter().flat_map(|it| it["enum"].as_array().into_iter().flatten().chain([&it["const"]]));
    let either_case = |word: &str| word.chars().map(|c| format!("[{c}{}]", c.to_ascii_uppercase())).collect::<String>();
    let pattern = format!("^({})$", words.filter_map(Value::as_str).map(either_case).collect::<Vec<_>>().join("|"));
    choices.push(json!({"type": "string", "pattern": pattern}));
    schema.insert("anyOf".to_owned(), choices.into());
}

/// A column may be written as its type alone.
pub(super) fn or_its_type(column: &mut Schema) {
    *column = json_schema!({"anyOf": [{"type": "string", "examples": ["VARCHAR", "INTEGER", "DATE"]}, column]});
}

/// Editors offer the built-in ones. Only `check` knows which others the project has.
pub(super) fn strategy_name(_: &mut SchemaGenerator) -> Schema {
    let built_in: Vec<&str> = Strategy::BUILT_IN.iter().map(|strategy| strategy.word()).collect();
    json_schema!({"anyOf": [{"enum": built_in}, {"type": ["string", "null"]}]})
}

impl<T: JsonSchema> JsonSchema for Setting<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Setting_of_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [generator.subschema_for::<T>(), {"type": "string", "pattern": "^\\$"}]})
    }
}

impl JsonSchema for super::WarehouseSetting {
    fn schema_name() -> Cow<'static, str> {
        "WarehouseSetting".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let file = json_schema!({"type": "string", "examples": ["warehouse.duckdb"]});
        json_schema!({"anyOf": [file, generator.subschema_for::<super::warehouse::WarehouseFile>()]})
    }
}

/// For the values that are parsed from one piece of text.
macro_rules! texts {
    ($($name:ident: $examples:tt),+) => {$(
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": "string", "examples": $examples})
            }
        }
    )+};
}

texts!(Lookback: ["3 days"], Moment: ["2024-01-31"], RowLimit: [10, "1%", "unlimited"]);
