//! What Delete and F2 mean for a selection.

use std::cmp::Reverse;

use super::drop::selecting;
use super::{Board, Outcome, Part, Spot};
use crate::design::edit::{ColumnEdit, DatasetEdit, DatastoreEdit, Edit, InterfaceEdit, Refactoring};
use crate::project::find;

impl Board<'_> {
    /// A target column loses its mapping first, and goes itself the next time. The target is let go only when it
    /// is all that is selected.
    pub fn remove(&self, spots: &[Spot]) -> Option<Edit> {
        let mut ordered: Vec<_> = spots.iter().filter(|it| spots.len() == 1 || **it != Part::Target.into()).collect();
        // Joins and filters go by position, so each must go before anything moves it.
        ordered.sort_by_key(|spot| match spot.part {
            Part::Target => (0, Reverse(0)),
            Part::Join(index) | Part::Filter(index) => (1, Reverse(index)),
            Part::Source(_) => (2, Reverse(0)),
        });
        let edits: Vec<_> = ordered.into_iter().filter_map(|spot| self.remove_one(spot)).collect();
        (!edits.is_empty()).then_some(Edit::Many(edits))
    }

    fn remove_one(&self, spot: &Spot) -> Option<Edit> {
        let whole = |edit| Edit::Interface(self.site.interface.clone(), edit);
        Some(match (&spot.part, &spot.column) {
            (Part::Source(_), Some(_)) => return None,
            (Part::Source(alias), None) => self.site.edit(DatasetEdit::RemoveSource(alias.clone())),
            (Part::Join(index), _) => self.site.edit(DatasetEdit::RemoveJoin(*index)),
            (Part::Filter(index), _) => self.site.edit(DatasetEdit::RemoveFilter(*index)),
            (Part::Target, None) => whole(InterfaceEdit::SetTarget(None)),
            (Part::Target, Some(column)) if self.is_unmapping(spot) => self.map(column, String::new()),
            (Part::Target, Some(column)) => match self.site.target(self.project) {
                None => whole(InterfaceEdit::Unmap(column.clone())),
                Some((target, _)) => Edit::Refactor(Refactoring::DeleteColumn(target.clone(), column.clone())),
            },
        })
    }

    fn is_unmapping(&self, spot: &Spot) -> bool {
        let mapping = self.site.find(self.project).zip(spot.column.as_ref());
        mapping.is_some_and(|(dataset, column)| find(&dataset.mappings, column).is_some())
            && (self.site.dataset > 0 || self.site.target(self.project).is_some())
    }

    /// Whether removing this can take more with it than the user sees selected.
    pub fn reaches_further(&self, spot: &Spot) -> bool {
        !spot.part.is_pill() && !self.is_unmapping(spot)
    }

    /// Renames an alias or a column, and whatever uses it.
    pub fn rename(&self, spot: &Spot, new: &str) -> Option<Outcome> {
        let owner = match (&spot.part, &spot.column) {
            (Part::Source(alias), None) => {
                let edit = self.site.edit(DatasetEdit::RenameAlias(alias.clone(), new.to_owned()));
                return Some(selecting(vec![edit], Part::Source(new.to_owned())));
            }
            (Part::Source(alias), _) => self.site.find(self.project)?.input(alias)?,
            _ => self.site.target(self.project).map_or(self.site.interface.clone(), |(table, _)| table.to_string()),
        };
        let old = spot.column.clone()?;
        let edit = match owner.parse() {
            Ok(datastore) => Edit::Datastore(datastore, DatastoreEdit::Column(old, ColumnEdit::Rename(new.to_owned()))),
            Err(_) => Edit::Interface(owner, InterfaceEdit::RenameMapping(old, new.to_owned())),
        };
        Some(selecting(vec![edit], Spot::column(spot.part.clone(), new)))
    }
}
