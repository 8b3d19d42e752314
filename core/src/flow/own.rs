//! A strategy of the project's own, with its placeholders filled in for one target.

use std::ops::Range;

use super::analyse::Analyser;
use super::query::spelt;
use super::{ResolvedConstraint, Target, Test, dataset_place};
use crate::diagnostic::{Diagnostic, Place};
use crate::expr::{Select, Word};
use crate::project::{
    Interface, Object, OptionKind, OptionValue, OwnStrategy, Project, Role, Strategy, StrategyOption, find, same_name,
};
use crate::query::{Fault, Query, TableName};
use crate::types::DataType;
use crate::words::{did_you_mean, listed};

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
enum Filling {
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
    fn new(name: &str, strategy: &OwnStrategy, fillings: &[(String, Filling)]) -> (Self, Vec<Diagnostic>) {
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

    fn admit(&self, project: &Project) -> Result<Select, Vec<Diagnostic>> {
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
fn unsuited(option: &StrategyOption, name: &str, value: &OptionValue) -> Option<String> {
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

impl Analyser<'_> {
    /// Gives the target its strategy, if that is one of the project's own. `mapped` are the columns of the flow.
    pub(super) fn own_strategy(&mut self, name: &str, interface: &Interface, mapped: &[String]) {
        let (project, place) = (self.project, dataset_place(name, 0).at("load"));
        let (Some(own), Some(target)) = (interface.load.own_strategy(), self.flow.target.clone()) else { return };
        let Some(strategy) = project.strategies.get(own) else {
            let known =
                || Strategy::BUILT_IN.iter().map(|it| it.word()).chain(project.strategies.keys().map(String::as_str));
            let unknown = place.at("strategy").error(format!("there is no strategy `{own}`"));
            let unknown = unknown.hint(format!("use one of {}", listed(known()))).suggest(own, known());
            return self.missing(Object::Strategy(own.to_owned()), unknown);
        };
        self.flow.uses.insert(Object::Strategy(own.to_owned()));
        let names = |test: &dyn Fn(&String) -> bool| {
            Vec::from_iter(target.declared().map(|(name, _)| name.clone()).filter(test))
        };
        let (key, reported) = (target.key_columns(), self.flow.diagnostics.len());
        let is_written = |name: &String| !target.datastore.columns[name].role.is_some_and(Role::is_audit);
        let lists = [key.to_vec(), names(&|name| mapped.contains(name) && !key.contains(name)), names(&is_written)];
        let mut fillings: Vec<_> =
            PLACEHOLDERS.iter().zip(lists).map(|((name, _), it)| ((*name).to_owned(), Filling::Columns(it))).collect();
        let mut values = Vec::new();
        for name in interface.load.options.keys().filter(|name| find(&strategy.options, name).is_none()) {
            let unknown = place.at("options").at(name).error(format!("`{own}` has no option `{name}`"));
            self.report(unknown.suggest(name, strategy.options.keys()));
        }
        for (name, option) in &strategy.options {
            let (place, value) = match (find(&interface.load.options, name), &option.default) {
                (Some((key, value)), _) => (place.at("options").at(key), value),
                (None, Some(value)) => (place.at("strategy"), value),
                (None, None) => {
                    self.report(place.at("strategy").error(format!("`{own}` needs a value for its option `{name}`")));
                    continue;
                }
            };
            self.flow.diagnostics.extend(unsuited(option, name, value).map(|why| place.error(why)));
            let filling = self.filling(&target, (name, option), value, &place);
            if let Filling::Value(Some(text), data_type) = &filling {
                values.push((place, text.clone(), data_type.clone()));
            }
            fillings.push((name.clone(), filling));
        }
        let (text, _) = FilledQuery::new(own, strategy, &fillings);
        let is_sound =
            self.flow.diagnostics.len() == reported && !key.is_empty() && strategy_errors(project, own).is_empty();
        let select =
            is_sound.then(|| text.admit(project).map_err(|errors| self.flow.diagnostics.extend(errors)).ok()).flatten();
        for word in select.iter().flat_map(|it| &it.variables) {
            self.variable(word, &text.place);
        }
        self.flow.varies |= select.as_ref().is_some_and(|it| it.varies);
        self.flow.functions.extend(select.iter().flat_map(|it| it.functions.clone()));

        let (incoming, stored) = (names(&|name| mapped.contains(name)), names(&|_| true));
        let constraints = self.flow.constraints.clone();
        for constraint in self.flow.constraints.iter_mut().filter(|it| it.test == Test::Required) {
            constraint.columns.retain(|column| incoming.contains(column));
        }
        let is_incoming = |it: &ResolvedConstraint| it.columns.iter().all(|column| incoming.contains(column));
        self.flow.constraints.retain(|it| is_incoming(it) && (it.test != Test::Required || !it.columns.is_empty()));
        let own = OwnChanges { name: own.to_owned(), text, select, incoming, stored, values, constraints };
        self.flow.target = Some(Target { own: Some(Box::new(own)), ..target });
    }

    fn filling(
        &mut self,
        target: &Target,
        (name, option): (&str, &StrategyOption),
        value: &OptionValue,
        place: &Place,
    ) -> Filling {
        if let OptionKind::Value(data_type) = &option.kind {
            let text = match value.variable() {
                Some(text) => {
                    let index = self.variable(&Word { name: text[1..].to_owned(), range: 0..text.len() }, place);
                    index.and_then(|index| self.flow.variables[index].value.clone())
                }
                None => value.items().first().cloned(),
            };
            return Filling::Value(text, data_type.clone());
        }
        let (declared, mut columns) = (Vec::from_iter(target.declared().map(|(name, _)| name)), Vec::new());
        for column in value.items() {
            match declared.iter().find(|own| same_name(own, column)) {
                Some(own) => columns.push((*own).clone()),
                None => {
                    let unknown =
                        format!("the option `{name}` names `{column}`, and `{}` has no such column", target.reference);
                    self.report(place.error(unknown).suggest(column, &declared));
                }
            }
        }
        Filling::Columns(columns)
    }
}
