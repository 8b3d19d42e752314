//! What an interface loads, and whether its mappings and strategy suit that.

use std::sync::Arc;

use super::analyse::Analyser;
use super::bookkeeping::orders_by_watermark;
use super::members::{equip, is_filled, unsuited};
use super::rules::{Occasion, load_key};
use super::{Target, dataset_place};
use crate::diagnostic::Place;
use crate::fix::Control;
use crate::project::{
    Column, Datastore, DatastoreRef, Interface, Load, Object, Role, SharedMembers, Strategy, find, same_name,
};
use crate::words::listed;

impl Analyser<'_> {
    pub(super) fn target(&mut self, name: &str, interface: &Interface) -> Option<Target> {
        let (project, place) = (self.project, dataset_place(name, 0));
        let Some(reference) = &interface.target else {
            if interface.load != Load::default() {
                let error = place.at("load").error("`load` needs a `target`");
                self.report(error.hint("an interface without a target is a reusable step, and loads nothing"));
            }
            return None;
        };
        let Some(datastore) = project.datastores.get(reference) else {
            self.missing(Object::Datastore(reference.clone()), project.no_datastore(reference, &place.at("target")));
            return None;
        };
        self.depend_on(reference);
        let Some(table) = project.table(reference) else {
            if project.models.contains_key(&reference.model) {
                let error = place.at("target").error(format!("`{reference}` is a file, so it can't be loaded"));
                self.report(error.hint("a target is a datastore of a `schema` model"));
            }
            return None;
        };
        let load = self.loading(&place.at("load"), &interface.load);
        self.check_load(&place.at("load"), (reference, datastore), &interface.load, &load);
        self.check_columns(&place.at("load").at("strategy"), (reference, datastore), interface);
        let has_members = interface.load.strategy.is_some_and(Strategy::has_members);
        let fault = has_members.then(|| unsuited(reference, datastore, interface)).flatten();
        let error = |fault| place.at("load").at("strategy").error(fault).naming(Control::ALL);
        self.flow.diagnostics.extend(fault.as_ref().map(error));
        // Only `replace` works without telling one key from another.
        let is_unchecked =
            |name: &String| datastore.constraints.get(name).is_some_and(|key| !key.on_load && !key.in_database);
        let key = load_key(datastore)
            .filter(|key| interface.load.strategy != Some(Strategy::Replace) || !is_unchecked(&key.name));
        let mut target = Target {
            reference: reference.clone(),
            datastore: Arc::clone(datastore),
            unstored: Vec::new(),
            kept_beside: Vec::new(),
            expiry: self.expiry(&table),
            detail: None,
            table,
            load,
            key,
            own: None,
            file_column: None,
            shared: None,
            pins: Vec::new(),
            state_filters: Vec::new(),
            referrers: Vec::new(),
            design: None,
        };
        target.fit_key_to_periods();
        self.flow.constraints = self.require(reference, datastore, Occasion::Load, target.key.as_ref(), &|name| {
            is_filled(interface, name, &datastore.columns[name])
        });
        target.add_change_columns();
        if orders_by_watermark(interface, &target) {
            target.extend_sequence();
        }
        if has_members && fault.is_none() {
            equip(&mut target, interface, &mut self.flow.constraints);
            let shared = interface.load.shared.as_ref().filter(|_| target.load.strategy == Strategy::Hierarchy);
            target.shared = shared.and_then(|it| self.shared_members(&place.at("load").at("shared"), it, datastore));
        }
        Some(target)
    }

    fn shared_members(&mut self, place: &Place, own: &DatastoreRef, hierarchy: &Datastore) -> Option<SharedMembers> {
        if !self.project.datastores.contains_key(own) {
            self.missing(Object::Datastore(own.clone()), self.project.no_datastore(own, place));
            return None;
        }
        self.depend_on(own);
        let found = SharedMembers::new(self.project, own, hierarchy);
        let refuse = |need| {
            let error = place.error(format!("as a table of shared members, `{own}` needs {need}"));
            self.report(error.naming(&[Control::Role]));
        };
        found.map_err(refuse).ok()
    }

    /// Refuses a column's setting that the strategy would ignore.
    fn check_columns(
        &mut self,
        place: &Place,
        (reference, datastore): (&DatastoreRef, &Datastore),
        interface: &Interface,
    ) {
        let Some((strategy, word)) = interface.load.strategy.zip(interface.load.strategy_name()) else { return };
        for (name, column) in &datastore.columns {
            let is_mapped = interface.datasets.iter().any(|it| find(&it.mappings, name).is_some());
            let is_given = is_mapped
                || is_filled(interface, name, column)
                || (column.role == Some(Role::Period) && strategy.has_periods());
            let ignored = match column.role {
                // A hierarchy's own message covers that.
                _ if !strategy.honours(column.on_change) && strategy != Strategy::Hierarchy => {
                    format!("`on_change: {}`", column.on_change.word())
                }
                Some(role) if role.is_filled() && !is_given => format!("the role `{}`", role.word()),
                _ => continue,
            };
            let error = place.error(format!("`{reference}.{name}` has {ignored}, which `{word}` would ignore"));
            let error = error.naming(&[Control::Role, Control::OnChange, Control::AddRow]);
            self.report(error.hint("take that off the column, or choose another strategy").once_accepted());
        }
    }

    /// The columns that an interface gives: the target's that any dataset maps, or else those of the first dataset.
    pub(super) fn result_columns(&mut self, name: &str, interface: &Interface) -> Vec<String> {
        let target = interface.target.as_ref().and_then(|target| self.project.datastores.get_key_value(target));
        let offered: Vec<&String> = match target {
            Some((_, datastore)) => datastore.columns.keys().collect(),
            None => interface.datasets.iter().take(1).flat_map(|first| first.mappings.keys()).collect(),
        };
        for (index, dataset) in interface.datasets.iter().enumerate() {
            let place = dataset_place(name, index).at("mappings");
            for column in dataset.mappings.keys().filter(|column| !offered.iter().any(|known| same_name(known, column)))
            {
                let owner = target.map_or("the first dataset".to_owned(), |(target, _)| format!("`{target}`"));
                self.report(
                    place.at(column).error(format!("{owner} has no column `{column}`")).suggest(column, &offered),
                );
            }
            let declared = || {
                target
                    .into_iter()
                    .flat_map(|(_, datastore)| datastore.columns.iter().map(move |column| (datastore, column)))
            };
            // An aggregate's period comes from its `date`.
            let is_given = |name: &str, column: &Column| {
                is_filled(interface, name, column)
                    || (column.role, interface.load.strategy) == (Some(Role::Period), Some(Strategy::Aggregate))
            };
            for (_, (column, _)) in declared().filter(|(_, (name, column))| is_given(name, column)) {
                let mapped = find(&dataset.mappings, column).map(|(mapped, _)| place.at(mapped));
                self.flow.diagnostics.extend(
                    mapped.map(|place| place.error(format!("the load fills `{column}`, so it can't be mapped"))),
                );
            }
            let is_parent = |column: &Column| {
                column.role == Some(Role::Parent) && interface.load.strategy == Some(Strategy::Hierarchy)
            };
            let needed = declared().filter(|(datastore, (name, column))| {
                // A query of the project's own may fill any column but those of the key.
                let is_left = interface.load.own_strategy().is_some() && !datastore.load_key().contains(&name.as_str());
                (datastore.needs_value(name) || is_parent(column)) && !is_given(name, column) && !is_left
            });
            let unmapped = needed.map(|(_, (name, _))| name.as_str());
            let unmapped: Vec<&str> = unmapped.filter(|column| find(&dataset.mappings, column).is_none()).collect();
            if let Some(query) = &dataset.sql {
                let error = format!("the query doesn't give a key or required column: {}", listed(&unmapped));
                let is_lacking = !unmapped.is_empty() && query.faults().is_empty();
                self.flow.diagnostics.extend(is_lacking.then(|| dataset_place(name, index).at("sql").error(error)));
            } else if dataset.mappings.is_empty() {
                self.report(place.error("nothing is mapped yet"));
            } else if !unmapped.is_empty() {
                self.report(place.error(format!("a key or required column has no mapping: {}", listed(unmapped))));
            }
        }
        let is_mapped = |column: &&String| interface.datasets.iter().any(|d| find(&d.mappings, column).is_some());
        offered.into_iter().filter(is_mapped).cloned().collect()
    }
}
