//! Edits to the list of an interface's datasets.

use super::{Refusal, gone, interface, places};
use crate::project::{Dataset, Project, SetOperator};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CombineEdit {
    Add,
    Remove(usize),
    /// Exchanges this dataset with the one before it.
    Raise(usize),
}

pub(super) fn apply(project: &mut Project, name: &str, edit: CombineEdit) -> Result<(), Refusal> {
    let interface = interface::open(project, name)?;
    let datasets = &mut interface.datasets;
    let mut order: Vec<usize> = (0..datasets.len()).collect();
    match edit {
        CombineEdit::Add => datasets.push(Dataset::default()),
        CombineEdit::Remove(index) | CombineEdit::Raise(index) if index >= datasets.len() => {
            return Err(gone("the dataset"));
        }
        CombineEdit::Remove(_) if datasets.len() == 1 => return Err("an interface needs one dataset".to_owned()),
        CombineEdit::Remove(index) => {
            datasets.remove(index);
            order.remove(index);
        }
        CombineEdit::Raise(0) => {}
        CombineEdit::Raise(index) => {
            datasets.swap(index - 1, index);
            order.swap(index - 1, index);
            // The first has no operator to bring along, so `a except b` becomes `b except a`.
            if index == 1 {
                datasets[1].operator = datasets[0].operator;
            }
        }
    }
    // The file has no place for the first dataset's own operator or description.
    if let Some(first) = datasets.first_mut() {
        first.operator = SetOperator::default();
        let description = std::mem::take(&mut first.description);
        if !description.is_empty() {
            interface.description = format!("{} {description}", interface.description).trim_start().to_owned();
        }
    }
    places::rekey(project, name, |dataset, part| Some((order.iter().position(|old| *old == dataset)?, part)));
    Ok(())
}
