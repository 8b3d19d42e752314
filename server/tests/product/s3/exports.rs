//! Exports to S3.

use super::*;

fn plan(remote: &Remote, exports: &[(&str, &str)]) {
    let lines = exports.iter().map(|(what, name)| format!("  - {{{what}, file: '{}/{name}'}}\n", remote.url()));
    remote.project.write("plans/p.yaml", format!("exports:\n{}", String::from_iter(lines)));
}

#[test]
fn a_plan_writes_each_format_whole_and_leaves_nothing_behind() {
    let remote = Remote::new();
    remote.interface("", "replace");
    remote.put("s.csv", "id,name\n1,a\n");
    let names = ["out/t.csv", "out/t.parquet", "out/t.xlsx"];
    plan(&remote, &[&names.map(|name| ("datastore: dw.t", name))[..], &[("model: dw", "out/dw.duckdb")]].concat());
    remote.ends(0, &["run", "--plan", "p"]);
    for name in names {
        remote
            .project
            .write("models/s3/back.yaml", format!("resource: {name}\ncolumns: {{id: INTEGER, name: VARCHAR}}"));
        remote.ends(0, &["export", "s3.back", "back.csv"]);
        assert_eq!(remote.project.read("back.csv"), "id,name\n1,a\n", "{name}");
    }
    remote.project.write("copy.duckdb", remote.get("out/dw.duckdb").unwrap());
    let copy = duckdb::Connection::open(remote.project.root().join("copy.duckdb")).unwrap();
    assert_eq!(copy.query_row("SELECT name FROM dw.t", [], |row| row.get::<_, String>(0)).unwrap(), "a");
    assert!(remote.files_with("").iter().all(|file| !file.contains("scratch")));
}

#[test]
fn a_large_export_goes_in_parts() {
    let remote = Remote::new();
    remote.project.write("data/s.csv", many_rows("abc"));
    remote.project.write("models/src/s.yaml", "columns: {id: INTEGER, name: VARCHAR}");
    remote.ends(0, &["export", "src.s", &format!("{}/large.csv", remote.url())]);
    assert!(remote.get("large.csv").unwrap() == many_rows("abc").as_bytes());
    assert_eq!(remote.relay.requests().iter().filter(|it| it.contains("partNumber=")).count(), 2);
}

#[test]
fn an_export_spares_a_source_and_a_failed_one_fails_the_run() {
    let remote = Remote::new();
    remote.interface("resource: 's*.csv'", "replace");
    remote.put("s.csv", "id,name\n1,a\n");
    plan(&remote, &[("datastore: dw.t", "s2.csv")]);
    assert_has(&remote.ends(1, &["check"]), &["s3.s reads that file"]);
    assert_has(&remote.ends(1, &["export", "dw.t", &format!("{}/s.csv", remote.url())]), &["s3.s reads that file"]);

    remote.project.write("plans/p.yaml", "exports: [{datastore: dw.t, file: 's3://lake/t.csv'}]");
    remote.model("profile: own");
    let Server { access_key, secret_key, .. } = &remote.server;
    remote
        .project
        .write("aws/credentials", format!("[own]\naws_access_key_id={access_key}\naws_secret_access_key={secret_key}"));
    let said = ends(1, &mut remote.without_keys(&["run", "--plan", "p"]));
    assert_has(&said, &["s3://lake/t.csv could not be written", "there are no credentials"]);
    ends(0, &mut remote.without_keys(&["export", "dw.t", &format!("{}/t.csv", remote.url())]));
    assert_eq!(remote.get("t.csv").unwrap(), b"id,name\n1,a\n");
}
