//! Whole rows into their declared types, for each [`OnError`](crate::compile::OnError).

use crate::compile::ERRORS;
use crate::compile::convert::{Manner, convert};
use crate::compile::expression::term::{Node, Term};
use crate::compile::value_error::{self, ValueError};
use crate::sql::{HIDDEN, Name, Text, aliased, indented, joined, select, subquery};
use crate::types::{DataType, Kind};

pub(crate) struct Conversion<'a> {
    pub column: &'a str,
    pub from: &'a DataType,
    pub to: &'a DataType,
    pub manner: Manner<'a>,
}

impl Conversion<'_> {
    fn name(&self) -> String {
        Name(self.column).to_string()
    }

    fn attempt(&self) -> (Term, bool) {
        let (value, can_fail) = convert(&Term::column(self.column), self.from, self.to, self.manner);
        (self.typed().map_or(value.clone(), |typed| Term::call("coalesce", [&typed, &value])), can_fail)
    }

    /// The value, where the file's reader has converted it.
    fn typed(&self) -> Option<Term> {
        matches!(self.manner, Manner::Odd(_)).then(|| Term::column(&typed_column(self.column)))
    }

    fn is_of_file(&self) -> bool {
        matches!(self.manner, Manner::File(_) | Manner::Odd(_))
    }

    /// Whether no value came, or blank text.
    pub fn lacks_value(&self) -> String {
        match self.typed() {
            Some(typed) => format!("({typed} IS NULL AND {} IS NULL)", self.name()),
            None if self.from.is_text() => format!("nullif(trim({}), '') IS NULL", self.name()),
            None => format!("{} IS NULL", self.name()),
        }
    }

    pub fn can_fail(&self) -> bool {
        self.attempt().1
    }

    /// The value, which is NULL if it doesn't convert.
    pub fn or_null(&self) -> String {
        self.attempt().0.to_string()
    }

    /// The value as it came. Blank text is NULL to any other type.
    fn given(&self) -> String {
        let is_blank_null = self.from.is_text() && !self.to.is_text() && !self.is_of_file();
        if is_blank_null { format!("nullif(trim({}), '')", self.name()) } else { self.name() }
    }

    /// The value as text, where its own text wouldn't show how it came: it is or was text, or it doesn't convert.
    pub fn written(&self) -> Option<String> {
        if let Manner::Spelt = self.manner {
            return Some(Name(&spelling_column(self.column)).to_string());
        }
        if self.from.is_text() || self.to.is_text() {
            return Some(format!("CAST({} AS VARCHAR)", self.given()));
        }
        self.fails().map(|fails| format!("CASE WHEN {fails} THEN CAST({} AS VARCHAR) END", self.name()))
    }

    pub fn fails(&self) -> Option<String> {
        self.can_fail().then(|| format!("{} IS NOT NULL AND ({}) IS NULL", self.given(), self.or_null()))
    }

    /// The value, which fails the statement if it doesn't convert. A file's values have been checked by then.
    pub fn or_fail(&self) -> String {
        let (value, can_fail) = self.attempt();
        let to = self.to;
        let is_one_cast = matches!((value.node(), value.children()), (Node::TryCast(_), [only]) if only.is_column());
        let is_plain = |manner: Manner| match (manner, to.kind()) {
            (Manner::File(notation), Kind::Integer { .. } | Kind::Decimal { .. } | Kind::Float | Kind::Date) => {
                *notation == Default::default()
            }
            _ => false,
        };
        match self.manner {
            _ if !can_fail => value.to_string(),
            manner if is_plain(manner) || is_one_cast => Term::column(self.column).cast(to).to_string(),
            _ if self.is_of_file() => value.to_string(),
            _ => {
                let failure = Text(&format!("{} does not fit {to}", self.column)).to_string();
                format!("CASE WHEN {} IS NOT NULL THEN coalesce({value}, error({failure})) END", self.given())
            }
        }
    }

    /// Where [`with_raw`] keeps the value as it came.
    pub fn raw(&self) -> String {
        raw_column(self.column)
    }

    /// Over the rows of [`with_raw`]. `place` is given for a source's value.
    pub fn error(&self, place: Option<&str>) -> String {
        let (raw, to) = (format!("CAST({} AS VARCHAR)", Name(&self.raw())), self.to);
        let (kind, complaint) = match (to.kind(), self.manner) {
            (Kind::Text { length }, Manner::Exact) if self.from.kind() == Kind::Blob => {
                let longer = length.map(|length| format!(" of at most {length} characters"));
                ("'type'", format!("is not UTF-8 text{}", longer.unwrap_or_default()))
            }
            (Kind::Text { length }, _) => {
                ("'length'", format!("is longer than {} characters", length.unwrap_or_default()))
            }
            (Kind::Date | Kind::Timestamp | Kind::TimestampWithZone, Manner::File(_) | Manner::Odd(_)) => {
                ("'type'", format!("is not a {to} (if it is one, set csv.date_format)"))
            }
            (_, Manner::Rounded) if !self.from.is_text() => ("'type'", format!("does not fit {to}")),
            _ => ("'type'", format!("is not exactly a value of type {to}")),
        };
        let reason = format!(
            "{} || left({raw}, 80) || {}",
            Text(&format!("{}: \"", self.column)),
            Text(&format!("\" {complaint}"))
        );
        let name = Text(self.column).to_string();
        let (name, value, seen) = (Some(name.as_str()), Some(raw.as_str()), place.and(Some(raw.as_str())));
        let error = ValueError { kind, name, reason: &reason, place, value, seen, is_absent: false };
        error.when(&format!("{} IS NULL AND {} IS NOT NULL", self.name(), Name(&self.raw())))
    }
}

/// For [`Manner::Odd`].
pub(crate) fn typed_column(column: &str) -> String {
    format!("{HIDDEN} typed {column}")
}

/// For [`Manner::Spelt`].
pub(crate) fn spelling_column(column: &str) -> String {
    format!("{HIDDEN} spelling {column}")
}

pub(crate) fn raw_column(column: &str) -> String {
    format!("{HIDDEN} raw {column}")
}

/// The converted values, and the columns that are `carried`.
pub(crate) fn converted(
    conversions: &[Conversion],
    value: fn(&Conversion) -> String,
    carried: &[String],
    input: &str,
) -> String {
    let items = conversions.iter().map(|conversion| aliased(&value(conversion), conversion.column));
    let items: Vec<String> = items.chain(value_error::named(carried)).collect();
    format!("{}\nFROM {input}", if items.is_empty() { "SELECT NULL".to_owned() } else { select(&items) })
}

/// As a subquery: the converted values, those that can fail also as they came, and the columns that are `carried`.
pub(crate) fn with_raw(conversions: &[Conversion], carried: &[String], input: &str) -> String {
    let values = conversions.iter().map(|conversion| aliased(&conversion.or_null(), conversion.column));
    let raws = conversions.iter().filter(|conversion| conversion.can_fail()).map(|c| aliased(&c.given(), &c.raw()));
    let items: Vec<String> = values
        .chain(raws)
        .chain(value_error::named(carried))
        .chain(["NULL".to_owned()].into_iter().filter(|_| conversions.is_empty()))
        .collect();
    subquery(&format!("{}\nFROM {input}", select(&items)))
}

/// Rows in the target's types, each with the list of its errors or NULL. `input` has an error column for each value
/// that `is_inherited`, and the columns that `row_errors` name, the gravest first.
pub(crate) fn with_errors(
    conversions: &[Conversion],
    is_inherited: bool,
    row_errors: &[(&str, String)],
    carried: &[String],
    input: &str,
) -> String {
    let (mut items, mut errors, mut tests) = (Vec::new(), Vec::new(), Vec::new());
    let mut passed: Vec<String> = row_errors.iter().map(|(column, _)| (*column).to_owned()).collect();
    errors.extend(row_errors.iter().take(1).map(|(_, error)| error.clone()));
    for conversion in conversions {
        let (name, inherited) = (conversion.name(), Name(&value_error::column_for(conversion.column)).to_string());
        let own = conversion.can_fail().then(|| conversion.error(None));
        tests.extend(own.iter().map(|_| format!("({name} IS NULL AND {} IS NOT NULL)", Name(&conversion.raw()))));
        passed.extend(is_inherited.then(|| value_error::column_for(conversion.column)));
        let renamed =
            is_inherited.then(|| value_error::changed(&inherited, &format!("name := {}", Text(conversion.column))));
        errors.extend(value_error::first(renamed.into_iter().chain(own)));
        items.push(if is_inherited {
            format!("CASE WHEN {inherited} IS NULL THEN {name} END AS {name}")
        } else {
            name
        });
    }
    errors.extend(row_errors.iter().skip(1).map(|(_, error)| error.clone()));
    tests.extend(value_error::named(&passed).map(|error| format!("{error} IS NOT NULL")));
    let list = format!("list_filter([\n{}\n], lambda f: f IS NOT NULL)", indented(&joined(errors, ",\n")));
    items.push(aliased(&format!("CASE WHEN {} THEN {list} END", tests.join(" OR ")), ERRORS));
    items.extend(value_error::named(carried));
    format!("{}\nFROM {}", select(&items), with_raw(conversions, &[&passed[..], carried].concat(), input))
}
