//! Tables and views into datastores, and again after they change.

use starwright_core::project::System;

use super::{Source, assert_has};

const SHOP: &str = "CREATE TABLE shop (region int NOT NULL, code int NOT NULL, name varchar(20), PRIMARY KEY (region, code), UNIQUE (name));
    CREATE TABLE sale (id int NOT NULL PRIMARY KEY, code int, region int, note varchar(5), old int,
        FOREIGN KEY (region, code) REFERENCES shop (region, code));
    CREATE VIEW \"ShopNames\" AS SELECT name FROM shop;";

#[test]
fn keys_and_references_come_from_every_system() {
    // Trino has no keys.
    for &system in System::ALL.iter().filter(|system| **system != System::Trino) {
        let source = Source::new(system, &SHOP.replace('"', if system == System::Mysql { "`" } else { "\"" }));
        if system == System::Odbc {
            // The standard's catalogue shows no keys to a user who may only read.
            source.sql("GRANT REFERENCES ON shop, sale TO tester;");
        }
        let listed = source.ends(0, &["tables", "db", "SHOP"]);
        assert_has(&listed, &["2 tables and 1 view", "ShopNames", "view"]);
        assert!(!listed.contains("sale"));
        source.ends(0, &["reverse", "db"]);
        let file = |name: &str| source.project.read(&format!("models/db/{name}.yaml"));
        assert_has(&file("shop"), &["primary_key: [region, code]", "alternate_key: [name]", "required: true"]);
        assert_has(&file("sale"), &["primary_key: [id]", "reference: [region, code]", "to: db.shop"]);
        assert_has(&file("shop_names"), &["resource: ShopNames", "name: VARCHAR"]);
        source.ends(0, &["check"]);
        source.ends(0, &["verify", "db.sale"]);
        assert_eq!(source.ends(0, &["reverse", "db"]).matches("unchanged").count(), 3);
        assert_has(&source.ends(1, &["reverse", "db", "sales"]), &["model `db`", "did you mean `sale`?"]);
    }
}

#[test]
fn again_it_shows_what_changed_and_keeps_the_users_edits() {
    let source = Source::new(
        System::Postgres,
        &format!("{SHOP} COMMENT ON TABLE sale IS 'Tills'; COMMENT ON COLUMN sale.note IS 'Typed';"),
    );
    source.ends(0, &["reverse", "db"]);
    let reversed = source.project.read("models/db/sale.yaml");
    assert_has(&reversed, &["description: Tills", "description: Typed"]);
    let edited = reversed
        .replace("Typed", "Mine")
        .replace("constraints:", "# Why\nfilters: [id > 0]\nconstraints:\n  small: {check: id < 9}");
    source.project.write("models/db/sale.yaml", edited);
    source.sql("ALTER TABLE sale DROP old, ADD paid date, ALTER note TYPE varchar(50), ADD UNIQUE (note); COMMENT ON COLUMN sale.id IS 'Till number';");
    let changes = [
        "old is gone",
        "paid DATE is new",
        "note was VARCHAR(5) and is now VARCHAR(50)",
        "ak_note",
        "id has a comment",
    ];
    assert_has(&source.ends(0, &["reverse", "db", "sale"]), &changes);
    let again = source.project.read("models/db/sale.yaml");
    assert_has(&again, &["Mine", "# Why", "id > 0", "id < 9", "VARCHAR(50)", "paid: DATE", "Till number"]);
    assert!(!again.contains("old"));
}

#[test]
fn names_with_quotes_stay_names() {
    for system in [System::Postgres, System::Mysql, System::Sqlite, System::Duckdb, System::Odbc] {
        let quoted = if system == System::Mysql { "`a\"b``'c\\`" } else { "\"a\"\"b`'c\\\"" };
        let source =
            Source::new(system, &format!("CREATE TABLE {quoted} ({quoted} int); INSERT INTO {quoted} VALUES (7);"));
        source.ends(0, &["reverse", "db"]);
        source.ends(0, &["export", "db.a_b_c", "out.csv"]);
        assert!(source.project.read("out.csv").trim_end().ends_with('7'));
    }
}

#[test]
fn other_schemas_are_reached() {
    let script = "CREATE SCHEMA sales; CREATE TABLE sales.t (id int); INSERT INTO sales.t VALUES (7);";
    let (postgres, duckdb) = (Source::new(System::Postgres, script), Source::new(System::Duckdb, script));
    postgres.project.write("models/db.yaml", "postgres: {url_from: DB_URL, schema: sales}");
    for (source, name) in [(postgres, "db.t"), (duckdb, "db.sales_t")] {
        source.ends(0, &["reverse", "db"]);
        source.ends(0, &["export", name, "out.csv"]);
        assert!(source.project.read("out.csv").trim_end().ends_with('7'));
    }
}
