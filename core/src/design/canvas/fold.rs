//! A long lookup shows only the columns that are in use, so that a fact and its dimensions fit on one screen.

use super::{Card, lookups};
use crate::design::edit::{Site, columns_used};
use crate::flow::Scope;
use crate::project::{Lookup, Project, Role, same_name};

/// A lookup with no more columns than this always shows them all.
const SHORT: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    Open,
    /// With this many columns left out.
    Closed(usize),
}

pub(super) fn folded(project: &Project, site: &Site, lookup: &Lookup, mut card: Card, is_open: bool) -> Card {
    let all = card.rows.len();
    let Some(dataset) = site.find(project).filter(|_| all > SHORT) else { return card };
    let scope = Scope::of_dataset(project, dataset);
    let texts = dataset.lookups.values().flat_map(Lookup::texts).map(|(_, text)| text);
    let texts = texts.chain(&dataset.filters).chain(dataset.mappings.values());
    let used = texts.flat_map(|text| columns_used(&scope, text)).filter(|it| it.alias.as_ref() == Some(&card.title));
    let mut needed: Vec<String> = used.map(|it| it.column).chain(lookup.compared().cloned()).collect();
    needed.extend(lookups::terms(project, lookup).into_iter().map(|(column, _)| column.to_owned()));
    let surrogate = project.datastores.get(&lookup.datastore).and_then(|it| it.with_role(Role::SurrogateKey));
    needed.extend(surrogate.map(|(name, _)| name.clone()));

    let mut rows = card.rows.clone();
    rows.retain(|row| row.is_key || needed.iter().any(|name| same_name(name, &row.name)));
    match all - rows.len() {
        // The row that unfolds it would take as much room.
        0 | 1 => return card,
        _ if is_open => card.fold = Some(Fold::Open),
        hidden => (card.rows, card.fold) = (rows, Some(Fold::Closed(hidden))),
    }
    card.rect.size.y = card.height(card.rows.len() + 1);
    card
}
