//! What is selected and traced, and its way to the clipboard and back.

use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::design::canvas::{Clip, Part, Pasted, Pin, Scene, Spot};
use starwright_core::words::{counted, listed};
use wasm_bindgen_futures::JsFuture;

use super::gesture::{Hold, Pointer};
use super::{Designer, site_of};
use crate::pages::datastore::Form;
use crate::state::{Derived, Kept};

/// In the browser's storage, which other tabs can read without asking the user for leave.
const CLIPBOARD: &str = "starwright.clipboard";

#[derive(Clone, Copy)]
pub struct Marks {
    /// Counts only while it holds the URL's selection.
    pub group: RwSignal<Vec<Spot>>,
    /// All that is selected, in the order in which it was.
    pub chosen: Derived<Vec<Spot>>,
    pub hovered: RwSignal<Option<Spot>>,
    /// The column under the pointer, or else the selection.
    pub traced: ReadSignal<Option<Pin>>,
    pub renaming: RwSignal<Option<Spot>>,
    /// What a command did, where the canvas doesn't show it.
    pub said: RwSignal<String>,
}

impl Marks {
    pub fn new(scene: Derived<Scene>, selection: Derived<Option<Spot>>, pointer: Pointer) -> Self {
        let (group, hovered) = (RwSignal::<Vec<Spot>>::default(), RwSignal::<Option<Spot>>::default());
        let chosen = Derived::new(move || {
            let (mut group, selection) = (group.get(), selection.get());
            group.retain(|spot| scene.read().pin(spot).is_some());
            if selection.as_ref().is_some_and(|it| group.contains(it)) { group } else { Vec::from_iter(selection) }
        });
        let traced = Derived::new(move || {
            let is_carrying = matches!(*pointer.cues.hold.read(), Some(Hold::Firm(_)));
            let spots = [hovered.get(), selection.get()].into_iter().flatten().filter(|_| !is_carrying);
            let mut pins = spots.filter_map(|spot| scene.read().pin(&spot));
            pins.find(|pin| scene.read().trace(*pin).len() > 1)
        });
        let (renaming, said) = (RwSignal::default(), RwSignal::default());
        Self { group, chosen, hovered, traced: traced.quiet(), renaming, said }
    }
}

impl Designer {
    /// The inspector and the preview show the last.
    pub(super) fn select_all(self, spots: Vec<Spot>) {
        self.select(spots.last().cloned());
        self.marks.group.set(spots);
    }

    pub(super) fn select_everything(self) {
        let all = self.scene.read_untracked().cards.iter().map(|card| card.part.clone().into()).collect();
        self.select_all(all);
    }

    /// Columns are selected with columns, and boxes with boxes.
    pub(super) fn toggle(self, spot: &Spot) {
        let mut spots = self.marks.chosen.get_untracked();
        let is_new = !spots.contains(spot);
        spots.retain(|other| other != spot && other.column.is_some() == spot.column.is_some());
        spots.extend(is_new.then(|| spot.clone()));
        self.select_all(spots);
    }

    /// Whether there was something to copy.
    pub(super) fn copy(self) -> bool {
        let Some(clip) = self.on_board(|board| board.copy(&self.marks.chosen.read_untracked())) else {
            self.marks.said.set("Select a source first. It is copied with its joins, filters and mappings.".to_owned());
            return false;
        };
        let is_kept = serde_json::to_string(&clip).is_ok_and(|text| Kept::Always.set(CLIPBOARD, &text));
        // A query that was copied earlier would otherwise be what an empty canvas gets.
        if is_kept && window().is_secure_context() {
            let written = JsFuture::from(window().navigator().clipboard().write_text(""));
            spawn_local(async { drop(written.await) });
        }
        match is_kept {
            true => self.marks.said.set("Copied. Ctrl+V pastes it, here or in another interface.".to_owned()),
            false => self.app.notices.refuse("the browser would not keep the copy"),
        }
        is_kept
    }

    pub(super) fn paste(self) {
        let Some(clip) = Kept::Always.get(CLIPBOARD).and_then(|text| serde_json::from_str::<Clip>(&text).ok()) else {
            return self.marks.said.set("Nothing has been copied yet.".to_owned());
        };
        let Pasted { outcome, sources, left_out } = match self.on_board(|board| board.paste(&clip)) {
            Ok(pasted) => pasted,
            Err(refusal) => return self.app.notices.refuse(refusal),
        };
        if !self.perform(|_| Ok(Some(outcome))) {
            return;
        }
        self.select_all(sources);
        if !left_out.is_empty() {
            let count = counted(left_out.len() as _, "mapping");
            self.app
                .notices
                .tell(format!("Pasted without {count}: the target has no empty column {}.", listed(left_out)));
        }
    }

    pub(super) fn target_form(self) -> Form {
        Form {
            app: self.app,
            reference: |app| {
                let site = site_of(app);
                app.store.with(|project| site.target(project).map(|(reference, _)| reference.clone()))
            },
        }
    }

    /// The position of a target column in its datastore. A reusable step's column has none.
    pub(super) fn column_index(self, spot: &Spot) -> Option<usize> {
        let (site, name) = (self.site.get(), spot.column.as_ref().filter(|_| spot.part == Part::Target)?);
        self.app.store.with(|project| site.target(project)?.1.columns.get_index_of(name))
    }

    pub(super) fn follow_rename(self, name: &str) {
        self.select(Some(Spot::column(Part::Target, name)));
    }
}
