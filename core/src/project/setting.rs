//! A setting under `load`, for which a variable may stand.

use std::fmt;

use serde::de::{self, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize};

use super::{Filtered, Lookback, Missing, Moment, Period, RowLimit, SiblingOrder};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Setting<T> {
    Is(T),
    /// With its `$`, so that it is an expression too.
    Variable(String),
}

impl<T: Default> Default for Setting<T> {
    fn default() -> Self {
        Self::Is(T::default())
    }
}

impl<T> From<T> for Setting<T> {
    fn from(value: T) -> Self {
        Self::Is(value)
    }
}

impl<T: PartialEq> PartialEq<T> for Setting<T> {
    fn eq(&self, other: &T) -> bool {
        matches!(self, Self::Is(value) if value == other)
    }
}

impl<T> Setting<T> {
    pub fn variable(&self) -> Option<&String> {
        if let Self::Variable(name) = self { Some(name) } else { None }
    }

    pub fn variable_mut(&mut self) -> Option<&mut String> {
        if let Self::Variable(name) = self { Some(name) } else { None }
    }
}

impl<T: Spelt> Setting<T> {
    fn read<E: de::Error>(text: &str) -> Result<Self, E> {
        let text = text.trim();
        if text.starts_with('$') { Ok(Self::Variable(text.to_owned())) } else { T::read(text).map(Self::Is) }
    }

    /// As a user types it.
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::read(text).map_err(|error: de::value::Error| error.to_string())
    }

    pub fn text(&self) -> String {
        match self {
            Self::Is(value) => value.text(),
            Self::Variable(name) => name.clone(),
        }
    }
}

impl<'de, T: Spelt> Deserialize<'de> for Setting<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        /// YAML gives any scalar as text, and JSON has numbers and booleans.
        struct Scalar;

        impl de::Visitor<'_> for Scalar {
            type Value = String;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("text")
            }

            fn visit_str<E>(self, text: &str) -> Result<String, E> {
                Ok(text.to_owned())
            }

            fn visit_bool<E>(self, truth: bool) -> Result<String, E> {
                Ok(truth.to_string())
            }

            fn visit_u64<E>(self, count: u64) -> Result<String, E> {
                Ok(count.to_string())
            }
        }

        Self::read(&deserializer.deserialize_any(Scalar)?)
    }
}

/// A value that is written as one piece of text, in a file or in a variable.
pub trait Spelt: Sized {
    fn read<E: de::Error>(text: &str) -> Result<Self, E>;
    fn text(&self) -> String;
}

macro_rules! spelt {
    (words $($name:ty),+) => {$(
        impl Spelt for $name {
            fn read<E: de::Error>(text: &str) -> Result<Self, E> {
                Self::deserialize(text.to_lowercase().into_deserializer())
            }

            fn text(&self) -> String {
                self.word().to_owned()
            }
        }
    )+};
    ($($name:ty => $parse:expr),+) => {$(
        impl Spelt for $name {
            fn read<E: de::Error>(text: &str) -> Result<Self, E> {
                $parse(text).map_err(E::custom)
            }

            fn text(&self) -> String {
                self.to_string()
            }
        }
    )+};
}

spelt!(words Filtered, Missing, Period, SiblingOrder);
spelt!(Lookback => Lookback::parse, Moment => Moment::parse, RowLimit => str::parse::<RowLimit>, bool => truth, u32 => count);

fn truth(text: &str) -> Result<bool, String> {
    text.to_lowercase().parse().map_err(|_| format!("expected true or false, found `{text}`"))
}

fn count(text: &str) -> Result<u32, String> {
    text.parse().map_err(|_| format!("expected a count, found `{text}`"))
}
