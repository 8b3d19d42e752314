//! Looks facts that are keyed to -99 up again, also when the source no longer has them.
//!
//! Such a fact keeps, as text in one column, every source value that its lookups and their mappings use.

use super::branch::Builder;
use super::convert::{Manner, convert};
use super::ctes::Relation;
use super::fault::named;
use super::lookup::outcome_column;
use super::print::{Field, field_name};
use super::quote::{self, Name, Text, aliased, joined, select};
use super::requirement::text_list;
use super::work::{MARK, WORK, Work};
use crate::flow::{PENDING, Target};

/// The value of [`PENDING`] that a row was looked up from.
const STORED: &str = "#sw stored";
/// No source column has this name, since those have a dot.
const DATASET: &str = "dataset";

/// New values for the pending rows of one dataset.
#[derive(Debug)]
pub(super) struct Repair {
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
            .map(|field| Field { faults: Vec::new(), ..field.clone() })
            .collect()
    }

    fn is_missing(&self) -> String {
        let dimensions =
            self.branch.lookups.iter().filter(|lookup| self.compiler.flow.reads[lookup.read].datastore.is_dimension());
        joined(dimensions.map(|lookup| format!("{} = 'missing'", Name(&outcome_column(&lookup.alias)))), " OR ")
    }

    /// The value of [`PENDING`] for rows that have been looked up.
    pub(super) fn pending(&self, rows: &Relation) -> String {
        let fields = self.kept_fields(rows);
        let names = text_list([DATASET].into_iter().chain(fields.iter().map(|field| field.name.as_str())));
        let values = [format!("'{}'", self.dataset)]
            .into_iter()
            .chain(fields.iter().map(|field| format!("CAST({} AS VARCHAR)", Name(&field.name))));
        format!("CASE WHEN {} THEN CAST(MAP({names}, [{}]) AS VARCHAR) END", self.is_missing(), joined(values, ", "))
    }

    /// `rows` gives the types of the source's columns, and `candidates` follows the dataset's lookups.
    pub(super) fn repair(&mut self, target: &Target, rows: &Relation, candidates: &[Relation]) -> Option<Repair> {
        let (branch, fields, stored) = (self.branch, self.kept_fields(rows), Name(STORED));
        let mut items: Vec<_> = fields
            .iter()
            .map(|f| aliased(&format!("TRY_CAST(kept[{}] AS {})", Text(&f.name), f.data_type), &f.name))
            .collect();
        items.push(stored.to_string());
        // A row that was kept under other logic may lack a value, and is left as it is.
        let sql = format!(
            "{}\nFROM (SELECT DISTINCT {pending} AS {stored}, TRY_CAST({pending} AS MAP(VARCHAR, VARCHAR)) AS kept FROM {} WHERE {pending} IS NOT NULL)\n\
             WHERE kept['{DATASET}'] = '{}' AND list_has_all(map_keys(kept), {})",
            select(&items),
            quote::table(&target.table),
            self.dataset,
            text_list(fields.iter().map(|field| &field.name)),
            pending = Name(PENDING),
        );
        let mut rows = Relation {
            cte: self.add("pending", sql, &[]),
            fields,
            origins: Vec::new(),
            doubts: Vec::new(),
            untold: Vec::new(),
        };
        for (lookup, candidates) in branch.lookups.iter().zip(candidates) {
            rows = self.look_up(rows, lookup, candidates);
        }
        let (mut items, mut columns) = (vec![stored.to_string()], Vec::new());
        let mut is_sound: Vec<String> = named(&rows.doubts).map(|doubt| format!("{doubt} IS NULL")).collect();
        for mapping in branch.looked_up() {
            let ((value, from), to) =
                (self.mapping(mapping, &rows, None)?, &target.datastore.columns.get(&mapping.column)?.data_type);
            let (converted, _) = convert(&value.value(), &from, to, Manner::Rounded);
            is_sound.extend(value.fault().map(|fault| format!("{fault} IS NULL")));
            is_sound.push(format!("(({converted}) IS NULL) = ({} IS NULL)", value.value()));
            items.push(aliased(&converted, &mapping.column));
            columns.push(mapping.column.clone());
        }
        items.push(aliased(&format!("CASE WHEN {} THEN {stored} END", self.is_missing()), PENDING));
        columns.push(PENDING.to_owned());
        let sql = format!("{}\nFROM {}\nWHERE {}", select(&items), self.name(&rows), is_sound.join("\n  AND "));
        Some(Repair { relation: Relation { cte: self.add("repaired", sql, &[&rows]), ..rows }, columns })
    }
}

impl Work<'_> {
    /// One update for each dataset. With `is_rewritten`, a row that the source gave is left to the write that follows.
    pub fn repairs(&self, is_rewritten: bool) -> Vec<String> {
        let update = |Repair { relation, columns }: &Repair| {
            let differs =
                joined(columns.iter().map(|c| format!("old.{0} IS DISTINCT FROM repaired.{0}", Name(c))), " OR ");
            let mut conditions =
                vec![format!("old.{} = repaired.{}", Name(PENDING), Name(STORED)), format!("({differs})")];
            if self.key.iter().any(|column| columns.contains(column)) {
                // The repair changes the row's key, which must not become another row's.
                let own = |column: &String| {
                    format!(
                        "other.{1} = {0}.{1}",
                        if columns.contains(column) { "repaired" } else { "old" },
                        Name(column)
                    )
                };
                conditions.push(format!(
                    "NOT EXISTS (FROM {} AS other WHERE {} AND other.{2} IS DISTINCT FROM old.{2})",
                    self.table(),
                    joined(self.key.iter().map(own), " AND "),
                    Name(PENDING)
                ));
            } else if is_rewritten {
                conditions.push(format!("NOT EXISTS (FROM {WORK} AS new WHERE {MARK} IS NULL AND {})", self.on_key()));
            }
            let query = format!(
                "UPDATE {} AS old\nSET {}\nFROM {} AS repaired\nWHERE {}",
                self.table(),
                joined(columns.iter().map(|column| format!("{0} = repaired.{0}", Name(column))), ", "),
                self.compiled.ctes.name(relation),
                conditions.join("\n  AND "),
            );
            self.compiled.ctes.with(&[relation], &query)
        };
        self.compiled.repairs.iter().map(update).collect()
    }

    /// For a strategy that otherwise leaves stored rows alone: gives them what their lookups by time or band now find.
    pub fn rekey(&self) -> Option<String> {
        let branches = self.flow.body.branches.iter().filter(|b| {
            b.lookups
                .iter()
                .all(|l| l.at.is_some() || l.range.is_some() || self.flow.reads[l.read].datastore.validity().is_none())
        });
        let branches =
            branches.filter(|branch| branch.lookups.iter().any(|lookup| lookup.at.is_some() || lookup.range.is_some()));
        let mut columns: Vec<&String> =
            branches.flat_map(|branch| branch.looked_up()).map(|mapping| &mapping.column).collect();
        columns.retain(|column| !self.key.contains(column));
        if columns.is_empty() || self.key.is_empty() {
            return None;
        }
        columns.extend(self.mapped().iter().filter(|column| *column == PENDING));
        columns.sort();
        columns.dedup();
        Some(self.update(&columns))
    }
}
