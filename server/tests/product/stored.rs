//! What each version wrote, this one opens and continues. `tests/stored/VERSION` holds it, and never changes once that
//! version is released:
//!
//! - `project.zip`: the folder that `make.case` left, with its warehouse, history and published version
//! - `link.txt`: a link to its `sales`, with rows
//! - `continue.case`: what must work on that folder

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use starwright_core::api::Rows;
use starwright_core::design::share::SharedInterface;
use starwright_core::format;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::support::{Sandbox, said};

fn stored() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored")
}

fn this_version() -> PathBuf {
    stored().join(env!("CARGO_PKG_VERSION"))
}

fn versions() -> Vec<PathBuf> {
    fs::read_dir(stored()).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect()
}

/// In a new folder, and with new file times.
fn unpacked(version: &Path) -> Sandbox {
    let sandbox = Sandbox::new();
    ZipArchive::new(File::open(version.join("project.zip")).unwrap()).unwrap().extract(sandbox.root()).unwrap();
    sandbox
}

fn play_file(sandbox: &Sandbox, case: &Path) {
    if let Err(why) = sandbox.player().play(&fs::read_to_string(case).unwrap()) {
        panic!("{}\n{why}", case.display());
    }
}

#[test]
#[ignore = "`./x fixtures` runs this"]
fn make_fixtures() {
    let (sandbox, folder) = (Sandbox::new(), this_version());
    play_file(&sandbox, &stored().join("make.case"));
    let link = sandbox.cli(&["share", "sales", "--rows", "--site", ""]);
    assert!(link.status.success(), "{}", said(&link));

    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("link.txt"), link.stdout).unwrap();
    let mut archive = ZipWriter::new(File::create(folder.join("project.zip")).unwrap());
    let everything = glob::Pattern::escape(sandbox.root().to_str().unwrap()) + "/**/*";
    for path in glob::glob(&everything).unwrap().map(Result::unwrap).filter(|path| path.is_file()) {
        let options = SimpleFileOptions::default().compression_level(Some(9));
        archive.start_file_from_path(path.strip_prefix(sandbox.root()).unwrap(), options).unwrap();
        archive.write_all(&fs::read(&path).unwrap()).unwrap();
    }
    archive.finish().unwrap();
    // The next version starts from this one's script, so there is one to edit only if `make.case` changes.
    if !folder.join("continue.case").exists() {
        let scripts = versions().into_iter().map(|version| version.join("continue.case")).filter(|path| path.exists());
        fs::copy(scripts.max().unwrap(), folder.join("continue.case")).unwrap();
    }
}

#[test]
fn a_stored_warehouse_and_its_history_are_continued() {
    for version in versions() {
        play_file(&unpacked(&version), &version.join("continue.case"));
    }
}

/// Every table with its columns and its number of rows, and every index.
fn contents(sandbox: &Sandbox) -> Vec<String> {
    let tables =
        sandbox.query("SELECT format('\"{}\".\"{}\"', schema_name, table_name) FROM duckdb_tables() ORDER BY 1");
    let digest = |table: &String| format!("SELECT '{table}', sum(hash(it::VARCHAR))::VARCHAR FROM {table} AS it");
    let indexes = "SELECT index_name, concat(sql, comment) FROM duckdb_indexes()".to_owned();
    sandbox
        .query(&(tables.iter().map(digest).chain([indexes]).collect::<Vec<_>>().join(" UNION ALL ") + " ORDER BY ALL"))
}

/// It opens the warehouse for writing, and repeats a decision.
const UPGRADE: [&str; 4] = ["rejects", "sales", "--dismiss", "3"];

#[test]
fn format_1_is_wholly_old_or_wholly_new_after_kill_9() {
    let (old, new) = (unpacked(&stored().join("0.1.0")), unpacked(&stored().join("0.1.0")));
    assert!(!new.dies_at(u64::MAX, &UPGRADE));
    let (before, after) = (contents(&old), contents(&new));
    assert_ne!(before, after);
    let mut kills = 0;
    while old.dies_at(kills + 1, &UPGRADE) {
        kills += 1;
        assert_eq!(contents(&old), before, "at failpoint {kills}");
    }
    assert!(kills > 10, "only {kills} failpoints");
    assert_eq!(contents(&old), after);
}

#[test]
fn the_upgrade_leaves_only_designed_columns_and_keeps_the_indexes() {
    let sandbox = unpacked(&stored().join("0.1.0"));
    let own = "SELECT DISTINCT column_name FROM duckdb_columns() WHERE schema_name = 'dw' AND column_name[1] = '_' ORDER BY 1";
    let indexes = || sandbox.query("SELECT index_name, sql, comment FROM duckdb_indexes() ORDER BY 1");
    let before = indexes();
    assert!(sandbox.query(own).contains(&"_seen".to_owned()) && !before.is_empty());
    assert!(!sandbox.dies_at(u64::MAX, &UPGRADE));
    assert_eq!(sandbox.query(own), ["_changed_on", "_sequence_1"]);
    assert_eq!(indexes(), before);
}

#[test]
fn reading_format_1_changes_nothing() {
    let sandbox = unpacked(&stored().join("0.1.0"));
    let file = || fs::read(sandbox.root().join("warehouse.duckdb")).unwrap();
    let before = file();
    for (args, expected) in [
        (["rejects", "sales"], "3.OO"),
        (["sql", "sales"], "Find the carried rows"),
        (["verify", "dw.customer"], "its sources"),
    ] {
        let output = said(&sandbox.cli(&[&args[..], if args[0] == "rejects" { &["--all"] } else { &[] }].concat()));
        assert!(output.contains(expected) && !output.contains("\nerror: ") && !output.contains("can't be"), "{output}");
    }
    assert!(file() == before);
}

#[test]
fn a_table_of_format_1_asks_before_its_first_row_leaves_a_filter() {
    let sandbox = Sandbox::new();
    sandbox.write("models/src/o.yaml", "columns: {id: INTEGER, status: VARCHAR}\n");
    sandbox.write("models/dw/o.yaml", "columns: {id: {type: INTEGER, role: natural_key}}\n");
    let flow = "sources: {o: src.o}\nfilters: [o.status <> 'void']\nmappings: {id: o.id}";
    sandbox.write("interfaces/o.yaml", format!("target: dw.o\n{flow}\nload: {{strategy: merge}}\n"));
    let run = |rows: &str, args: &[&str]| {
        sandbox.write("data/o.csv", format!("id,status\n{rows}"));
        sandbox.cli(&[&["run"], args].concat())
    };
    assert!(run("1,paid\n2,paid\n3,paid\n", &[]).status.success());
    // Format 1 kept no design.
    let forget = r#"UPDATE _starwright.load_state SET fingerprint = json_merge_patch(fingerprint, '{"design": null}')"#;
    duckdb::Connection::open(sandbox.root().join("warehouse.duckdb")).unwrap().execute_batch(forget).unwrap();
    let asked = said(&run("1,void\n2,paid\n3,paid\n", &[]));
    assert!(asked.contains("1 row of dw.o would go") && asked.contains("--accept dw.o:filtered"), "{asked}");
    assert_eq!(sandbox.query("SELECT count(*) FROM dw.o"), ["3"]);
    assert!(run("1,void\n2,paid\n3,paid\n", &["--accept", "dw.o:filtered"]).status.success());
    assert!(run("1,void\n2,void\n3,paid\n", &[]).status.success());
    assert_eq!(sandbox.query("FROM dw.o"), ["3"]);
}

#[test]
fn another_time_zone_in_the_first_run_on_format_1_asks() {
    let sandbox = unpacked(&stored().join("0.1.0"));
    let settings = sandbox.read("starwright.yaml");
    let others = settings.lines().filter(|line| !line.starts_with("time_zone"));
    sandbox.write(
        "starwright.yaml",
        others.map(|line| format!("{line}\n")).collect::<String>() + "time_zone: Asia/Tokyo\n",
    );
    assert!(sandbox.cli(&["publish"]).status.success());
    let asked = said(&sandbox.cli(&["run", "--as-of", "2024-03-01"]));
    assert!(asked.contains("--accept dw.customer:time_zone"), "{asked}");
}

#[test]
fn a_column_of_format_1_is_renamed_and_renamed_back() {
    let sandbox = unpacked(&stored().join("0.1.0"));
    let versions = |column: &str| sandbox.query(&format!("SELECT {column} FROM dw.customer ORDER BY customer_key"));
    let (towns, paths) = (versions("town"), ["models/dw/customer.yaml", "interfaces/customer.yaml"]);
    let before = paths.map(|path| sandbox.read(path));
    let renamed = [
        before[0].replace("town: {", "place: {also_named: [town], "),
        before[1].replace("town: c.town", "place: c.town"),
    ];
    for (texts, column) in [(renamed, "place"), (before, "town")] {
        paths.iter().zip(texts).for_each(|(path, text)| sandbox.write(path, text));
        for args in [&["publish"][..], &["run", "customer"]] {
            let output = sandbox.cli(args);
            assert!(output.status.success(), "{}", said(&output));
        }
        assert_eq!(versions(column), towns);
    }
}

#[test]
fn what_this_version_stores_is_continued_as_the_last_one_was() {
    let sandbox = Sandbox::new();
    play_file(&sandbox, &stored().join("make.case"));
    play_file(&sandbox, &versions().into_iter().max().unwrap().join("continue.case"));
}

#[test]
fn a_stored_project_is_edited_and_saved() {
    for version in versions() {
        let sandbox = unpacked(&version);
        let (before, saved) = (sandbox.read("interfaces/sales.yaml"), sandbox.store().project().unwrap());
        assert_eq!(saved.faults.values().flatten().next(), None);
        let mut edited = saved.clone();
        std::sync::Arc::make_mut(edited.interfaces.get_mut("sales").unwrap()).distinct = true;
        sandbox.store().save(&format::changes(&edited, &saved).unwrap()).unwrap();
        assert_eq!(sandbox.read("interfaces/sales.yaml"), before.replace("load:", "distinct: true\nload:"));
    }
}

#[test]
fn a_stored_link_is_opened_added_to_a_project_and_loaded() {
    for version in versions() {
        let link = fs::read_to_string(version.join("link.txt")).unwrap();
        let shared = SharedInterface::decode(link.strip_prefix("/shared").unwrap()).unwrap();
        let sample = shared.samples().iter().find(|sample| sample.datastore.to_string() == "src.sales").unwrap();
        let Rows { columns, rows, .. } = sample.rows.as_ref().unwrap();
        let price = columns.iter().position(|column| column.name == "price").unwrap();
        assert!(rows.iter().any(|row| row[price].as_deref() == Some("1.15")), "{rows:?}");

        let sandbox = unpacked(&version);
        let saved = sandbox.store().project().unwrap();
        let mut project = saved.clone();
        assert_eq!(shared.add_to(&mut project).unwrap().interface, "sales_2");
        sandbox.store().save(&format::changes(&project, &saved).unwrap()).unwrap();
        let output = sandbox.cli(&["run", "sales_2", "--as-of", "2024-03-01"]);
        assert!(output.status.success(), "{}", said(&output));
        assert_eq!(sandbox.query("SELECT id, customer_key, amount FROM dw.sales_2 WHERE id = 1"), ["1|1|2.30"]);
    }
}
