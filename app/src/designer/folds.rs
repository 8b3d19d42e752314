//! Which columns the long boxes of the canvas show: their folds and their searches.

use leptos::prelude::*;
use starwright_core::design::canvas::{Card, Dragged, Fold, Landing, Part, Shown, Spot};
use starwright_core::design::edit::Site;

use super::Designer;
use super::focus::address;
use crate::state::Derived;

#[derive(Clone, Copy, Default)]
pub struct Folds(RwSignal<Vec<(Site, Part, Shown)>>);

impl Folds {
    pub fn get(self, site: &Site, part: &Part) -> Shown {
        let all = self.0.read();
        all.iter().find(|(own, of, _)| own == site && of == part).map(|(.., shown)| shown.clone()).unwrap_or_default()
    }

    fn change(self, site: Site, part: Part, change: impl FnOnce(&mut Shown)) {
        let mut shown = untrack(|| self.get(&site, &part));
        change(&mut shown);
        self.0.update(|all| {
            all.retain(|(own, of, _)| (own, of) != (&site, &part));
            all.push((site, part, shown));
        });
    }

    pub fn reset(self, site: &Site) {
        self.0.write().retain(|(own, ..)| own != site);
    }
}

impl Designer {
    fn show(self, part: Part, change: impl FnOnce(&mut Shown)) {
        self.folds.change(self.site.get_untracked(), part, change);
    }

    /// Ends a search that hides this column.
    pub(super) fn uncover(self, spot: &Spot) {
        if self.scene.read_untracked().pin(spot).is_none() {
            self.show(spot.part.clone(), |shown| *shown = Shown { is_open: shown.is_open, ..Shown::default() });
        }
    }

    /// A source of which nothing is used shows all of its columns, and must not fold up at its first wire.
    pub(super) fn keep_new_sources_open(self) {
        Effect::new(move || {
            let is_whole =
                |card: &&Card| card.has_search && card.fold.is_none() && card.part != Part::Target && !card.is_lookup;
            let whole: Vec<Part> = self.scene.read().cards.iter().filter(is_whole).map(|it| it.part.clone()).collect();
            let site = self.site.get_untracked();
            for part in whole.into_iter().filter(|part| untrack(|| self.folds.get(&site, part)) == Shown::default()) {
                self.show(part, |shown| shown.is_open = true);
            }
        });
    }

    /// Two searches and two Enters make a mapping, after which the source's search has the focus again.
    fn choose_found(self, spot: Spot) {
        let held = self.pointer.dragged.get_untracked();
        match held.filter(|held| self.scene.read_untracked().accepts(held, &spot)) {
            Some(held) => {
                self.land(&held, &Landing::On(spot));
                if let Dragged::Columns(columns) = held
                    && let Some(column) = columns.first()
                {
                    self.focus_search(Part::Source(column.alias.clone()));
                }
            }
            None if spot.part == Part::Target || !self.app.store.is_editable() => self.go_to(spot),
            None => {
                self.go_to(spot.clone());
                self.pick_up(Dragged::of(&spot, &[]));
                self.focus_search(Part::Target);
            }
        }
    }

    fn focus_search(self, part: Part) {
        if self.scene.read_untracked().card(&part).is_some_and(|card| card.has_search) {
            let header = Spot::from(part);
            self.reveal(&header);
            self.focus.seek(format!("[data-spot=\"{}\"] ~ .narrow input", address(&header)));
        }
    }
}

/// A card's last row.
pub fn toggle(designer: Designer, part: Part, fold: Derived<Option<Fold>>) -> AnyView {
    let toggle = move |_| designer.show(part.clone(), |shown| shown.is_open = !shown.is_open);
    let words = move || match fold.get() {
        Some(Fold::Closed(hidden)) => format!("Show {hidden} more columns"),
        _ => "Hide the unused columns".to_owned(),
    };
    view! { <button type="button" class="spot row last" on:pointerdown=|event| event.stop_propagation() on:click=toggle>{words}</button> }.into_any()
}

/// The line below a long card's header. Enter picks up a source's first match, or puts what is held on the target's.
pub fn search(designer: Designer, part: Part) -> AnyView {
    let name = match &part {
        Part::Source(alias) => alias.clone(),
        _ => "the target".to_owned(),
    };
    let word = if part == Part::Target { "Unmapped" } else { "Unused" };
    let part = StoredValue::new(part);
    let shown = move || designer.folds.get(&designer.site.get(), &part.read_value());
    let find = move |text: String| designer.show(part.get_value(), |shown| shown.search = text);
    let first = move || {
        let scene = designer.scene.read_untracked();
        Some(Spot::column(part.get_value(), &scene.card(&part.read_value())?.rows.first()?.name))
    };
    let key = move |event: web_sys::KeyboardEvent| {
        match (event.key().as_str(), first()) {
            ("Escape", _) if !untrack(shown).search.is_empty() => find(String::new()),
            ("ArrowDown", Some(first)) => designer.go_to(first),
            ("Enter", Some(first)) => designer.choose_found(first),
            _ => return,
        }
        event.prevent_default();
    };
    let narrow = move |_| designer.show(part.get_value(), |shown| shown.is_only_unused = !shown.is_only_unused);
    let select_all = |event: web_sys::FocusEvent| event_target::<web_sys::HtmlInputElement>(&event).select();
    view! {
        <div class="narrow" on:pointerdown=|event| event.stop_propagation()>
            <input
                type="search"
                aria-label=format!("Find a column of {name}")
                placeholder="Find…"
                spellcheck="false"
                prop:value=move || shown().search
                on:input=move |event| find(event_target_value(&event))
                on:focus=select_all
                on:keydown=key
            />
            <button type="button" aria-label=format!("{word} columns of {name}") aria-pressed=move || shown().is_only_unused.to_string() on:click=narrow>{word}</button>
        </div>
    }
    .into_any()
}
