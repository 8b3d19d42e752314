//! Which stored column each declared one is.
//!
//! A column is known by its first name, which is the first under `also_named` or else its own. The load state keeps that
//! and every other name of each stored column, so a design that goes back to an earlier name finds its values again.

use std::collections::{BTreeMap, BTreeSet};

use super::state::{self, CARRIED, ColumnNames, Fingerprint, LOAD_STATE, LoadState};
use crate::api::{Heading, Phase, Statement, Written};
use crate::compile::constraint::text_list;
use crate::flow::{MappingLogic, renamed_design};
use crate::project::{Column, Datastore, Table, fold};
use crate::sql::{Text, joined};

#[derive(Clone, Debug, Default)]
pub struct Pairing {
    /// By declared column, the name that it is stored under.
    stored: BTreeMap<String, String>,
    /// The declared columns that may as well be new ones: nothing in the design says that they were renamed, and they
    /// are mapped otherwise than the stored column was.
    doubtful: BTreeSet<String>,
    names: ColumnNames,
    before: ColumnNames,
    fingerprint: Option<Fingerprint>,
}

/// The stored columns that have yet to be paired, by their names in lower case.
struct Unpaired<'a>(BTreeMap<String, &'a String>);

impl<'a> Unpaired<'a> {
    fn new(stored: &'a [Heading]) -> Self {
        Self(stored.iter().map(|it| (fold(&it.name), &it.name)).collect())
    }

    /// Pairs each column that has no partner yet with the first of its candidates that is free.
    fn pair(
        &mut self,
        datastore: &Datastore,
        pairs: &mut BTreeMap<String, String>,
        candidates: impl Fn(&String, &Column) -> Vec<String>,
    ) {
        for (name, column) in &datastore.columns {
            if !pairs.contains_key(name)
                && let Some(stored) = candidates(name, column).iter().find_map(|it| self.0.remove(&fold(it)))
            {
                pairs.insert(name.clone(), stored.clone());
            }
        }
    }
}

impl Pairing {
    /// `mappings` are those of the design, by column in lower case.
    pub fn new(
        datastore: &Datastore,
        stored: &[Heading],
        before: &LoadState,
        mappings: &BTreeMap<String, MappingLogic>,
    ) -> Self {
        let (mut unpaired, mut pairs) = (Unpaired::new(stored), BTreeMap::new());
        let mut known = before.column_names.clone();
        known.retain(|name, _| unpaired.0.contains_key(name));
        let first_name = |stored: &String| known.get(stored).and_then(|names| names.first()).unwrap_or(stored).clone();
        let is_mapped_as = |declared: &str, stored: &str| {
            let Some(earlier) = &before.fingerprint else { return true };
            match (mappings.get(&fold(declared)), earlier.mappings.get(stored)) {
                (Some(now), Some(then)) => now.is_same_as(then, earlier.design.is_none()),
                (now, then) => now.is_none() && then.is_none(),
            }
        };
        let answers_to = |name, column: &Column, stored: &str| column.names(name).any(|it| fold(it) == stored);
        let by_first_name: BTreeMap<String, String> =
            unpaired.0.keys().chain(known.keys()).map(|stored| (first_name(stored), stored.clone())).collect();
        let plain: BTreeSet<String> =
            datastore.columns.iter().filter(|(_, it)| it.also_named.is_empty()).map(|(name, _)| fold(name)).collect();

        unpaired.pair(datastore, &mut pairs, |name, column| {
            let stored = by_first_name.get(&fold(column.first_name(name)));
            // Where both of its names are declared, either a rename was undone or its `also_named` was taken out.
            let stays = |stored: &&String| {
                let is_disputed = plain.contains(*stored) && !column.names(name).any(|it| fold(it) == **stored);
                is_disputed && (is_mapped_as(stored, stored) || !is_mapped_as(name, stored))
            };
            stored.filter(|stored| !stays(stored)).into_iter().cloned().collect()
        });
        // The oldest name comes first: while it is stored, the rename from it has yet to be made.
        unpaired.pair(datastore, &mut pairs, |name, column| column.names(name).cloned().collect());
        unpaired.pair(datastore, &mut pairs, |name, column| {
            let had_name = |names: &[String]| column.names(name).any(|it| names.contains(&fold(it)));
            known.iter().filter(|(_, names)| had_name(names)).map(|(stored, _)| stored.clone()).collect()
        });

        let (mut names, mut doubtful) = (known.clone(), BTreeSet::new());
        names.retain(|stored, _| unpaired.0.contains_key(stored));
        for (name, column) in &datastore.columns {
            let (own, stored) = (fold(name), pairs.get(name).map(|it| fold(it)));
            let earlier = stored.iter().flat_map(|it| known.get(it).into_iter().flatten().chain([it]));
            let mut seen = BTreeSet::new();
            let all: Vec<String> =
                column.names(name).chain(earlier).map(|it| fold(it)).filter(|it| seen.insert(it.clone())).collect();
            names.remove(&own);
            names.extend((all.len() > 1).then_some((own.clone(), all)));
            let is_implied = |stored: &String| {
                !answers_to(name, column, stored) || (plain.contains(&own) && first_name(stored) != own)
            };
            if stored.is_some_and(|stored| is_implied(&stored) && !is_mapped_as(name, &stored)) {
                doubtful.insert(name.clone());
            }
        }
        Self {
            stored: pairs,
            doubtful,
            names,
            before: before.column_names.clone(),
            fingerprint: before.fingerprint.clone(),
        }
    }

    /// For a table beside the target, whose columns follow the target's.
    pub fn beside(&self, datastore: &Datastore, stored: &[Heading]) -> Self {
        let (mut unpaired, mut pairs) = (Unpaired::new(stored), BTreeMap::new());
        unpaired.pair(datastore, &mut pairs, |name, _| vec![self.stored.get(name).unwrap_or(name).clone()]);
        // It may have been out of use while a column was renamed.
        unpaired.pair(datastore, &mut pairs, |name, column| {
            column.names(name).chain(self.names.get(&fold(name)).into_iter().flatten()).cloned().collect()
        });
        Self { stored: pairs, ..Self::default() }
    }

    /// `None` for a column that is new.
    pub fn stored_name(&self, declared: &str) -> Option<&str> {
        self.stored.get(declared).map(String::as_str)
    }

    pub fn is_paired(&self, stored: &str) -> bool {
        self.stored.values().any(|name| name == stored)
    }

    pub fn is_doubtful(&self, declared: &str) -> bool {
        self.doubtful.contains(declared)
    }

    /// Records the names, and gives the new ones to all that the state schema keeps by column.
    pub fn state_changes(&self, table: &Table) -> Vec<Statement> {
        let renames = self.stored.iter().map(|(new, old)| (fold(old), new)).filter(|(old, new)| *old != fold(new));
        let renames = Renames(renames.collect());
        let json = |json: serde_json::Result<String>| Text(&json.unwrap_or_default()).to_string();
        let mut assignments = Vec::new();
        if self.names != self.before {
            assignments.push(format!("column_names = {}", json(serde_json::to_string(&self.names))));
        }
        if let Some(fingerprint) = self.fingerprint.clone().filter(|_| !renames.0.is_empty()) {
            assignments
                .push(format!("fingerprint = {}", json(serde_json::to_string(&renames.fingerprint(fingerprint)))));
        }
        let own = state::of(table);
        let update = |of: &str, assignments: String| {
            let sql = format!("UPDATE {of} SET {assignments} WHERE {own}");
            Phase::Migrate.statement("migrate.names", "Note the names of its columns", sql)
        };
        let state =
            (!assignments.is_empty()).then(|| state::writing(update(LOAD_STATE, assignments.join(", ")), table));
        let carried = (!renames.0.is_empty()).then(|| {
            update(CARRIED, renames.carried()).writing(&state::state_table("carried"), Written::Changed(own.clone()))
        });
        state.into_iter().chain(carried).collect()
    }
}

/// The new name for each old one in lower case.
struct Renames<'a>(BTreeMap<String, &'a String>);

impl Renames<'_> {
    /// `None` for a column that goes, and leaves its name to another.
    fn follow(&self, name: &str) -> Option<String> {
        let name = fold(name);
        match self.0.get(&name) {
            Some(new) => Some(fold(new)),
            None => self.0.values().all(|new| fold(new) != name).then_some(name),
        }
    }

    fn rekey<T>(&self, map: &mut BTreeMap<String, T>) {
        *map = std::mem::take(map).into_iter().filter_map(|(name, it)| Some((self.follow(&name)?, it))).collect();
    }

    fn fingerprint(&self, mut fingerprint: Fingerprint) -> Fingerprint {
        self.rekey(&mut fingerprint.mappings);
        if let Some(design) = &mut fingerprint.design {
            self.rekey(&mut design.dimensions);
            for names in [&mut design.key, &mut design.history] {
                *names = names.iter().filter_map(|name| self.follow(name)).collect();
            }
        }
        for generation in &mut fingerprint.generations {
            self.rekey(&mut generation.mappings);
            generation.design = generation.design.take().and_then(|it| renamed_design(&it, &|name| self.follow(name)));
        }
        fingerprint
    }

    /// Assignments to a carried row. Its cells have names in lower case, and its bad columns those that are declared.
    fn carried(&self) -> String {
        let taken = text_list(self.0.values().map(|new| fold(new)).filter(|new| !self.0.contains_key(new)));
        let renamed = |name: &str, spelt: fn(&str) -> String| {
            let arms = self.0.iter().map(|(old, new)| format!("WHEN {} THEN {}", Text(old), Text(&spelt(new))));
            format!("CASE lower({name}) {} ELSE {name} END", joined(arms, " "))
        };
        // A correction that was made since the design changed has a new name already, which no cell has.
        let map = |column: &str| {
            let is_late = |key: &str| {
                format!(
                    "(list_contains({taken}, {key}) AND map_contains({column}, {key}) AND NOT map_contains(cells, {key}))"
                )
            };
            let key = renamed("e.key", fold);
            format!(
                "{column} = map_from_entries([{{'key': {key}, 'value': e.value}} FOR e IN map_entries({column})\n    \
                 IF {} OR NOT (list_contains({taken}, e.key) OR {})])",
                is_late("e.key"),
                is_late(&key)
            )
        };
        let bad =
            format!("[{} FOR c IN bad_columns IF NOT list_contains({taken}, lower(c))]", renamed("c", str::to_owned));
        format!("{},\n  {},\n  bad_columns = {bad}", map("cells"), map("correction"))
    }
}
