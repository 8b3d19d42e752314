//! A result's values as text. A number keeps the digits that Trino wrote, and a nested value is JSON.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Column {
    type_signature: Signature,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Signature {
    raw_type: String,
    arguments: Vec<Argument>,
}

#[derive(Clone, Deserialize)]
#[serde(tag = "kind", content = "value", rename_all = "SCREAMING_SNAKE_CASE")]
enum Argument {
    Type(Signature),
    #[serde(rename_all = "camelCase")]
    NamedType {
        field_name: Option<FieldName>,
        type_signature: Signature,
    },
    /// A length, precision or scale.
    Long(serde::de::IgnoredAny),
}

#[derive(Clone, Deserialize)]
struct FieldName {
    name: String,
}

impl Column {
    pub fn text<'a>(&self, value: &'a RawValue) -> serde_json::Result<Cow<'a, str>> {
        match value.get().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(plain) if !plain.contains('\\') => Ok(plain.into()),
            Some(_) => serde_json::from_str(value.get()).map(Cow::Owned),
            None if value.get().starts_with(['[', '{']) => Ok(self.type_signature.json(value)?.get().to_owned().into()),
            None => Ok(value.get().into()),
        }
    }
}

impl Signature {
    /// The protocol has a row as an array, and a decimal or JSON as a string. Here each is what it is.
    fn json(&self, value: &RawValue) -> serde_json::Result<Box<RawValue>> {
        let text = value.get();
        match (self.raw_type.as_str(), &self.arguments[..]) {
            _ if text == "null" => Ok(value.to_owned()),
            ("decimal" | "json", _) => RawValue::from_string(serde_json::from_str(text)?),
            ("array", [Argument::Type(element)]) => {
                let values = serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter().map(|it| element.json(it));
                to_raw_value(&values.collect::<Result<Vec<_>, _>>()?)
            }
            ("map", [_, Argument::Type(element)]) => {
                let entries = serde_json::from_str::<IndexMap<String, &RawValue>>(text)?.into_iter();
                object(entries.map(|(key, value)| (key, element, value)))
            }
            ("row", fields) => {
                let fields = fields.iter().enumerate().filter_map(|(index, field)| {
                    let Argument::NamedType { field_name, type_signature } = field else { return None };
                    Some((field_name.as_ref().map_or(format!("field{index}"), |it| it.name.clone()), type_signature))
                });
                let values = serde_json::from_str::<Vec<&RawValue>>(text)?;
                object(fields.zip(values).map(|((name, signature), value)| (name, signature, value)))
            }
            _ => Ok(value.to_owned()),
        }
    }
}

fn object<'a>(
    entries: impl Iterator<Item = (String, &'a Signature, &'a RawValue)>,
) -> serde_json::Result<Box<RawValue>> {
    let entries = entries.map(|(key, signature, value)| Ok((key, signature.json(value)?)));
    to_raw_value(&entries.collect::<serde_json::Result<IndexMap<_, _>>>()?)
}
