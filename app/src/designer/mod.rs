//! An interface's page: the canvas and its other tabs, the inspector, and the lower panel.

mod analysis;
mod canvas;
mod cards;
mod commands;
mod counts;
mod drag;
mod flow;
mod focus;
mod folds;
mod gesture;
mod hints;
mod import;
mod inspector;
mod keyboard;
mod last_load;
mod load;
mod measures;
mod new_columns;
mod outcomes;
mod panel;
mod proposals;
mod query;
mod rejects;
mod removal;
mod rename;
mod rows;
mod selection;
pub mod shared;
mod spot;
mod sql;
mod tabs;
mod tests;
mod traced;
mod wires;

use leptos::prelude::*;
use starwright_core::api::TestOutcome;
use starwright_core::design::canvas::{Board, Outcome, Part, Scene, Spot, Viewport};
use starwright_core::design::edit::{DatasetEdit, Edit, InterfaceEdit, Refusal, Site};
use starwright_core::diagnostic::Place;
use starwright_core::flow::Node;
use starwright_core::project::{Dataset, Interface, QUERY_ALIAS};

use crate::later;
use crate::state::{App, Derived, Latest, Page, Tab};
use crate::ui::keyed;
use analysis::Analysis;
use focus::Focus;
use folds::Folds;
use gesture::Pointer;
pub use import::paste_dialog;
pub use inspector::{Subject, settings};
use panel::Panel;
use proposals::Proposals;
use removal::Removal;
use selection::Marks;

/// Follows whichever interface the URL names. Like [`App`], it lasts as long as the page.
#[derive(Clone, Copy)]
pub struct Designer {
    pub app: App,
    /// Its interface is empty on other pages.
    site: Derived<Site>,
    scene: Derived<Scene>,
    folds: Folds,
    /// What the URL selects, if that exists.
    selection: Derived<Option<Spot>>,
    viewport: RwSignal<Viewport>,
    pointer: Pointer,
    marks: Marks,
    focus: Focus,
    proposals: Proposals,
    /// The delete that is waiting for the user's word.
    removal: RwSignal<Option<Removal>>,
    pub is_palette_open: RwSignal<bool>,
    analysis: Analysis,
    panel: RwSignal<Panel>,
    /// For a dataset with a query: the canvas is shown in place of its editor.
    wants_canvas: RwSignal<bool>,
    tests: Latest<Vec<TestOutcome>>,
}

fn site_of(app: App) -> Site {
    let route = app.nav.route.get();
    let Page::Interface(interface) = route.page else { return Site::default() };
    let datasets = app.store.with(|project| project.interfaces.get(&interface).map_or(0, |it| it.datasets.len()));
    Site { interface, dataset: if route.dataset < datasets { route.dataset } else { 0 } }
}

impl Designer {
    pub fn start(app: App) -> Self {
        let site = Derived::new(move || site_of(app));
        let folds = Folds::default();
        let column = Derived::new(move || app.nav.route.get().selection.filter(|spot| spot.column.is_some()));
        let scene = Derived::new(move || {
            let (site, selected) = (site.get(), column.get());
            app.store.with(|project| Scene::showing(project, &site, &|part| folds.get(&site, part), selected.as_ref()))
        });
        let selection =
            Derived::new(move || app.nav.route.get().selection.filter(|spot| scene.read().pin(spot).is_some()));
        let viewport = RwSignal::default();
        let (pointer, analysis) = (Pointer::new(scene, viewport), Analysis::start(app, site));
        let designer = Self {
            app,
            site,
            scene,
            folds,
            selection,
            viewport,
            pointer,
            marks: Marks::new(scene, selection, pointer),
            focus: Focus::start(),
            proposals: Proposals::new(app, site, scene),
            removal: RwSignal::new(None),
            is_palette_open: RwSignal::new(false),
            analysis,
            panel: RwSignal::default(),
            wants_canvas: RwSignal::new(false),
            tests: tests::start(app, analysis.flow),
        };
        designer.follow_pointer();
        designer.follow_query();
        new_columns::follow_types(designer);
        designer.keep_new_sources_open();
        designer
    }

    fn interface<T: Default>(self, read: impl FnOnce(&Interface) -> T) -> T {
        let site = self.site.get();
        self.app.store.with(|project| project.interfaces.get(&site.interface).map(|it| read(it)).unwrap_or_default())
    }

    fn dataset<T: Default>(self, read: impl FnOnce(&Dataset) -> T) -> T {
        let site = self.site.get();
        self.app.store.with(|project| site.find(project).map(read).unwrap_or_default())
    }

    fn edit(self, edit: DatasetEdit) {
        self.app.store.apply(self.site.get_untracked().edit(edit));
    }

    fn edit_interface(self, edit: InterfaceEdit) {
        self.app.store.apply(Edit::Interface(self.site.get_untracked().interface, edit));
    }

    fn select(self, spot: Option<Spot>) {
        self.pointer.put_down();
        self.marks.group.set(Vec::new());
        self.marks.said.set(String::new());
        self.app.nav.change(|route| route.selection = spot);
        self.panel.set(Panel::Preview);
    }

    fn node(self, part: &Part) -> Node {
        self.scene.read().node(part, self.site.read().dataset)
    }

    /// Where a spot's expression, or else the spot itself, stands in the interface's file.
    fn place(self, spot: &Spot) -> Place {
        let place = self.node(&spot.part).place(&self.site.read().interface);
        match (&spot.part, &spot.column) {
            (Part::Join(_), _) => place.at("condition"),
            (Part::Target, Some(column)) => {
                let written =
                    self.dataset(|it| starwright_core::project::find(&it.mappings, column).map(|(key, _)| key.clone()));
                place.at(written.as_ref().unwrap_or(column))
            }
            _ => place,
        }
    }

    fn open_editor(self, spot: Spot) {
        let has_expression = spot.part.is_pill() || (spot.part == Part::Target && spot.column.is_some());
        if spot.part == Part::Source(QUERY_ALIAS.to_owned()) && untrack(|| self.has_query()) {
            return self.open_query();
        }
        if let Some(step) = untrack(|| self.step_behind(&spot)) {
            return self.app.nav.open(Page::Interface(step));
        }
        let place = untrack(|| if has_expression { Some(self.place(&spot)) } else { self.open_term(&spot) });
        let has_expression = place.is_some();
        self.app.focus.set(place);
        self.select(Some(spot));
        if !has_expression {
            self.focus.seek(".inspector :is(input, select, button)".to_owned());
        }
    }

    /// A lookup's first empty expression, or else its first.
    fn open_term(self, spot: &Spot) -> Option<Place> {
        let Part::Source(alias) = &spot.part else { return None };
        let lookup = self.dataset(|it| it.lookups.get(alias).cloned())?;
        let (keys, _) = lookup.texts().min_by_key(|(_, text)| !text.is_empty())?;
        Some(keys.iter().fold(self.place(spot), |place, key| place.at(key)))
    }

    /// The reusable step that a source's header stands for.
    fn step_behind(self, spot: &Spot) -> Option<String> {
        let Spot { part: Part::Source(alias), column: None } = spot else { return None };
        self.dataset(|it| it.sources.get(alias).cloned()).filter(|name| !name.contains('.'))
    }

    fn on_board<T>(self, judge: impl FnOnce(Board) -> T) -> T {
        let (site, scene) = (self.site.get_untracked(), self.scene.get_untracked());
        let typed = untrack(|| self.analysis.typed());
        let compiled = typed.as_ref().map(|typed| &typed.compiled);
        self.app.store.peek(|project| judge(Board { project, site: &site, scene: &scene, compiled }))
    }

    /// Every way of dropping ends here: it makes the edit, selects what is new, and keeps that in view.
    /// Whether an edit was made.
    fn perform(self, judge: impl FnOnce(Board) -> Result<Option<Outcome>, Refusal>) -> bool {
        let Outcome { edit, select, opens_editor } = match self.on_board(judge) {
            Ok(Some(outcome)) => outcome,
            Ok(None) => return false,
            Err(refusal) => {
                self.app.notices.refuse(refusal);
                return false;
            }
        };
        let before = self.scene.read_untracked().bounds();
        let is_made = self.app.store.apply(edit);
        let Some(spot) = select.filter(|_| is_made) else { return is_made };
        self.select(Some(spot.clone()));
        self.uncover(&spot);
        let (bounds, newest) =
            untrack(|| self.scene.with(|scene| (scene.bounds(), scene.pin(&spot).map(|pin| scene.rect(pin)))));
        let bounds = self.proposals.list.get_untracked().iter().fold(bounds, |all, it| all.union(it.rect));
        if let Some((newest, frame)) = newest.zip(canvas::frame()) {
            self.viewport.update(|view| {
                if bounds != before || !view.shows(newest, frame.size) {
                    let is_lookup = self.scene.read_untracked().is_lookup(&spot.part);
                    let wanted = if is_lookup { self.scene.read_untracked().outline() } else { bounds };
                    *view = view.keeping(wanted, newest, frame.size);
                }
            });
        }
        if opens_editor {
            self.open_editor(spot);
        } else {
            self.focus(Some(spot));
        }
        true
    }
}

/// What is drawn over any page.
pub fn overlays(designer: Designer) -> AnyView {
    view! { {hints::ghost(designer)}{removal::question(designer)} }.into_any()
}

pub fn tab_view(designer: Designer, tab: Tab) -> AnyView {
    match tab {
        Tab::Mapping => mapping(designer),
        Tab::Flow => flow::view(designer),
        Tab::Sql => sql::view(designer),
        Tab::Load => load::view(designer),
        Tab::Rejects => rejects::view(designer),
        Tab::Tests => tests::view(designer),
    }
}

fn mapping(designer: Designer) -> AnyView {
    let query = move || designer.shows_query().then(|| designer.site.with(|it| (it.interface.clone(), it.dataset)));
    keyed(query, move |query| if query.is_some() { query::editor(designer) } else { canvas::view(designer) })
}

fn open_tab(designer: Designer, tab: Tab) -> AnyView {
    match tab {
        Tab::Mapping => mapping(designer),
        _ => later::view(move |later| (later.tab)(designer, tab)),
    }
}

pub fn view(designer: Designer) -> AnyView {
    let tab = move |tab| open_tab(designer, tab);

    view! {
        <main class="work">
            {tabs::bar(designer)}
            {keyed(move || designer.app.nav.route.read().tab, tab)}
            {panel::view(designer)}
        </main>
        {inspector::view(designer)}
    }
    .into_any()
}
