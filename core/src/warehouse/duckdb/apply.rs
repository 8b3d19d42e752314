//! Writes a change set. A changed row is deleted and inserted anew: an update would make DuckDB store again every block
//! that it touches, and a unique index would keep two rows from swapping their values.

use super::{DuckDbFile, TableInfo, compaction, undeclared};
use crate::api::{Effect, Outcome, Phase, RowKey, Skip, Statement, Written};
use crate::compile::constraint::{same_key, same_values};
use crate::flow::{CHANGED_ON, Target};
use crate::load::LoadContext;
use crate::load::change_set::{
    CHANGES, ChangeSet, DELETE, EVERY_ROW, OP, Others, ROW, Rows, StateChange, TableChange, UPDATE, written_rows,
};
use crate::load::state::{self, LOAD_STATE};
use crate::load::work::{create, qualified};
use crate::project::{Table, same_name};
use crate::sql::{self, Name, joined, names, subquery};
use crate::warehouse::row_id;

/// What the kinds of warehouse that DuckDB writes do each in their own way.
pub trait Writer {
    /// The step's target, and what is stored of it.
    fn stored(&self) -> (&Target, &TableInfo);

    /// The statement for [`Rows::Keyed`].
    fn save(&self, change: &TableChange, key: &RowKey, query: &str) -> String;

    /// The statement that inserts a dimension's first rows.
    fn insert_first_members(&self, table: &str, columns: &str, query: &str) -> String {
        format!("INSERT INTO {table} ({columns})\n{query}")
    }

    /// What is executed for a statement that deletes the target's rows whose ids are `going`.
    fn delete(&self, delete: Statement, _going: &str) -> Vec<Statement> {
        vec![delete]
    }
}

impl Writer for DuckDbFile<'_> {
    fn stored(&self) -> (&Target, &TableInfo) {
        (self.target, &self.info)
    }

    fn save(&self, change: &TableChange, key: &RowKey, query: &str) -> String {
        format!(
            "MERGE INTO {} AS old\nUSING {} AS new ON {}\nWHEN MATCHED AND new.{OP} = {DELETE} THEN DELETE{}",
            sql::table(&change.table),
            subquery(query),
            has_key(key),
            update_or_insert(change, key)
        )
    }

    /// If its default rows stayed in a row group of their own, the next checkpoint would merge that with the one after
    /// it, and so compress all of those rows again.
    fn insert_first_members(&self, table: &str, columns: &str, query: &str) -> String {
        format!(
            "{};\nDELETE FROM {table};\nINSERT INTO {table} ({columns})\nSELECT * FROM temp.defaults UNION ALL\n{query};\n\
             SELECT count(*) - (SELECT count(*) FROM temp.defaults) FROM {table}",
            create("defaults", &format!("SELECT {columns} FROM {table}"))
        )
    }

    fn delete(&self, delete: Statement, going: &str) -> Vec<Statement> {
        if self.info.is_large { compaction::or_else(delete, self, going) } else { vec![delete] }
    }
}

/// All that a step writes but its load state.
pub fn writes(writer: &dyn Writer, step: &LoadContext, changes: &ChangeSet) -> Vec<Statement> {
    let (target, info) = writer.stored();
    let writes = changes.tables.iter().flat_map(|change| table_change(change, writer));
    // A first load copies nothing for an undo, which needs only to know that the table was empty.
    let writes = writes.map(|statement| match &statement.writes[..] {
        [(own, rows)]
            if *own == target.table && step.scope.is_target_empty && !matches!(rows, Written::Selected { .. }) =>
        {
            Statement { writes: vec![(target.table.clone(), Written::Everything)], ..statement }
        }
        _ => statement,
    });
    let (note, put_back) = undeclared::around_writes(target, info).map(|[note, put_back]| (note, put_back)).unzip();
    note.into_iter().chain(writes).chain(put_back).collect()
}

/// The transaction of a change set that leaves the target's rows alone.
pub fn state_alone(writer: &dyn Writer, changes: &ChangeSet) -> Vec<Statement> {
    let writes = changes.tables.iter().flat_map(|change| table_change(change, writer));
    let state = state_change(&writer.stored().0.table, &changes.state, None);
    Phase::Write.transaction(Effect::Begin, writes.chain(state).collect())
}

/// From a transaction's first insert on, no checkpoint renumbers rows. DuckDB also opens a table's indexes then, and until
/// it has, a delete frees no unique value.
pub fn lock(table: &Table) -> Statement {
    let sql = format!("INSERT INTO {0} SELECT * FROM {0} LIMIT 0", sql::table(table));
    Phase::Write.statement("write.lock", "Take the table for writing", sql)
}

fn table_change(change: &TableChange, writer: &dyn Writer) -> Vec<Statement> {
    let (target, info) = writer.stored();
    let (table, columns) = (sql::table(&change.table), names(&change.columns));
    let statement = |verb: &str, sql: String| {
        let id = format!("write.{}.{}", change.id, verb.to_lowercase());
        let statement = Phase::Write.statement(&id, format!("{verb} {}", change.subject), sql);
        Statement { skip: change.unless.clone().map(Skip::Because), ..statement }
    };
    let insert = |sql: String, rows: Written| statement("Insert", sql).writing(&change.table, rows);
    let counting =
        |statement: Statement, outcome: Option<Outcome>| statement.with(outcome.map_or(Effect::None, Effect::Count));
    match &change.rows {
        Rows::Inserted { query, counted } if change.table == target.table && target.load.strategy.has_members() => {
            vec![counting(insert(writer.insert_first_members(&table, &columns, query), Written::Inserted), *counted)]
        }
        Rows::Inserted { query, counted } => {
            let rows = Written::Selected { columns: change.columns.clone(), query: query.clone() };
            vec![counting(insert(format!("INSERT INTO {table} ({columns})\n{query}"), rows), *counted)]
        }
        Rows::Deleted { condition, counted } => {
            let delete = statement("Delete", format!("DELETE FROM {table} AS old WHERE {condition}"));
            let rows = if condition == EVERY_ROW { Written::Everything } else { Written::Deleted(condition.clone()) };
            vec![counting(delete.writing(&change.table, rows), *counted)]
        }
        Rows::Keyed { key, query } => {
            let rows = Written::Matching { key: key.clone(), query: query.clone() };
            vec![statement("Save", writer.save(change, key, query)).writing(&change.table, rows)]
        }
        Rows::Located { replaced } => {
            let going = format!("(SELECT {ROW} FROM {CHANGES} WHERE {OP} IN ({UPDATE}, {DELETE}))");
            let delete = replaced.as_ref().and_then(|replaced| delete_bounded(target, info, &going, replaced));
            let delete = delete.unwrap_or_else(|| delete_located(&change.table, &change.columns, &going, info));
            let written = written_rows(&change.columns);
            // An undo needs every column, and the table may have some that the design lacks.
            let has_all = info.columns.iter().all(|it| change.columns.iter().any(|own| same_name(own, &it.name)));
            let removed = replaced.clone().filter(|_| has_all).map(Written::Removed);
            let delete =
                Statement { name: "Delete the rows that go or change".to_owned(), ..statement("Delete", delete) }
                    .writing(&change.table, removed.unwrap_or_else(|| Written::Deleted(format!("{ROW} IN {going}"))));
            let sql = format!("INSERT INTO {table} ({columns})\n{written}");
            let insert = insert(sql, if has_all { Written::Added(written) } else { Written::Inserted });
            let mut plan = writer.delete(delete, &going);
            plan.push(Statement { name: "Insert the rows that are new or changed".to_owned(), ..insert });
            plan
        }
    }
}

/// The rows that go are mostly recent ones. DuckDB passes over the others several times as fast by a constant time as
/// by their ids. `None` if the rows have no time.
fn delete_bounded(target: &Target, info: &TableInfo, going: &str, replaced: &str) -> Option<String> {
    let time = target.period_column().map(String::as_str).or(target.stores_order().then_some(CHANGED_ON));
    let time = Name(time.filter(|_| !row_id::is_hidden(info))?);
    Some(format!(
        "SET VARIABLE earliest = (SELECT if(count({time}) = count(*), min({time}), NULL) FROM {replaced});\n\
         DELETE FROM {} WHERE (getvariable('earliest') IS NULL OR {time} >= getvariable('earliest')) AND {} IN {going}",
        sql::table(&target.table),
        row_id::of_row(info, "")
    ))
}

/// On `old` and `new`.
pub fn has_key(key: &RowKey) -> String {
    if key.is_nullable { same_values(&key.columns) } else { same_key(&key.columns, &key.columns) }
}

/// The last clauses of a `MERGE`.
pub fn update_or_insert(change: &TableChange, key: &RowKey) -> String {
    let others = change.columns.iter().filter(|column| !key.columns.contains(column));
    let update = joined(others.map(|column| format!("{0} = new.{0}", Name(column))), ", ");
    let update = if update.is_empty() { update } else { format!("\nWHEN MATCHED THEN UPDATE SET {update}") };
    format!(
        "{update}\nWHEN NOT MATCHED AND new.{OP} <> {DELETE} THEN INSERT ({}) VALUES ({})",
        names(&change.columns),
        qualified("new", &change.columns).join(", ")
    )
}

/// Deletes the rows whose [`ROW`] is among those `going`.
pub fn delete_located(table: &Table, columns: &[String], going: &str, info: &TableInfo) -> String {
    if !row_id::is_hidden(info) {
        return format!("DELETE FROM {} WHERE {} IN {going}", sql::table(table), row_id::of_row(info, ""));
    }
    // A `DELETE` can't rename columns, so it takes all rows that equal one that goes. Those that were to stay are put back.
    let rows = row_id::located_rows(table, &columns.iter().collect::<Vec<_>>(), info);
    let (table, columns, same) = (sql::table(table), names(columns), same_values(columns));
    let twins = format!(
        "SELECT * FROM {rows} AS old WHERE EXISTS (SELECT 1 FROM {rows} AS new WHERE new.{ROW} IN {going} AND {same})"
    );
    format!(
        "{};\nDELETE FROM {table} AS old WHERE EXISTS (SELECT 1 FROM temp.twins AS new WHERE {same});\n\
         INSERT INTO {table} ({columns}) SELECT {columns} FROM temp.twins WHERE {ROW} NOT IN {going}",
        create("twins", &twins)
    )
}

/// `upkeep` is one more assignment, from a step that has loaded. No undo needs the state that any other leaves.
pub fn state_change(table: &Table, change: &StateChange, upkeep: Option<String>) -> Vec<Statement> {
    let next = change.next.as_ref().map(|query| format!("\nFROM {} AS next", subquery(query))).unwrap_or_default();
    let assignments = joined(change.assignments.iter().chain(&upkeep), ",\n  ");
    let own = format!("UPDATE {LOAD_STATE}\nSET {assignments}{next}\nWHERE {}", state::of(table));
    let others = change.others.iter().map(|Others { assignments, rows, unless }| {
        let freeze = state::update("write.freeze", "Freeze those periods", assignments, rows);
        freeze.skipping(Skip::Because(unless.clone()))
    });
    let own = Phase::Write.statement("write.state", "Save the load state", own);
    let own = if upkeep.is_some() { state::writing(own, table) } else { own };
    others.chain([own]).collect()
}
