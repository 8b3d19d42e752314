//! The rows of an inbox that a join dropped. They are kept as they were written, and read again with the next files.

use std::collections::BTreeMap;

use crate::api::{Outcome, Phase, Statement};
use crate::compile::read::{KeptFile, file_number, line_number};
use crate::compile::{Notation, ORIGIN, erasure};
use crate::flow::{Flow, Node};
use crate::load::change_set::{Rows, TableChange, counted_as};
use crate::load::state::{self, UNJOINED, state_table};
use crate::load::{Catalog, LoadContext, work};
use crate::project::fold;
use crate::sql::{Name, Text, all, any, joined, subquery};

/// The columns of [`UNJOINED`]. `source` is the datastore and `place` where its rows are, of which one outlasts a
/// rename. A row `is_bad` if a bad value kept it from the join, so that it is a reject too.
pub const COLUMNS: [(&str, &str); 9] = [
    ("target", "VARCHAR"),
    ("source", "VARCHAR"),
    ("place", "VARCHAR"),
    ("file", "VARCHAR"),
    ("label", "VARCHAR"),
    ("notations", "VARCHAR"),
    ("is_bad", "BOOLEAN"),
    ("line", "BIGINT"),
    ("cells", "MAP(VARCHAR, VARCHAR)"),
];
/// Those of this step, with their read and their origin.
const FOUND: &str = "temp.unjoined_rows";

/// The kept rows of one file.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub file: String,
    label: String,
    /// By column, as JSON. `None` for a file that has types of its own.
    notations: Option<String>,
    pub is_bad: bool,
    /// Whether the step reads them. If not, it reads their file from the start.
    pub is_read: bool,
}

fn of_read(flow: &Flow, read: usize) -> Option<String> {
    let (own, read) = (state::of(&flow.target.as_ref()?.table), &flow.reads[read]);
    Some(format!("{own} AND (source = {} OR place = {})", Text(&read.reference.to_string()), Text(&read.place())))
}

pub fn groups(flow: &Flow, read: usize, catalog: &dyn Catalog) -> Result<Vec<Group>, String> {
    let Some(own) = of_read(flow, read) else { return Ok(Vec::new()) };
    let query = format!(
        "SELECT DISTINCT file, label, notations, CAST(is_bad AS VARCHAR) FROM {UNJOINED} WHERE {own} ORDER BY ALL"
    );
    let group = |row: Vec<Option<String>>| {
        let [file, label, notations, is_bad] = <[_; 4]>::try_from(row).ok()?;
        Some(Group { file: file?, label: label?, notations, is_bad: is_bad? == "true", is_read: true })
    };
    Ok(catalog.rows(&query)?.into_iter().filter_map(group).collect())
}

/// How many rows of each file wait.
pub fn counts(flow: &Flow, read: usize, catalog: &dyn Catalog) -> Result<BTreeMap<String, String>, String> {
    let Some(own) = of_read(flow, read) else { return Ok(BTreeMap::new()) };
    let query =
        format!("SELECT file, CAST(count(*) AS VARCHAR) FROM {UNJOINED} WHERE {own} AND NOT is_bad GROUP BY file");
    Ok(catalog.rows(&query)?.into_iter().filter_map(|mut row| row[0].take().zip(row[1].take())).collect())
}

impl Group {
    fn condition(&self) -> String {
        let notations = self.notations.as_deref().map_or("NULL".to_owned(), |it| Text(it).to_string());
        format!(
            "(label = {} AND notations IS NOT DISTINCT FROM {notations} AND is_bad = {})",
            Text(&self.label),
            self.is_bad
        )
    }

    pub(super) fn kept(&self, flow: &Flow, index: usize) -> Option<KeptFile> {
        let read = &flow.reads[index];
        let notations = self.notations.as_ref().map(|json| {
            let all: BTreeMap<String, Notation> = serde_json::from_str(json).unwrap_or_default();
            let of = |column| read.names(column).find_map(|name| all.get(&fold(name))).cloned().unwrap_or_default();
            read.columns.iter().map(of).collect()
        });
        let rows = format!("(FROM {UNJOINED} WHERE {} AND {})", of_read(flow, index)?, self.condition());
        self.is_read.then(|| KeptFile { short_name: self.file.clone(), label: self.label.clone(), notations, rows })
    }
}

fn of_one_read(step: &LoadContext, index: usize) -> Option<String> {
    let dropped: Vec<_> = step.compiled.dropped.iter().filter(|(read, _)| *read == index).map(|(_, it)| it).collect();
    let (read, compiled, origin) = (&step.flow.reads[index], &step.compiled.reads[index], Name(ORIGIN).to_string());
    let ctes = &step.compiled.ctes;
    let by_file = |values: Vec<String>| format!("[{}][{}]", values.join(", "), file_number(&format!("own.{origin}")));
    let texts = |texts: &[String]| by_file(texts.iter().map(|it| Text(it).to_string()).collect());
    let notations = compiled.notations.iter().map(|all| {
        let named: BTreeMap<_, _> = read.columns.iter().map(|it| fold(it)).zip(all).collect();
        if all.is_empty() {
            "CAST(NULL AS VARCHAR)".to_owned()
        } else {
            Text(&serde_json::json!(named).to_string()).to_string()
        }
    });
    let cells = compiled.relation.fields.iter().map(|field| {
        let written = field.written.iter().map(|it| format!("{}, ", Name(it)));
        let text = format!("coalesce({}CAST({} AS VARCHAR))", joined(written, ""), Name(&field.name));
        let text = erasure::kept_text(step.flow, read, &compiled.relation.fields, &field.name, text);
        format!("{}: {text}", Text(&fold(&field.name)))
    });
    let query = format!(
        "SELECT {index} AS read, own.{origin} AS origin, {} AS source, {} AS place,\n  {} AS file,\n  {} AS label,\n  {} AS notations,\n  \
         dropped.\"#sw is bad\" AS is_bad, {} AS line, MAP {{{}}} AS cells\nFROM {} AS own\n\
         JOIN (SELECT {origin}, bool_and(is_bad) AS \"#sw is bad\" FROM ({}) GROUP BY 1) AS dropped USING ({origin})",
        Text(&read.reference.to_string()),
        Text(&read.place()),
        texts(&compiled.file_names),
        texts(&compiled.origin_labels),
        by_file(notations.collect()),
        line_number(&format!("own.{origin}")),
        joined(cells, ", "),
        ctes.name(&compiled.relation),
        joined(dropped.iter().map(|it| format!("FROM {}", ctes.name(it))), " UNION ALL ")
    );
    (!dropped.is_empty()).then(|| subquery(&ctes.with(&[&dropped[..], &[&compiled.relation]].concat(), &query)))
}

pub(in crate::load) fn find(step: &LoadContext) -> Option<Statement> {
    let parts: Vec<String> = (0..step.flow.reads.len()).filter_map(|read| of_one_read(step, read)).collect();
    let sql = work::create(FOUND, &parts.join("\nUNION ALL\n"));
    is_found(step).then(|| Phase::Stage.statement("stage.unjoined", "Find the inbox's rows that have no partner", sql))
}

fn is_found(step: &LoadContext) -> bool {
    !step.compiled.dropped.is_empty()
}

/// On a row of the flow: another that came of the same source row was dropped. Without a key they must load together.
pub(super) fn waiting_condition(step: &LoadContext) -> Option<String> {
    let waits = |(column, read): &(String, usize)| {
        format!("{} IN (SELECT origin FROM {FOUND} WHERE read = {read} AND NOT is_bad)", Name(column))
    };
    (is_found(step) && step.key.is_empty()).then(|| any(step.compiled.nodes[&Node::Result].origins.iter().map(waits)))
}

/// The part of a statement that counts them, as read and as waiting.
pub(in crate::load) fn count(step: &LoadContext) -> Option<String> {
    let outcomes = [Outcome::Read, Outcome::Waiting].map(counted_as).join(", ");
    let count = format!("SELECT unnest([{outcomes}]), NULL, CAST(count(*) AS VARCHAR) FROM {FOUND} WHERE NOT is_bad");
    (is_found(step) && step.slice.is_last()).then_some(count)
}

pub(super) fn changes(step: &LoadContext) -> Vec<TableChange> {
    let (columns, table) = (COLUMNS.map(|(name, _)| name), state_table("unjoined"));
    let change = |id, rows| TableChange::new((id, "the rows that have no partner"), &table, columns, rows);
    let earlier =
        step.scope.deliveries.unjoined.iter().filter(|(_, groups)| !groups.is_empty()).map(|(read, groups)| {
            format!(
                "({})",
                all(of_read(step.flow, *read).into_iter().chain([any(groups.iter().map(Group::condition))]))
            )
        });
    let earlier: Vec<String> = earlier.collect();
    let query = format!("SELECT {}, {} FROM {FOUND}", state::name(&step.target.table), columns[1..].join(", "));
    let changes = [
        (!earlier.is_empty()).then(|| change("joined", Rows::Deleted { condition: any(earlier), counted: None })),
        is_found(step).then(|| change("unjoined", Rows::Inserted { query, counted: None })),
    ];
    changes.into_iter().flatten().filter(|_| step.slice.is_last()).collect()
}
