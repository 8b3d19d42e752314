//! The lists that `core` keeps of DuckDB's words agree with the DuckDB that is linked.

use starwright_core::expr::functions::is_aggregate;
use starwright_core::types::{DataType, KEYWORDS};

use crate::support::Sandbox;

#[test]
fn every_aggregate_is_known() {
    let only_windows = "cume_dist dense_rank fill first_value lag last_value lead nth_value ntile percent_rank rank rank_dense row_number";
    let mut names =
        Sandbox::new().query("SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'");
    assert!(names.len() > 50);
    names.retain(|name| !is_aggregate(name) && !only_windows.split(' ').any(|window| window == name));
    assert_eq!(names, [""; 0]);
}

#[test]
fn every_keyword_that_needs_quotes_is_known() {
    let mut words =
        Sandbox::new().query("SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'");
    assert!(words.len() > 50);
    words.retain(|word| !KEYWORDS.split(' ').any(|known| known == word));
    assert_eq!(words, [""; 0]);
}

#[test]
fn a_type_has_the_name_that_duckdb_gives_it() {
    let names = [
        "int",
        "int8",
        "long",
        "real",
        "double precision",
        "numeric",
        "decimal(5)",
        "text",
        "datetime",
        "timestamptz",
        "timetz",
        "bytea",
        "int[]",
        "map(text, int)",
        "struct(\"a b\" int, c text[])",
    ];
    let row = Sandbox::new().query(&format!("SELECT {}", names.map(|name| format!("typeof(NULL::{name})")).join(", ")));
    assert_eq!(row, [names.map(|name| name.parse::<DataType>().unwrap().to_string()).join("|")]);
    for wrong in [
        "",
        "INTEGER); DROP TABLE t; --",
        "INTEGER DEFAULT 1",
        "DECIMAL(39,2)",
        "DECIMAL(2,3)",
        "VARCHAR(0)",
        "VARCHAR(2)[]",
    ] {
        assert!(wrong.parse::<DataType>().is_err(), "{wrong}");
    }
}
