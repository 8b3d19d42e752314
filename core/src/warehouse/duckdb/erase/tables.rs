//! How a datastore's table, the tables beside it and their undo data lose a member's values.

use crate::api::{ErasedTable, Heading, UnreachedTable};
use crate::compile::erasure::{Blank, by_name, erased_condition, member};
use crate::flow::erasure::{Holding, Mask, Reach, Tie};
use crate::flow::{SOUGHT, is_bookkeeping};
use crate::load::identity::Pairing;
use crate::load::state::{self, LOAD_STATE, LoadState};
use crate::load::{Catalog, tables};
use crate::project::{Datastore, DatastoreRef, Table, same_name};
use crate::sql::{self, Name, all, any, joined};
use crate::warehouse::duckdb::undo::{self, Rewrite};

/// A table, called `old`, which may have other columns than its datastore has by now.
pub(super) struct Stored<'a> {
    datastore: &'a Datastore,
    columns: &'a [Heading],
    pairing: Pairing,
}

impl<'a> Stored<'a> {
    pub fn new(datastore: &'a Datastore, columns: &'a [Heading], state: &LoadState) -> Self {
        Self { datastore, columns, pairing: Pairing::new(datastore, columns, state, &Default::default()) }
    }

    fn heading(&self, declared: &str) -> Option<&Heading> {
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

/// The erasure of one datastore's table.
pub struct TableErasure<'a> {
    pub reach: &'a Reach,
    pub reference: &'a DatastoreRef,
    pub datastore: &'a Datastore,
    pub table: Table,
    /// Those that the table has now, of which there are none if it is absent.
    pub columns: Vec<Heading>,
    pub state: LoadState,
}

impl TableErasure<'_> {
    fn stored(&self) -> Stored<'_> {
        Stored::new(self.datastore, &self.columns, &self.state)
    }

    fn holdings(&self) -> &[Holding] {
        self.reach.at(&self.reference.to_string())
    }

    /// The personal columns that it has, in their order, of the holdings that pass a test.
    fn personal(&self, test: &dyn Fn(&Holding, &Blank) -> bool) -> Vec<String> {
        let is_it = |name: &&String| {
            let blank = Blank::of(self.datastore, name).filter(|_| self.stored().heading(name).is_some());
            blank.is_some_and(|blank| self.holdings().iter().any(|it| it.holds(name) && test(it, &blank)))
        };
        self.datastore.columns.keys().filter(is_it).cloned().collect()
    }

    fn is_tied(&self, holding: &Holding) -> bool {
        holding.among(&|column| self.stored().heading(column).is_some()).is_some()
    }

    /// `None` if it has no row of the member's with a personal column.
    pub fn touched(&self, catalog: &dyn Catalog) -> Result<Option<ErasedTable>, String> {
        let (stored, mut found) = (self.stored(), Vec::new());
        let mut masks = stored.masks(self.reach, self.reference);
        masks.retain(|mask| !stored.values(std::slice::from_ref(mask)).is_empty());
        let count = |masks: &[Mask]| {
            let query = format!(
                "SELECT CAST(count(*) AS VARCHAR) FROM {} AS old WHERE {}",
                sql::table(&self.table),
                stored.found(masks)
            );
            catalog.value(&query).map(|count| count.and_then(|it| it.parse().ok()).unwrap_or_default())
        };
        for mask in masks {
            found.extend((count(std::slice::from_ref(&mask))? > 0_u64).then_some(mask));
        }
        if found.is_empty() {
            return Ok(None);
        }
        let [blanked, replaced] = [false, true].map(|is_replaced| {
            self.personal(&|holding, blank| {
                let is_key = blank.is_key || holding.key_position(blank.column).is_some();
                is_key == is_replaced
                    && blank.is_possible(holding)
                    && found.iter().any(|it| it.holding.is_same_role(holding))
            })
        });
        Ok(Some(ErasedTable { datastore: self.reference.clone(), rows: count(&found)?, blanked, replaced }))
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
        for (columns, reason) in kinds.into_iter().filter(|(columns, _)| !columns.is_empty()) {
            let has_value = any(columns.iter().map(|it| format!("{} IS NOT NULL", self.stored().column(it))));
            let any_row = format!("SELECT 'yes' FROM {} AS old WHERE {has_value} LIMIT 1", sql::table(&self.table));
            let unreached = UnreachedTable { datastore: self.reference.clone(), columns, reason: reason.to_owned() };
            all.extend(catalog.value(&any_row)?.map(|_| unreached));
        }
        Ok(all)
    }

    /// The tables beside it come first, since some of their rows are found through its own.
    pub fn statements(&self, catalog: &dyn Catalog) -> Result<Vec<String>, String> {
        let mut all = Vec::new();
        for beside in tables::BESIDE.map(|holds| tables::beside(&self.table, holds)) {
            if !catalog.columns(&beside)?.is_empty() {
                all.extend(undo::rewrite(&beside, &|columns| Some(self.of_table_beside(columns)), catalog)?);
            }
        }
        all.extend(undo::rewrite(&self.table, &|columns| self.of_own_table(columns), catalog)?);
        all.push(format!(
            "UPDATE {LOAD_STATE} SET writes = writes + 1, inputs = NULL WHERE {}",
            state::of(&self.table)
        ));
        Ok(all)
    }

    /// `None` for columns of the past that hold personal values, and not yet the key that finds them.
    fn of_own_table(&self, columns: &[Heading]) -> Option<Rewrite> {
        let stored = Stored::new(self.datastore, columns, &self.state);
        let mut masks = stored.masks(self.reach, self.reference);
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
        Some(Rewrite { values, condition: stored.found(&masks) })
    }

    fn of_table_beside(&self, columns: &[Heading]) -> Rewrite {
        let own = self.stored();
        let stored =
            Stored { datastore: self.datastore, columns, pairing: own.pairing.beside(self.datastore, columns) };
        let masks = stored.masks(self.reach, self.reference);
        let (mut values, mut conditions) = (stored.values(&masks), vec![stored.found(&masks)]);
        // The next load notes again what the row's lookups look for.
        if self.reach.subject.has_personal_key() && columns.iter().any(|it| it.name == SOUGHT) {
            values.push((SOUGHT.to_owned(), "NULL".to_owned()));
        }
        let (key, own_masks) = (self.datastore.load_key(), own.masks(self.reach, self.reference));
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
