//! One connection to a source: how it is opened, how it keeps to one state, and how a query is sent over it.

use super::{Dialect, SourceTable};
use crate::project::System;
use crate::sql::{Name, Text, joined};

/// MySQL cuts a result at the server's `sql_select_limit`, unless its query has a limit of its own.
const MYSQL_NO_LIMIT: &str = "LIMIT 18446744073709551615";

/// Gives the tables that this transaction has read, and that were truncated, rewritten or made after its snapshot.
/// PostgreSQL shows such a table as empty. `pg_class` is seen as of the snapshot, and the functions see the present.
const POSTGRES_REPLACED: &str = "SELECT l.relation::regclass::text AS name \
    FROM pg_locks l LEFT JOIN pg_class c ON c.oid = l.relation \
    WHERE l.pid = pg_backend_pid() AND pg_get_indexdef(l.relation) IS NULL AND c.relfilenode IS DISTINCT FROM 0 \
    AND pg_relation_filenode(l.relation) <> coalesce(c.relfilenode, 0)";

/// What ODBC must tell from the standard.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Product {
    SqlServer,
    Oracle,
    Mysql,
    Postgres,
}

impl Product {
    /// A query that only this product answers.
    pub const MARKS: [(Self, &str); 4] = [
        (Self::SqlServer, "SELECT name FROM sys.schemas WHERE 1 = 0"),
        (Self::Oracle, "SELECT owner FROM all_tab_columns WHERE 1 = 0"),
        (Self::Mysql, "SELECT @@sql_select_limit AS a"),
        (Self::Postgres, POSTGRES_REPLACED),
    ];
}

#[derive(Clone, Debug)]
pub struct Link {
    pub(super) dialect: Dialect,
    pub(super) alias: String,
    is_odbc: bool,
    is_postgres: bool,
    /// Whether several tables are read, which takes a transaction. One query is consistent by itself.
    reads_several: bool,
    /// Only a delivery to PostgreSQL does.
    pub writes: bool,
    /// Trino's, in which its tables are.
    pub catalog: String,
}

impl Link {
    /// The server's table function for the databases that it reads itself.
    pub const RELAY: &str = "relayed_query";

    /// `alias` tells it from the others that are open in the same DuckDB.
    pub fn new(system: System, alias: String, reads_several: bool) -> Self {
        let (is_odbc, is_postgres) = (system == System::Odbc, system == System::Postgres);
        Self {
            dialect: Dialect::of(system),
            alias,
            is_odbc,
            is_postgres,
            reads_several,
            writes: false,
            catalog: String::new(),
        }
    }

    pub fn alias(&self) -> &str {
        &self.alias
    }

    /// Says what is behind an ODBC driver.
    pub fn recognise(&mut self, product: Product) {
        match product {
            Product::SqlServer => self.dialect = Dialect::SqlServer,
            Product::Oracle => self.dialect = Dialect::Oracle,
            Product::Mysql => self.dialect = Dialect::Mysql,
            Product::Postgres => self.is_postgres = true,
        }
    }

    /// `address` is a path or a connection string, so this statement is never shown.
    pub fn attach(&self, address: &str) -> String {
        let (address, alias) = (Text(address), Name(&self.alias));
        match self.dialect {
            _ if self.is_odbc => format!("SET VARIABLE {alias} = odbc_connect({address})"),
            Dialect::Postgres => format!("ATTACH {address} AS {alias} (TYPE postgres, READ_ONLY {})", !self.writes),
            // The extension starts no transaction in a read-only attachment, so `begin` has the server refuse writes.
            Dialect::Mysql => format!("ATTACH {address} AS {alias} (TYPE mysql, READ_ONLY {})", !self.reads_several),
            // The file is open already, and this shows that it is a database.
            Dialect::Sqlite => self.query("SELECT count(*) FROM sqlite_master"),
            // Each query is a request of its own.
            Dialect::Trino => "SELECT 1".to_owned(),
            _ => format!("ATTACH {address} AS {alias} (TYPE duckdb, READ_ONLY)"),
        }
    }

    fn odbc(&self, function: &str) -> String {
        format!("SELECT odbc_{function}(getvariable({}))", Text(&self.alias))
    }

    /// They fail where there is no transaction, or no connection.
    pub fn close(&self) -> [String; 2] {
        match self.is_odbc {
            true => [self.odbc("rollback"), self.odbc("close")],
            false => ["ROLLBACK".to_owned(), format!("DETACH {}", Name(&self.alias))],
        }
    }

    /// A statement that gives no rows.
    pub(crate) fn execute(&self, sql: &str) -> String {
        match self.dialect {
            Dialect::Postgres => format!("CALL postgres_execute({}, {})", Text(&self.alias), Text(sql)),
            Dialect::Mysql if !self.is_odbc => format!("CALL mysql_execute({}, {})", Text(&self.alias), Text(sql)),
            _ => self.query(sql),
        }
    }

    /// From here on, every query sees one state of the database.
    pub fn begin(&self, tables: &[SourceTable]) -> Vec<String> {
        let begin = if self.is_odbc { self.odbc("begin_transaction") } else { "BEGIN".to_owned() };
        let mut statements = match self.dialect {
            Dialect::Postgres => {
                vec![begin, self.execute("SET LOCAL bytea_output = hex; SET LOCAL extra_float_digits = 3")]
            }
            Dialect::Sqlite => vec![self.execute("BEGIN")],
            Dialect::Duckdb => vec![begin],
            // Its transactions don't give several tables one state.
            Dialect::Trino => Vec::new(),
            Dialect::Mysql if !self.reads_several && !self.is_odbc => vec![begin],
            _ if !self.reads_several && !self.is_postgres => Vec::new(),
            Dialect::Mysql => vec![
                begin,
                self.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"),
                self.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"),
            ],
            Dialect::Standard => {
                let level = "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY";
                vec![self.execute(level), begin]
            }
            Dialect::SqlServer => vec![begin],
            Dialect::Oracle => vec![begin, self.execute("SET TRANSACTION READ ONLY")],
        };
        // This keeps a TRUNCATE waiting until the end. Unlike LOCK, it takes no more rights than the read itself.
        let hold = |table| self.query(&format!("SELECT 1 AS one FROM {} LIMIT 0", self.table(table)));
        statements.extend(tables.iter().filter(|_| self.is_postgres).map(hold));
        statements
    }

    /// Gives the names of the tables that the transaction doesn't see as they were at its start. `None` where there
    /// can be none.
    pub fn replaced_tables(&self) -> Option<String> {
        self.is_postgres.then(|| self.texts(POSTGRES_REPLACED))
    }

    /// Gives the cipher of a connection to MySQL, which is empty without TLS.
    pub fn mysql_cipher(&self) -> String {
        format!("SELECT CAST(#2 AS VARCHAR) FROM ({})", self.query("SHOW SESSION STATUS LIKE 'Ssl_cipher'"))
    }

    /// A query in the source's dialect, as one in DuckDB's. SQLite's values come as their bytes, and Trino's as text.
    pub fn query(&self, sql: &str) -> String {
        let (alias, text) = (Text(&self.alias), Text(sql));
        match self.dialect {
            // Of its levels that keep to one state, only this one takes no locks. A driver may run a batch as a
            // procedure, whose level ends with it, so each batch has its own.
            Dialect::SqlServer if self.reads_several => {
                let batch = format!("SET TRANSACTION ISOLATION LEVEL SNAPSHOT; {sql}");
                format!("FROM odbc_query(getvariable({alias}), {})", Text(&batch))
            }
            _ if self.is_odbc => format!("FROM odbc_query(getvariable({alias}), {text})"),
            Dialect::Postgres => format!("FROM postgres_query({alias}, {text})"),
            // A result that is streamed comes over another connection, outside the transaction.
            Dialect::Mysql => format!("FROM mysql_query({alias}, {text}, stream_results = {})", !self.reads_several),
            Dialect::Sqlite | Dialect::Trino => format!("FROM {}({alias}, {text})", Self::RELAY),
            _ => sql.to_owned(),
        }
    }

    /// The clause that ends a query for all rows, or for the first few.
    pub(super) fn limit(&self, rows: Option<usize>) -> Option<String> {
        match (rows, self.dialect) {
            (None, Dialect::Mysql) => Some(MYSQL_NO_LIMIT.to_owned()),
            (None, _) | (_, Dialect::SqlServer) => None,
            (Some(rows), Dialect::Standard | Dialect::Oracle) => Some(format!("FETCH FIRST {rows} ROWS ONLY")),
            (Some(rows), _) => Some(format!("LIMIT {rows}")),
        }
    }

    /// A value that [`Self::query`] gives, as text. Bytes that aren't UTF-8 are written as `\xFC`.
    pub(super) fn text(&self, value: &str) -> String {
        match self.dialect {
            Dialect::Sqlite => format!("coalesce(try(decode({value})), CAST({value} AS VARCHAR))"),
            _ => format!("CAST({value} AS VARCHAR)"),
        }
    }

    /// All rows of a query, with every value as text.
    pub(crate) fn texts(&self, sql: &str) -> String {
        let sql = self.limit(None).map_or_else(|| sql.to_owned(), |limit| format!("{sql} {limit}"));
        format!("SELECT {} FROM ({})", self.text("COLUMNS(*)"), self.query(&sql))
    }

    pub(super) fn table(&self, table: &SourceTable) -> String {
        let own = self.own_table(table);
        if self.dialect == Dialect::Duckdb { format!("{}.{own}", Name(&self.alias)) } else { own }
    }

    /// As the source itself names it.
    pub(super) fn own_table(&self, table: &SourceTable) -> String {
        let [catalog, schema, name] = [&self.catalog, &table.schema, &table.name].map(|it| self.dialect.name(it));
        match self.dialect {
            Dialect::Sqlite => name,
            Dialect::Trino => format!("{catalog}.{schema}.{name}"),
            _ => format!("{schema}.{name}"),
        }
    }

    pub fn count(&self, table: &SourceTable) -> String {
        self.texts(&format!("SELECT count(*) AS total FROM {}", self.table(table)))
    }

    /// For a DuckDB file: a row, if one of the table's has NULL in these columns or shares their values with another.
    pub fn broken_key(&self, table: &SourceTable, columns: &[String]) -> String {
        let key = joined(columns.iter().map(|column| Name(column).to_string()), ", ");
        let blank = joined(columns.iter().map(|column| format!("{} IS NULL", Name(column))), " OR ");
        format!("SELECT 'broken' FROM {} GROUP BY {key} HAVING count(*) > 1 OR {blank} LIMIT 1", self.table(table))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sql_server_is_asked_for_no_level_that_keeps_locks() {
        for reads_several in [false, true] {
            let mut link = Link::new(System::Odbc, "source".to_owned(), reads_several);
            link.recognise(Product::SqlServer);
            let sent = link.begin(&[]).concat() + &link.query("SELECT a FROM t");
            let levels: Vec<_> = sent.split("ISOLATION LEVEL ").skip(1).filter_map(|it| it.split(';').next()).collect();
            assert_eq!(levels, if reads_several { &["SNAPSHOT"][..] } else { &[] });
        }
    }
}
