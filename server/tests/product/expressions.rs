//! An expression means to a load what it means to DuckDB, or is refused.

use duckdb::Connection;
use starwright::service;
use starwright_core::expr::{Expression, MAX_DEPTH};

use crate::support::Sandbox;

const SAME: &[&str] = &[
    "- -a",
    "+ ~a - -(-1)",
    "-a ^ 2",
    "2 * a ^ 2",
    "a - (b - 1)",
    "a // b",
    "a % b * 2",
    "a / b",
    "'x' || a + b",
    "t || a * b",
    "a << 1 + 1",
    "a & 6 | 1",
    "~a",
    "NOT a = b AND b = 2 OR false",
    "a IS DISTINCT FROM b AND b > 5",
    "a > b IS TRUE",
    "a BETWEEN b AND 9 AND b = 2",
    "a NOT IN (1, 2)",
    "if(a = 7, 'y', 'n')",
    "CASE a WHEN 7 THEN 'y' ELSE 'n' END",
    "CASE WHEN a > b THEN a * b END",
    "'it''s'",
    "''''''",
    r"'a\''b'",
    r"'\'",
    r"E'a\nb'",
    "$$a'b$$",
    "'two\n  lines'",
    "'-- no comment'",
    "a -- a comment\n + 1",
    "a /* a /* nested */ comment */ + 1",
    r"t LIKE 'A\_%' ESCAPE '\'",
    "t ILIKE 'a%'",
    "t SIMILAR TO 'A.*'",
    "t ~ 'A.*'",
    "t[2]",
    "t[2:3]",
    "s.t[1]",
    "t COLLATE NOCASE = 'a_bc'",
    "trim(BOTH 'A' FROM t)",
    "trim(t, 'c')",
    "substring(t FROM 2 FOR 2)",
    "substr(t, 2)",
    "position('b' IN t)",
    "left(t, 2)",
    "extract(year FROM d)",
    "date_part('dow', d)",
    "d + INTERVAL 3 DAY",
    "d + INTERVAL (a) MONTH",
    "d + INTERVAL '1 day' * b",
    "d - DATE '2024-01-01'",
    "strftime(d, '%d.%m.%Y')",
    "d::TIMESTAMP AT TIME ZONE 'Asia/Tokyo' AT TIME ZONE 'UTC'",
    "a::DECIMAL(9,2)",
    "try_cast(t AS INTEGER)",
    "a::VARCHAR || 'x'",
    "-a::VARCHAR::INT",
    "[a, b][2]",
    "list_transform([a, b], x -> x * a)",
    "list_filter([a, b], lambda x: x > 2)",
    "{'k': a}.k",
    "struct_pack(k := a)",
    "MAP {'k': a}['k']",
    "(a, b) = (7, 2)",
    "a = ANY ([1, 7])",
    "'{\"k\": 1}'::JSON ->> 'k'",
    "1_000 + .5 + 1e2",
    "ceil(a / b)",
    "nullif(a, 7)",
    "coalesce(NULL, a, 0)",
    "t NOTNULL",
    "row_number() OVER (ORDER BY a DESC NULLS FIRST)",
    "lag(a, 1, 0) OVER (PARTITION BY t ORDER BY d)",
    "sum(a) OVER (ORDER BY b ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)",
    "\"A\" + S.b",
];

const AGGREGATED: &[&str] = &[
    "count(*)",
    "count(DISTINCT a)",
    "sum(a) FILTER (WHERE b > 5)",
    "string_agg(t, ',' ORDER BY a DESC)",
    "avg(a)",
    "arg_max(t, a)",
    "percentile_cont(0.5) WITHIN GROUP (ORDER BY a)",
    "geomean(b)",
];

#[test]
fn printing_keeps_the_meaning() {
    let duckdb = Connection::open_in_memory().unwrap();
    duckdb.execute_batch("CREATE TABLE s AS SELECT 7 AS a, 2 AS b, 'A_bc' AS t, DATE '2024-02-29' AS d").unwrap();
    for expressions in [SAME, AGGREGATED] {
        let sandbox = Sandbox::new();
        sandbox.write("data/s.csv", "a,b,t,d\n7,2,A_bc,2024-02-29\n");
        sandbox.map(
            "a: INTEGER, b: INTEGER, t: VARCHAR, d: DATE",
            &expressions.iter().map(|text| ("VARCHAR", *text)).collect::<Vec<_>>(),
        );
        sandbox.run().unwrap();
        let loaded =
            service::whole_query(&sandbox.engine(), "FROM dw.t", service::QueryLimits::USUAL).unwrap().rows.remove(0);
        for (text, loaded) in expressions.iter().zip(loaded) {
            let direct: Option<String> =
                duckdb.query_row(&format!("SELECT CAST(({text}\n) AS VARCHAR) FROM s"), [], |row| row.get(0)).unwrap();
            assert_eq!(loaded, direct, "{text}");
        }
    }
}

#[test]
fn only_one_scalar_is_an_expression() {
    let refused = [
        "",
        "1; DROP TABLE t",
        "1) FROM t --",
        "(SELECT 1)",
        "(FROM 'a.csv')",
        "a IN (FROM t)",
        "a IN t",
        "EXISTS (FROM t)",
        "(VALUES (1))[1] + (SELECT 1)",
        "ARRAY(SELECT 1)",
        "sum(a) FILTER (b > 1)",
        "a b",
        "*",
        "s.*",
        "COLUMNS('a')",
        "unnest([1])",
        "getenv('HOME')",
        "current_setting('threads')",
        "system.main.getenv('HOME')",
        "t.upper()",
        "sum(a) OVER w",
        "?",
        "'open",
        "x'ff'",
        "DATE '2024''01'",
        "{'k''': 1}",
        "a::\"x\"\"y\"",
    ];
    for text in refused {
        assert!(Expression::parse(text).is_err(), "{text}");
    }
}

#[test]
fn nesting_works_up_to_its_limit_and_is_refused_past_it() {
    let sandbox = Sandbox::new();
    sandbox.write("data/s.csv", "a\n1\n");
    let chain = |terms: usize| vec!["a"; terms].join(" + ");
    let brackets = |depth: usize| format!("{}a{}", "abs(".repeat(depth), ")".repeat(depth));
    sandbox.map("a: INTEGER", &[("INTEGER", &chain(MAX_DEPTH)), ("INTEGER", &brackets(40))]);
    assert!(sandbox.cli(&["run"]).status.success());
    assert_eq!(sandbox.query("FROM dw.t"), [format!("{MAX_DEPTH}|1")]);
    for text in [
        chain(MAX_DEPTH + 2),
        chain(15_000),
        brackets(41),
        "(".repeat(60_000),
        "NOT ".repeat(4_000) + "a",
        "1".repeat(70_000),
    ] {
        sandbox.map("a: INTEGER", &[("INTEGER", &text)]);
        let output = sandbox.cli(&["check"]);
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stdout).starts_with("interfaces/t.yaml:4: error: "));
    }
}

/// DuckDB, or exact arithmetic, repeats the operand of each. Doubled at each level, none of these would ever end.
#[test]
fn nesting_does_not_multiply_an_expression() {
    for (level, data_type, value) in [
        ("nullif(@, 0)", "DECIMAL(9,2)", "1.50"),
        ("s.d / nullif(@, 0)", "DECIMAL(9,2)", "1.50"),
        ("abs(@) / s.a", "DECIMAL(9,2)", "1.50"),
        ("s.d / (@)", "DECIMAL(9,2)", "1.50"),
        ("if(@ / s.a > 1, s.d, 0)", "DECIMAL(9,2)", "1.50"),
        ("if(@ BETWEEN 1 AND 2, s.d, 0)", "DECIMAL(9,2)", "1.50"),
        ("CASE (@) WHEN 1 THEN 0 WHEN 1.5 THEN s.d END", "DECIMAL(9,2)", "1.50"),
        ("split_part(@::VARCHAR, ',', 1)", "VARCHAR", "1.50"),
        ("round(@ / s.a, 2)", "VARCHAR", "1.5"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("data/s.csv", "a,d\n1,1.50\n");
        let nested = (0..22).fold("s.d".to_owned(), |inner, _| level.replace('@', &inner));
        sandbox.map("a: INTEGER, d: 'DECIMAL(9,2)'", &[(data_type, &nested)]);
        let output = sandbox.cli(&["run"]);
        assert!(output.status.success(), "{level}: {}", crate::support::said(&output));
        assert_eq!(sandbox.query("FROM dw.t"), [value], "{level}");
    }
}
