//! A strategy of the project's own, with its placeholders filled in for one target.

use std::ops::Range;

use super::ResolvedConstraint;
use super::query::spelt;
use crate::diagnostic::{Diagnostic, Place};
use crate::expr::{Select, Word};
use crate::project::{Object, OptionKind, OptionValue, OwnStrategy, Project, StrategyOption, same_name};
use crate::query::{Fault, Query, TableName};
use crate::types::DataType;
use crate::words::did_you_mean;

/// The column of the query that says what to do with a row.
pub const OPERATION: &str = "_op";
pub const INCOMING: &str = "incoming";
pub const STORED: &str = "stored";
/// The placeholders that every strategy has, and what each lists.
pub const PLACEHOLDERS: [(&str, &str); 3] = [
    ("key", "the columns of the target's key"),
    ("mapped", "its other mapped columns"),
    ("columns", "all of its columns that a query can write"),
];

#[derive(Clone, Debug, PartialEq)]
pub struct OwnChanges {
    pub name: String,
    pub text: FilledQuery,
    /// `None` if the query or an option has an error.
    pub select: Option<Select>,
    /// The columns of the two tables.
    pub incoming: Vec<String>,
    pub stored: Vec<String>,
    /// The value of each option that has a type, for DuckDB to check.
    pub values: Vec<(Place, String, DataType)>,
    /// What the rows that it writes must satisfy. The flow's own have only the columns of `incoming`.
    pub constraints: Vec<ResolvedConstraint>,
}

/// `{{name}}` or `{{alias.name}}`.
pub struct Placeholder {
    pub range: Range<usize>,
    alias: Option<Range<usize>>,
    pub name: Word,
}

/// None is found in a comment or a text.
pub fn placeholders(query: &Query) -> Vec<Placeholder> {
    let tokens = query.tokens();
    let starting_at = |at: usize| {
        let (alias, name) = match tokens.get(at..=tokens[at].last)? {
            [outer, inner, ..] if !outer.is("{") || !inner.is("{") => return None,
            [_, _, name, _, _] => (None, name),
            [_, _, alias, dot, name, _, _] if alias.is_name() && dot.is(".") => (Some(alias.range.clone()), name),
            _ => return None,
        };
        let word = Word { name: name.value.clone(), range: name.range.clone() };
        let range = tokens[at].range.start..tokens[tokens[at].last].range.end;
        name.is_name().then_some(Placeholder { range, alias, name: word })
    };
    (0..tokens.len()).filter_map(starting_at).collect()
}

/// What a placeholder stands for.
pub(super) enum Filling {
    Columns(Vec<String>),
    Value(Option<String>, DataType),
}

impl Filling {
    /// As a user would write it, since it is then read like the rest. An empty list is NULL, so `row(…)` still compares.
    fn text(&self, alias: Option<&str>) -> String {
        let start = alias.map(|alias| format!("{alias}.")).unwrap_or_default();
        match self {
            Self::Columns(names) if names.is_empty() => "NULL".to_owned(),
            Self::Columns(names) => {
                Vec::from_iter(names.iter().map(|name| format!("{start}\"{}\"", name.replace('"', "\"\"")))).join(", ")
            }
            Self::Value(None, data_type) => format!("CAST(NULL AS {})", data_type.stored()),
            Self::Value(Some(text), data_type) => {
                format!("CAST('{}' AS {})", text.replace('\'', "''"), data_type.stored())
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct FilledQuery {
    pub place: Place,
    written: Query,
    pub query: Query,
    /// The bytes of each placeholder: in `query`, and in `written`.
    gaps: Vec<[Range<usize>; 2]>,
}

impl FilledQuery {
    pub(super) fn new(name: &str, strategy: &OwnStrategy, fillings: &[(String, Filling)]) -> (Self, Vec<Diagnostic>) {
        let (place, written) =
            (Place::new(Object::Strategy(name.to_owned()).file()).at("changes"), Query::new(&strategy.changes));
        let (mut text, mut done, mut gaps, mut errors) = (String::new(), 0, Vec::new(), Vec::new());
        for Placeholder { range, alias, name } in placeholders(&written) {
            let filling = fillings.iter().find(|(own, _)| same_name(own, &name.name)).map(|(_, filling)| filling);
            let fault = match filling {
                None => {
                    let near = did_you_mean(&name.name, fillings.iter().map(|(own, _)| own));
                    Some(format!("there is no placeholder or option `{}`{near}", name.name))
                }
                Some(Filling::Value(..)) if alias.is_some() => {
                    Some(format!("`{}` is a value, so it takes no alias", name.name))
                }
                Some(_) => None,
            };
            errors.extend(fault.map(|fault| written.error(&place, Fault::new(fault, name.range))));
            text += &strategy.changes[done..range.start];
            let start = text.len();
            text += &format!(
                " {} ",
                filling.map_or("NULL".to_owned(), |it| it.text(alias.map(|it| &strategy.changes[it])))
            );
            done = range.end;
            gaps.push([start..text.len(), range]);
            // The query is refused for its length.
            if text.len() > crate::query::MAX_BYTES {
                break;
            }
        }
        text += &strategy.changes[done..];
        (Self { place, written, query: Query::new(text), gaps }, errors)
    }

    /// An error about the bytes of `query`, as one about what the user wrote.
    pub fn as_written(&self, error: Diagnostic) -> Diagnostic {
        let moved = |offset: usize, is_end: bool| {
            let is_before = |[filled, _]: &&[Range<usize>; 2]| filled.start + usize::from(is_end) <= offset;
            match self.gaps.iter().take_while(is_before).last() {
                Some([filled, written]) if offset >= filled.end => written.end + offset - filled.end,
                Some([_, written]) if is_end => written.end,
                Some([_, written]) => written.start,
                None => offset,
            }
        };
        let range =
            error.range.clone().map_or(0..0, |range| moved(range.start, false)..moved(range.end, !range.is_empty()));
        let Diagnostic { range, lead, .. } = self.written.error(&self.place, Fault::new("", range));
        // A fix would be for the filled text.
        Diagnostic { range, lead, fix: None, ..error }
    }

    pub(super) fn admit(&self, project: &Project) -> Result<Select, Vec<Diagnostic>> {
        let select = Select::admit(&self.query, &project.settings.functions);
        let is_other = |table: &&TableName| !matches!(&table.parts[..], [name] if [INCOMING, STORED].iter().any(|it| same_name(it, name)));
        let others = self.query.tables().iter().filter(is_other).map(|table| {
            Fault::new(
                format!("a strategy reads only {INCOMING} and {STORED}, so it can't read `{table}`"),
                table.range.clone(),
            )
        });
        let variables =
            self.query.tokens().iter().filter(|token| token.kind == crate::query::Kind::Variable).map(|token| {
                let message = "a strategy names no variable: give it an option, which an interface can set to one";
                Fault::new(message, token.range.clone())
            });
        // DuckDB finds the values with statements of its own, which can't run inside the step's transaction.
        let pivots = self.query.syntax().open_pivots.iter().filter_map(|at| self.query.tokens().get(*at));
        let pivots =
            pivots.map(|token| Fault::new("a strategy's PIVOT must list its values with IN", token.range.clone()));
        let faults: Vec<Fault> =
            select.as_ref().err().into_iter().flatten().cloned().chain(others).chain(variables).chain(pivots).collect();
        let errors =
            || faults.iter().map(|fault| self.as_written(self.query.error(&self.place, fault.clone()))).collect();
        select.ok().filter(|_| faults.is_empty()).ok_or_else(errors)
    }
}

/// Why this can't be the value of the option.
pub(super) fn unsuited(option: &StrategyOption, name: &str, value: &OptionValue) -> Option<String> {
    let is_list = matches!(value, OptionValue::List(_));
    match option.kind {
        OptionKind::Column if is_list => Some(format!("the option `{name}` takes one column")),
        OptionKind::Value(_) if is_list => Some(format!("the option `{name}` takes one value")),
        _ => None,
    }
}

/// What is wrong with a strategy, whichever table it loads.
pub fn strategy_errors(project: &Project, name: &str) -> Vec<Diagnostic> {
    let (Some(strategy), file) = (project.strategies.get(name), Place::new(Object::Strategy(name.to_owned()).file()))
    else {
        return Vec::new();
    };
    let mut errors = Vec::from_iter(OwnStrategy::check_name(name).err().map(|why| file.error(why)));
    let any_column = || Filling::Columns(vec!["column".to_owned()]);
    let mut fillings = Vec::from_iter(PLACEHOLDERS.map(|(name, _)| (name.to_owned(), any_column())));
    for (name, option) in &strategy.options {
        let place = file.at("options").at(name);
        errors.extend(
            check_option_name(name, fillings.iter().map(|(own, _)| own.as_str())).err().map(|why| place.error(why)),
        );
        errors.extend(
            option.default.as_ref().and_then(|value| unsuited(option, name, value)).map(|why| place.error(why)),
        );
        if option.default.as_ref().is_some_and(|value| value.variable().is_some()) {
            errors.push(place.error("a default can't be a variable: set that where the strategy is used"));
        }
        fillings.push(match &option.kind {
            OptionKind::Value(data_type) => (name.clone(), Filling::Value(None, data_type.clone())),
            OptionKind::Column | OptionKind::Columns => (name.clone(), any_column()),
        });
    }
    let (filled, unknown) = FilledQuery::new(name, strategy, &fillings);
    errors.extend(unknown.into_iter().chain(filled.admit(project).err().into_iter().flatten()));
    errors
}

pub fn check_option_name<'a>(name: &str, others: impl Iterator<Item = &'a str>) -> Result<(), String> {
    if !name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        || name.contains(|c: char| !c.is_alphanumeric() && c != '_')
    {
        return Err("an option's name has only letters, digits and _, and starts with no digit".to_owned());
    }
    match others.chain(PLACEHOLDERS.map(|(own, _)| own)).any(|own| same_name(own, name)) {
        true => Err(format!("there is already a placeholder or option `{name}`")),
        false => Ok(()),
    }
}

impl OwnChanges {
    /// Without comments, spacing, or the strategy's name.
    pub(crate) fn logic(&self) -> String {
        self.select.iter().map(|select| spelt(select, &|_, _| None)).collect()
    }

    pub fn is_incoming(table: &TableName) -> bool {
        table.parts.iter().all(|name| same_name(name, INCOMING))
    }

    /// Each column of the target that the query may write, with those of the target whose values show in it.
    pub fn feeds(&self) -> Vec<(&String, Vec<&String>)> {
        let query = &self.text.query;
        let of_table = |table: &TableName| if Self::is_incoming(table) { &self.incoming } else { &self.stored };
        let tables: Vec<&Vec<String>> = query.tables().iter().map(of_table).collect();
        let names: Vec<_> = tables.iter().map(|names| Some(names.iter().map(String::as_str).collect())).collect();
        let rows = query.outline(&names).rows;
        let shown = |column: &String| {
            Some(rows.value_of(column)?.shown().filter_map(|(table, at)| tables.get(table)?.get(at)).collect())
        };
        self.stored.iter().filter_map(|column| Some((column, shown(column)?))).collect()
    }
}
