//! Drops that fill the target's columns, or make new ones.

use super::drop::selecting;
use super::{Board, DraggedColumn, Outcome, Part, Spot};
use crate::design::edit::{DatasetEdit, DatastoreEdit, Edit, InterfaceEdit, NEW_COLUMN, Refusal};
use crate::design::propose::fitted;
use crate::expr::column_text;
use crate::flow::Node;
use crate::project::{Column, Datastore, DatastoreRef, Location, Source, find, same_name, unique_name};
use crate::types::DataType;

/// A column to be made. A reusable step's needs no type.
pub(super) struct NewColumn {
    pub name: String,
    pub data_type: Option<DataType>,
    pub mapping: String,
}

impl Board<'_> {
    /// A column that the user will type the mapping of.
    pub fn blank_column(&self) -> Result<Outcome, Refusal> {
        let name = unique_name(NEW_COLUMN, |name| self.is_taken(name));
        let column = NewColumn { name: name.clone(), data_type: Some(DataType::text()), mapping: String::new() };
        Ok(selecting(self.add_columns(vec![column])?, Spot::column(Part::Target, &name)))
    }

    pub(super) fn map(&self, column: &str, expression: String) -> Edit {
        self.site.edit(DatasetEdit::Map { column: column.to_owned(), expression })
    }

    /// How several columns make one value is for the user to say, so that opens the editor.
    pub(super) fn fill(&self, target: &str, columns: &[DraggedColumn]) -> Outcome {
        let wanted = self.target_type(target);
        let texts: Vec<_> = columns.iter().map(|column| self.text_for(column, wanted)).collect();
        let is_several = texts.len() > 1;
        let text = match texts.join(", ") {
            list if is_several && wanted.is_some_and(DataType::is_text) => format!("concat_ws(' ', {list})"),
            list => list,
        };
        Outcome {
            opens_editor: is_several,
            ..selecting(vec![self.map(target, text)], Spot::column(Part::Target, target))
        }
    }

    /// Each goes to the empty column of its name, or else to a new one.
    pub(super) fn append(&self, columns: &[DraggedColumn]) -> Result<Outcome, Refusal> {
        let (mut edits, mut new, mut used) = (Vec::new(), Vec::new(), Vec::<String>::new());
        for column in columns {
            let is_used = |name: &str| used.iter().any(|other| same_name(other, name));
            let name = match self.waiting(&column.name).filter(|name| !is_used(name)) {
                Some(name) => {
                    edits.push(self.map(name, self.text_for(column, self.target_type(name))));
                    name.to_owned()
                }
                None => {
                    let name = unique_name(&column.name, |name| self.is_taken(name) || is_used(name));
                    let (data_type, mapping) = (self.type_of(column), self.text_for(column, None));
                    new.push(NewColumn { name: name.clone(), data_type, mapping });
                    name
                }
            };
            used.push(name);
        }
        edits.extend(self.add_columns(new)?);
        Ok(selecting(edits, Spot { part: Part::Target, column: used.pop() }))
    }

    pub(super) fn copy_source(&self, alias: &str, source: &str) -> Result<Vec<Edit>, Refusal> {
        let column = |name: &str| NewColumn {
            name: name.to_owned(),
            data_type: self.type_in(source, name),
            mapping: column_text(alias, name),
        };
        self.add_columns(self.project.source_columns(source).into_iter().map(column).collect())
    }

    /// The result's column of this name, if this dataset leaves it empty.
    pub(super) fn waiting(&self, name: &str) -> Option<&str> {
        let mapping = find(&self.site.find(self.project)?.mappings, name);
        let known = self.site.result_columns(self.project).into_iter().find(|known| same_name(known, name));
        known.filter(|_| mapping.is_none_or(|(_, text)| text.is_empty()))
    }

    pub(super) fn has_columns(&self) -> bool {
        !self.site.result_columns(self.project).is_empty() && !self.is_blank_step()
    }

    /// A step is one by having a column, so a new step has a blank one, which gives way to the first real one.
    fn is_blank_step(&self) -> bool {
        self.project.source_columns(&self.site.interface) == [NEW_COLUMN]
            && self.site.dataset == 0
            && self.waiting(NEW_COLUMN).is_some()
    }

    pub(super) fn text_for(&self, column: &DraggedColumn, wanted: Option<&DataType>) -> String {
        fitted(column_text(&column.alias, &column.name), self.type_of(column).as_ref(), wanted)
    }

    pub(super) fn target_type(&self, name: &str) -> Option<&DataType> {
        Some(&find(&self.site.target(self.project)?.1.columns, name)?.1.data_type)
    }

    pub(super) fn type_of(&self, column: &DraggedColumn) -> Option<DataType> {
        self.type_in(&self.site.find(self.project)?.input(&column.alias)?, &column.name)
    }

    pub(super) fn type_in(&self, source: &str, column: &str) -> Option<DataType> {
        match self.project.source(source)? {
            Source::Datastore(_, datastore) => datastore.columns.get(column).map(|column| column.data_type.clone()),
            Source::Step(_) => self.compiled?.type_at(&Node::Mapping { dataset: 0 }.place(source).at(column)).cloned(),
        }
    }

    fn is_taken(&self, name: &str) -> bool {
        match self.site.target(self.project) {
            Some((_, table)) => table.column_names().any(|other| same_name(other, name)),
            None => self.site.result_columns(self.project).iter().any(|other| same_name(other, name)),
        }
    }

    /// Makes the table if there is none. A reusable step needs only the mappings.
    pub(super) fn add_columns(&self, columns: Vec<NewColumn>) -> Result<Vec<Edit>, Refusal> {
        let whole = |edit| Edit::Interface(self.site.interface.clone(), edit);
        let mut edits = Vec::new();
        let table = match self.site.target(self.project) {
            _ if columns.is_empty() => None,
            Some((target, _)) => Some(target.clone()),
            None if self.site.result_columns(self.project).is_empty() => {
                let table = self.free_table()?;
                edits.push(Edit::AddDatastore(table.clone(), Datastore::default()));
                edits.push(whole(InterfaceEdit::SetTarget(Some(table.clone()))));
                Some(table)
            }
            None if self.site.dataset > 0 => {
                return Err("a reusable step has the columns of its first dataset: add the column there".to_owned());
            }
            None => {
                edits.extend(self.is_blank_step().then(|| whole(InterfaceEdit::Unmap(NEW_COLUMN.to_owned()))));
                None
            }
        };
        for NewColumn { name, data_type, mapping } in columns {
            if let Some(table) = &table {
                let unknown = || format!("the type of `{name}` is not known yet: add a column, and map it to that");
                let column = Column::new(data_type.ok_or_else(unknown)?);
                edits.push(Edit::Datastore(table.clone(), DatastoreEdit::AddColumn(name.clone(), column)));
            }
            edits.push(self.map(&name, mapping));
        }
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
