//! Looks facts that are keyed to -99 up again, also when the source no longer has them.
//!
//! Such a fact keeps, as text in one column, every source value that its lookups and their mappings use, and
//! which of the lookups missed. What the others found stays, though their members may have changed since.

use crate::compile::OnError;
use crate::compile::constraint::text_list;
use crate::compile::convert::{Manner, convert};
use crate::compile::ctes::Relation;
use crate::compile::dataset::builder::Builder;
use crate::compile::dataset::lookup::outcome_column;
use crate::compile::field::{Field, field_name};
use crate::compile::value_error::named;
use crate::flow::{Lookup, PENDING, ResolvedConstraint, Target};
use crate::load::sql::work::{Outcome, Work};
use crate::sql::{self, Name, Text, aliased, joined, select, time};

/// The value of [`PENDING`] that a row was looked up from.
const STORED: &str = "#sw stored";
/// The same, as a map.
const KEPT: &str = "#sw kept";
/// The variable that holds the step's bound.
const BOUND: &str = "bound";
/// No source column has this name, since those have a dot.
const DATASET: &str = "dataset";

/// The entry that says whether the lookup at this position missed.
fn missed(position: usize) -> String {
    format!("missed {position}")
}

/// The column that says whether a repair changes this one.
fn is_due(column: &str) -> String {
    format!("#sw due {column}")
}

/// On a pending row: what comes from these lookups is to be found again.
fn needs_repair(lookups: &[(usize, &Lookup)]) -> String {
    if lookups.iter().all(|(_, lookup)| lookup.is_ranged()) {
        return "true".to_owned();
    }
    let has_missed =
        |(position, _): &(usize, &Lookup)| format!("{}[{}] IS NOT NULL", Name(KEPT), Text(&missed(*position)));
    format!("({})", joined(lookups.iter().map(has_missed), " OR "))
}

/// New values for the pending rows of one dataset.
#[derive(Debug)]
pub(crate) struct Repair {
    relation: Relation,
    columns: Vec<String>,
}

impl Builder<'_, '_> {
    fn kept_fields(&self, rows: &Relation) -> Vec<Field> {
        let bounds = self
            .branch
            .lookups
            .iter()
            .flat_map(|lookup| lookup.inputs())
            .chain(self.branch.looked_up().map(|mapping| &mapping.value));
        let used: Vec<String> = bounds
            .flat_map(|bound| &bound.columns)
            .filter(|used| !self.branch.is_lookup(used))
            .map(field_name)
            .collect();
        rows.fields
            .iter()
            .filter(|field| used.contains(&field.name))
            .map(|field| Field { errors: Vec::new(), ..field.clone() })
            .collect()
    }

    /// The value of [`PENDING`] for rows that have been looked up. One that waits may be kept until its dimensions have
    /// moved on, so for it every lookup counts as missed.
    pub(crate) fn pending(&self, rows: &Relation, changed_on: Option<&str>) -> String {
        let may_wait = matches!(self.compiler.mode, OnError::Fail | OnError::Capture);
        let waits = |time| format!(" OR TRY_CAST({time} AS TIMESTAMP) > getvariable('{BOUND}')");
        let waits = changed_on.filter(|_| may_wait).map(waits).unwrap_or_default();
        self.pending_where(rows, &|_, _| waits.clone())
    }

    /// `more` goes on with the condition that a lookup missed.
    fn pending_where(&self, rows: &Relation, more: &dyn Fn(usize, &Lookup) -> String) -> String {
        let mut entries = vec![(DATASET.to_owned(), format!("'{}'", self.dataset))];
        let as_text = |field: Field| (field.name.clone(), format!("CAST({} AS VARCHAR)", Name(&field.name)));
        entries.extend(self.kept_fields(rows).into_iter().map(as_text));
        let mut misses = Vec::new();
        for (position, lookup) in self.branch.lookups.iter().enumerate() {
            if self.compiler.flow.reads[lookup.read].datastore.is_dimension() {
                let miss = format!("{} = 'missing'{}", Name(&outcome_column(&lookup.alias)), more(position, lookup));
                entries.push((missed(position), format!("CASE WHEN {miss} THEN 'yes' END")));
                misses.push(miss);
            }
        }
        let (names, values): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
        format!(
            "CASE WHEN {} THEN CAST(MAP({}, [{}]) AS VARCHAR) END",
            misses.join(" OR "),
            text_list(names),
            values.join(", ")
        )
    }

    /// `rows` gives the types of the source's columns, and `candidates` follows the dataset's lookups.
    pub(crate) fn repair(&mut self, target: &Target, rows: &Relation, candidates: &[Relation]) -> Option<Repair> {
        let (branch, fields, stored) = (self.branch, self.kept_fields(rows), Name(STORED));
        let mut items: Vec<_> = fields
            .iter()
            .map(|f| aliased(&format!("TRY_CAST(kept[{}] AS {})", Text(&f.name), f.data_type), &f.name))
            .collect();
        items.extend([stored.to_string(), aliased("kept", KEPT)]);
        // A row that was kept under other logic may lack a value, and is left as it is.
        let sql = format!(
            "{}\nFROM (SELECT DISTINCT {pending} AS {stored}, TRY_CAST({pending} AS MAP(VARCHAR, VARCHAR)) AS kept FROM {} WHERE {pending} IS NOT NULL)\n\
             WHERE kept['{DATASET}'] = '{}' AND list_has_all(map_keys(kept), {})",
            select(&items),
            sql::table(&target.table),
            self.dataset,
            text_list(fields.iter().map(|field| &field.name)),
            pending = Name(PENDING),
        );
        let mut rows = Relation {
            cte: self.add("pending", sql, &[]),
            fields,
            origins: Vec::new(),
            row_errors: Vec::new(),
            fatal_errors: Vec::new(),
        };
        for (lookup, candidates) in branch.lookups.iter().zip(candidates) {
            rows = self.look_up(rows, lookup, candidates);
        }
        let pending = self.pending_where(&rows, &|position, lookup| {
            format!(
                " AND {}",
                needs_repair(&[vec![(position, lookup)], branch.lookups_behind(lookup.inputs())].concat())
            )
        });
        let (mut items, mut columns) = (vec![stored.to_string()], Vec::new());
        let mut is_sound: Vec<String> = named(&rows.row_errors).map(|doubt| format!("{doubt} IS NULL")).collect();
        for mapping in branch.looked_up() {
            let ((value, from), to) =
                (self.mapping(mapping, &rows, None)?, &target.datastore.columns.get(&mapping.column)?.data_type);
            let (converted, _) = convert(&value.or_null(), &from, to, Manner::Rounded);
            is_sound.extend(value.error().map(|error| format!("{error} IS NULL")));
            is_sound.push(format!("(({converted}) IS NULL) = ({} IS NULL)", value.value()));
            items.push(aliased(&converted.to_string(), &mapping.column));
            items.push(aliased(&needs_repair(&branch.lookups_behind([&mapping.value])), &is_due(&mapping.column)));
            columns.push(mapping.column.clone());
        }
        items.extend([aliased(&pending, PENDING), aliased("true", &is_due(PENDING))]);
        columns.push(PENDING.to_owned());
        let sql = format!("{}\nFROM {}\nWHERE {}", select(&items), self.name(&rows), is_sound.join("\n  AND "));
        Some(Repair { relation: Relation { cte: self.add("repaired", sql, &[&rows]), ..rows }, columns })
    }
}

/// Which of the pending rows.
#[derive(Clone, Copy, PartialEq)]
pub enum Pending {
    /// Those that the source gave in this run.
    Given,
    /// Also those that have no key, or whose key the repair changes, since then there is no telling.
    Others,
}

impl Work<'_> {
    /// One update for each dataset.
    pub fn repairs(&self, rows: Pending) -> Vec<String> {
        let update = |Repair { relation, columns }: &Repair| {
            let value = |column: &String| match columns.contains(column) {
                true => format!("if(repaired.{}, repaired.{1}, old.{1})", Name(&is_due(column)), Name(column)),
                false => format!("old.{}", Name(column)),
            };
            let differs =
                joined(columns.iter().map(|c| format!("old.{} IS DISTINCT FROM {}", Name(c), value(c))), " OR ");
            let mut conditions =
                vec![format!("old.{} = repaired.{}", Name(PENDING), Name(STORED)), format!("({differs})")];
            // A row that the repair would make bad stays as it is.
            let is_at_stake = |constraint: &&ResolvedConstraint| {
                !constraint.depends_on_other_rows() && constraint.columns.iter().any(|column| columns.contains(column))
            };
            conditions.extend(self.flow.constraints.iter().filter(is_at_stake).map(|constraint| {
                let row = joined(constraint.columns.iter().map(|column| aliased(&value(column), column)), ", ");
                let violation = self.violation(constraint, &Outcome::default());
                format!("NOT EXISTS (FROM (SELECT {row}) AS new WHERE {})", violation.condition)
            }));
            let changes_key = self.key.iter().any(|column| columns.contains(column));
            if !changes_key && !self.key.is_empty() {
                let is_absent = self.is_not_rewritten();
                conditions.push(if rows == Pending::Given { format!("NOT ({is_absent})") } else { is_absent });
            } else if rows == Pending::Given {
                return None;
            } else if changes_key {
                // It must not become another row's.
                conditions.push(format!(
                    "NOT EXISTS (FROM {} AS other WHERE {} AND other.{2} IS DISTINCT FROM old.{2})",
                    self.table(),
                    joined(
                        self.key.iter().map(|column| format!("other.{} = {}", Name(column), value(column))),
                        " AND "
                    ),
                    Name(PENDING)
                ));
            }
            let query = format!(
                "UPDATE {} AS old\nSET {}\nFROM {} AS repaired\nWHERE {}",
                self.table(),
                joined(columns.iter().map(|column| format!("{} = {}", Name(column), value(column))), ", "),
                self.compiled.ctes.name(relation),
                conditions.join("\n  AND "),
            );
            Some(self.compiled.ctes.with(&[relation], &query))
        };
        self.compiled.repairs.iter().filter_map(update).collect()
    }

    /// What must come before the flow's query, if anything.
    pub(crate) fn set_bound(&self) -> String {
        match self.target.load.is_timed && !self.compiled.repairs.is_empty() {
            true => format!("SET VARIABLE {BOUND} = {};\n", time(self.course.bound)),
            false => String::new(),
        }
    }

    /// Gives a reason if there is nothing to repair.
    pub fn has_no_pending_rows(&self) -> String {
        format!("SELECT 'there are none' WHERE NOT EXISTS (FROM {} WHERE {} IS NOT NULL)", self.table(), Name(PENDING))
    }

    pub fn repairs_a_key(&self) -> bool {
        self.compiled.repairs.iter().flat_map(|repair| &repair.columns).any(|column| self.key.contains(column))
    }
}
