//! A [`ResolvedConstraint`] as a condition on a row called `new`. A load, `verify` and the preview all use these.

use crate::compile::Compiled;
use crate::compile::default_rows::{MISSING, NOT_ASSIGNED};
use crate::compile::erasure::waived_condition;
use crate::compile::value_error::values;
use crate::flow::{Parent, ResolvedConstraint, Test};
use crate::sql::{self, Name, Text, indented, joined, names};

/// What a hierarchy's load makes before it checks: each member that hangs from a root, or from a parent that it `lacks`.
pub(crate) const REACHED: &str = "temp.reached";

/// What is said of a value that [`is_no_operator`].
pub(crate) const NO_OPERATOR: &str = "' is not +, -, *, /, %, ~ or ^'";

/// `Never` is what Oracle Planning calls `^`.
pub(crate) fn is_no_operator(value: impl std::fmt::Display) -> String {
    format!("lower(trim({value})) NOT IN ('+', '-', '*', '/', '%', '~', '^', 'never', '')")
}

pub(crate) struct Violation {
    /// True for a row that breaks the constraint.
    pub condition: String,
    /// Says how, from the row's own values.
    pub reason: String,
    /// The list of the columns that break it.
    pub columns: String,
}

/// Compares `new` with `old`, column by column.
pub(crate) fn same_key<S: AsRef<str>>(new: &[S], old: &[S]) -> String {
    joined(
        new.iter().zip(old).map(|(new, old)| format!("old.{} = new.{}", Name(old.as_ref()), Name(new.as_ref()))),
        " AND ",
    )
}

/// The same where NULL equals NULL.
pub(crate) fn same_values(columns: &[String]) -> String {
    joined(columns.iter().map(|column| format!("old.{0} IS NOT DISTINCT FROM new.{0}", Name(column))), " AND ")
}

pub(crate) fn all_given(columns: &[String]) -> String {
    joined(columns.iter().map(|column| format!("{} IS NOT NULL", Name(column))), " AND ")
}

pub(crate) fn text_list<S: AsRef<str>>(texts: impl IntoIterator<Item = S>) -> String {
    format!("[{}]::VARCHAR[]", joined(texts.into_iter().map(|text| Text(text.as_ref()).to_string()), ", "))
}

/// The values of these columns that more than one of the rows has.
pub(crate) fn repeats(columns: &[String], rows: &str) -> String {
    let (names, given) = (names(columns), all_given(columns));
    // Where most values occur once, this takes less than half as long as grouping.
    format!("SELECT {names} FROM {rows}\nWHERE {given}\nQUALIFY row_number() OVER (PARTITION BY {names}) = 2")
}

impl Compiled {
    /// `peers` gives, as a table or subquery with these columns, the rows among which `new` will stand.
    pub(crate) fn violation(&self, constraint: &ResolvedConstraint, peers: &dyn Fn(&[String]) -> String) -> Violation {
        let ResolvedConstraint { columns, test, waivers, .. } = constraint;
        let unless_waived = |condition: String, columns: &[&String]| match waived_condition(waivers, columns) {
            Some(is_waived) => format!("(({condition}) AND NOT {is_waived})"),
            None => condition,
        };
        let shown = || values(columns.iter().map(String::as_str));
        let whole = |condition: String, reason: String| Violation { condition, reason, columns: text_list(columns) };
        let each = |is_bad: &dyn Fn(Name) -> String, complaint: &dyn Fn(&str) -> String| {
            let is_bad = |column: &String| unless_waived(is_bad(Name(column)), &[column]);
            let if_bad = |column: &String, then: String| format!("CASE WHEN {} THEN {then} END", is_bad(column));
            let broken = joined(columns.iter().map(|column| if_bad(column, Text(column).to_string())), ", ");
            Violation {
                condition: format!("({})", joined(columns.iter().map(is_bad), " OR ")),
                reason: format!(
                    "concat_ws('; ', {})",
                    joined(columns.iter().map(|column| if_bad(column, complaint(column))), ", ")
                ),
                columns: format!("list_filter([{broken}], lambda c: c IS NOT NULL)"),
            }
        };
        match test {
            Test::Required => each(&|name| format!("{name} IS NULL"), &|column| {
                Text(&format!("{column} needs a value, and has none")).to_string()
            }),
            Test::Length(max) => each(&|name| format!("length(CAST({name} AS VARCHAR)) > {max}"), &|column| {
                format!("{} || ' is longer than {max} characters'", values([column]))
            }),
            Test::Check(bound) => {
                let failure = Text(&format!("{} fails", bound.text)).to_string();
                let reason = if columns.is_empty() { failure } else { format!("{failure} || ' for ' || {}", shown()) };
                let is_broken = self.conditions.get(&bound.place).map_or("false", String::as_str).to_owned();
                whole(unless_waived(is_broken, &Vec::from_iter(columns)), reason)
            }
            Test::Unique => whole(
                format!(
                    "EXISTS (FROM (\n{}\n) AS old WHERE {})",
                    indented(&repeats(columns, &peers(columns))),
                    same_key(columns, columns)
                ),
                format!("'another row has ' || {}", shown()),
            ),
            Test::NoDefaultKey => each(&|name| format!("{name} IN ({}, {})", NOT_ASSIGNED.0, MISSING.0), &|column| {
                format!("{} || ' is the key of a default row'", values([column]))
            }),
            Test::Operator => {
                each(&|name| is_no_operator(name), &|column| format!("{} || {NO_OPERATOR}", values([column])))
            }
            Test::Rooted => whole(
                format!(
                    "{} IN (SELECT unnest([member, lacks]) FROM {REACHED} WHERE lacks IS NOT NULL)",
                    names(columns)
                ),
                format!("{} || ' is no member, or hangs below one that is none'", shown()),
            ),
            Test::Acyclic => whole(
                format!(
                    "{} AND NOT EXISTS (FROM {REACHED} AS old WHERE old.member = new.{})",
                    all_given(columns),
                    names(columns)
                ),
                format!("'it is in a cycle, or hangs below one, by ' || {}", shown()),
            ),
            Test::Reference { to, parent, key } => {
                let parents = match parent {
                    Parent::Itself => peers(key),
                    Parent::Table(table) => sql::table(table),
                    Parent::Read(read) => self.ctes.name(&self.reads[*read].relation),
                };
                whole(
                    format!(
                        "{} AND NOT EXISTS (FROM {parents} AS old WHERE {})",
                        all_given(columns),
                        same_key(columns, key)
                    ),
                    format!("{} || {}", Text(&format!("{to} has no row for ")), shown()),
                )
            }
        }
    }
}
