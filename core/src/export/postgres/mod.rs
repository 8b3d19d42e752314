//! Delivery to PostgreSQL. The warehouse's DuckDB [compares](Comparison) a table with the hashes of the rows that were
//! last delivered. What differs is copied to a staging table, and applied with PostgreSQL's own SQL.

mod compare;
mod definition;
mod types;

pub use compare::Comparison;
pub use definition::Definition;

use crate::project::Table;
use crate::source::{Dialect, Link};
use crate::sql::{Name, joined};

/// In the schema that is delivered to. It says which tables Starwright has made there.
const REGISTER: &str = "_starwright_tables";
/// In the DuckDB that has the connection: the rows that are sent next.
pub const OUTGOING: &str = "outgoing";

fn name(name: &str) -> String {
    Dialect::Postgres.name(name)
}

fn text(text: &str) -> String {
    Dialect::Postgres.text(&text.replace('\0', "\u{fffd}"))
}

fn names<S: AsRef<str>>(columns: impl IntoIterator<Item = S>) -> String {
    joined(columns.into_iter().map(|column| name(column.as_ref())), ", ")
}

/// A table that Starwright has made.
pub struct Registered {
    pub name: String,
    /// The warehouse's table that it holds.
    pub source: String,
    /// `None` if it can't be read.
    pub definition: Option<Definition>,
    /// Names the hashes of its rows.
    pub token: String,
}

impl Registered {
    /// From a row of [`Destination::registered`].
    pub fn from_row(row: Vec<Option<String>>) -> Option<Self> {
        let [name, source, definition, token] = <[_; 4]>::try_from(row).ok()?.map(Option::unwrap_or_default);
        Some(Self { name, source, definition: serde_json::from_str(&definition).ok(), token })
    }
}

/// A schema in PostgreSQL. All that it gives is for the DuckDB that has the connection.
pub struct Destination {
    pub link: Link,
    pub schema: String,
}

impl Destination {
    fn table(&self, table: &str) -> String {
        format!("{}.{}", name(&self.schema), name(table))
    }

    fn execute(&self, statements: &[String]) -> String {
        self.link.execute(&statements.join(";\n"))
    }

    /// Gives the name of everything in the schema, one NULL if it is empty, and nothing if there is no such schema.
    pub fn contents(&self) -> String {
        self.link.texts(&format!(
            "SELECT c.relname::text AS name FROM pg_namespace n LEFT JOIN pg_class c ON c.relnamespace = n.oid WHERE n.nspname = {}",
            text(&self.schema)
        ))
    }

    /// Begins the transaction, once any other delivery to the schema has ended. `contents` are as they were before it.
    pub fn begin(&self, contents: &[Option<String>]) -> String {
        let register = self.table(REGISTER);
        let mut statements = Vec::new();
        // Even with IF NOT EXISTS, these need the right to create.
        if contents.is_empty() {
            statements.push(format!("CREATE SCHEMA {}", name(&self.schema)));
        }
        if !contents.iter().flatten().any(|it| it == REGISTER) {
            statements.push(format!(
                "CREATE TABLE {register} (name text PRIMARY KEY, relation regclass, source text, definition text, token text)"
            ));
        }
        statements.push(format!("LOCK TABLE {register} IN EXCLUSIVE MODE"));
        statements.push("SET LOCAL IntervalStyle = postgres".to_owned());
        format!("BEGIN; {}", self.execute(&statements))
    }

    /// A table that someone has dropped and made anew has another `regclass`, and so isn't among them.
    pub fn registered(&self) -> String {
        self.link.texts(&format!(
            "SELECT r.name, r.source, r.definition, r.token FROM {} r JOIN pg_class c ON c.oid = r.relation AND c.relname = r.name \
             JOIN pg_namespace n ON n.oid = c.relnamespace AND n.nspname = {}",
            self.table(REGISTER),
            text(&self.schema)
        ))
    }

    pub fn register(&self, source: &Table, definition: &Definition, token: &str) -> String {
        let (register, own) = (self.table(REGISTER), text(&definition.name));
        let values =
            [&self.table(&definition.name), &source_name(source), &serde_json::json!(definition).to_string(), token];
        self.execute(&[
            format!("DELETE FROM {register} WHERE name = {own}"),
            format!("INSERT INTO {register} VALUES ({own}, {})", joined(values.map(text), ", ")),
        ])
    }

    pub fn count(&self, definition: &Definition) -> String {
        self.link.texts(&format!("SELECT count(*) AS total FROM {}", self.table(&definition.name)))
    }

    /// Makes the table, or alters it from what it was. Its new keys are left for [`Self::complete`]. `None` for no change.
    pub fn prepare(&self, before: Option<&Definition>, definition: &Definition) -> Option<String> {
        let statements = definition.before_rows(before, &self.table(&definition.name), &name(&self.schema));
        (!statements.is_empty()).then(|| self.execute(&statements))
    }

    pub fn complete(&self, before: Option<&Definition>, definition: &Definition) -> Option<String> {
        let statements = definition.after_rows(before, &self.table(&definition.name));
        (!statements.is_empty()).then(|| self.execute(&statements))
    }

    /// DuckDB reads PostgreSQL's catalogue once, so every table must be made before any is sent rows.
    pub fn create_stage(&self, definition: &Definition, stage: &str) -> String {
        let columns = definition.columns.iter().map(|it| format!("{} {}", name(&it.name), it.data_type.sent_as()));
        self.execute(&[format!("CREATE UNLOGGED TABLE {} ({})", self.table(stage), joined(columns, ", "))])
    }

    pub fn create_outgoing(&self, definition: &Definition) -> String {
        let columns = definition.columns.iter().enumerate().map(|(at, it)| format!("c{at} {}", it.data_type.wire));
        format!("CREATE OR REPLACE TEMP TABLE {OUTGOING} ({})", joined(columns, ", "))
    }

    /// Moves the rows of [`OUTGOING`] to a table. A transaction writes to one database besides `temp`.
    pub fn send(&self, definition: &Definition, table: &str) -> String {
        let columns = crate::sql::names(definition.columns.iter().map(|it| &it.name));
        let table = joined([self.link.alias(), &self.schema, table].map(Name), ".");
        format!("INSERT INTO {table} ({columns}) FROM temp.{OUTGOING}; {}", self.create_outgoing(definition))
    }

    /// Gives the place of each row, and the hash of what tells it from the others.
    pub fn read_back(&self, definition: &Definition) -> String {
        let columns: Vec<_> = definition.identity().collect();
        let items =
            columns.iter().map(|(at, it)| format!("CAST({} AS {}) AS c{at}", name(&it.name), it.data_type.sent_as()));
        let query =
            format!("SELECT ctid::text AS place, {} FROM {}", joined(items, ", "), self.table(&definition.name));
        format!("SELECT place, {} FROM ({})", compare::hash(columns.into_iter()), self.link.query(&query))
    }

    /// `places` are a PostgreSQL array of those from [`Self::read_back`].
    pub fn delete(&self, definition: &Definition, places: &str) -> String {
        self.execute(&[format!(
            "DELETE FROM {} WHERE ctid = ANY({}::tid[])",
            self.table(&definition.name),
            text(places)
        )])
    }

    /// Writes the staged rows. If they are all that there are, the others go. A row whose key stays is updated in its place,
    /// so that other tables can refer to it.
    pub fn apply(&self, before: Option<&Definition>, definition: &Definition, stage: &str, is_whole: bool) -> String {
        let (table, stage) = (self.table(&definition.name), self.table(stage));
        let all = || definition.columns.iter().map(|it| &it.name);
        let typed =
            definition.columns.iter().map(|it| format!("CAST({0} AS {1}) AS {0}", name(&it.name), it.data_type.name));
        let rows = format!("SELECT {} FROM {stage}", joined(typed, ", "));
        let insert = format!("INSERT INTO {table} AS stored ({}) {rows}", names(all()));
        let (delete, insert) = match definition.kept_key(before) {
            None => (format!("DELETE FROM {table}"), insert),
            Some(key) => {
                let same = joined(key.iter().map(|it| format!("staged.{0} = stored.{0}", name(it))), " AND ");
                let others: Vec<_> = all().filter(|it| !key.contains(it)).map(|it| name(it)).collect();
                let of = |row: &str| joined(others.iter().map(|it| format!("{row}.{it}")), ", ");
                // As text, since JSON has no equality.
                let update = format!(
                    "UPDATE SET ({}) = ROW({1}) WHERE ROW({2})::text <> ROW({1})::text",
                    others.join(", "),
                    of("excluded"),
                    of("stored")
                );
                // `ON CONFLICT` alone would let a repeated key pass.
                let action = if others.is_empty() { "NOTHING" } else { &update };
                (
                    format!(
                        "ALTER TABLE {stage} ADD UNIQUE ({}); ANALYZE {stage}; \
                         DELETE FROM {table} AS stored WHERE NOT EXISTS (SELECT FROM ({rows}) AS staged WHERE {same})",
                        names(key)
                    ),
                    format!("{insert} ON CONFLICT ({}) DO {action}", names(key)),
                )
            }
        };
        let statements = is_whole.then_some(delete).into_iter().chain([insert, format!("DROP TABLE {stage}")]);
        self.execute(&Vec::from_iter(statements))
    }
}

pub fn stage_name(position: usize) -> String {
    format!("_starwright_stage_{position}")
}

/// As [`Registered::source`] has it.
pub fn source_name(table: &Table) -> String {
    table.identity().to_string()
}
