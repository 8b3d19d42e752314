//! The names of DuckDB's types. What type an expression has is DuckDB's to say.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sqlparser::dialect::DuckDbDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::Name;
use crate::words::nearest;

pub const MAX_DIGITS: u8 = 38;
const MAX_TYPE_BYTES: usize = 10_000;
const MAX_NESTING: usize = 16;

/// Only ever made from a known name, so it is safe to write into SQL.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct DataType {
    kind: Kind,
    name: String,
    /// Of all that a nested type holds, at any depth.
    inner: Vec<Kind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Boolean,
    Integer {
        digits: u8,
    },
    Decimal {
        digits: u8,
        scale: u8,
    },
    Float,
    Text {
        length: Option<u32>,
    },
    Date,
    Time,
    Timestamp,
    TimestampWithZone,
    TimeWithZone,
    Interval,
    Uuid,
    Json,
    Blob,
    /// A list, array, map or struct.
    Nested,
    Other,
}

/// DuckDB's own name for each type comes first.
const SIMPLE: &[(Kind, &[&str])] = &[
    (Kind::Boolean, &["BOOLEAN", "BOOL", "LOGICAL"]),
    (Kind::Integer { digits: 3 }, &["TINYINT", "INT1"]),
    (Kind::Integer { digits: 5 }, &["SMALLINT", "INT2", "SHORT", "INT16"]),
    (Kind::Integer { digits: 10 }, &["INTEGER", "INT", "INT4", "INT32", "SIGNED"]),
    (Kind::Integer { digits: 19 }, &["BIGINT", "INT8", "INT64", "LONG"]),
    (Kind::Integer { digits: 38 }, &["HUGEINT", "INT128"]),
    (Kind::Integer { digits: 3 }, &["UTINYINT", "UINT8"]),
    (Kind::Integer { digits: 5 }, &["USMALLINT", "UINT16"]),
    (Kind::Integer { digits: 10 }, &["UINTEGER", "UINT32"]),
    (Kind::Integer { digits: 20 }, &["UBIGINT", "UINT64"]),
    (Kind::Integer { digits: 38 }, &["UHUGEINT", "UINT128"]),
    (Kind::Float, &["DOUBLE", "DOUBLE PRECISION", "FLOAT8"]),
    (Kind::Float, &["FLOAT", "REAL", "FLOAT4"]),
    (Kind::Text { length: None }, &["VARCHAR", "TEXT", "STRING", "CHAR", "NVARCHAR", "BPCHAR", "CHARACTER VARYING"]),
    (Kind::Decimal { digits: 18, scale: 3 }, &["DECIMAL(18,3)", "DECIMAL", "NUMERIC", "DEC"]),
    (Kind::Date, &["DATE"]),
    (Kind::Time, &["TIME", "TIME WITHOUT TIME ZONE"]),
    (Kind::Timestamp, &["TIMESTAMP", "DATETIME", "TIMESTAMP WITHOUT TIME ZONE", "TIMESTAMP_US"]),
    (Kind::Timestamp, &["TIMESTAMP_S"]),
    (Kind::Timestamp, &["TIMESTAMP_MS"]),
    (Kind::Timestamp, &["TIMESTAMP_NS"]),
    (Kind::TimestampWithZone, &["TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ"]),
    (Kind::TimeWithZone, &["TIME WITH TIME ZONE", "TIMETZ"]),
    (Kind::Other, &["TIME_NS"]),
    (Kind::Interval, &["INTERVAL"]),
    (Kind::Uuid, &["UUID", "GUID"]),
    (Kind::Json, &["JSON"]),
    (Kind::Blob, &["BLOB", "BYTEA", "BINARY", "VARBINARY"]),
    (Kind::Other, &["BIT", "BITSTRING"]),
    (Kind::Other, &["BIGNUM", "VARINT"]),
];

impl Kind {
    /// A date, or a date with a time.
    pub fn is_time(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::TimestampWithZone)
    }
}

impl DataType {
    /// The types that a list in the designer offers.
    pub const COMMON: &[&str] =
        &["VARCHAR", "INTEGER", "BIGINT", "DECIMAL(18,2)", "DOUBLE", "BOOLEAN", "DATE", "TIMESTAMP", "TIME", "UUID"];

    fn scalar(kind: Kind, name: String) -> Self {
        Self { kind, name, inner: Vec::new() }
    }

    fn nested(name: String, parts: &[&Self]) -> Self {
        Self { kind: Kind::Nested, name, inner: parts.iter().flat_map(|part| part.kinds()).collect() }
    }

    pub fn text() -> Self {
        Self::scalar(Kind::Text { length: None }, "VARCHAR".to_owned())
    }

    pub fn decimal(digits: u8, scale: u8) -> Self {
        Self::scalar(Kind::Decimal { digits, scale }, format!("DECIMAL({digits},{scale})"))
    }

    /// A type as DuckDB reported it. One that can't be declared, such as an enum, is taken as its text.
    pub fn reported(name: &str) -> Self {
        name.parse().unwrap_or_else(|_| Self::text())
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Its own, and those of all that is nested in it.
    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        [self.kind].into_iter().chain(self.inner.iter().copied())
    }

    /// The type as DuckDB keeps it, which is without a length.
    pub fn stored(&self) -> Self {
        if self.is_text() { Self::text() } else { self.clone() }
    }

    /// Itself, or inside a list or struct.
    pub fn holds_intervals(&self) -> bool {
        self.to_string().contains("INTERVAL")
    }

    /// Whether it is, or has in it, a list of a fixed length.
    pub fn holds_arrays(&self) -> bool {
        let mut outside_quotes = self.name.split('"').step_by(2);
        outside_quotes.any(|part| part.split('[').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit())))
    }

    pub fn is_text(&self) -> bool {
        matches!(self.kind, Kind::Text { .. })
    }

    pub fn is_map(&self) -> bool {
        let name = self.to_string();
        name.starts_with("MAP(") && name.ends_with(')')
    }

    pub fn is_nested(&self) -> bool {
        self.kind == Kind::Nested
    }

    pub fn can_be_indexed(&self) -> bool {
        !matches!(self.kind, Kind::Nested | Kind::Interval)
    }

    pub fn is_unsigned(&self) -> bool {
        matches!(self.name.as_str(), "UTINYINT" | "USMALLINT" | "UINTEGER" | "UBIGINT" | "UHUGEINT")
    }

    /// The places of a second that a timestamp keeps, where those aren't the usual six.
    pub fn unusual_second_places(&self) -> Option<u8> {
        match self.name.as_str() {
            "TIMESTAMP_S" => Some(0),
            "TIMESTAMP_MS" => Some(3),
            "TIMESTAMP_NS" => Some(9),
            _ => None,
        }
    }

    pub fn is_number(&self) -> bool {
        matches!(self.kind, Kind::Integer { .. } | Kind::Decimal { .. } | Kind::Float)
    }

    /// The digits and scale of an integer or decimal.
    pub fn exact(&self) -> Option<(u8, u8)> {
        match self.kind {
            Kind::Integer { digits } => Some((digits, 0)),
            Kind::Decimal { digits, scale } => Some((digits, scale)),
            _ => None,
        }
    }

    /// One lower-case word for where there is little room: `decimal`, `varchar`, `timestamptz`.
    pub fn label(&self) -> String {
        match self.kind {
            Kind::TimestampWithZone => "timestamptz".to_owned(),
            _ if self.name.ends_with(']') => "list".to_owned(),
            _ => self.name.split(['(', ' ']).next().unwrap_or_default().to_lowercase(),
        }
    }
}

impl FromStr for DataType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let tokens = Some(text).filter(|text| text.len() <= MAX_TYPE_BYTES);
        let mut tokens =
            tokens.and_then(|text| Tokenizer::new(&DuckDbDialect, text).tokenize().ok()).unwrap_or_default();
        tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
        parse(&tokens, 0).ok_or_else(|| {
            let word = text.split('(').next().unwrap_or_default().trim();
            match nearest(word, SIMPLE.iter().flat_map(|(_, names)| names.iter())) {
                _ if text.trim().is_empty() => "a type is needed, such as VARCHAR".to_owned(),
                Some(&"DECIMAL" | &"NUMERIC") => {
                    format!("`{text}` is not a type: write DECIMAL(digits,scale), with at most 38 digits")
                }
                Some(near) => format!("`{text}` is not a type: did you mean {near}?"),
                None => format!("`{text}` is not a type such as {}", Self::COMMON.join(", ")),
            }
        })
    }
}

fn parse(tokens: &[Token], depth: usize) -> Option<DataType> {
    let inner = |tokens: &[Token]| (depth < MAX_NESTING).then(|| parse(tokens, depth + 1)).flatten();
    // A length inside a list or struct would not be enforced.
    let part = |tokens: &[Token]| inner(tokens).filter(|part| *part == part.stored());
    let list =
        |element: &[Token], size: &str| part(element).map(|it| DataType::nested(format!("{it}[{size}]"), &[&it]));
    match tokens {
        [element @ .., Token::LBracket, Token::RBracket] => list(element, ""),
        [element @ .., Token::LBracket, size, Token::RBracket] => {
            list(element, &number::<u16>(std::slice::from_ref(size))?.to_string())
        }
        [rest @ .., Token::RParen] => {
            let open = rest.iter().position(|token| *token == Token::LParen)?;
            let (head, arguments) = (&rest[..open], arguments(&rest[open + 1..]));
            match (words(head)?.as_str(), &arguments[..]) {
                ("MAP", [key, value]) => {
                    let (key, value) = (part(key)?, part(value)?);
                    Some(DataType::nested(format!("MAP({key}, {value})"), &[&key, &value]))
                }
                ("STRUCT", fields) => {
                    let fields = fields.iter().map(|field| match field {
                        [Token::Word(name), rest @ ..] => Some((Name(&name.value), part(rest)?)),
                        _ => None,
                    });
                    let fields: Vec<_> = fields.collect::<Option<_>>()?;
                    let (texts, parts): (Vec<_>, Vec<_>) =
                        fields.iter().map(|(name, part)| (format!("{name} {part}"), part)).unzip();
                    Some(DataType::nested(format!("STRUCT({})", texts.join(", ")), &parts))
                }
                _ => sized(inner(head)?.kind, &arguments),
            }
        }
        _ => {
            let name = words(tokens)?;
            let (kind, names) = SIMPLE.iter().find(|(_, names)| names.contains(&name.as_str()))?;
            Some(DataType::scalar(*kind, names[0].to_owned()))
        }
    }
}

fn sized(kind: Kind, arguments: &[&[Token]]) -> Option<DataType> {
    let (digits, scale) = match (kind, arguments) {
        (Kind::Text { .. }, [length]) => {
            let length = number::<u32>(length).filter(|length| *length > 0)?;
            return Some(DataType::scalar(Kind::Text { length: Some(length) }, format!("VARCHAR({length})")));
        }
        (Kind::Decimal { .. }, [digits]) => (number(digits)?, 0),
        (Kind::Decimal { .. }, [digits, scale]) => (number(digits)?, number(scale)?),
        _ => return None,
    };
    ((1..=MAX_DIGITS).contains(&digits) && scale <= digits).then(|| DataType::decimal(digits, scale))
}

fn arguments(tokens: &[Token]) -> Vec<&[Token]> {
    let mut depth = 0;
    let mut is_separator = |token: &Token| {
        depth += i32::from(*token == Token::LParen) - i32::from(*token == Token::RParen);
        depth == 0 && *token == Token::Comma
    };
    tokens.split(|token| is_separator(token)).collect()
}

fn words(tokens: &[Token]) -> Option<String> {
    let words = tokens.iter().map(|token| match token {
        Token::Word(word) => Some(word.value.to_uppercase()),
        _ => None,
    });
    Some(words.collect::<Option<Vec<_>>>()?.join(" "))
}

fn number<T: FromStr>(tokens: &[Token]) -> Option<T> {
    match tokens {
        [Token::Number(digits, _)] => digits.parse().ok(),
        _ => None,
    }
}

impl TryFrom<String> for DataType {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<DataType> for String {
    fn from(data_type: DataType) -> String {
        data_type.name
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
