//! Keeps the project's own strategies in step with a rename, and renames them and their options.

use std::sync::Arc;

use super::objects::is_due;
use super::rewrite::{check_faults, rekey, respell};
use crate::expr::{self, word_text};
use crate::flow::{check_option_name, placeholders};
use crate::project::{DatastoreRef, Object, OwnStrategy, Project, find, same_name};
use crate::query::{Kind, Query, Token};
use crate::types::KEYWORDS;

/// The keywords that can also be a column's name without quotes.
const UNRESERVED: &str = "position precision time timestamp";
/// Where a word is SQL's own that is a name anywhere else.
const PHRASES: [&str; 11] = [
    "union by name",
    "all by name",
    "distinct by name",
    "nulls first",
    "nulls last",
    "current row",
    "partition by",
    "rows between",
    "range between",
    "time zone",
    "using key",
];

pub fn rename_strategy(project: &mut Project, old: &str, new: &str) -> Result<(), String> {
    let object = Object::Strategy(old.to_owned());
    check_faults(project, |faulty| *faulty == object, &["strategy", old])?;
    OwnStrategy::check_name(new)?;
    if is_due(project, &object, &Object::Strategy(new.to_owned()), new)? {
        let strategy = project.strategies.remove(old);
        project.strategies.extend(strategy.map(|strategy| (new.to_owned(), strategy)));
        for interface in project.interfaces.values_mut().filter(|it| it.load.own_strategy() == Some(old)) {
            Arc::make_mut(interface).load.own = Some(new.to_owned());
        }
    }
    Ok(())
}

pub(crate) fn rename_option(project: &mut Project, strategy: &str, old: &str, new: &str) -> Result<(), String> {
    check_faults(project, |_| false, &[strategy, old])?;
    let Some(own) = project.strategies.get_mut(strategy).map(Arc::make_mut) else { return Ok(()) };
    check_option_name(new, own.options.keys().map(String::as_str).filter(|name| *name != old))?;
    rekey(&mut own.options, old, new, "an option")?;
    let uses = placeholders(&Query::new(&own.changes)).into_iter().filter(|it| same_name(&it.name.name, old));
    own.changes = expr::replace(&own.changes, uses.map(|it| (it.name.range, new.to_owned())).collect());
    for interface in project.interfaces.values_mut().filter(|it| it.load.own_strategy() == Some(strategy)) {
        rekey(&mut Arc::make_mut(interface).load.options, old, new, "an option")?;
    }
    Ok(())
}

/// An option that was left to its default is set, if that default names the column.
pub(super) fn follow_column(project: &mut Project, target: &DatastoreRef, old: &str, new: &str) -> Result<(), String> {
    let mut used = Vec::new();
    for interface in project.interfaces.values_mut().filter(|it| it.target.as_ref() == Some(target)) {
        let own = interface.load.own_strategy().and_then(|name| project.strategies.get_key_value(name));
        let Some((name, strategy)) = own else { continue };
        used.push(name.clone());
        for (name, option) in strategy.options.iter().filter(|(_, option)| option.kind.names_columns()) {
            let own = find(&interface.load.options, name);
            let Some((key, value)) = own.or(option.default.as_ref().map(|value| (name, value))) else { continue };
            let (key, mut renamed) = (key.clone(), value.clone());
            respell(renamed.items_mut(), old, new);
            if renamed != *value {
                Arc::make_mut(interface).load.options.insert(key, renamed);
            }
        }
    }
    used.iter().try_for_each(|name| rewrite_query(project, (name, target), old, new))
}

/// Both of its tables have the target's columns, so it means the same with one name put for the other throughout.
fn rewrite_query(
    project: &mut Project,
    (name, target): (&str, &DatastoreRef),
    old: &str,
    new: &str,
) -> Result<(), String> {
    let (object, query) = (Object::Strategy(name.to_owned()), Query::new(&project.strategies[name].changes));
    let uses = names_in(&query, old);
    if uses.is_empty() || same_name(old, new) {
        return Ok(());
    }
    project.check_editable(&object)?;
    let mut others = project.interfaces.iter().filter(|(_, it)| it.target.as_ref() != Some(target));
    if let Some((other, _)) = others.find(|(_, it)| it.load.own_strategy() == Some(name)) {
        return Err(format!(
            "the strategy `{name}` names `{old}`, and `{other}` uses it too: give it an option for that column"
        ));
    }
    if !names_in(&query, new).is_empty() {
        return Err(format!("the strategy `{name}` has the name `{new}` already: choose another"));
    }
    let text =
        expr::replace(query.text(), uses.into_iter().map(|token| (token.range.clone(), word_text(new))).collect());
    project.strategies.get_mut(name).into_iter().for_each(|it| Arc::make_mut(it).changes.clone_from(&text));
    Ok(())
}

/// Where the word is no placeholder, keyword, function, type or unit.
fn names_in<'a>(query: &'a Query, name: &str) -> Vec<&'a Token> {
    let (tokens, gaps) = (query.tokens(), placeholders(query));
    let is = |at: Option<usize>, words: &str| at.and_then(|at| tokens.get(at)).is_some_and(|it| it.is_among(words));
    let is_name = |at: &usize| {
        let (token, before, after) = (&tokens[*at], at.checked_sub(1), Some(at + 1));
        let is_keyword = (token.is_among(KEYWORDS) && !token.is_among(UNRESERVED)) || is_in_phrase(tokens, *at);
        let opening = || tokens[..*at].iter().rposition(|it| it.last > *at);
        let is_type = is(before, "::")
            || (is(before, "as") && is(opening().and_then(|at| at.checked_sub(1)), "cast try_cast"))
            || tokens.get(at + 1).is_some_and(|next| next.kind == Kind::Text);
        let is_unit = is(at.checked_sub(2), "interval extract");
        let is_placeholder = gaps.iter().any(|gap| gap.range.contains(&token.range.start));
        !(is(after, "(") || is_keyword || is_type || is_unit || is_placeholder)
    };
    let spelt = (0..tokens.len()).filter(|at| tokens[*at].is_name() && same_name(&tokens[*at].value, name));
    spelt.filter(is_name).map(|at| &tokens[at]).collect()
}

fn is_in_phrase(tokens: &[Token], at: usize) -> bool {
    PHRASES.iter().any(|phrase| {
        let words = Vec::from_iter(phrase.split(' '));
        let around = &tokens[at.saturating_sub(words.len() - 1)..tokens.len().min(at + words.len())];
        around.windows(words.len()).any(|own| own.iter().zip(&words).all(|(token, word)| token.is(word)))
    })
}
