//! What the palette offers on an interface's canvas.

use leptos::prelude::*;
use starwright_core::api::ImportChange;
use starwright_core::design::canvas::{Dragged, Landing, Part, Spot};
use starwright_core::design::edit::{CombineEdit, Edit, Site};

use super::{Designer, canvas};
use crate::shell::Command;

impl Designer {
    pub fn tidy(self) {
        self.app.store.apply(Edit::Tidy(self.site.get_untracked()));
        self.folds.reset(&self.site.get_untracked());
        self.fit();
    }

    pub(super) fn add_column(self) {
        if self.perform(|board| board.blank_column().map(Some)) {
            self.start_rename();
        }
    }

    fn add_filter(self) {
        self.perform(|board| Ok(board.filter(String::new())));
    }

    pub fn commands(self) -> Vec<Command> {
        if canvas::frame().is_none() {
            return Vec::new();
        }
        let plain = |text: &str, keys, run: fn(Self)| Command::new(text, keys, move || run(self));
        let mut commands = vec![
            plain("Add a filter", "", Self::add_filter),
            plain("Add a column", "", Self::add_column),
            plain("Add a dataset to combine", "", |it| it.combine(CombineEdit::Add)),
            plain("Go to the canvas", "", |it| it.focus(it.selection.get_untracked())),
            plain("Select all", "Ctrl+A", Self::select_everything),
            plain("Paste", "Ctrl+V", Self::paste),
        ];
        commands.push(match untrack(|| self.takes_sql()) {
            true => plain("Paste SQL…", "", Self::ask_for_sql),
            false => plain("Convert to SQL", "", |it| it.rewrite(ImportChange::ConvertToSql)),
        });
        if self.selection.read_untracked().is_some() {
            commands.extend([
                plain("Copy", "Ctrl+C", |it| {
                    it.copy();
                }),
                plain("Cut", "Ctrl+X", Self::cut),
                plain("Rename the selection", "F2", Self::start_rename),
                plain("Delete the selection", "Delete", Self::remove_selected),
            ]);
        }
        for join in self.proposals.list.get_untracked().into_iter().map(|proposal| proposal.join) {
            commands.push(Command::new(format!("Join on {}", join.condition), "proposed", move || {
                self.accept(join.clone())
            }));
        }
        commands.extend(self.drops());
        commands.extend(self.lookups());
        commands.extend(self.spots());
        commands
    }

    fn drops(self) -> Vec<Command> {
        let (site, mut commands) = (self.site.get_untracked(), Vec::new());
        let is_vacant = self.scene.read_untracked().card(&Part::Target).is_some_and(|card| card.title.is_empty());
        self.app.store.peek(|project| {
            let steps =
                project.interfaces.keys().filter(|it| **it != site.interface && !project.source_columns(it).is_empty());
            for name in project.datastores.keys().map(ToString::to_string).chain(steps.cloned()) {
                let (text, dragged) = (format!("Add source {name}"), Dragged::Datastore(name));
                commands.push(Command::new(text, "", move || self.land_anywhere(&dragged)));
            }
            for table in project.datastores.keys().filter(|it| is_vacant && project.table(it).is_some()) {
                let dragged = Dragged::Datastore(table.to_string());
                let set = move || self.land(&dragged, &Landing::On(Part::Target.into()));
                commands.push(Command::new(format!("Set target {table}"), "", set));
            }
        });
        commands
    }

    pub(super) fn make_lookup(self, alias: &str) {
        self.perform(|board| Ok(Some(board.make_lookup(alias))));
    }

    /// The selected column, if there is one, stands for the one that a drag would end on.
    fn lookups(self) -> Vec<Command> {
        let sources = untrack(|| self.dataset(|it| it.sources.clone()));
        let names =
            self.app.store.peek(|project| project.datastores.keys().map(ToString::to_string).collect::<Vec<_>>());
        let look_up = |name: String| {
            Command::new(format!("Look up {name}"), "", move || {
                self.pointer.put_down();
                self.perform(|board| board.look_up(&name, self.selection.get_untracked().as_ref()).map(Some));
            })
        };
        let stored = sources.iter().filter(|(_, name)| sources.len() > 1 && name.contains('.'));
        let turned = stored
            .map(|(alias, _)| alias.clone())
            .map(|alias| Command::new(format!("Turn {alias} into a lookup"), "", move || self.make_lookup(&alias)));
        names.into_iter().filter(|_| !sources.is_empty()).map(look_up).chain(turned).collect()
    }

    fn spots(self) -> Vec<Command> {
        let mut commands = Vec::new();
        for card in self.scene.read_untracked().cards.iter().filter(|card| !card.title.is_empty()) {
            let mut offer =
                |text, kind, spot: Spot| commands.push(Command::new(text, kind, move || self.go_to(spot.clone())));
            offer(card.title.clone(), "on the canvas", card.part.clone().into());
            for name in card.rows.iter().map(|row| &row.name).chain(&card.hidden) {
                offer(format!("{}.{name}", card.title), "column", Spot::column(card.part.clone(), name));
            }
        }
        commands
    }

    /// The canvas goes to a new dataset, and otherwise stays with the one that it shows.
    pub(super) fn combine(self, edit: CombineEdit) {
        let (Site { interface, dataset }, count) =
            untrack(|| (self.site.get(), self.interface(|it| it.datasets.len())));
        let shown = match edit {
            CombineEdit::Add => count,
            CombineEdit::Remove(index) if index <= dataset => dataset.saturating_sub(1),
            CombineEdit::Raise(index) if index == dataset => dataset.saturating_sub(1),
            CombineEdit::Raise(index) if index == dataset + 1 => index,
            _ => dataset,
        };
        if self.app.store.apply(Edit::Combine(interface, edit)) {
            self.show_dataset(shown);
        }
    }

    pub(super) fn show_dataset(self, dataset: usize) {
        self.app.nav.change(|route| (route.dataset, route.selection) = (dataset, None));
    }
}
