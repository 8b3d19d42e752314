//! The lineage of the selected column, of a source or of the target.

use leptos::prelude::*;
use starwright_core::design::canvas::{Part, Spot};
use starwright_core::design::lineage::ColumnRef;

use crate::designer::Designer;
use crate::ui::lineage;

pub fn view(designer: Designer) -> AnyView {
    lineage(designer.app, move || {
        let Spot { part, column } = designer.selection.get()?;
        let source = match part {
            Part::Source(alias) => designer.dataset(|dataset| dataset.input(&alias))?,
            _ => designer
                .interface(|it| it.target.as_ref().map(ToString::to_string))
                .unwrap_or_else(|| designer.site.get().interface),
        };
        Some(ColumnRef { source, name: column? })
    })
}
