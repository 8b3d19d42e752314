//! A pushed filter in a source's dialect, now that its columns' real types are known. What might compare otherwise
//! than in DuckDB gives `None`, and is left to DuckDB.

use chrono::{Datelike, NaiveDateTime, Timelike};

use super::pushdown::{Comparison, Constant, Test};
use super::types::{Holds, Reading};
use super::{Dialect, SourceColumn, hexadecimal};
use crate::project::Column;
use crate::types::{DataType, Kind};

pub(super) struct Writer<'a> {
    pub dialect: Dialect,
    /// By its declared name.
    pub column: &'a dyn Fn(&str) -> Option<(&'a Column, &'a SourceColumn)>,
    /// Runs a query in DuckDB.
    pub ask: &'a dyn Fn(&str) -> Option<String>,
}

impl Writer<'_> {
    /// A row whose compared value is bad must still arrive, to be rejected.
    pub fn condition(&self, test: &Test) -> Option<String> {
        let mut bad = Vec::new();
        let sql = self.test(test, &mut bad)?;
        Some(if bad.is_empty() { sql } else { format!("({sql} OR {})", bad.join(" OR ")) })
    }

    fn test(&self, test: &Test, bad: &mut Vec<String>) -> Option<String> {
        let (declared, operator, constants) = match test {
            Test::And(sides) => {
                return Some(format!("({} AND {})", self.test(&sides[0], bad)?, self.test(&sides[1], bad)?));
            }
            Test::Or(sides) => {
                return Some(format!("({} OR {})", self.test(&sides[0], bad)?, self.test(&sides[1], bad)?));
            }
            Test::Not(inner) => return Some(format!("(NOT ({}))", self.test(inner, bad)?)),
            Test::Column(declared, operator, constants) => (declared, *operator, constants),
        };
        let (column, found) = (self.column)(declared)?;
        let (name, to) = (self.dialect.name(&found.name), &column.data_type);
        let reading = self.dialect.reading(found, Some(to));
        let absent = (column.required && !found.is_required).then(|| format!("{name} IS NULL"));
        for test in self.bad_values(&name, &reading, to)?.into_iter().chain(reading.unfit.clone()).chain(absent) {
            bad.extend((!bad.contains(&test)).then_some(test));
        }
        let value = |constant: &Constant| match constant {
            Constant::Known(text) => Some(text.clone()),
            Constant::Asked(sql) => (self.ask)(sql),
        };
        let values: Vec<String> = constants.iter().map(value).collect::<Option<_>>()?;
        // PostgreSQL refuses a literal with a letter that its database's encoding lacks.
        let is_bytes = self.dialect == Dialect::Postgres && to.is_text() && !values.concat().is_ascii();
        let literal = |value: &String| match reading.holds {
            Holds::Instants => moment(value).map(|moment| seconds(&moment)),
            _ if is_bytes => Some(format!("decode('{}', 'hex')", hexadecimal(value))),
            _ => self.literal(value, to),
        };
        let literals: Vec<String> = values.iter().map(literal).collect::<Option<_>>()?;
        let (all_text, operands) = (values.concat(), literals.join(", "));
        let against = match operator {
            Comparison::IsNull => return Some(format!("{name} IS NULL")),
            Comparison::Eq => format!("= {operands}"),
            Comparison::Lt => format!("< {operands}"),
            Comparison::LtEq => format!("<= {operands}"),
            Comparison::Gt => format!("> {operands}"),
            Comparison::GtEq => format!(">= {operands}"),
            Comparison::Between => format!("BETWEEN {}", literals.join(" AND ")),
            Comparison::In => format!("IN ({operands})"),
            // Each has its own idea of an escape, and MySQL's bytes are no characters.
            Comparison::Like if all_text.contains(['\\', '_']) => return None,
            Comparison::Like => format!("LIKE {operands}"),
        };
        if reading.holds == Holds::Instants {
            return Some(format!("UNIX_TIMESTAMP({name}) {against}"));
        }
        if is_bytes {
            return Some(format!("convert_to({name}::text, 'UTF8') {against}"));
        }
        if !to.is_text() {
            return Some(format!("{name} {against}"));
        }
        let exact = format!("{} {against}", self.dialect.bytewise(&name));
        // Equal bytes are equal in any collation, and only the column's own can use its index.
        let has_index = matches!(self.dialect, Dialect::Postgres | Dialect::Mysql)
            && ["text", "character varying", "varchar"]
                .iter()
                .any(|own| found.type_name.split('(').next() == Some(own))
            && operator != Comparison::Like
            && all_text.is_ascii()
            && !all_text.contains('\\');
        Some(if has_index { format!("({name} {against} AND {exact})") } else { exact })
    }

    /// Conditions that together find every value which doesn't convert to the declared type.
    fn bad_values(&self, name: &str, Reading { types, holds, .. }: &Reading, to: &DataType) -> Option<Vec<String>> {
        let own = types.first()?;
        let other_than = |kind: &str| format!("typeof({name}) NOT IN ('{kind}', 'null')");
        let bad = match (to.kind(), holds) {
            (Kind::Text { length }, Holds::Text | Holds::Anything) => {
                let is_short = *holds == Holds::Text
                    && matches!(own.kind(), Kind::Text { length: Some(own) } if Some(own) <= length);
                let long = length.filter(|_| !is_short).map(|length| match self.dialect {
                    Dialect::Postgres => format!("length({name}::text) > {length}"),
                    Dialect::Mysql => format!("char_length({name}) > {length}"),
                    _ => format!("length({name}) > {length}"),
                });
                // SQLite can't say which of its text beyond ASCII is UTF-8.
                let unsure = || format!("{} OR {name} GLOB '*[^' || char(1) || '-~]*'", other_than("text"));
                [long, (*holds == Holds::Anything).then(unsure)]
            }
            (Kind::Integer { .. } | Kind::Decimal { .. }, _) => {
                let (low, high, scale) = span(to)?;
                let fraction = if scale == 0 { String::new() } else { format!(".{}", "9".repeat(scale.into())) };
                let low_text = if scale == 0 { low.to_string() } else { format!("-{high}{fraction}") };
                let unfit =
                    format!("NOT ({name} = round({name}, {scale}) AND {name} BETWEEN {low_text} AND {high}{fraction})");
                let fits = || span(own).map(|own| own.0 >= low && own.1 <= high && own.2 <= scale);
                match holds {
                    // It fails on a value that it can't widen to the bounds' type.
                    Holds::Values
                        if self.dialect == Dialect::Trino
                            && !fits()?
                            && (own.exact()?.0 > 19 || to.exact()?.0 > 18) =>
                    {
                        return None;
                    }
                    Holds::Values => [(!fits()?).then_some(unfit), None],
                    Holds::AnyNumber => [Some(unfit), None],
                    Holds::Anything => {
                        [Some(other_than("integer")), Some(format!("{name} NOT BETWEEN {low} AND {high}"))]
                    }
                    _ => return None,
                }
            }
            (Kind::Boolean, Holds::AnyNumber) if own == to => [Some(format!("{name} NOT IN (0, 1)")), None],
            (_, Holds::Values) if own == to && to.unusual_second_places().is_none() => [None, None],
            (_, Holds::ValuesOrZeroDates | Holds::Instants) if own == to => {
                [Some(format!("year({name}) * month({name}) * day({name}) = 0")), None]
            }
            _ => return None,
        };
        Some(bad.into_iter().flatten().collect())
    }

    fn literal(&self, value: &str, column: &DataType) -> Option<String> {
        match column.kind() {
            Kind::Text { .. } => (!value.contains(char::is_control)).then(|| self.dialect.text(value)),
            Kind::Boolean => value.parse::<bool>().ok().map(|value| value.to_string()),
            Kind::Date | Kind::Timestamp | Kind::TimestampWithZone => {
                let moment = moment(value)?;
                let is_day = column.kind() == Kind::Date && moment.time() == chrono::NaiveTime::MIN;
                Some(match self.dialect {
                    dialect if dialect.is_odbc() && is_day => format!("{{d '{}'}}", moment.date()),
                    // A driver may round a fraction of a second.
                    dialect if dialect.is_odbc() && (moment.nanosecond() > 0 || column.kind() == Kind::Date) => {
                        return None;
                    }
                    dialect if dialect.is_odbc() => format!("{{ts '{moment}'}}"),
                    _ if is_day => format!("DATE '{}'", moment.date()),
                    Dialect::Postgres | Dialect::Duckdb if column.kind() == Kind::TimestampWithZone => {
                        format!("TIMESTAMPTZ '{moment}+00'")
                    }
                    Dialect::Trino if column.kind() == Kind::TimestampWithZone => format!("TIMESTAMP '{moment} UTC'"),
                    _ => format!("TIMESTAMP '{moment}'"),
                })
            }
            // It has no integer literal of over 64 bits.
            _ if self.dialect == Dialect::Trino && value.len() > 18 => None,
            _ => value.chars().all(|c| c.is_ascii_digit() || "-.".contains(c)).then(|| value.to_owned()),
        }
    }
}

fn moment(text: &str) -> Option<NaiveDateTime> {
    text.replace(' ', "T").parse::<NaiveDateTime>().ok().filter(|moment| (1000..=9999).contains(&moment.year()))
}

/// Since 1970, for a time in UTC.
fn seconds(moment: &NaiveDateTime) -> String {
    format!("({} + 0.{:06})", moment.and_utc().timestamp(), moment.nanosecond() / 1000)
}

/// The least and greatest whole part of an exact type's values, and its scale.
fn span(data_type: &DataType) -> Option<(i128, i128, u8)> {
    let (digits, scale) = data_type.exact()?;
    let bits = match (data_type.kind(), digits) {
        (Kind::Integer { .. }, 3) => 8,
        (Kind::Integer { .. }, 5) => 16,
        (Kind::Integer { .. }, 10) => 32,
        (Kind::Integer { .. }, 19 | 20) => 64,
        _ => 0,
    };
    let nines = 10_i128.pow((digits - scale).into()) - 1;
    Some(match (bits, data_type.is_unsigned()) {
        (0, true) => (0, nines, scale),
        (0, false) => (-nines, nines, scale),
        (_, true) => (0, (1 << bits) - 1, 0),
        (_, false) => (-(1 << (bits - 1)), (1 << (bits - 1)) - 1, 0),
    })
}
