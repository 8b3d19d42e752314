//! How a datastore's table, the tables beside it and their undo data lose a member's values.

use super::missed;
use crate::api::{ErasedTable, Heading, UnreachedTable};
use crate::compile::default_rows::MISSING;
use crate::compile::erasure::{Blank, by_name, erased_condition, member};
use crate::flow::erasure::{Design, Holding, Mask, Reach, Tie};
use crate::flow::{SOUGHT, is_bookkeeping};
use crate::load::carried::blank::Missed;
use crate::load::identity::Pairing;
use crate::load::state::{self, LOAD_STATE, LoadState};
use crate::load::{Catalog, tables};
use crate::project::{Column, Datastore, DatastoreRef, Table, same_name};
use crate::sql::{self, Name, all, any, joined};
use crate::warehouse::duckdb::undo::{self, Extent, Rewrite};

/// A table, called `old`, which may have other columns than its datastore has by now.
pub(super) struct Stored<'a> {
    pub datastore: &'a Datastore,
    columns: &'a [Heading],
    pairing: Pairing,
}

impl<'a> Stored<'a> {
    pub fn new(datastore: &'a Datastore, columns: &'a [Heading], state: &LoadState) -> Self {
        Self { datastore, columns, pairing: Pairing::new(datastore, columns, state, &Default::default()) }
    }

    pub fn heading(&self, declared: &str) -> Option<&Heading> {
        let name = self.pairing.stored_name(declared)?;
        self.columns.iter().find(|it| it.name == name)
    }

    pub fn column(&self, declared: &str) -> String {
        self.heading(declared).map_or("NULL".to_owned(), |it| format!("old.{}", Name(&it.name)))
    }

    /// The holdings that its columns tie to a member.
    pub fn masks(&self, reach: &Reach, reference: &DatastoreRef) -> Vec<Mask> {
        let holdings = reach.at(&reference.to_string()).iter();
        let tied = holdings.filter_map(|holding| holding.among(&|column| self.heading(column).is_some()));
        tied.map(|holding| Mask { subject: reach.subject.clone(), holding }).collect()
    }

    /// The new value of a declared column. `None` if it keeps its own.
    fn blanked(&self, masks: &[Mask], declared: &str) -> Option<String> {
        let (stored, blank) = (&self.heading(declared)?.data_type, Blank::of(self.datastore, declared)?);
        let blank = if blank.data_type.stored() == *stored { blank } else { Blank { data_type: stored, ..blank } };
        blank.applied(masks.iter().map(|mask| (mask, member(mask, &|it| self.column(it)))), &self.column(declared))
    }

    /// The condition on the rows that these masks find.
    fn found(&self, masks: impl IntoIterator<Item = impl std::borrow::Borrow<Mask>>) -> String {
        any(masks.into_iter().map(|mask| erased_condition(mask.borrow(), &|it| self.column(it))))
    }

    fn values(&self, masks: &[Mask]) -> Vec<(String, String)> {
        let value = |name: &String| Some((self.heading(name)?.name.clone(), self.blanked(masks, name)?));
        self.datastore.columns.keys().filter_map(value).collect()
    }
}

/// The erasure of one table.
#[derive(Clone)]
pub struct TableErasure<'a> {
    pub design: &'a Design<'a>,
    pub reach: &'a Reach,
    pub reference: DatastoreRef,
    /// See [`TableErasure::with_undeclared`].
    pub datastore: Datastore,
    pub table: Table,
    /// Those that the table has now, of which there are none if it is absent.
    pub columns: Vec<Heading>,
    pub state: LoadState,
    /// Its rows at -99 that are about the member.
    pub missed: Vec<Missed>,
}

impl TableErasure<'_> {
    /// Adds the stored columns that its datastore has lost, and that an earlier design gave a key or a personal value.
    #[must_use]
    pub fn with_undeclared(mut self) -> Self {
        let (stored, holdings) = (self.stored(), self.holdings().iter());
        let names = holdings.flat_map(|it| it.personal().chain(it.ties.iter().flat_map(Tie::columns)));
        let column = |name: &String| {
            let heading =
                self.columns.iter().find(|it| same_name(&it.name, name) && !stored.pairing.is_paired(&it.name))?;
            Some((name.clone(), Column::new(heading.data_type.clone())))
        };
        let lost: Vec<_> =
            names.filter(|name| !self.datastore.columns.contains_key(*name)).filter_map(column).collect();
        self.datastore.columns.extend(lost);
        self
    }

    fn stored(&self) -> Stored<'_> {
        Stored::new(&self.datastore, &self.columns, &self.state)
    }

    /// For each column that has the member's value in a row at -99: the condition on those rows.
    fn missed_values(&self, stored: &Stored) -> Vec<(&String, String)> {
        let condition = |name| Some((name, missed::has_value(stored, &self.missed, self.holdings(), name)?));
        self.datastore.columns.keys().filter_map(condition).collect()
    }

    fn holdings(&self) -> &[Holding] {
        self.reach.at(&self.reference.to_string())
    }

    /// The personal columns that it has, in their order, of the holdings that pass a test.
    fn personal(&self, test: &dyn Fn(&Holding, &Blank) -> bool) -> Vec<String> {
        let is_it = |name: &&String| {
            let blank = Blank::of(&self.datastore, name).filter(|_| self.stored().heading(name).is_some());
            blank.is_some_and(|blank| self.holdings().iter().any(|it| it.holds(name) && test(it, &blank)))
        };
        self.datastore.columns.keys().filter(is_it).cloned().collect()
    }

    fn is_tied(&self, holding: &Holding) -> bool {
        holding.among(&|column| self.stored().heading(column).is_some()).is_some()
    }

    /// `None` if it has no row of the member's with a personal column.
    pub fn touched(&self, catalog: &dyn Catalog) -> Result<Option<ErasedTable>, String> {
        let (stored, mut found, mut conditions) = (self.stored(), Vec::new(), Vec::new());
        let mut masks = stored.masks(self.reach, &self.reference);
        masks.retain(|mask| !stored.values(std::slice::from_ref(mask)).is_empty());
        let count = |condition: &str| {
            let query =
                format!("SELECT CAST(count(*) AS VARCHAR) FROM {} AS old WHERE {condition}", sql::table(&self.table));
            catalog.value(&query).map(|count| count.and_then(|it| it.parse::<u64>().ok()).unwrap_or_default())
        };
        for mask in masks {
            let condition = stored.found([&mask]);
            if count(&condition)? > 0 {
                found.push(mask);
                conditions.push(condition);
            }
        }
        let mut missed = Vec::new();
        for (column, condition) in self.missed_values(&stored) {
            if count(&condition)? > 0 {
                missed.push(column.as_str());
                conditions.push(condition);
            }
        }
        if conditions.is_empty() {
            return Ok(None);
        }
        let [blanked, replaced] = [false, true].map(|is_replaced| {
            self.personal(&|holding, blank| {
                let is_key = blank.is_key || holding.key_position(blank.column).is_some();
                is_key == is_replaced
                    && blank.is_possible(holding)
                    && (missed.contains(&blank.column) || found.iter().any(|it| it.holding.is_same_role(holding)))
            })
        });
        Ok(Some(ErasedTable { datastore: self.reference.clone(), rows: count(&any(conditions))?, blanked, replaced }))
    }

    /// `None` if no row meets the condition.
    fn listed(
        &self,
        columns: Vec<String>,
        rows: &str,
        reason: &str,
        catalog: &dyn Catalog,
    ) -> Result<Option<UnreachedTable>, String> {
        if columns.is_empty() {
            return Ok(None);
        }
        let any_row = format!("SELECT 'yes' FROM {} AS old WHERE {rows} LIMIT 1", sql::table(&self.table));
        let unreached = UnreachedTable { datastore: self.reference.clone(), columns, reason: reason.to_owned() };
        Ok(catalog.value(&any_row)?.map(|_| unreached))
    }

    /// The columns that have any values, and will keep the member's.
    pub fn unreached(&self, catalog: &dyn Catalog) -> Result<Vec<UnreachedTable>, String> {
        let kinds = [
            (self.personal(&|holding, _| !self.is_tied(holding)), "no key ties these values to the member"),
            (
                self.personal(&|holding, blank| self.is_tied(holding) && !blank.is_possible(holding)),
                "they are part of its key, and only text has room for a token",
            ),
        ];
        let mut all = Vec::new();
        for (columns, reason) in kinds {
            let has_value = any(columns.iter().map(|it| format!("{} IS NOT NULL", self.stored().column(it))));
            all.extend(self.listed(columns, &has_value, reason, catalog)?);
        }
        Ok(all)
    }

    /// The same in rows at -99 that have no carried row, as after a `replace` or in a copy of a fact.
    pub fn unreached_without_member(&self, catalog: &dyn Catalog) -> Result<Vec<UnreachedTable>, String> {
        let name = self.reference.to_string();
        let (inputs, mut all) = (self.design.inputs(&name), Vec::new());
        for holding in self.holdings().iter().filter(|it| self.is_tied(it)) {
            let Some((dimension, key)) = missed::only_key(holding) else { continue };
            let dimension = dimension.to_string();
            let is_carried = self.state.carried.missing && inputs.iter().any(|(_, it)| **it == dimension);
            // What comes from the dimension is the member "Missing"'s there.
            let is_personal = |source: &str, column: &str| self.reach.at(source).iter().any(|it| it.holds(column));
            let given =
                self.design.loaded_from(&name, &|source, column| source != dimension && is_personal(source, column));
            let columns = self.personal(&|own, blank| {
                let is_own = |row: &Missed| row.cells.get(key) == Some(&Some(MISSING.0.to_string()));
                own == holding
                    && given.contains(blank.column)
                    && (!is_carried || (blank.is_key && self.missed.iter().any(is_own)))
            });
            let rows = missed::has_any_value(&self.stored(), key, &columns);
            let reason = format!("rows whose {key} is -99 have these values, and no key says whose they are");
            all.extend(self.listed(columns, &rows, &reason, catalog)?);
        }
        Ok(all)
    }

    /// The tables beside it come first, since some of their rows are found through its own.
    pub fn statements(&self, catalog: &dyn Catalog) -> Result<Vec<String>, String> {
        let mut all = Vec::new();
        for beside in tables::BESIDE.map(|holds| tables::beside(&self.table, holds)) {
            if !catalog.columns(&beside)?.is_empty() {
                all.extend(undo::rewrite(&beside, Extent::All, &|it| Some(self.of_table_beside(it)), catalog)?);
            }
        }
        all.extend(undo::rewrite(&self.table, Extent::All, &|columns| self.of_own_table(columns), catalog)?);
        all.push(format!(
            "UPDATE {LOAD_STATE} SET writes = writes + 1, inputs = NULL WHERE {}",
            state::of(&self.table)
        ));
        Ok(all)
    }

    /// For the values that only its undo data has, which `with_undo` tells of. Where no key finds them, that data goes.
    pub fn undo_statements(&self, with_undo: &Reach, catalog: &dyn Catalog) -> Result<Vec<String>, String> {
        let earlier = TableErasure { reach: with_undo, ..self.clone() }.with_undeclared();
        let listed: Vec<String> = self.unreached(catalog)?.into_iter().flat_map(|it| it.columns).collect();
        let untied = earlier.holdings().iter().filter(|it| it.ties.is_empty()).flat_map(|it| it.personal());
        let unlisted: Vec<&String> = untied.filter(|it| !listed.contains(it)).collect();
        let is_as_stored = earlier.holdings() == self.holdings();
        let end = match self.design.provenance(&self.table) {
            _ if is_as_stored && unlisted.is_empty() => return Ok(Vec::new()),
            Some(provenance) if !is_as_stored => provenance.undo_end,
            _ => i64::MAX,
        };
        let rewrite = |columns: &[Heading]| {
            let stored = Stored::new(&earlier.datastore, columns, &self.state);
            let is_there =
                |name: &&String| stored.heading(name).is_some() || columns.iter().any(|it| same_name(&it.name, name));
            if unlisted.iter().any(is_there) { None } else { earlier.of_own_table(columns) }
        };
        undo::rewrite(&self.table, Extent::CopiesBefore(end), &rewrite, catalog)
    }

    /// `None` for columns of the past that hold personal values, and not yet the key that finds them.
    fn of_own_table(&self, columns: &[Heading]) -> Option<Rewrite> {
        let stored = Stored::new(&self.datastore, columns, &self.state);
        let mut masks = stored.masks(self.reach, &self.reference);
        let is_lost = |holding: &Holding| {
            let has_values = holding.personal().any(|column| stored.heading(column).is_some());
            has_values && self.is_tied(holding) && !masks.iter().any(|it| it.holding.is_same_role(holding))
        };
        // Where one column has taken another's name, there is no telling which of them an earlier shape had under it.
        let is_shared = |name: &String| self.datastore.column_names().filter(|it| same_name(it, name)).count() > 1;
        let mut concerned =
            self.holdings().iter().flat_map(|it| it.personal().chain(it.ties.iter().flat_map(Tie::columns)));
        let is_doubtful =
            |column: &String| self.datastore.columns.get(column).is_some_and(|it| it.names(column).any(is_shared));
        if self.holdings().iter().any(is_lost) || (columns != self.columns && concerned.any(is_doubtful)) {
            return None;
        }
        let mut values = stored.values(&masks);
        // Nothing says any longer whether a column that was dropped was personal. A number may be part of a total.
        let is_own_row = masks.iter().flat_map(|it| &it.holding.ties).any(|tie| tie.is(&self.datastore.member_key()));
        let is_dropped = |it: &&Heading| {
            let is_known = is_bookkeeping(&it.name) || stored.pairing.is_paired(&it.name);
            !is_known && self.columns.iter().all(|now| now.name != it.name) && (is_own_row || !it.data_type.is_number())
        };
        let dropped: Vec<&Heading> = columns.iter().filter(is_dropped).collect();
        if dropped.is_empty() {
            masks.retain(|mask| mask.holding.personal().next().is_some());
        }
        values.extend(dropped.into_iter().map(|it| (it.name.clone(), "NULL".to_owned())));
        let mut conditions = vec![stored.found(&masks)];
        for (column, condition) in self.missed_values(&stored) {
            let Some(Heading { name, .. }) = stored.heading(column) else { continue };
            let otherwise = values.extract_if(.., |(own, _)| own == name).last();
            let otherwise = otherwise.map_or_else(|| stored.column(column), |(_, value)| value);
            values.push((name.clone(), format!("CASE WHEN {condition} THEN NULL ELSE {otherwise} END")));
            conditions.push(condition);
        }
        Some(Rewrite { values, condition: any(conditions) })
    }

    fn of_table_beside(&self, columns: &[Heading]) -> Rewrite {
        let own = self.stored();
        let stored =
            Stored { datastore: &self.datastore, columns, pairing: own.pairing.beside(&self.datastore, columns) };
        let masks = stored.masks(self.reach, &self.reference);
        let (mut values, mut conditions) = (stored.values(&masks), vec![stored.found(&masks)]);
        // The next load notes again what the row's lookups look for.
        if self.reach.subject.has_personal_key() && columns.iter().any(|it| it.name == SOUGHT) {
            values.push((SOUGHT.to_owned(), "NULL".to_owned()));
            conditions.extend(missed::is_one_of(&stored, &Vec::from_iter(&self.missed), &[]));
        }
        let (key, own_masks) = (self.datastore.load_key(), own.masks(self.reach, &self.reference));
        let is_found_here = |column: &str| masks.iter().any(|it| it.holding.holds(column));
        for column in key.iter().filter(|it| !is_found_here(it) && key.iter().all(|it| stored.heading(it).is_some())) {
            let Some((heading, value)) = stored.heading(column).zip(own.blanked(&own_masks, column)) else { continue };
            let named = joined(key.iter().map(|it| format!("{} AS {}", own.column(it), Name(it))), ", ");
            let (new, table) = (by_name("#sw new"), sql::table(&self.table));
            let rows = format!(
                "(SELECT {named}, {value} AS {new} FROM {table} AS old WHERE {}) AS own WHERE {}",
                own.found(&own_masks),
                all(key.iter().map(|it| format!("own.{} = {}", Name(it), stored.column(it))))
            );
            values.push((
                heading.name.clone(),
                format!("coalesce((SELECT max({new}) FROM {rows}), {})", stored.column(column)),
            ));
            conditions.push(format!("EXISTS (SELECT 1 FROM {rows})"));
        }
        Rewrite { values, condition: any(conditions) }
    }
}
