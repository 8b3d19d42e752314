//! Lets serde read a [`YamlNode`], and records the path to the value at fault.

use std::fmt;

use serde::de::{self, DeserializeSeed, IntoDeserializer, Visitor};

use super::tree::{Entry, YamlNode, YamlValue};

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    pub path: Vec<String>,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("unknown key `{0}`")]
    UnknownKey(String, &'static [&'static str]),
    #[error("unknown value `{0}`")]
    UnknownWord(String, &'static [&'static str]),
    #[error("`{0}` is missing")]
    MissingKey(&'static str),
    #[error("{0}")]
    Other(String),
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self { path: Vec::new(), cause }
    }
}

impl Error {
    fn within(mut self, key: impl ToString) -> Self {
        self.path.insert(0, key.to_string());
        self
    }
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Cause::Other(message.to_string()).into()
    }

    fn unknown_field(key: &str, valid: &'static [&'static str]) -> Self {
        Cause::UnknownKey(key.to_owned(), valid).into()
    }

    fn unknown_variant(word: &str, valid: &'static [&'static str]) -> Self {
        Cause::UnknownWord(word.to_owned(), valid).into()
    }

    fn missing_field(key: &'static str) -> Self {
        Cause::MissingKey(key).into()
    }
}

impl YamlNode {
    fn mismatch(&self, expected: &str) -> Error {
        let found = match &self.value {
            YamlValue::Scalar { text, .. } if text.is_empty() => "nothing".to_owned(),
            // It may be a connection, with its password.
            YamlValue::Scalar { text, .. } if text.contains("://") || text.contains('=') => "other text".to_owned(),
            YamlValue::Scalar { text, .. } => format!("`{text}`"),
            YamlValue::List { .. } => "a list (text that starts with `[` needs quotes)".to_owned(),
            YamlValue::Map { .. } => {
                "keys and values (text that holds `: ` or starts with `{` needs quotes)".to_owned()
            }
        };
        de::Error::custom(format!("expected {expected}, found {found}"))
    }

    fn parsed<T: std::str::FromStr>(&self, expected: &str) -> Result<T, Error> {
        self.text().and_then(|text| text.to_lowercase().parse().ok()).ok_or_else(|| self.mismatch(expected))
    }
}

macro_rules! scalars {
    ($($method:ident $visit:ident $expected:literal),+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(self.parsed($expected)?)
        }
    )+};
}

impl<'de> de::Deserializer<'de> for &YamlNode {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.value {
            YamlValue::Scalar { text, .. } => visitor.visit_str(text),
            YamlValue::List { .. } => self.deserialize_seq(visitor),
            YamlValue::Map { .. } => self.deserialize_map(visitor),
        }
    }

    scalars!(
        deserialize_bool visit_bool "true or false",
        deserialize_char visit_char "one character",
        deserialize_i32 visit_i32 "a whole number",
        deserialize_u32 visit_u32 "a count",
        deserialize_u64 visit_u64 "a count"
    );

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(self.text().ok_or_else(|| self.mismatch("text"))?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.value {
            YamlValue::List { items, .. } => visitor.visit_seq(Items(items.iter().enumerate())),
            _ if self.is_null() => visitor.visit_seq(Items([].iter().enumerate())),
            _ => Err(self.mismatch("a list such as [a, b]")),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.value {
            YamlValue::Map { entries, .. } => visitor.visit_map(Entries(entries)),
            _ if self.is_null() => visitor.visit_map(Entries(&[])),
            _ => Err(self.mismatch("keys and values")),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        visitor.visit_enum(self.parsed::<String>("a word")?.into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i64 u8 u16 f32 f64 str bytes byte_buf unit unit_struct newtype_struct tuple tuple_struct identifier
        ignored_any
    }
}

struct Items<'a>(std::iter::Enumerate<std::slice::Iter<'a, YamlNode>>);

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        self.0.next().map(|(index, node)| seed.deserialize(node).map_err(|error| error.within(index))).transpose()
    }
}

/// The entries whose values are still to be read.
struct Entries<'a>(&'a [Entry]);

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        let read = |key: &str| seed.deserialize(key.into_deserializer()).map_err(|error: Error| error.within(key));
        self.0.first().map(|entry| entry.key.as_str()).map(read).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let entry = self.0.split_off_first().ok_or_else(|| <Error as de::Error>::custom("a value without a key"))?;
        seed.deserialize(&entry.node).map_err(|error| error.within(&entry.key))
    }
}
