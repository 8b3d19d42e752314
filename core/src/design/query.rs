//! What the editor of a step's query shows beside it, and offers as it is typed.

use crate::expr::{table_text, word_text};
use crate::flow::{Flow, completed, is_filled};
use crate::project::{Column, Project, QUERY_ALIAS, Source, find, same_name};
use crate::query::{Kind, Query};

/// What completion offers: the text to type, a short note, and a description.
pub type Offer = (String, String, String);

/// The columns of the tables that the query names, its own names, and then all that it may read. `own` is its interface.
pub fn offers(project: &Project, own: &str, query: &Query) -> Vec<Offer> {
    let (mut bare, mut qualified) = (Vec::<Offer>::new(), Vec::new());
    for (table, source) in query.tables().iter().filter_map(|table| Some((table, project.source_named(table)?))) {
        for name in project.source_columns(&source) {
            let declared = match project.source(&source) {
                Some(Source::Datastore(_, datastore)) => datastore.columns.get(name),
                _ => None,
            };
            let (note, about) = declared.map(|it| (it.data_type.label(), it.description.clone())).unwrap_or_default();
            qualified.push((
                format!("{}.{}", word_text(table.qualifier()), word_text(name)),
                note.clone(),
                about.clone(),
            ));
            bare.push((word_text(name), note, about));
        }
    }
    // A name of `WITH` comes before `AS (`, and an alias after `AS`. The last word may be the one that is being typed.
    let named = query.tokens().windows(3).filter_map(|window| match window {
        [name, word, next] if word.is("as") && next.is("(") => Some(name).filter(|it| it.is_name()),
        [word, name, next] if word.is("as") && (next.is_among(", from") || name.kind == Kind::Quoted) => Some(name),
        _ => None,
    });
    let named = named.map(|token| (word_text(&token.value), String::new(), String::new()));
    let target = project.interfaces.get(own).and_then(|it| project.datastores.get(it.target.as_ref()?));
    let wanted = target.into_iter().flat_map(|it| &it.columns);
    let wanted = wanted.map(|(name, it)| (word_text(name), "target".to_owned(), it.description.clone()));
    let datastores = project
        .datastores
        .iter()
        .map(|(name, it)| (table_text(&name.to_string()), "datastore".to_owned(), it.description.clone()));
    let steps = project.interfaces.iter().filter(|(name, it)| it.target.is_none() && *name != own);
    let steps = steps.map(|(name, it)| (table_text(name), "step".to_owned(), it.description.clone()));
    let mut seen = std::collections::HashSet::new();
    let all = bare.into_iter().chain(qualified).chain(wanted).chain(named).chain(datastores).chain(steps);
    all.filter(|(text, ..)| seen.insert(text.clone())).collect()
}

/// What becomes of a column of a query, or where a column of its target gets its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fate {
    /// It goes to the result by its name.
    Passed,
    /// A lookup, filter, mapping or setting takes it.
    Used,
    /// The target has no place for it.
    Spare,
    /// A column of the target that nothing fills.
    Unfilled,
}

/// The query's columns, and then those of the target that nothing fills.
pub fn columns(project: &Project, name: &str, dataset: usize, flow: &Flow) -> Vec<(String, Fate)> {
    let Some(interface) = project.interfaces.get(name) else { return Vec::new() };
    let Some((branch, step)) =
        flow.body.branches.get(dataset).and_then(|it| Some((it, flow.query_of(it.sources.first()?.origin)?)))
    else {
        return Vec::new();
    };
    let is_given = |column: &String| {
        let own = branch.mappings.iter().find(|it| same_name(&it.column, column)).map(|it| &it.value);
        own.is_some_and(|it| {
            it.expression.is_column() && it.uses(QUERY_ALIAS) && same_name(&it.columns[0].column, column)
        })
    };
    let fate = |column: &String| match column {
        _ if step.spare.contains(column) => Fate::Spare,
        _ if is_given(column) => Fate::Passed,
        _ => Fate::Used,
    };
    let whole = completed(project, interface);
    let of_strategy = flow.target.as_ref().and_then(|it| it.own.as_ref()).map(|it| it.feeds()).unwrap_or_default();
    let is_unfilled = |(column, declared): &(&String, &Column)| {
        find(&whole.datasets[dataset].mappings, column).is_none()
            && !flow.body.columns.contains(column)
            && !step.spare.contains(column)
            && !of_strategy.iter().any(|(own, _)| own == column)
            && !is_filled(interface, column, declared)
    };
    let target = interface.target.as_ref().and_then(|target| project.datastores.get(target));
    let unfilled = target.into_iter().flat_map(|it| &it.columns).filter(is_unfilled);
    let own =
        step.row.columns.iter().filter(|_| step.query.faults().is_empty()).map(|column| (column.clone(), fate(column)));
    own.chain(unfilled.map(|(column, _)| (column.clone(), Fate::Unfilled))).collect()
}
