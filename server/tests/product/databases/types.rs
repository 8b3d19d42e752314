//! Each value arrives exactly, or is a reject.

use starwright_core::project::System;

use super::{MYSQL_9, Source, assert_has};

/// Each column is the source's type, a value in its SQL, the reversed type, and the loaded value.
fn survive(system: System, before: &str, columns: &[[&str; 4]]) {
    survive_in(&Source::new(system, before), columns);
}

pub(super) fn survive_in(source: &Source, columns: &[[&str; 4]]) {
    let all = |item: &dyn Fn(usize, &[&str; 4]) -> String| {
        columns.iter().enumerate().map(|(i, it)| item(i, it)).collect::<Vec<_>>().join(", ")
    };
    let (declared, values, nulls) =
        (all(&|i, it| format!("c{i} {}", it[0])), all(&|_, it| it[1].into()), all(&|_, _| "NULL".into()));
    source.sql(&format!("CREATE TABLE t (id int, {declared}); INSERT INTO t VALUES (1, {values}), (2, {nulls});"));
    source.project.write("starwright.yaml", "format: 1\nname: case\ntime_zone: Asia/Tokyo\n");
    source.ends(0, &["reverse", "db", "t"]);
    source.copy();
    source.ends(0, &["run"]);
    assert!(!source.ends(0, &["rejects", "t"]).contains("exactly"), "{}", source.ends(0, &["rejects", "t"]));
    let datastore = source.project.store().project().unwrap().datastores[&"db.t".parse().unwrap()].clone();
    let rows = source.project.query(&format!("SELECT {} FROM dw.t ORDER BY id", all(&|i, _| format!("c{i}"))));
    let found =
        datastore.columns.values().skip(1).zip(rows[0].split('|')).map(|(it, value)| (it.data_type.to_string(), value));
    let wrong: Vec<_> = found.zip(columns).filter(|((own, value), it)| [own, *value] != it[2..]).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert_eq!(rows[1].replace('|', ", "), nulls);
}

const ZONED: &str = "TIMESTAMP WITH TIME ZONE";
const UUID: &str = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
const STANDARD: &[[&str; 4]] = &[
    ["numeric", "12345678901234567.0123456789", "DECIMAL(38,10)", "12345678901234567.0123456789"],
    ["numeric", "1.12345678901234567890123", "DECIMAL(38,30)", "1.123456789012345678901230000000"],
    ["numeric", "1e40 + 0.5", "VARCHAR", "10000000000000000000000000000000000000000.5"],
    [
        "numeric(38,4)",
        "-1234567890123456789012345678901234.5678",
        "DECIMAL(38,4)",
        "-1234567890123456789012345678901234.5678",
    ],
    ["numeric(10,2)", "-0.05", "DECIMAL(10,2)", "-0.05"],
    ["numeric(4)", "9999", "DECIMAL(4,0)", "9999"],
    ["bigint", "9223372036854775807", "BIGINT", "9223372036854775807"],
    ["double precision", "0.30000000000000004", "DOUBLE", "0.30000000000000004"],
    ["timestamptz", "'2024-01-01 10:00:00.123456-03'", ZONED, "2024-01-01 22:00:00.123456+09"],
    ["timestamp", "'1969-12-31 23:59:59.999999'", "TIMESTAMP", "1969-12-31 23:59:59.999999"],
    ["date", "'infinity'", "DATE", "infinity"],
    ["time", "'23:59:59.5'", "TIME", "23:59:59.5"],
    ["uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "UUID", UUID],
    ["json", "'{\"a\": 1.10}'", "JSON", "{\"a\": 1.10}"],
    ["jsonb", "'[12345678901234567890.1]'", "JSON", "[12345678901234567890.1]"],
    ["varchar(4)", "' é😀 '", "VARCHAR(4)", " é😀 "],
    ["text", "''", "VARCHAR", ""],
    ["boolean", "true", "BOOLEAN", "true"],
    ["bytea", "'\\x00ff'", "BLOB", "\\x00\\xFF"],
];

#[test]
fn postgres() {
    let own = [
        ["int[]", "'{1,NULL}'", "INTEGER[]", "[1, NULL]"],
        ["text[]", "ARRAY['a,b', 'NULL', NULL, '', 'it''s \\']", "VARCHAR[]", r"['a,b', 'NULL', NULL, '', 'it\'s \\']"],
        ["numeric[]", "'{1.12345678901234567890123}'", "VARCHAR[]", "[1.12345678901234567890123]"],
        ["numeric(5,2)[]", "'{1.5,0.25}'", "DECIMAL(5,2)[]", "[1.50, 0.25]"],
        ["int[][]", "'{{1,2},{3,4}}'", "JSON", "[[1,2],[3,4]]"],
        ["interval", "'1 mon 2 days 3.000001 s'", "INTERVAL", "1 month 2 days 00:00:03.000001"],
        ["money", "1234.5", "DECIMAL(19,2)", "1234.50"],
        ["char(4)", "'ab'", "VARCHAR(4)", "ab"],
        ["mood", "'glad'", "VARCHAR", "glad"],
        ["price", "1.5", "DECIMAL(6,3)", "1.500"],
        ["inet", "'10.0.0.0/8'", "VARCHAR", "10.0.0.0/8"],
        ["inet", "'10.0.0.1'", "VARCHAR", "10.0.0.1"],
        ["inet[]", "'{10.0.0.1,::1/64}'", "VARCHAR[]", "[10.0.0.1, '::1/64']"],
        ["cidr", "'10.0.0.1/32'", "VARCHAR", "10.0.0.1/32"],
        ["bytea[]", r"ARRAY['ab'::bytea, NULL, '\x00ff2c']", "BLOB[]", r"[ab, NULL, '\\x00\\xFF,']"],
        ["smallint[]", "'{1}'", "SMALLINT[]", "[1]"],
        ["bigint[]", "'{9223372036854775807}'", "BIGINT[]", "[9223372036854775807]"],
        ["real[]", "'{0.1}'", "FLOAT[]", "[0.1]"],
        ["float8[]", "'{0.30000000000000004}'", "DOUBLE[]", "[0.30000000000000004]"],
        ["boolean[]", "'{t,f}'", "BOOLEAN[]", "[true, false]"],
        ["date[]", "'{2024-01-31}'", "DATE[]", "[2024-01-31]"],
        ["time[]", "'{10:30}'", "TIME[]", "['10:30:00']"],
        ["timestamp[]", "'{2024-01-31 10:30}'", "TIMESTAMP[]", "['2024-01-31 10:30:00']"],
        ["timestamptz[]", "'{2024-01-31 10:30Z}'", "TIMESTAMP WITH TIME ZONE[]", "['2024-01-31 19:30:00+09']"],
        ["uuid[]", "'{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}'", "UUID[]", "[a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11]"],
        ["timestamp", "'0044-03-15 BC'", "TIMESTAMP", "0044-03-15 (BC) 00:00:00"],
        ["timestamp", "'294246-01-01'", "TIMESTAMP", "294246-01-01 00:00:00"],
        ["real", "0.1", "FLOAT", "0.1"],
        ["timestamp(0)", "'-infinity'", "TIMESTAMP", "-infinity"],
    ];
    let before = "CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN price AS numeric(6,3);";
    let source = Source::new(System::Postgres, before);
    source.sql(&format!("ALTER DATABASE {} SET bytea_output = escape", source.name));
    survive_in(&source, &[STANDARD, &own].concat());

    // One value that must come as text changes none of the others.
    let rows = source.project.query("FROM dw.t ORDER BY id");
    source.sql("INSERT INTO t (id, c4) VALUES (3, 'NaN')");
    source.ends(0, &["run"]);
    assert_eq!(source.project.query("FROM dw.t ORDER BY id"), rows);
}

#[test]
fn odbc() {
    survive(System::Odbc, "", STANDARD);
}

#[test]
fn mysql() {
    let columns = [
        ["bigint unsigned", "18446744073709551615", "UBIGINT", "18446744073709551615"],
        ["bigint", "-9223372036854775808", "BIGINT", "-9223372036854775808"],
        ["int unsigned", "4294967295", "UINTEGER", "4294967295"],
        ["tinyint(1)", "7", "TINYINT", "7"],
        ["boolean", "true", "BOOLEAN", "true"],
        ["decimal(10,2) unsigned", "99999999.99", "DECIMAL(10,2)", "99999999.99"],
        ["decimal(65,30)", "0.123456789012345678901234567891", "DECIMAL(38,30)", "0.123456789012345678901234567891"],
        ["double", "0.30000000000000004", "DOUBLE", "0.30000000000000004"],
        ["float", "1.2345678", "FLOAT", "1.2345678"],
        ["datetime(6)", "'2024-01-01 10:00:00.123456'", "TIMESTAMP", "2024-01-01 10:00:00.123456"],
        ["timestamp(3) NULL", "'2024-01-01 10:00:00.123'", ZONED, "2024-01-01 17:00:00.123+09"],
        ["date", "'1000-01-01'", "DATE", "1000-01-01"],
        ["time", "'-100:00:00'", "INTERVAL", "-100:00:00"],
        ["time", "'10:30:00'", "TIME", "10:30:00"],
        ["year", "2024", "SMALLINT", "2024"],
        ["bit(64)", "18446744073709551615", "UBIGINT", "18446744073709551615"],
        ["bit(1)", "1", "BOOLEAN", "true"],
        ["enum('a)', 'b')", "'a)'", "VARCHAR", "a)"],
        ["varchar(3) COLLATE utf8mb4_bin", "'é😀 '", "VARCHAR(3)", "é😀 "],
        ["text CHARSET latin1", "'é'", "VARCHAR", "é"],
        ["blob", "x'00ff'", "BLOB", "\\x00\\xFF"],
    ];
    survive(System::Mysql, "", &columns);
    survive_in(&Source::mariadb_by_odbc(""), &columns);
    let vector = ["vector(2)", "STRING_TO_VECTOR('[1.2345678, -2]')", "FLOAT[]", "[1.2345678, -2.0]"];
    survive_in(&Source::on(&MYSQL_9.0, System::Mysql, "", ""), &[&columns[..], &[vector]].concat());
}

#[test]
fn sqlite() {
    let columns = [
        ["integer", "9223372036854775807", "BIGINT", "9223372036854775807"],
        ["integer", "'n/a'", "VARCHAR", "n/a"],
        ["integer", "2.5", "VARCHAR", "2.5"],
        ["real", "0.1 + 0.2", "DOUBLE", "0.30000000000000004"],
        ["numeric(10,2)", "0.99", "DECIMAL(10,2)", "0.99"],
        ["numeric(10,2)", "1.005", "DECIMAL(38,10)", "1.0050000000"],
        ["decimal(10,6)", "0.00005", "DECIMAL(10,6)", "0.000050"],
        ["nvarchar(2)", "'long'", "VARCHAR", "long"],
        ["datetime", "'2024-01-01T10:00:00'", "TIMESTAMP", "2024-01-01 10:00:00"],
        ["date", "1700000000", "VARCHAR", "1700000000"],
        ["boolean", "1", "BOOLEAN", "true"],
        ["blob", "x'00ff'", "BLOB", "\\x00\\xFF"],
        ["", "'007'", "VARCHAR", "007"],
        ["", "7", "BIGINT", "7"],
        ["", "x'00ff'", "BLOB", "\\x00\\xFF"],
        ["text", "CAST('Zürich' AS blob)", "VARCHAR", "Zürich"],
    ];
    survive(System::Sqlite, "", &columns);
}

#[test]
fn duckdb() {
    let huge = "170141183460469231731687303715884105727";
    let columns = [
        ["HUGEINT", huge, "HUGEINT", huge],
        ["UBIGINT", "18446744073709551615", "UBIGINT", "18446744073709551615"],
        ["TIMESTAMP_NS", "'2024-01-01 10:00:00.123456789'", "TIMESTAMP_NS", "2024-01-01 10:00:00.123456789"],
        ["TIMESTAMP_S", "'2024-01-01 10:00:00'", "TIMESTAMP_S", "2024-01-01 10:00:00"],
        ["TIMESTAMPTZ", "'2024-01-01 10:00:00+00'", ZONED, "2024-01-01 19:00:00+09"],
        [
            "STRUCT(a DOUBLE, b VARCHAR[])",
            "{a: 0.1, b: ['x, y', ' ']}",
            "STRUCT(a DOUBLE, b VARCHAR[])",
            "{'a': 0.1, 'b': ['x, y', ' ']}",
        ],
        ["MAP(VARCHAR, INTEGER)", "MAP {'k=': 1}", "MAP(VARCHAR, INTEGER)", "{'k='=1}"],
        ["ENUM('a')", "'a'", "VARCHAR", "a"],
        ["UUID", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "UUID", UUID],
        ["DECIMAL(4,1)", "-0.5", "DECIMAL(4,1)", "-0.5"],
    ];
    survive(System::Duckdb, "", &columns);
}

#[test]
fn what_cannot_be_kept_is_a_reject() {
    for (system, own, good, bad) in [
        (System::Postgres, "numeric(10,2)", "1.5", "NaN"),
        (System::Postgres, "numeric", "1.5", "0.00000000001"),
        (System::Postgres, "timestamp", "2024-01-01", "294276-01-01"),
        (System::Postgres, "timestamptz", "2024-01-01", "294270-01-01"),
        (System::Odbc, "timestamp", "2024-01-01", "294276-01-01"),
        (System::Odbc, "numeric", "1.5", "0.00000000001"),
        (System::Mysql, "date", "2024-01-01", "0000-00-00"),
        (System::Mysql, "datetime", "2024-01-01", "2024-00-01 00:00:00"),
        (System::Mysql, "timestamp", "2024-01-01", "0000-00-00 00:00:00"),
        (System::Mysql, "boolean", "1", "2"),
        (System::Sqlite, "integer", "1", "2.5"),
        (System::Sqlite, "integer", "1", "12abc"),
        (System::Sqlite, "numeric(10,2)", "1", "1.005"),
    ] {
        let source =
            Source::new(system, &format!("CREATE TABLE t (id int, v {own}); INSERT INTO t VALUES (1, '{good}');"));
        source.ends(0, &["reverse", "db"]);
        source.copy();
        let lax = if system == System::Mysql { "SET sql_mode = '';" } else { "" };
        source.sql(&format!("{lax} INSERT INTO t VALUES (2, '{bad}');"));
        source.ends(0, &["run"]);
        assert_eq!(source.project.query("SELECT id FROM dw.t"), ["1"], "{own} {bad}");
        assert_has(&source.ends(0, &["rejects", "t"]), &[bad, "is not exactly"]);
    }
}
