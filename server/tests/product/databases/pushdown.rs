//! What runs in the source, and that it changes no result.

use starwright_core::design::diagram::{self, BlockKind};
use starwright_core::flow::{Flow, Values};
use starwright_core::project::System;

use super::{Source, assert_has};

const ROWS: &str = "(1, 'void', 1.5, '2024-01-01', '2024-01-01 10:00:00', 1), (2, 'VOID', 2.25, '2024-02-01', '2024-02-01 10:00:00.5', 2),
    (3, 'void ', -1, '2023-12-31', '2024-01-01 09:59:59', NULL), (4, 'vöid', NULL, NULL, NULL, 4), (5, NULL, 0, '2024-03-01', '2024-03-01', 5),
    (6, 'it''s', 99, '2024-01-02', '2024-01-02', 6), (7, '', 2.24, '2024-01-03', '2024-01-03', 7)";
const DECLARED: &str =
    "columns: {id: INTEGER, status: VARCHAR(6), amount: 'DECIMAL(6,2)', day: DATE, seen: TIMESTAMP, n: SMALLINT}";
/// And the systems that run it, by their initials.
const FILTERS: &[(&str, &str)] = &[
    ("t.status = 'void'", "pmsdt"),
    ("t.status <> 'void'", "pmsdt"),
    ("NOT (t.status IN ('VOID', 'vöid', 'it''s') OR t.n IS NULL)", "pmsdt"),
    ("t.status NOT LIKE 'vo%'", "pmdt"),
    ("t.status <> 'a\\' AND t.status <> $word", "pmsdt"),
    ("t.status > 'a'", ""),
    ("t.status LIKE 'v_id'", ""),
    ("lower(t.status) = 'void'", ""),
    ("2.5 < t.n AND length(t.status) > 0", "pmsdot"),
    ("t.amount BETWEEN -1 AND 2.245", "pmdot"),
    ("t.n NOT IN (1, NULL)", ""),
    ("t.day >= '2024-01-02' OR t.id = 1", "pmdot"),
    ("t.day > current_date - INTERVAL 30 DAY", "pmdot"),
    ("t.seen > TIMESTAMP '2024-02-01 10:00:00'", "pmdot"),
    ("t.seen < DATE '2024-01-02'", "pmdot"),
    ("t.id = t.n", ""),
];

/// Each filter is loaded as it is, and inside a function that keeps it from the source. Bad values are among the rows.
fn changes_no_result(system: System, script: &str, bad_rows: &str) {
    let rows = format!("VALUES {ROWS}, (8, 'too long', 1, NULL, NULL, 99999){bad_rows}");
    let typed =
        format!("SELECT a, b, c, CAST(d AS date), CAST(e AS timestamp), f FROM ({rows}) AS v(a, b, c, d, e, f)");
    let source =
        Source::new(system, &format!("{script} INSERT INTO t {};", if system == System::Trino { typed } else { rows }));
    source
        .project
        .write("starwright.yaml", "format: 1\nname: case\nvariables: {word: {type: VARCHAR, default: VOID}}\n");
    source.project.write("models/db/t.yaml", DECLARED);
    for (index, (filter, _)) in FILTERS.iter().enumerate() {
        let hidden = filter
            .replace(" AND length", ", false) AND coalesce(length")
            .replace(" AND t.status", ", false) AND coalesce(t.status");
        for (name, filter) in
            [(format!("a{index}"), filter.to_string()), (format!("b{index}"), format!("coalesce({hidden}, false)"))]
        {
            let body =
                format!("sources: {{t: db.t}}\nfilters: [{}]\nmappings: {{id: t.id}}", serde_json::json!(filter));
            source.interface(&name, "columns: {id: INTEGER}", &body, "strategy: replace, max_rejects: unlimited");
        }
    }
    let output = source.command(&["run", "--json", "--as-of", "2024-02-15"]).output().unwrap();
    assert!(output.status.success(), "{}", crate::support::said(&output));
    let run = source.project.engine().history().unwrap().run(1).unwrap();
    for (index, (filter, systems)) in FILTERS.iter().enumerate() {
        let [pushed, kept] = ["a", "b"].map(|side| {
            let step = run.steps.iter().find(|step| step.interface == format!("{side}{index}")).unwrap();
            let read = step.statements.iter().find(|statement| statement.id == "read.database").unwrap();
            (
                source.project.query(&format!("SELECT id FROM dw.{side}{index} ORDER BY id")),
                step.counts,
                read.sql.clone(),
            )
        });
        assert_eq!((&pushed.0, pushed.1), (&kept.0, kept.1), "{filter}: {}", pushed.2);
        assert_eq!(pushed.2.contains("\nWHERE "), systems.contains(&system.word()[..1]), "{filter}: {}", pushed.2);
        assert!(!kept.2.contains("\nWHERE "));
    }
    assert_eq!(source.project.query("SELECT id FROM dw.a0"), ["1"]);
    assert_eq!(source.project.query("SELECT id FROM dw.a1 ORDER BY id"), ["2", "3", "4", "6", "7"]);
}

const POSTGRES: &str = "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
    CREATE TABLE t (id int, status text COLLATE loose, amount numeric(6,2), day date, seen timestamp, n int);";

#[test]
fn postgres() {
    changes_no_result(System::Postgres, POSTGRES, ", (9, NULL, 'NaN', NULL, NULL, 0)");
}

#[test]
fn odbc() {
    changes_no_result(System::Odbc, POSTGRES, ", (9, NULL, 'NaN', NULL, NULL, 0)");
}

#[test]
fn mysql() {
    let script =
        "SET sql_mode = ''; CREATE TABLE t (id int, status varchar(20) COLLATE utf8mb4_general_ci, amount decimal(8,3),
        day date, seen datetime(3), n int);";
    changes_no_result(System::Mysql, script, ", (9, NULL, 50.001, '0000-00-00', '2024-00-00', 0)");
}

#[test]
fn sqlite() {
    let script = "CREATE TABLE t (id int, status text COLLATE NOCASE, amount numeric, day date, seen datetime, n int);";
    changes_no_result(System::Sqlite, script, ", (9, NULL, 'x', 'y', 'z', 0.5)");
}

#[test]
fn duckdb() {
    let script =
        "CREATE TABLE t (id int, status text COLLATE NOCASE, amount decimal(8,3), day date, seen timestamp, n int);";
    changes_no_result(System::Duckdb, script, ", (9, NULL, 50.001, NULL, NULL, 0)");
}

#[test]
fn the_statement_log_and_the_diagram_show_what_runs_in_postgres() {
    let script = "CREATE TABLE logged_orders (id int, status text, total int, unused_note text);
        CREATE TABLE logged_returns (id int, refund int);
        INSERT INTO logged_orders VALUES (1, 'paid', 10, ''), (2, 'void', 20, ''), (3, 'paid', 1, ''), (4, 'paid', 40, '');
        INSERT INTO logged_returns VALUES (1, 5);";
    let source = Source::new(System::Postgres, script);
    source.ends(0, &["reverse", "db"]);
    let orders = source.project.read("models/db/logged_orders.yaml") + "filters: [status <> 'void']\n";
    source.project.write("models/db/logged_orders.yaml", orders);
    let body = "sources: {o: db.logged_orders, r: db.logged_returns}\njoins: [{left: o, right: r, kind: left, condition: r.id = o.id}]
filters: [o.total > 5, r.refund IS NULL]\nmappings: {id: o.id}";
    source.interface("t", "columns: {id: INTEGER}", body, "strategy: replace");
    source.ends(0, &["run"]);
    assert_eq!(source.project.query("FROM dw.t"), ["4"]);

    let log = source.log();
    let copy = |table: &str| {
        log.lines()
            .rfind(|line| line.contains("COPY") && line.contains(&format!("FROM \"public\".\"{table}\"")))
            .unwrap()
    };
    assert_has(copy("logged_orders"), &[r#"SELECT "id", "status", "total" FROM"#, "'void'", r#"AND "total" > 5"#]);
    assert!(!copy("logged_returns").contains("WHERE"), "the side that a join fills with NULLs is read whole");
    assert_has(&source.ends(0, &["sql", "t"]), &["from PostgreSQL", r#"AND "total" > 5"#]);

    let project = source.project.store().project().unwrap();
    let boxes = diagram::flow(&project, &Flow::analyse(&project, "t", &Values::default()), None).boxes;
    let pushed: Vec<_> = boxes.iter().filter(|it| it.kind == BlockKind::Pushed).map(|it| it.lines.join("; ")).collect();
    assert_eq!(pushed, ["3 of 4 columns; ▽ status <> 'void'; ▽ o.total > 5", "2 of 2 columns"]);
}

#[test]
fn the_watermark_runs_in_postgres() {
    let script = "CREATE TABLE logged_feed (id int, changed timestamptz);
        INSERT INTO logged_feed VALUES (1, '2024-01-01 09:00Z'), (2, '2024-03-05 09:00:00.5Z');";
    let source = Source::new(System::Postgres, script);
    source.ends(0, &["reverse", "db"]);
    let (columns, body) =
        ("columns: {id: {type: INTEGER, role: natural_key}}", "sources: {f: db.logged_feed}\nmappings: {id: f.id}");
    source.interface("t", columns, body, "strategy: merge, changed_on: f.changed, lookback: 1 day");
    source.ends(0, &["run"]);
    source.sql("INSERT INTO logged_feed VALUES (3, '2024-03-04 09:00:00.5Z'), (4, '2024-03-04 09:00Z'), (5, NULL);");
    source.ends(0, &["run"]);
    assert_eq!(source.project.query("SELECT id FROM dw.t ORDER BY id"), ["1", "2", "3", "5"]);
    let last_read =
        || source.log().lines().rfind(|line| line.contains("COPY") && line.contains("logged_feed")).unwrap().to_owned();
    assert_has(&last_read(), &[r#""changed" >= TIMESTAMPTZ '2024-03-04"#, r#""changed" IS NULL"#]);

    source.ends(0, &["reload", "t"]);
    assert!(!last_read().contains("WHERE"));
    assert_eq!(source.project.query("SELECT count(*) FROM dw.t"), ["5"]);
}

#[test]
fn trino() {
    let script = "CREATE TABLE t (id int, status varchar, amount decimal(7,3), day date, seen timestamp(6), n int);";
    changes_no_result(System::Trino, script, ", (9, NULL, 50.001, NULL, NULL, 0)");
}
