//! What is dragged × what it lands on → an edit. It knows nothing of pointers, so clicks and keys can use it too.

use super::scene::{self, CARD_GAP, PILL_GAP, SOURCE_WIDTH};
use super::{Card, Part, Point, Rect, Scene, Spot, placement};
use crate::compile::Compiled;
use crate::design::edit::{DatasetEdit, Edit, InterfaceEdit, Refusal, Site};
use crate::project::{Dataset, Project, same_name, unique_name};

#[derive(Clone, Debug, PartialEq)]
pub enum Dragged {
    /// From the tree: `model.datastore`, or the name of a reusable step.
    Datastore(String),
    /// A box by its header, or a pill.
    Part(Part),
    /// Several of those, which can only be moved. The first is the one that is held.
    Group(Vec<Part>),
    Columns(Vec<DraggedColumn>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct DraggedColumn {
    pub alias: String,
    pub name: String,
}

impl Dragged {
    /// What comes along when `held` is taken up: if it is among the `chosen`, all of those that are of its kind.
    pub fn of(held: &Spot, chosen: &[Spot]) -> Self {
        let chosen = if chosen.contains(held) { chosen } else { std::slice::from_ref(held) };
        let column = |spot: &Spot| match spot.clone() {
            Spot { part: Part::Source(alias), column: Some(name) } => Some(DraggedColumn { alias, name }),
            _ => None,
        };
        if column(held).is_some() {
            return Self::Columns(chosen.iter().filter_map(column).collect());
        }
        let others = chosen.iter().filter(|spot| spot.column.is_none() && spot.part != held.part);
        let mut parts: Vec<_> = [held].into_iter().chain(others).map(|spot| spot.part.clone()).collect();
        parts.retain(|part| !matches!(part, Part::Join(_)));
        if parts.len() > 1 { Self::Group(parts) } else { Self::Part(held.part.clone()) }
    }

    /// What follows the pointer. A join doesn't: it stays between its sources.
    pub fn parts(&self) -> &[Part] {
        match self {
            Self::Part(Part::Join(_)) | Self::Datastore(_) | Self::Columns(_) => &[],
            Self::Part(part) => std::slice::from_ref(part),
            Self::Group(parts) => parts,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Landing {
    /// For a part, this is where its corner comes to stand.
    Canvas(Point),
    On(Spot),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub edit: Edit,
    pub select: Option<Spot>,
    /// Whether the selection needs the user's words next.
    pub opens_editor: bool,
}

/// What a drop is judged against.
#[derive(Clone, Copy)]
pub struct Board<'a> {
    pub project: &'a Project,
    pub site: &'a Site,
    pub scene: &'a Scene,
    /// Knows the types of the columns of reusable steps.
    pub compiled: Option<&'a Compiled>,
}

impl Scene {
    /// Whether landing on this spot means something of its own.
    pub fn accepts(&self, dragged: &Dragged, spot: &Spot) -> bool {
        match (dragged, &spot.part) {
            (Dragged::Datastore(name), Part::Source(_) | Part::Target) if spot.column.is_some() => name.contains('.'),
            (Dragged::Datastore(_), Part::Target) => self.card(&Part::Target).is_some_and(|card| card.title.is_empty()),
            (Dragged::Part(Part::Source(_)) | Dragged::Columns(_), Part::Target) => true,
            (Dragged::Columns(columns), Part::Source(other)) => {
                matches!(&columns[..], [one] if one.alias != *other) && spot.column.is_some()
            }
            _ => false,
        }
    }
}

/// For `model.datastore` or a reusable step.
pub(super) fn free_alias(dataset: &Dataset, name: &str) -> String {
    let wanted = name.split_once('.').map_or(name, |(_, datastore)| datastore);
    unique_name(wanted, |alias| dataset.aliases().any(|other| same_name(other, alias)))
}

pub(super) fn selecting(edits: Vec<Edit>, spot: impl Into<Spot>) -> Outcome {
    Outcome { edit: Edit::Many(edits), select: Some(spot.into()), opens_editor: false }
}

impl Board<'_> {
    /// `None` where the drop means nothing.
    pub fn drop(&self, dragged: &Dragged, landing: &Landing) -> Result<Option<Outcome>, Refusal> {
        let Some(dataset) = self.site.find(self.project) else { return Ok(None) };
        Ok(Some(match (dragged, landing) {
            (_, Landing::On(spot)) if !self.scene.accepts(dragged, spot) => return Ok(None),
            (Dragged::Datastore(name), Landing::Canvas(at)) => self.add_source(dataset, name, *at),
            (Dragged::Datastore(name), Landing::On(spot)) if spot.column.is_some() => self.look_up(name, Some(spot))?,
            (Dragged::Datastore(name), Landing::On(_)) => self.set_target(dataset, name)?,
            (Dragged::Part(_) | Dragged::Group(_), Landing::Canvas(at)) => return Ok(self.shift(dragged.parts(), *at)),
            (Dragged::Part(Part::Source(alias)), Landing::On(_)) => match dataset.input(alias) {
                Some(name) if !self.has_columns() => selecting(self.copy_source(alias, &name)?, Part::Target),
                _ => selecting(vec![self.site.edit(DatasetEdit::MapByName(Some(alias.clone())))], Part::Target),
            },
            (Dragged::Part(_) | Dragged::Group(_), Landing::On(_)) => return Ok(None),
            (Dragged::Columns(columns), Landing::Canvas(at)) => {
                let [column] = &columns[..] else { return Err("a filter starts from one column".to_owned()) };
                let text = format!("{} ", self.text_for(column, None));
                let pill = scene::pill(Part::Filter(dataset.filters.len()), &text);
                let place = self.place(&pill, *at - Point::new(12.0, 13.0));
                let edits = vec![self.site.edit(DatasetEdit::AddFilter(text)), place];
                Outcome { opens_editor: true, ..selecting(edits, pill.part) }
            }
            (Dragged::Columns(columns), Landing::On(spot)) => match (&columns[..], &spot.part, &spot.column) {
                ([own], Part::Source(alias), Some(name)) => {
                    let other = DraggedColumn { alias: alias.clone(), name: name.clone() };
                    self.rematch(dataset, own, &other).unwrap_or_else(|| self.join(dataset, own, &other))
                }
                (_, _, Some(target)) => self.fill(target, columns),
                (_, _, None) => self.append(columns)?,
            },
        }))
    }

    /// A drop on the canvas by someone who has no pointer to say where.
    pub fn drop_anywhere(&self, dragged: &Dragged) -> Result<Option<Outcome>, Refusal> {
        match dragged {
            Dragged::Datastore(name) => Ok(self.site.find(self.project).map(|dataset| {
                let (alias, add) = self.new_source(dataset, name);
                selecting(vec![add], Part::Source(alias))
            })),
            Dragged::Columns(columns) => match &columns[..] {
                [column] => Ok(self.filter(format!("{} ", self.text_for(column, None)))),
                _ => self.drop(dragged, &Landing::Canvas(Point::default())),
            },
            Dragged::Part(_) | Dragged::Group(_) => Ok(None),
        }
    }

    /// A new filter that starts with this text.
    pub fn filter(&self, text: String) -> Option<Outcome> {
        let part = Part::Filter(self.site.find(self.project)?.filters.len());
        Some(Outcome { opens_editor: true, ..selecting(vec![self.site.edit(DatasetEdit::AddFilter(text))], part) })
    }

    fn join(&self, dataset: &Dataset, a: &DraggedColumn, b: &DraggedColumn) -> Outcome {
        let side = |own: &DraggedColumn, other| (own.alias.clone(), self.text_for(own, self.type_of(other).as_ref()));
        let index = dataset.join_between(&a.alias, &b.alias).unwrap_or(dataset.joins.len());
        selecting(vec![self.site.edit(DatasetEdit::Equate([side(a, b), side(b, a)]))], Part::Join(index))
    }

    /// The first part's corner comes to stand at `at`, and the others keep their distance from it.
    fn shift(&self, parts: &[Part], at: Point) -> Option<Outcome> {
        let first = self.scene.card(parts.first()?)?;
        let edit = if parts.len() == 1 {
            self.place(first, at)
        } else {
            let (mut layout, by) = (self.scene.layout(self.site.dataset), at - first.rect.at);
            let cards = parts.iter().filter_map(|part| self.scene.card(part));
            layout.extend(cards.map(|card| (card.part.key(self.site.dataset), (card.rect.at + by).rounded())));
            Edit::Place(self.site.interface.clone(), layout)
        };
        Some(Outcome { edit, select: None, opens_editor: false })
    }

    fn place(&self, card: &Card, at: Point) -> Edit {
        let gap = if card.part.is_pill() { PILL_GAP } else { 2.0 * CARD_GAP };
        let Rect { at, .. } = placement::settle(Rect { at, ..card.rect }, &self.scene.rects(Some(&card.part)), gap);
        let mut layout = self.scene.layout(self.site.dataset);
        layout.insert(card.part.key(self.site.dataset), at.rounded());
        Edit::Place(self.site.interface.clone(), layout)
    }

    fn new_source(&self, dataset: &Dataset, name: &str) -> (String, Edit) {
        let alias = free_alias(dataset, name);
        (alias.clone(), self.site.edit(DatasetEdit::AddSource { alias, source: name.to_owned() }))
    }

    fn add_source(&self, dataset: &Dataset, name: &str, at: Point) -> Outcome {
        let (alias, add) = self.new_source(dataset, name);
        let card = scene::source(self.project, &alias, name);
        // Its neighbours stay far enough to the side for a join to fit between.
        let room = Point::new(80.0, 0.0);
        let wide =
            Rect { at: at - Point::new(SOURCE_WIDTH / 2.0, 17.0) - room, size: card.rect.size + room.scaled(2.0) };
        let wide = placement::settle(wide, &self.scene.rects(Some(&card.part)), 2.0 * CARD_GAP);
        selecting(vec![add, self.place(&card, wide.at + room)], card.part)
    }

    /// A file can't be loaded, so it becomes the source of a new table like it.
    fn set_target(&self, dataset: &Dataset, name: &str) -> Result<Outcome, Refusal> {
        let edits = match name.parse().ok().filter(|reference| self.project.table(reference).is_some()) {
            Some(table) => vec![Edit::Interface(self.site.interface.clone(), InterfaceEdit::SetTarget(Some(table)))],
            None => {
                let (alias, add) = self.new_source(dataset, name);
                [vec![add], self.copy_source(&alias, name)?].concat()
            }
        };
        Ok(selecting(edits, Part::Target))
    }
}
