//! What is dragged × what it lands on → an edit. It knows nothing of pointers, so clicks and keys can use it too.

use super::scene::{self, CARD_GAP, PILL_GAP, SOURCE_WIDTH};
use super::{Card, Part, Point, Rect, Scene, Spot, placement};
use crate::edit::{ColumnEdit, DatasetEdit, DatastoreEdit, Edit, InterfaceEdit, NEW_COLUMN, Refusal, Site};
use crate::expr::column_text;
use crate::flow::Node;
use crate::project::{
    Column, Dataset, Datastore, DatastoreRef, Location, Project, Source, find, same_name, unique_name,
};
use crate::sql::{Compiled, DataType};

#[derive(Clone, Debug, PartialEq)]
pub enum Dragged {
    /// From the tree: `model.datastore`, or the name of a reusable step.
    Datastore(String),
    /// A box by its header, or a pill.
    Part(Part),
    Column {
        alias: String,
        column: String,
    },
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
            (Dragged::Datastore(_), Part::Target) => self.card(&Part::Target).is_some_and(|card| card.title.is_empty()),
            (Dragged::Part(Part::Source(_)) | Dragged::Column { .. }, Part::Target) => true,
            (Dragged::Column { alias, .. }, Part::Source(other)) => alias != other && spot.column.is_some(),
            _ => false,
        }
    }
}

fn selecting(edits: Vec<Edit>, spot: impl Into<Spot>) -> Outcome {
    Outcome { edit: Edit::Many(edits), select: Some(spot.into()), opens_editor: false }
}

impl Board<'_> {
    /// `None` where the drop means nothing.
    pub fn drop(&self, dragged: &Dragged, landing: &Landing) -> Result<Option<Outcome>, Refusal> {
        let Some(dataset) = self.site.find(self.project) else { return Ok(None) };
        Ok(Some(match (dragged, landing) {
            (_, Landing::On(spot)) if !self.scene.accepts(dragged, spot) => return Ok(None),
            (Dragged::Datastore(name), Landing::Canvas(at)) => self.add_source(dataset, name, *at),
            (Dragged::Datastore(name), Landing::On(_)) => self.set_target(dataset, name)?,
            (Dragged::Part(part), Landing::Canvas(at)) => {
                let Some(card) = self.scene.card(part) else { return Ok(None) };
                Outcome { edit: self.place(card, *at), select: None, opens_editor: false }
            }
            (Dragged::Part(Part::Source(alias)), Landing::On(_)) => match dataset.sources.get(alias) {
                Some(name) if self.site.result_columns(self.project).is_empty() => {
                    selecting(self.copy_source(alias, name)?, Part::Target)
                }
                _ => selecting(vec![self.site.edit(DatasetEdit::MapByName(Some(alias.clone())))], Part::Target),
            },
            (Dragged::Part(_), Landing::On(_)) => return Ok(None),
            (Dragged::Column { alias, column }, Landing::Canvas(at)) => {
                let text = format!("{} ", column_text(alias, column));
                let pill = scene::pill(Part::Filter(dataset.filters.len()), &text);
                let place = self.place(&pill, *at - Point::new(12.0, 13.0));
                let edits = vec![self.site.edit(DatasetEdit::AddFilter(text)), place];
                Outcome { opens_editor: true, ..selecting(edits, pill.part) }
            }
            (Dragged::Column { alias, column }, Landing::On(spot)) => match (&spot.part, &spot.column) {
                (Part::Source(other), Some(theirs)) => {
                    let equate =
                        DatasetEdit::Equate([(alias.clone(), column.clone()), (other.clone(), theirs.clone())]);
                    let index = dataset.join_between(alias, other).unwrap_or(dataset.joins.len());
                    selecting(vec![self.site.edit(equate)], Part::Join(index))
                }
                (_, Some(target)) => selecting(vec![self.map(target, column_text(alias, column))], spot.clone()),
                (_, None) => {
                    let Some(source) = dataset.sources.get(alias) else { return Ok(None) };
                    let is_waiting = |name: &&str| same_name(name, column) && find(&dataset.mappings, name).is_none();
                    let waiting = self.site.result_columns(self.project).into_iter().find(is_waiting);
                    let name = waiting.map_or_else(|| self.free_column(column), str::to_owned);
                    let mut edits = match waiting {
                        Some(_) => Vec::new(),
                        None => self.add_columns(vec![(name.clone(), self.type_of(source, column)?)])?,
                    };
                    edits.push(self.map(&name, column_text(alias, column)));
                    selecting(edits, Spot::column(Part::Target, &name))
                }
            },
        }))
    }

    /// A column that the user will type the mapping of.
    pub fn blank_column(&self) -> Result<Outcome, Refusal> {
        let name = self.free_column(NEW_COLUMN);
        let mut edits = self.add_columns(vec![(name.clone(), DataType::text())])?;
        edits.push(self.map(&name, String::new()));
        Ok(selecting(edits, Spot::column(Part::Target, &name)))
    }

    /// What the Delete key does. A target column loses its mapping first, and goes itself the next time.
    pub fn remove(&self, spot: &Spot) -> Option<Edit> {
        let whole = |edit| Edit::Interface(self.site.interface.clone(), edit);
        Some(match (&spot.part, &spot.column) {
            (Part::Source(_), Some(_)) => return None,
            (Part::Source(alias), None) => self.site.edit(DatasetEdit::RemoveSource(alias.clone())),
            (Part::Join(index), _) => self.site.edit(DatasetEdit::RemoveJoin(*index)),
            (Part::Filter(index), _) => self.site.edit(DatasetEdit::RemoveFilter(*index)),
            (Part::Target, None) => whole(InterfaceEdit::SetTarget(None)),
            (Part::Target, Some(column)) => match self.site.target(self.project) {
                None => whole(InterfaceEdit::Unmap(column.clone())),
                Some(_) if find(&self.site.find(self.project)?.mappings, column).is_some() => {
                    self.map(column, String::new())
                }
                Some((target, _)) => {
                    Edit::Datastore(target.clone(), DatastoreEdit::Column(column.clone(), ColumnEdit::Remove))
                }
            },
        })
    }

    fn map(&self, column: &str, expression: String) -> Edit {
        self.site.edit(DatasetEdit::Map { column: column.to_owned(), expression })
    }

    fn place(&self, card: &Card, at: Point) -> Edit {
        let gap = if card.part.is_pill() { PILL_GAP } else { 2.0 * CARD_GAP };
        let Rect { at, .. } = placement::settle(Rect { at, ..card.rect }, &self.scene.rects(Some(&card.part)), gap);
        let mut layout = self.scene.layout(self.site.dataset);
        layout.insert(card.part.key(self.site.dataset), [at.x.round() as i32, at.y.round() as i32]);
        Edit::Place(self.site.interface.clone(), layout)
    }

    fn new_source(&self, dataset: &Dataset, name: &str) -> (String, Edit) {
        let wanted = name.split_once('.').map_or(name, |(_, datastore)| datastore);
        let alias = unique_name(wanted, |alias| find(&dataset.sources, alias).is_some());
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

    fn copy_source(&self, alias: &str, source: &str) -> Result<Vec<Edit>, Refusal> {
        let names = self.project.source_columns(source);
        let columns = names.iter().map(|name| Ok(((*name).to_owned(), self.type_of(source, name)?)));
        let mut edits = self.add_columns(columns.collect::<Result<_, Refusal>>()?)?;
        edits.extend(names.iter().map(|name| self.map(name, column_text(alias, name))));
        Ok(edits)
    }

    fn type_of(&self, source: &str, column: &str) -> Result<DataType, Refusal> {
        let found = match self.project.source(source) {
            Some(Source::Datastore(_, datastore)) => datastore.columns.get(column).map(|column| &column.data_type),
            _ => self.compiled.and_then(|c| c.type_at(&Node::Mapping { dataset: 0 }.place(source).at(column))),
        };
        found
            .cloned()
            .ok_or_else(|| format!("the type of `{column}` is not known yet: add a column, and map it to that"))
    }

    fn free_column(&self, wanted: &str) -> String {
        let mut taken = self.site.result_columns(self.project);
        taken.extend(self.site.target(self.project).iter().flat_map(|(_, d)| d.column_names()).map(String::as_str));
        unique_name(wanted, |name| taken.iter().any(|other| same_name(other, name)))
    }

    /// Makes the table if there is none. A reusable step needs only the mappings.
    fn add_columns(&self, columns: Vec<(String, DataType)>) -> Result<Vec<Edit>, Refusal> {
        let mut edits = Vec::new();
        let target = match self.site.target(self.project) {
            Some((target, _)) => target.clone(),
            None if !self.site.result_columns(self.project).is_empty() => return Ok(edits),
            None => {
                let table = self.free_table()?;
                edits.push(Edit::AddDatastore(table.clone(), Datastore::default()));
                edits.push(Edit::Interface(self.site.interface.clone(), InterfaceEdit::SetTarget(Some(table.clone()))));
                table
            }
        };
        let add =
            |(name, data_type)| Edit::Datastore(target.clone(), DatastoreEdit::AddColumn(name, Column::new(data_type)));
        edits.extend(columns.into_iter().map(add));
        Ok(edits)
    }

    fn free_table(&self) -> Result<DatastoreRef, Refusal> {
        let schemas = self.project.models.iter().filter(|(_, model)| matches!(model.location, Location::Schema(_)));
        let (model, _) =
            schemas.min_by_key(|(name, _)| *name != "dw").ok_or("add a warehouse model for the new table first")?;
        let is_taken = |name: &str| {
            self.project.datastores_of(model).any(|(r, d)| same_name(&r.name, name) || same_name(d.resource(r), name))
        };
        Ok(DatastoreRef::new(model, unique_name(&self.site.interface, is_taken)))
    }
}
