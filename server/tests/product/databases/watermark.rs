//! Incremental reads take only changed rows from the source, and load what a full read would.

use starwright_core::project::System;

use super::{Source, assert_has};

const TARGET: &str =
    "columns: {id: INTEGER, line: INTEGER, total: INTEGER}\nconstraints: {pk: {primary_key: [id, line]}}";
const LOAD: &str = "strategy: merge, lookback: 1 hour";

fn orders(system: System, moment: &str) -> Source {
    let source = Source::new(
        system,
        &format!(
            "CREATE TABLE head (id int, factor int, seen {moment}); CREATE TABLE line (head int, line int, price int, seen {moment});
            INSERT INTO head VALUES (1, 1, '2024-01-01'), (2, 1, '2024-01-01'), (3, 1, '2024-01-01'), (4, 1, '2024-01-01'), (5, 1, '2024-02-01');
            INSERT INTO line VALUES (1, 1, 10, '2024-01-01'), (1, 2, 20, '2024-01-01'), (2, 1, 30, '2024-01-01'),
                (2, 2, 40, '2024-01-01'), (3, 1, 50, '2024-01-01');"
        ),
    );
    source.ends(0, &["reverse", "db"]);
    source
}

/// The rows that each read of the run's first step took from the source.
pub(super) fn fetched(source: &Source, run: i64) -> Vec<u64> {
    let step = source.project.engine().history().unwrap().run(run).unwrap().steps.remove(0);
    step.statements.iter().filter(|it| it.id == "read.database").filter_map(|it| it.rows).collect()
}

#[test]
fn a_change_on_either_side_of_a_join_brings_its_partners() {
    for system in [System::Postgres, System::Mysql, System::Duckdb, System::Odbc] {
        let source = orders(system, if system == System::Mysql { "datetime" } else { "timestamp" });
        let body =
            "sources: {h: db.head, l: db.line}\njoins: [{left: h, right: l, kind: left, condition: l.head = h.id}]
mappings: {id: h.id, line: 'coalesce(l.line, 0)', total: h.factor * l.price}";
        source.interface("t", TARGET, body, &format!("{LOAD}, changed_on: 'greatest(h.seen, l.seen)'"));
        source.ends(0, &["run"]);
        source.sql(
            "UPDATE head SET factor = 2, seen = '2024-03-01' WHERE id = 1;
            UPDATE line SET price = 41, seen = '2024-01-31 23:00:00' WHERE price = 40; INSERT INTO head VALUES (6, 1, NULL);",
        );
        source.ends(0, &["run"]);
        assert_eq!(fetched(&source, 2), [4, 3], "{system:?}");
        let rows = ["1|1|20", "1|2|40", "2|1|30", "2|2|41", "3|1|50", "4|0|NULL", "5|0|NULL", "6|0|NULL"];
        assert_eq!(source.project.query("SELECT id, line, total FROM dw.t ORDER BY ALL"), rows);
        source.ends(0, &["verify", "t"]);
    }
}

#[test]
fn the_watermark_is_in_the_statement_log_and_a_failure_leaves_it() {
    let mut source = orders(System::Postgres, "timestamptz");
    source.project.write("starwright.yaml", "format: 1\nname: case\ntime_zone: Europe/Paris\n");
    let body = "sources: {h: db.head}\nmappings: {id: h.id, line: '0', total: h.factor}";
    source.interface("t", TARGET, body, &format!("{LOAD}, changed_on: h.seen"));
    // The first of the two times that the clocks show 02:30.
    source.sql("UPDATE head SET seen = '2024-10-27 00:30:00+00' WHERE id = 5;");
    source.ends(0, &["run"]);
    source.sql("UPDATE head SET factor = 7, seen = '2024-10-26 23:45:00+00' WHERE id = 1;");
    let good = std::mem::take(&mut source.secret);
    source.ends(1, &["run"]);
    source.secret = good;
    source.ends(0, &["run"]);
    assert_eq!(fetched(&source, 3), [2]);
    assert_eq!(source.project.query("SELECT id FROM dw.t WHERE total = 7"), ["1"]);
    assert_has(&source.log(), &[r#"FROM "public"."head" WHERE (("seen" >= TIMESTAMPTZ '2024-10-26 22:"#]);

    // To delete a key, the step must see them all.
    source.interface("t", TARGET, body, &format!("{LOAD}, changed_on: h.seen, missing: delete"));
    (0..2).for_each(|_| drop(source.ends(0, &["run"])));
    assert_eq!(fetched(&source, 5), [5]);
}

#[test]
fn a_rising_id_is_sent_and_a_row_that_turns_void_is_not_hidden() {
    for system in [System::Postgres, System::Mysql, System::Sqlite, System::Duckdb, System::Odbc] {
        let script = "CREATE TABLE log (pos int, id int, n int); INSERT INTO log VALUES (1, 1, 5), (2, 2, 5), (7, 3, 5), (8, 4, 5);";
        let source = Source::new(system, script);
        source.ends(0, &["reverse", "db"]);
        let body = "sources: {l: db.log}\nfilters: [l.n > 0]\nmappings: {id: l.id, line: '0', total: l.n}";
        source.interface("t", TARGET, body, "strategy: merge, watermark: l.pos, lookback: 1");
        source.ends(0, &["run"]);
        source.sql("INSERT INTO log VALUES (9, 1, 0), (10, 2, 6);");
        source.ends(0, &["run"]);
        assert_eq!(fetched(&source, 2), [4], "{system:?}");
        assert_eq!(source.project.query("SELECT id, total FROM dw.t ORDER BY id"), ["2|6", "3|5", "4|5"]);
    }
}
