//! Drops that make a lookup, or change what one matches.

use super::drop::{free_alias, selecting};
use super::placement::{self, LOOKUP_GAP};
use super::scene::LOOKUP_WIDTH;
use super::{Board, Card, DraggedColumn, Outcome, Part, Point, Rect, Scene, Spot};
use crate::design::edit::{DatasetEdit, Edit, Refusal, columns_used};
use crate::design::propose::{self, Clue};
use crate::expr::column_text;
use crate::flow::Scope;
use crate::project::{Dataset, Datastore, DatastoreRef, Lookup, Project, Role, find, same_name};

const LOOKUP_TOP: f64 = 180.0;

/// Each expression, with the datastore's column at which its wires end.
pub(super) fn terms<'a>(project: &'a Project, lookup: &'a Lookup) -> Vec<(&'a str, &'a String)> {
    let since = project.datastores.get(&lookup.datastore).and_then(|it| it.validity()).map_or("", |(from, _)| from);
    let matches = lookup.matches.iter().map(|(column, text)| (column.as_str(), text));
    let range = lookup.range.iter().map(|range| (range.from.as_str(), &range.value));
    matches.chain(range).chain(lookup.at.iter().map(|text| (since, text))).collect()
}

impl Scene {
    /// All but the tails of long lookups, whose keys and counts are at the top.
    pub fn outline(&self) -> Rect {
        let cut = |card: &Card| match card.rect.size {
            size if card.is_lookup => Rect { size: Point::new(size.x, size.y.min(LOOKUP_TOP)), ..card.rect },
            _ => card.rect,
        };
        self.cards.iter().map(cut).reduce(Rect::union).unwrap_or_default()
    }
}

impl Board<'_> {
    /// Looks a datastore up by a column of a source, or for a column of the target. Without either, names decide.
    pub fn look_up(&self, name: &str, on: Option<&Spot>) -> Result<Outcome, Refusal> {
        let dataset =
            self.site.find(self.project).filter(|dataset| !dataset.sources.is_empty() || dataset.sql.is_some());
        let dataset = dataset.ok_or("add the source whose rows look it up first")?;
        let found = name.parse().ok().and_then(|it: DatastoreRef| self.project.datastores.get_key_value(&it));
        let (reference, datastore) = found.ok_or_else(|| format!("there is no datastore `{name}`"))?;
        let clue = match on.and_then(|spot| Some((&spot.part, spot.column.as_ref()?))) {
            Some((Part::Source(alias), column)) => Clue::Value(alias, column),
            Some((_, column)) => Clue::Fills(column),
            None => Clue::None,
        };
        let (alias, lookup) = (free_alias(dataset, name), propose::lookup(self.project, dataset, reference, clue));
        let filled = match clue {
            Clue::Fills(column) => Some(column),
            _ => self.key_column(dataset, &lookup),
        };
        let mapping =
            filled.and_then(|column| Some(self.map(column, column_text(&alias, self.given(datastore, column)?))));
        let is_open = lookup.texts().any(|(_, text)| text.is_empty()) || lookup.compared().next().is_none();
        let add = self.site.edit(DatasetEdit::AddLookup(alias.clone(), lookup));
        let edits = [add].into_iter().chain(mapping).chain(self.make_room()).collect();
        Ok(Outcome { opens_editor: is_open, ..selecting(edits, Part::Source(alias)) })
    }

    pub fn make_lookup(&self, alias: &str) -> Outcome {
        selecting(vec![self.site.edit(DatasetEdit::MakeLookup(alias.to_owned()))], Part::Source(alias.to_owned()))
    }

    fn key_column(&self, dataset: &Dataset, lookup: &Lookup) -> Option<&str> {
        let (scope, (_, target)) = (Scope::of_dataset(self.project, dataset), self.site.target(self.project)?);
        let value = terms(self.project, lookup).first().and_then(|(_, text)| columns_used(&scope, text).pop());
        propose::key_column(self.project, dataset, target, &lookup.datastore, value.as_ref().map(|it| &*it.column))
    }

    /// The datastore's column that a column of the target most likely wants.
    fn given<'a>(&self, datastore: &'a Datastore, column: &str) -> Option<&'a str> {
        let wanted = self.target_type(column);
        let key = datastore.with_role(Role::SurrogateKey).filter(|_| wanted.is_none_or(|it| it.is_number()));
        let namesake = find(&datastore.columns, column);
        let is_plain = |name: &str| !datastore.load_key().contains(&name);
        let alike = datastore.columns.iter().filter(|(_, own)| {
            wanted.is_none_or(|it| it.kind() == own.data_type.kind() || (it.is_text() && own.data_type.is_text()))
        });
        // A fact's `customer_id` wants the surrogate key, though the natural key has its name.
        let found = namesake.filter(|(name, _)| is_plain(name)).or(key).or(namesake);
        found.or_else(|| alike.min_by_key(|(name, _)| !is_plain(name))).map(|(name, _)| name.as_str())
    }

    /// Moves a target that was put by hand where lookups go. One that wasn't makes way by itself.
    fn make_room(&self) -> Option<Edit> {
        let key = Part::Target.key(self.site.dataset);
        self.project.layouts.get(&self.site.interface)?.get(&key)?;
        let sources = self.scene.cards.iter().filter(|card| matches!(card.part, Part::Source(_)) && !card.is_lookup);
        let left = placement::lookups(&sources.map(|card| card.rect).collect::<Vec<_>>(), 0.0).x;
        let (at, free) = (self.scene.card(&Part::Target)?.rect.at, left + LOOKUP_WIDTH + LOOKUP_GAP);
        let moved = [(key, Point::new(free, at.y).rounded())];
        (left - LOOKUP_GAP..free).contains(&at.x).then(|| Edit::Place(self.site.interface.clone(), moved.into()))
    }

    /// `None` unless one of the columns is a lookup's. Of two, the later lookup is the one that can see the other.
    pub(super) fn rematch(&self, dataset: &Dataset, a: &DraggedColumn, b: &DraggedColumn) -> Option<Outcome> {
        let position = |column: &DraggedColumn| dataset.lookups.get_index_of(&column.alias);
        let (value, own) = if position(a) > position(b) { (b, a) } else { (a, b) };
        let mut lookup = dataset.lookups.get(&own.alias)?.clone();
        let versions = self.project.datastores.get(&lookup.datastore).and_then(|it| it.validity());
        let is_end = |from: &str, to: &str| same_name(from, &own.name) || same_name(to, &own.name);
        let text = self.text_for(value, self.type_of(own).as_ref());
        match &mut lookup.range {
            Some(range) if is_end(&range.from, &range.to) => range.value = text,
            _ if versions.is_some_and(|(from, to)| is_end(from, to)) => lookup.at = Some(self.text_for(value, None)),
            _ => {
                let column = find(&lookup.matches, &own.name).map_or(&own.name, |(written, _)| written).clone();
                lookup.matches.insert(column, text);
            }
        }
        let edit = self.site.edit(DatasetEdit::SetLookup(own.alias.clone(), lookup));
        Some(selecting(vec![edit], Part::Source(own.alias.clone())))
    }
}
