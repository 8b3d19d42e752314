//! A long box shows only some of its columns, so that a flow fits on one screen at a size that can be read.

use std::collections::HashSet;

use super::{Card, Part, Spot, lookups};
use crate::design::edit::columns_used;
use crate::flow::Scope;
use crate::project::{Dataset, Lookup, Project, Role, fold};

/// A lookup with no more columns than this always shows them all.
const SHORT_LOOKUP: usize = 8;
/// So does any other box, and a longer one has a search.
const SHORT: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    Open,
    /// With this many columns left out.
    Closed(usize),
}

/// Which columns of a long box the user wants to see.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shown {
    /// A source's unused ones too.
    pub is_open: bool,
    /// Only those that have no wire yet.
    pub is_only_unused: bool,
    /// Only those with each of these words in their name.
    pub search: String,
}

/// Decides the rows of each card of a dataset.
pub(super) struct Folder<'a> {
    /// Aliases and columns, in lower case.
    used: HashSet<(String, String)>,
    shown: &'a dyn Fn(&Part) -> Shown,
    /// It stays when it gets its wire, since its editor may be open.
    selected: Option<&'a Spot>,
}

impl<'a> Folder<'a> {
    pub fn new(
        project: &Project,
        dataset: &Dataset,
        shown: &'a dyn Fn(&Part) -> Shown,
        selected: Option<&'a Spot>,
    ) -> Self {
        let scope = Scope::of_dataset(project, dataset);
        let texts = dataset.lookups.values().flat_map(Lookup::texts).map(|(_, text)| text);
        let texts = texts.chain(&dataset.filters).chain(dataset.mappings.values());
        let texts = texts.chain(dataset.joins.iter().map(|join| &join.condition));
        let used = texts.flat_map(|text| columns_used(&scope, text));
        let mut used: HashSet<_> = used.filter_map(|it| Some((fold(&it.alias?), fold(&it.column)))).collect();
        for (alias, lookup) in &dataset.lookups {
            let surrogate = project.datastores.get(&lookup.datastore).and_then(|it| it.with_role(Role::SurrogateKey));
            let terms = lookups::terms(project, lookup).into_iter().map(|(column, _)| column);
            let own = terms.chain(lookup.compared().chain(surrogate.map(|(name, _)| name)).map(String::as_str));
            used.extend(own.map(|column| (fold(alias), fold(column))));
        }
        Self { used, shown, selected }
    }

    /// The card as it is shown, and its height before it was searched. Others are placed by that, so that they stay put.
    pub fn folded(&self, mut card: Card) -> (Card, f64) {
        let all = card.rows.len();
        if all <= if card.is_lookup { SHORT_LOOKUP } else { SHORT } {
            let height = card.rect.size.y;
            return (card, height);
        }
        let (Shown { is_open, is_only_unused, search }, is_target) =
            ((self.shown)(&card.part), card.part == Part::Target);
        let alias = fold(&card.title);
        let is_used = |row: &super::Row| match is_target {
            true => row.is_filled || row.mapping.as_ref().is_some_and(|text| !text.is_empty()),
            false => self.used.contains(&(alias.clone(), fold(&row.name))),
        };
        let unused = card.rows.iter().filter(|row| !is_used(row) && !row.is_key).count();
        // With one, the row that unfolds it would take as much room. With none in use, there would be nothing to drag.
        let can_fold = !is_target && unused > 1 && card.rows.iter().any(is_used);
        let is_closed = can_fold && !is_open;
        card.fold = can_fold.then_some(if is_closed { Fold::Closed(unused) } else { Fold::Open });
        card.has_search = all > SHORT;
        let last_row = usize::from(is_target || can_fold);
        let height = card.height(all - if is_closed { unused } else { 0 } + last_row);

        let words = fold(&search);
        let is_narrowed = card.has_search && (is_only_unused || !words.trim().is_empty());
        let is_selected = |row: &super::Row| {
            self.selected.is_some_and(|spot| spot.part == card.part && spot.column.as_ref() == Some(&row.name))
        };
        let is_shown = |row: &super::Row| match is_narrowed {
            true => {
                words.split_whitespace().all(|word| fold(&row.name).contains(word))
                    && (!is_only_unused || !is_used(row) || is_selected(row))
            }
            false => !is_closed || row.is_key || is_used(row) || is_selected(row),
        };
        let (rows, hidden): (Vec<_>, Vec<_>) = std::mem::take(&mut card.rows).into_iter().partition(is_shown);
        (card.rows, card.hidden) = (rows, hidden.into_iter().map(|row| row.name).collect());
        match &mut card.fold {
            Some(_) if is_narrowed => card.fold = None,
            Some(Fold::Closed(hidden)) => *hidden = card.hidden.len(),
            _ => {}
        }
        card.rect.size.y = card.height(card.rows.len() + usize::from(is_target || card.fold.is_some()));
        (card, height)
    }
}
