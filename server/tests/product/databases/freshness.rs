//! `fresh` on a table of a database.

use starwright_core::project::System;

use super::{Source, assert_has};

#[test]
fn a_stale_table_warns_though_the_step_reads_none_of_its_rows() {
    for system in [System::Postgres, System::Sqlite] {
        let script = "CREATE TABLE t (id int, seen timestamp); INSERT INTO t VALUES (1, '2024-01-01 08:00:00'), (2, '2024-01-05 08:00:00')";
        let source = Source::new(system, script);
        source.project.write(
            "models/db/t.yaml",
            "columns: {id: INTEGER, seen: TIMESTAMP}\nfresh: {column: seen, within: 2 days}",
        );
        source.interface(
            "t",
            "columns: {id: {type: INTEGER, role: natural_key}}",
            "sources: {t: db.t}\nfilters: [t.id > 2]\nmappings: {id: t.id}",
            "strategy: merge",
        );
        for as_of in ["2024-01-05 09:00", "2024-01-07 08:00"] {
            assert_has(&source.ends(0, &["run", "--as-of", as_of]), &["t succeeded"]);
        }
        assert_has(
            &source.ends(0, &["run", "--as-of", "2024-01-07 08:01"]),
            &["t warned", "0 read", "is 2024-01-05 08:00:00"],
        );
        assert!(system != System::Postgres || source.log().contains("2024-01-05 08:01:00"));
    }
}
