//! All of a table but its rows, as the statements that would make it again.

use serde::{Deserialize, Serialize};

use crate::load::Catalog;
use crate::project::{Table, WarehouseKind};
use crate::sql::{self, Name};
use crate::warehouse::duckdb::index::Index;
use crate::warehouse::duckdb::session::of_table;
use crate::warehouse::ducklake::copy;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Definition {
    /// With its defaults, constraints and comments.
    pub table: Vec<String>,
    pub own_indexes: Vec<String>,
    /// Those that were made by hand.
    pub other_indexes: Vec<String>,
}

impl Definition {
    pub fn read(catalog: &dyn Catalog, table: &Table) -> Result<Self, String> {
        let (own, name) = (of_table(table), sql::table(table));
        let whole = match catalog.kind() {
            WarehouseKind::DuckDb => format!("SELECT table_name, sql, comment FROM duckdb_tables() WHERE {own}"),
            WarehouseKind::DuckLake => copy::definition(table),
        };
        let query = format!(
            "SELECT 'table', * FROM ({whole})\n\
             UNION ALL SELECT 'column', column_name, NULL, comment FROM duckdb_columns() WHERE {own} AND comment IS NOT NULL\n\
             UNION ALL SELECT 'index', index_name, sql, comment FROM duckdb_indexes() WHERE {own}\nORDER BY 1 DESC, 2"
        );
        let mut definition = Self::default();
        for row in catalog.rows(&query)? {
            let [Some(kind), Some(part), sql, comment] = &row[..] else { continue };
            let (statements, object) = match kind.as_str() {
                "table" => (&mut definition.table, name.clone()),
                "column" => (&mut definition.table, format!("{name}.{}", Name(part))),
                _ => {
                    let is_own = comment.as_deref().and_then(Index::from_comment).is_some();
                    let indexes = if is_own { &mut definition.own_indexes } else { &mut definition.other_indexes };
                    (indexes, format!("{}.{}", Name(&table.schema), Name(part)))
                }
            };
            // A comment must be one literal, which may hold a line break here since nothing indents it.
            let comment =
                comment.as_ref().map(|text| format!("COMMENT ON {kind} {object} IS '{}'", text.replace('\'', "''")));
            statements.extend(sql.iter().cloned().chain(comment));
        }
        Ok(definition)
    }
}
