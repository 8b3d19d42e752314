//! Finds spots in a scene: by arrow key, by a box around them, and by wire.

use super::{Card, Dragged, Part, Pin, Rect, Scene, Spot};
use crate::project::same_name;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Up,
    Down,
    Left,
    Right,
    First,
    Last,
}

impl Scene {
    pub fn spot(&self, pin: Pin) -> Option<Spot> {
        let card = self.cards.get(pin.card)?;
        let column = pin.row.and_then(|row| card.rows.get(row)).map(|row| row.name.clone());
        Some(Spot { part: card.part.clone(), column })
    }

    /// Up and down go round a card's rows. Left and right go round the cards, or those that take what is `held`.
    pub fn step(&self, from: Option<&Spot>, way: Way, held: Option<&Dragged>) -> Option<Spot> {
        let from = from.and_then(|spot| self.pin(spot));
        if let Some(Pin { card, row }) = from.filter(|_| !matches!(way, Way::Left | Way::Right)) {
            let last = self.cards[card].rows.len().checked_sub(1);
            let row = match way {
                Way::Up => row.map_or(last, |row| row.checked_sub(1)),
                Way::Down => Some(row.map_or(0, |row| row + 1)).filter(|row| Some(*row) <= last),
                Way::Last => last,
                _ => None,
            };
            return self.spot(Pin { card, row });
        }
        let mut order: Vec<usize> = (0..self.cards.len()).collect();
        order.sort_by_key(|card| self.cards[*card].rect.at.rounded());
        if way == Way::Left {
            order.reverse();
        }
        let passed = order.iter().position(|card| Some(*card) == from.map(|pin| pin.card));
        order.rotate_left(passed.map_or(0, |position| position + 1));
        let entry = |card: usize| self.spot(Pin { card, row: held.and_then(|it| likeliest(&self.cards[card], it)) });
        order.into_iter().filter_map(entry).find(|spot| held.is_none_or(|held| self.accepts(held, spot)))
    }

    /// Whether what is carried is still part of the dataset, in view or not.
    pub fn has(&self, dragged: &Dragged) -> bool {
        let Dragged::Columns(columns) = dragged else {
            return dragged.parts().iter().all(|it| self.card(it).is_some());
        };
        columns.iter().all(|column| {
            let has =
                |card: &Card| card.rows.iter().map(|row| &row.name).chain(&card.hidden).any(|it| *it == column.name);
            self.card(&Part::Source(column.alias.clone())).is_some_and(has)
        })
    }

    /// The boxes and pills that an area touches.
    pub fn within(&self, area: Rect) -> Vec<Spot> {
        self.cards.iter().filter(|card| card.rect.overlaps(area)).map(|card| card.part.clone().into()).collect()
    }

    /// The pin, and all that a wire joins to it.
    pub fn trace(&self, pin: Pin) -> Vec<Pin> {
        let ends = self.wires.iter().flat_map(|wire| [(wire.from, wire.to), (wire.to, wire.from)]);
        ends.filter(|(near, _)| *near == pin).map(|(_, far)| far).chain([pin]).collect()
    }

    /// Whether a plain click here, after one on a column, is a drop. People also click about just to look, so it
    /// only fills gaps: an empty target or column, or a source that has no join yet.
    pub fn invites(&self, dragged: &Dragged, spot: &Spot) -> bool {
        let (Some(pin), Dragged::Columns(columns)) = (self.pin(spot), dragged) else { return false };
        let is_alone = |part: &Part| {
            let mut joined = self.wires.iter().filter(|wire| matches!(self.cards[wire.to.card].part, Part::Join(_)));
            joined.all(|wire| self.cards[wire.from.card].part != *part)
        };
        let card = &self.cards[pin.card];
        self.accepts(dragged, spot)
            && match (&spot.part, pin.row) {
                (Part::Target, None) => card.title.is_empty(),
                (Part::Target, Some(row)) => card.rows[row].mapping.as_ref().is_none_or(String::is_empty),
                _ if card.is_lookup || columns.iter().any(|it| self.is_lookup(&Part::Source(it.alias.clone()))) => {
                    false
                }
                (part, _) => is_alone(part) || columns.iter().any(|it| is_alone(&Part::Source(it.alias.clone()))),
            }
    }
}

/// The row of the held column's name, unless it is mapped. Otherwise a source's first, or the target as a whole.
/// A datastore goes to the first row that has no mapping.
fn likeliest(card: &Card, held: &Dragged) -> Option<usize> {
    if let Dragged::Datastore(_) = held {
        return card.rows.iter().position(|row| row.mapping.is_none());
    }
    let Dragged::Columns(columns) = held else { return None };
    let [column] = &columns[..] else { return None };
    let namesake = card.rows.iter().position(|row| same_name(&row.name, &column.name) && row.mapping.is_none());
    namesake.or((card.part != Part::Target).then_some(0))
}
