//! `models/MODEL/NAME.yaml`: the shape of one file, set of files or table.

use std::fmt;

use indexmap::IndexMap;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{
    Constraint, Csv, DatastoreRef, Excel, Interval, Json, OnChange, Role, Rule, Unpivot, find, is_default, same_name,
};
use crate::types::DataType;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Datastore {
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// A file, glob, table or view, where that isn't the datastore's own name.
    #[serde(skip_serializing_if = "is_default")]
    pub resource: Option<String>,
    /// Each file is read until it has loaded, and then no more.
    #[serde(skip_serializing_if = "is_default")]
    pub inbox: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub csv: Csv,
    #[serde(skip_serializing_if = "is_default")]
    pub excel: Excel,
    #[serde(skip_serializing_if = "is_default")]
    pub json: Json,
    #[serde(skip_serializing_if = "is_default")]
    pub unpivot: Option<Unpivot>,
    /// The column that gets the name of the file that a row is from.
    #[serde(skip_serializing_if = "is_default")]
    pub file_name: Option<String>,
    pub columns: IndexMap<String, Column>,
    /// The columns whose types an import could not tell. Nothing runs on the datastore until it is reversed.
    #[serde(skip_serializing_if = "is_default")]
    pub untyped: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub fresh: Option<Fresh>,
    /// Conditions that apply wherever this datastore is a source.
    #[serde(skip_serializing_if = "is_default")]
    pub filters: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub constraints: IndexMap<String, Constraint>,
}

/// A step that reads the datastore warns if no row is new enough.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Fresh {
    /// A date or a timestamp.
    pub column: String,
    /// How far its latest value may lie before the run, such as `2 days`.
    pub within: Interval,
}

/// The order of columns counts, which `IndexMap`'s own comparison ignores.
impl PartialEq for Datastore {
    fn eq(&self, other: &Self) -> bool {
        let Self {
            description,
            resource,
            inbox,
            csv,
            excel,
            json,
            unpivot,
            file_name,
            columns,
            untyped,
            fresh,
            filters,
            constraints,
        } = self;
        (description, resource, csv, filters) == (&other.description, &other.resource, &other.csv, &other.filters)
            && (excel, json, unpivot, file_name) == (&other.excel, &other.json, &other.unpivot, &other.file_name)
            && (inbox, fresh, untyped) == (&other.inbox, &other.fresh, &other.untyped)
            && columns.as_slice() == other.columns.as_slice()
            && constraints.as_slice() == other.constraints.as_slice()
    }
}

impl Datastore {
    /// What names a row in a message.
    pub fn label_column(&self) -> Option<&String> {
        self.columns.iter().find(|(_, column)| column.data_type.is_text()).map(|(name, _)| name)
    }

    pub fn resource<'a>(&'a self, reference: &'a DatastoreRef) -> &'a str {
        self.resource.as_deref().unwrap_or(&reference.name)
    }

    /// The columns that tell one row from another in a load: the natural key, else the primary key.
    pub fn load_key(&self) -> Vec<&str> {
        let natural = self.columns.iter().filter(|(_, column)| column.role == Some(Role::NaturalKey));
        let natural: Vec<&str> = natural.map(|(name, _)| name.as_str()).collect();
        if natural.is_empty() { self.primary_key() } else { natural }
    }

    /// The columns that tell one member from another: the load key, without a period.
    pub fn member_key(&self) -> Vec<&str> {
        self.load_key().into_iter().filter(|name| self.columns[*name].role != Some(Role::Period)).collect()
    }

    /// Where its rows are, which stays when it is renamed.
    pub fn place(&self, reference: &DatastoreRef) -> String {
        let within = [&self.excel.sheet, &self.excel.range, &self.json.path].into_iter().flatten();
        let parts = [&reference.model, self.resource(reference)].into_iter().chain(within.map(String::as_str));
        parts.collect::<Vec<_>>().join("/")
    }

    /// The present name of a column that has or had this one.
    pub fn present_name(&self, name: &str) -> Option<&String> {
        let earlier = || self.columns.iter().find(|(_, it)| it.also_named.iter().any(|it| same_name(it, name)));
        find(&self.columns, name).or_else(earlier).map(|(own, _)| own)
    }

    pub fn primary_key(&self) -> Vec<&str> {
        let key = self.active_constraints().find_map(|(_, constraint)| match &constraint.rule {
            Rule::PrimaryKey(columns) => Some(columns),
            _ => None,
        });
        key.map(|columns| self.declared(columns)).unwrap_or_default()
    }

    /// The columns that a reference to this datastore is compared with.
    pub fn referenced_key(&self) -> Vec<&str> {
        let surrogate = self.with_role(Role::SurrogateKey).map(|(name, _)| vec![name.as_str()]);
        Some(self.primary_key()).filter(|key| !key.is_empty()).or(surrogate).unwrap_or_else(|| self.load_key())
    }

    pub fn active_constraints(&self) -> impl Iterator<Item = (&String, &Constraint)> {
        self.constraints.iter().filter(|(_, constraint)| constraint.active)
    }

    pub fn with_role(&self, role: Role) -> Option<(&String, &Column)> {
        self.columns.iter().find(|(_, column)| column.role == Some(role))
    }

    /// Whether a load refuses NULL in this column.
    pub fn needs_value(&self, column: &str) -> bool {
        self.columns.get(column).is_some_and(|column| column.required || column.role == Some(Role::NaturalKey))
            || self.primary_key().contains(&column)
    }

    /// These columns as they were declared, without any that don't exist.
    pub fn declared(&self, names: &[String]) -> Vec<&str> {
        names.iter().filter_map(|name| find(&self.columns, name)).map(|(name, _)| name.as_str()).collect()
    }

    /// Every name that stands for a column, earlier ones too.
    pub fn column_names(&self) -> impl Iterator<Item = &String> {
        self.columns.iter().flat_map(|(name, column)| column.names(name))
    }

    pub(crate) fn conditions(&self) -> impl Iterator<Item = &String> {
        let checks = self.constraints.values().filter_map(|constraint| match &constraint.rule {
            Rule::Check(text) => Some(text),
            _ => None,
        });
        self.filters.iter().chain(checks)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(rename = "Column", transform = super::schema::or_its_type))]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct Column {
    #[serde(rename = "type")]
    pub data_type: DataType,
    #[serde(default, skip_serializing_if = "is_default")]
    pub required: bool,
    /// `erase` blanks it, with all that it is loaded from and into.
    #[serde(default, skip_serializing_if = "is_default")]
    pub personal: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub role: Option<Role>,
    /// For the role `ancestor`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub level: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_change: OnChange,
    /// Other headers for the column in a file, or its earlier names in a table, the oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub also_named: Vec<String>,
    /// A file may lack the column, which is then NULL in its rows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
    /// Its characters in each line of fixed-width text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub width: Option<u32>,
    /// What a file writes in this column for no value, such as `N/A`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub null_if: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
}

impl Column {
    /// Its other names, the oldest first, and then `own`.
    pub fn names<'a>(&'a self, own: &'a String) -> impl Iterator<Item = &'a String> {
        self.also_named.iter().chain([own])
    }

    /// What a table's column is known by, whatever it is called later.
    pub fn first_name<'a>(&'a self, own: &'a String) -> &'a String {
        self.also_named.first().unwrap_or(own)
    }

    pub fn new(data_type: DataType) -> Self {
        Self {
            data_type,
            required: false,
            personal: false,
            role: None,
            level: None,
            on_change: OnChange::default(),
            also_named: Vec::new(),
            optional: false,
            width: None,
            null_if: Vec::new(),
            description: String::new(),
        }
    }
}

/// A column that has only a type is written as that type.
impl Serialize for Column {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if *self == Self::new(self.data_type.clone()) {
            self.data_type.serialize(serializer)
        } else {
            Self::serialize(self, serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Column {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TypeOrMap;

        impl<'de> Visitor<'de> for TypeOrMap {
            type Value = Column;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a type such as VARCHAR, or {type: VARCHAR, …}")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Column, E> {
                text.parse().map(Column::new).map_err(E::custom)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Column, A::Error> {
                Column::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(TypeOrMap)
    }
}
