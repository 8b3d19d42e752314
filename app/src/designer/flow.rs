//! The Flow tab: the way that rows take, with the counts of the run that is going or else the last.

use std::sync::Arc;

use leptos::prelude::*;
use starwright_core::design::canvas::Part;
use starwright_core::design::diagram::{self, Block};

use super::Designer;
use crate::state::{Derived, Route};
use crate::ui::LEGIBLE;

fn part(block: &Block) -> Option<(usize, Part)> {
    block.node.clone().map(Part::of_node)
}

pub fn view(designer: Designer) -> AnyView {
    let (app, room) = (designer.app, RwSignal::new([1000, 500]));
    let drawn = Derived::new(move || {
        let flow = designer.analysis.flow.get();
        let attempted = app
            .runs
            .attempt
            .get()
            .and_then(|attempt| attempt.run?.ok())
            .filter(|run| !run.ask.rehearse)
            .map(|run| run.steps);
        let step = attempted.into_iter().flatten().find(|step| step.interface == flow.body.name);
        let step = step.or_else(|| app.runs.last.read().get(&flow.body.name).map(|(_, step)| step.clone()));
        let width = (f64::from(room.get()[0]) / LEGIBLE) as i32;
        Arc::new(app.store.with(|project| diagram::flow(project, &flow, step.as_ref())).folded(width.max(1)))
    });
    let href = move |block: &Block| {
        let (dataset, part) = part(block)?;
        Some(Route { dataset, selection: Some(part.into()), ..app.nav.route.get() }.href())
    };
    let is_selected = move |block: &Block| {
        let selected = designer.selection.get().map(|spot| (designer.site.read().dataset, spot.part));
        selected.is_some() && selected == part(block)
    };
    crate::ui::diagram(drawn, room, href, is_selected)
}
