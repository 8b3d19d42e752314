//! Keeps a layout file in step with what it places.

use std::sync::Arc;

use crate::design::part::Part;
use crate::project::{Layout, Project};

/// `moved` gives the dataset and part that take over each place, or `None` to forget it.
pub(super) fn rekey(project: &mut Project, interface: &str, moved: impl Fn(usize, Part) -> Option<(usize, Part)>) {
    let Some(layout) = project.layouts.remove(interface) else { return };
    let key = |old: &String| match Part::of_key(old) {
        Some((dataset, part)) => moved(dataset, part).map(|(dataset, part)| part.key(dataset)),
        None => Some(old.clone()),
    };
    let layout: Layout = layout.iter().filter_map(|(old, place)| Some((key(old)?, *place))).collect();
    if !layout.is_empty() {
        project.layouts.insert(interface.to_owned(), Arc::new(layout));
    }
}
