//! Deletes the selection, having first shown whatever that would break.

use leptos::prelude::*;
use starwright_core::design::edit::{Edit, Site, edited, losses};
use starwright_core::design::refactor::breakage;
use starwright_core::diagnostic::Diagnostic;
use starwright_core::project::Project;

use super::Designer;
use crate::ui::{self, button, modal};

#[derive(Clone)]
pub struct Removal {
    edit: Edit,
    losses: Vec<String>,
    errors: Vec<Diagnostic>,
}

/// That a column takes along the mapping that the user is looking at goes without saying.
fn side_effects(project: &Project, edit: &Edit, site: &Site) -> Vec<String> {
    match edit {
        Edit::Many(edits) => edits.iter().flat_map(|edit| side_effects(project, edit, site)).collect(),
        Edit::Refactor(deletion) => {
            let mut others = project.clone();
            others.interfaces.remove(&site.interface);
            deletion.side_effects(&others)
        }
        _ => Vec::new(),
    }
}

impl Designer {
    pub fn remove_selected(self) {
        let spots = self.marks.chosen.get_untracked();
        let judged =
            self.on_board(|board| Some((board.remove(&spots)?, spots.iter().any(|it| board.reaches_further(it)))));
        match judged {
            Some((edit, true)) => self.remove_with_care(edit),
            Some((edit, false)) => self.remove(edit),
            None if spots.is_empty() => {}
            None => {
                self.pointer.put_down();
                self.marks.said.set("A source's column is deleted on its own datastore's or step's page.".to_owned());
            }
        }
    }

    pub fn remove_with_care(self, edit: Edit) {
        let site = self.site.get_untracked();
        let found = self.app.store.peek(|before| {
            let after = edited(before, edit.clone()).ok()?;
            let mut errors = breakage(before, &after);
            // That a dataset is empty once its last source has gone is no news.
            errors.retain(|error| error.place.path.last().is_none_or(|key| key != "sources"));
            Some(([losses(before, &after, &site), side_effects(before, &edit, &site)].concat(), errors))
        });
        match found.filter(|(losses, errors)| !losses.is_empty() || !errors.is_empty()) {
            Some((losses, errors)) => self.removal.set(Some(Removal { edit, losses, errors })),
            None => self.remove(edit),
        }
    }

    fn remove(self, edit: Edit) {
        let selected = self.selection.get_untracked();
        if !self.app.store.apply(edit) {
            return;
        }
        // Otherwise the next join or filter would move up into the selection.
        let kept = self.selection.get_untracked().filter(|spot| spot.column.is_some());
        if selected.is_some() {
            self.select(kept.clone());
            self.focus(kept);
        }
    }
}

pub fn question(designer: Designer) -> AnyView {
    let ask = move |Removal { edit, losses, errors }| {
        let (dialog, close) = modal();
        let confirm = move || {
            close();
            designer.remove(edit.clone());
        };
        view! {
            <dialog class="dialog" node_ref=dialog role="alertdialog" aria-labelledby="breakage">
                <h2 id="breakage">"Deleting this affects more"</h2>
                {ui::breakage(losses, &errors, |_| None)}
                <div class="buttons">
                    {button("Cancel", close).attr("autofocus", true)}
                    {button("Delete anyway", confirm).attr("class", "destructive")}
                </div>
            </dialog>
        }
    };
    (move || designer.removal.get().map(|removal| ask(removal).into_any())).into_any()
}
