//! A translated part of an expression, with the type that it has in Oracle.

use std::fmt;

use crate::sql::{Text, joined};
use crate::types::{DataType, Kind};

/// What is repeated at no more than this length can't make nested expressions grow exponentially.
const MAX_REPEATED_BYTES: usize = 80;

/// Oracle's type, and how DuckDB holds it. Of two numbers or two times, the later one can hold both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    Null,
    /// `CHAR` or a literal. Two of these are compared without their trailing blanks.
    Char,
    Text,
    /// One of DuckDB's integers, up to `BIGINT`.
    Integer,
    /// A number without places, of any type.
    Whole,
    Decimal,
    /// It is exact where it is stored, compared or cast, and floating point elsewhere.
    Quotient,
    Float,
    /// A `DATE` without a time, held as DuckDB's `DATE`.
    Day,
    /// A `DATE`, held as a `TIMESTAMP` of whole seconds.
    Date,
    Timestamp,
    ZonedTimestamp,
    /// `INTERVAL DAY TO SECOND`.
    Duration,
    /// `INTERVAL YEAR TO MONTH`.
    Months,
    Condition,
    /// It can only be passed on and compared.
    Other,
    Unknown,
}

impl Type {
    /// For a column of the type `stored`, which Oracle or ODI has `declared` with that type's name.
    pub fn of(stored: &DataType, declared: &str) -> Self {
        let declared = declared.split('(').next().unwrap_or_default().trim().to_uppercase();
        match stored.kind() {
            Kind::Text { .. } if declared == "CHAR" || declared == "NCHAR" => Self::Char,
            Kind::Text { .. } => Self::Text,
            Kind::Integer { digits: ..=19 } if !stored.is_unsigned() => Self::Integer,
            Kind::Integer { .. } | Kind::Decimal { scale: 0, .. } => Self::Whole,
            Kind::Decimal { .. } => Self::Decimal,
            Kind::Float => Self::Float,
            Kind::Date => Self::Day,
            Kind::Timestamp if declared == "DATE" => Self::Date,
            Kind::Timestamp => Self::Timestamp,
            Kind::TimestampWithZone => Self::ZonedTimestamp,
            Kind::Interval if declared.contains("MONTH") => Self::Months,
            Kind::Interval => Self::Duration,
            Kind::Boolean => Self::Condition,
            _ => Self::Other,
        }
    }

    /// One that holds such values.
    pub fn data_type(self) -> Option<DataType> {
        Some(DataType::reported(match self {
            Self::Char | Self::Text => "VARCHAR",
            Self::Integer => "BIGINT",
            Self::Whole => "DECIMAL(38,0)",
            Self::Decimal | Self::Quotient => "DECIMAL(38,12)",
            Self::Float => "DOUBLE",
            Self::Day => "DATE",
            Self::Date | Self::Timestamp => "TIMESTAMP",
            Self::ZonedTimestamp => "TIMESTAMPTZ",
            Self::Duration | Self::Months => "INTERVAL",
            Self::Condition => "BOOLEAN",
            Self::Null | Self::Other | Self::Unknown => return None,
        }))
    }

    pub(super) fn is_text(self) -> bool {
        matches!(self, Self::Char | Self::Text)
    }

    pub(super) fn is_number(self) -> bool {
        (Self::Integer..=Self::Float).contains(&self)
    }

    pub(super) fn is_whole(self) -> bool {
        matches!(self, Self::Integer | Self::Whole)
    }

    pub(super) fn is_time(self) -> bool {
        (Self::Day..=Self::ZonedTimestamp).contains(&self)
    }

    pub(super) fn is_interval(self) -> bool {
        matches!(self, Self::Duration | Self::Months)
    }

    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Null => "NULL",
            Self::Condition => "a condition",
            _ if self.is_text() => "text",
            _ if self.is_number() => "a number",
            _ if self.is_time() => "a date",
            _ if self.is_interval() => "an interval",
            _ => "a value of another type",
        }
    }
}

/// How tightly a text's outermost operator binds.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Level {
    Or,
    And,
    Not,
    Comparison,
    Concatenation,
    Sum,
    Product,
    Sign,
    Atom,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Known {
    Nothing,
    Text(String),
    Integer(i32),
    /// The run's instant, for which DuckDB has a word in each type.
    Clock,
    /// It is a number here and text in Oracle, as after `DECODE(a, 0, NULL, b)`. Mostly it becomes a number again.
    TextInOracle,
}

#[derive(Clone, Debug)]
pub struct Value {
    pub text: String,
    pub value_type: Type,
    pub level: Level,
    /// Empty text still stands for NULL in it. Many functions can take it so, which spares a `nullif` for each.
    pub may_be_empty: bool,
    pub known: Known,
}

impl Value {
    pub fn new(value_type: Type, level: Level, text: impl Into<String>) -> Self {
        Self { text: text.into(), value_type, level, may_be_empty: false, known: Known::Nothing }
    }

    pub fn atom(value_type: Type, text: impl Into<String>) -> Self {
        Self::new(value_type, Level::Atom, text)
    }

    pub fn call<T: fmt::Display>(value_type: Type, name: &str, arguments: impl IntoIterator<Item = T>) -> Self {
        Self::atom(value_type, format!("{name}({})", joined(arguments, ", ")))
    }

    pub fn null() -> Self {
        Self::atom(Type::Null, "NULL")
    }

    pub fn literal(text: &str) -> Self {
        if text.is_empty() {
            return Self::null();
        }
        Self { known: Known::Text(text.to_owned()), ..Self::atom(Type::Char, Text(text).to_string()) }
    }

    pub fn integer(number: i32) -> Self {
        let level = if number < 0 { Level::Sign } else { Level::Atom };
        Self { known: Known::Integer(number), ..Self::new(Type::Integer, level, number.to_string()) }
    }

    pub fn cast(&self, value_type: Type, to: &str) -> Self {
        Self::atom(value_type, format!("CAST({self} AS {to})"))
    }

    /// For an operator that binds to the left.
    pub fn operation(&self, operator: &str, right: &Self, level: Level, value_type: Type) -> Self {
        let right = if right.level > level { right.text.clone() } else { format!("({right})") };
        Self::new(value_type, level, format!("{} {operator} {right}", self.at(level)))
    }

    /// In brackets, if it binds less tightly.
    pub fn at(&self, level: Level) -> String {
        if self.level < level { format!("({self})") } else { self.text.clone() }
    }

    /// As one side of a comparison.
    pub fn side(&self) -> String {
        self.at(Level::Concatenation)
    }

    pub fn or_empty(self) -> Self {
        Self { may_be_empty: true, ..self }
    }

    /// With NULL for empty text.
    pub fn never_empty(self) -> Self {
        if self.may_be_empty { Self::atom(self.value_type, format!("nullif({self}, '')")) } else { self }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Known::Text(text) = &self.known { Some(text) } else { None }
    }

    pub fn as_integer(&self) -> Option<i32> {
        if let Known::Integer(number) = self.known { Some(number) } else { None }
    }

    pub fn can_repeat(&self) -> bool {
        self.text.len() <= MAX_REPEATED_BYTES
    }

    /// For a `body` that names this value several times, and no other. A long value is written only once.
    pub fn shared(&self, body: impl FnOnce(&Self) -> Self) -> Self {
        if self.can_repeat() {
            return body(self);
        }
        let inner = body(&Self::atom(self.value_type, "v"));
        Self { text: format!("list_transform([{self}], lambda v: {inner})[1]"), level: Level::Atom, ..inner }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
