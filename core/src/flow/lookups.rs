//! A dataset's lookups, which follow its joins and never change the number of rows.

use super::analyse::Analyser;
use super::{Bound, Branch, Level};
use crate::diagnostic::Place;
use crate::fix::Control;
use crate::project::{self, Datastore, Object, Role, find};

#[derive(Clone, Debug, PartialEq)]
pub struct Lookup {
    pub alias: String,
    /// An index into the flow's reads.
    pub read: usize,
    /// By column of the datastore.
    pub matches: Vec<(String, Bound)>,
    pub at: Option<Bound>,
    /// The value, and the columns at which a band starts and ends.
    pub range: Option<(Bound, [String; 2])>,
    /// Whether an interface loads the datastore, which must then have happened at least once.
    pub has_loader: bool,
}

impl Lookup {
    pub fn inputs(&self) -> impl Iterator<Item = &Bound> {
        self.matches.iter().map(|(_, value)| value).chain(&self.at).chain(self.range.iter().map(|(value, _)| value))
    }

    /// The columns of the datastore that it matches, or finds a band by.
    pub fn compared(&self) -> impl Iterator<Item = &String> {
        self.matches.iter().map(|(column, _)| column).chain(self.range.iter().flat_map(|(_, ends)| ends))
    }

    /// Whether it finds by time or by band, so that a late version or a changed band changes the right answer.
    pub fn is_ranged(&self) -> bool {
        self.at.is_some() || self.range.is_some()
    }
}

impl Branch {
    /// The lookups that these values use, directly or through a later lookup, each with its position.
    pub fn lookups_behind<'a>(&'a self, values: impl IntoIterator<Item = &'a Bound>) -> Vec<(usize, &'a Lookup)> {
        let (mut values, mut behind) = (Vec::from_iter(values), Vec::new());
        for (position, lookup) in self.lookups.iter().enumerate().rev() {
            if values.iter().flat_map(|value| &value.columns).any(|used| used.alias.as_ref() == Some(&lookup.alias)) {
                values.extend(lookup.inputs());
                behind.push((position, lookup));
            }
        }
        behind
    }
}

impl Analyser<'_> {
    /// `bind` binds an expression over the rows so far. A lookup with errors matches nothing.
    pub(super) fn lookup(
        &mut self,
        place: &Place,
        alias: &str,
        written: &project::Lookup,
        bind: &dyn Fn(&mut Self, Place, &str) -> Option<Bound>,
    ) -> Option<Lookup> {
        let (project, reference) = (self.project, &written.datastore);
        let Some(datastore) = project.datastores.get(reference) else {
            self.missing(Object::Datastore(reference.clone()), project.no_datastore(reference, &place.at("datastore")));
            return None;
        };
        if written.matches.is_empty() && written.range.is_none() {
            self.report(place.error("this lookup matches on nothing yet").hint("give it a `match` or a `range`"));
        }
        if written.at.is_some() && datastore.validity().is_none() {
            self.report(
                place
                    .at("at")
                    .error(format!(
                        "`{reference}` has no valid_from and valid_to, so it has no versions to choose from"
                    ))
                    .naming(&[Control::Role]),
            );
        }
        let column = |analyser: &mut Self, place: &Place, name: &str| {
            let found = find(&datastore.columns, name).map(|(name, _)| name.clone());
            if found.is_none() {
                analyser.report(
                    place
                        .error(format!("`{reference}` has no column `{name}`"))
                        .suggest(name, datastore.columns.keys()),
                );
            }
            found
        };
        let value = |analyser: &mut Self, place: Place, text: &str| {
            let bound = bind(analyser, place, text)?;
            if bound.level() != Level::Row {
                let error = bound.place.error("a lookup can't match on an aggregate or window function");
                analyser.report(error.hint("compute it in a reusable step, and look that column up"));
                return None;
            }
            Some(bound)
        };
        let matches = written.matches.iter().map(|(name, text)| {
            let place = place.at("match").at(name);
            column(self, &place, name).zip(value(self, place, text))
        });
        let matches: Vec<_> = matches.collect();
        let at = written
            .at
            .as_ref()
            .filter(|_| datastore.validity().is_some())
            .map(|text| value(self, place.at("at"), text));
        let range = written.range.as_ref().map(|range| {
            let place = place.at("range");
            let ends = column(self, &place.at("from"), &range.from).zip(column(self, &place.at("to"), &range.to));
            value(self, place.at("value"), &range.value).zip(ends.map(Into::into))
        });
        let is_sound = matches.iter().all(Option::is_some) && !matches!(at, Some(None)) && !matches!(range, Some(None));
        let (matches, at, range) = if is_sound {
            (matches.into_iter().flatten().collect(), at.flatten(), range.flatten())
        } else {
            Default::default()
        };
        let mut lookup = Lookup { alias: alias.to_owned(), read: 0, matches, at, range, has_loader: false };
        lookup.read = self.read_columns(reference, datastore, &needed(&lookup, datastore))?;
        lookup.has_loader = project.interfaces.values().any(|interface| interface.target.as_ref() == Some(reference));
        Some(lookup)
    }
}

/// The columns that finding a row takes, and one that names a band in a message.
fn needed(lookup: &Lookup, datastore: &Datastore) -> Vec<String> {
    let roles = [Role::SurrogateKey, Role::ValidFrom, Role::ValidTo, Role::Current]
        .into_iter()
        .filter_map(|role| datastore.with_role(role));
    let label = datastore.label_column().filter(|_| lookup.range.is_some());
    roles.map(|(name, _)| name).chain(label).chain(lookup.compared()).cloned().collect()
}
