//! Objects are read as files are.

use std::io::Write;

use super::*;

#[test]
fn every_format_is_reversed_and_read_as_it_is_on_disk() {
    let remote = Remote::new();
    let (project, rows) = (&remote.project, "id,name\n1,Åsa\n2,\"b,c\"\n");
    project.write("data/a.csv", rows);
    project.write("data/b.json", r#"[{"id": 1, "tags": {"x": 1.25}}]"#);
    project.write("data/c d+é%41&[1]#.jsonl", "{\"id\": 1}\n{\"id\": 2}\n");
    project.write("data/large.tsv", (0..40_000).fold("id\tname\n".to_owned(), |all, id| all + &format!("{id}\tx\n")));
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packed.write_all(rows.as_bytes()).unwrap();
    project.write("data/e.csv.gz", packed.finish().unwrap());
    project.write("data/f.xls", include_bytes!("../samples/sales.xls"));
    project.write("data/g.XLSB", include_bytes!("../samples/sales.xlsb"));
    project.write("data/h.ods", include_bytes!("../samples/sales.ods"));
    project.write("data/i.parquet", include_bytes!("../samples/int96.parquet"));
    remote.ends(0, &["reverse", "src", "a"]);
    remote.ends(0, &["export", "src.a", "data/j.xlsx"]);
    remote.ends(0, &["export", "src.a", "data/k.parquet"]);
    let mut names = Vec::new();
    for file in project.root().join("data").read_dir().unwrap().flatten() {
        names.push(file.file_name().into_string().unwrap());
        remote.put(names.last().unwrap(), std::fs::read(file.path()).unwrap());
    }
    remote.put("deeper/x.csv", rows);
    remote.put("notes.md", "no data");
    assert_eq!(remote.ends(0, &["tables", "s3"]), remote.ends(0, &["tables", "src"]));
    for model in ["src", "s3"] {
        remote.ends(0, &[vec!["reverse", model], names.iter().map(String::as_str).collect()].concat());
    }
    let read = project.store().project().unwrap();
    assert!(read.datastores_of("s3").count() >= names.len());
    for (reference, datastore) in read.datastores_of("src") {
        let name = &reference.name;
        assert_eq!(read.datastores[&format!("s3.{name}").parse().unwrap()], *datastore, "{name}");
        let [on_disk, in_s3] = ["src", "s3"].map(|model| {
            // Some of the workbooks' sheets have cells that are refused.
            let output = remote.command(&["export", &format!("{model}.{name}"), "out.csv"]).output().unwrap();
            if output.status.success() {
                Ok(project.read("out.csv"))
            } else {
                Err(said(&output).replace(&remote.url(), "data"))
            }
        });
        assert_eq!(in_s3, on_disk, "{name}");
        assert!(in_s3.as_ref().err().is_none_or(|error| error.contains(" sheet ")), "{in_s3:?}");
    }
    names.sort();
    assert_eq!(remote.relay.downloads(), names, "each is fetched once");
}

#[test]
fn a_pattern_names_what_it_would_on_disk_and_nothing_beyond_the_prefix() {
    let remote = Remote::new();
    let names = ["s.csv", "s2.csv", ".s3.csv", "~$s.csv", "a/s.csv", "a/b/s.csv", "a-b/s.csv", ".a/s.csv", "[x].csv"];
    for (id, name) in names.iter().enumerate() {
        remote.put(name, format!("id,name\n{id},x\n"));
        remote.project.write(&format!("data/{name}"), format!("id,name\n{id},x\n"));
    }
    Remote { prefix: format!("{}more", remote.prefix), ..Remote::new() }.put("s.csv", "id,name\n99,x\n");
    let resources = ["s", "./s.csv", "*.csv", "s?.csv", "*/s.csv", "**/s.csv", "a/**/*.csv", "a/s", "[x].csv", "a/**"];
    for resource in resources.into_iter().chain(["a", "none*", "../s.csv", "/s.csv", "s[.csv"]) {
        let [on_disk, in_s3] = ["src", "s3"].map(|model| {
            remote
                .project
                .write(&format!("models/{model}/s.yaml"), format!("resource: '{resource}'\ncolumns: {{id: INT}}"));
            let output = remote.command(&["export", &format!("{model}.s"), "out.csv"]).output().unwrap();
            output.status.success().then(|| remote.project.read("out.csv"))
        });
        assert_eq!(in_s3, on_disk, "{resource}");
        assert_eq!(in_s3.is_some(), resources[..9].contains(&resource), "{resource}");
    }
    let inside = format!("{}/", remote.prefix);
    remote.relay.requests().iter().for_each(|request| assert_has(request, &[&inside]));
}

#[test]
fn a_long_listing_is_complete_and_an_inbox_fetches_only_what_is_new() {
    let remote = Remote::new();
    remote.interface("resource: in/*.csv\ninbox: true", "append");
    remote.ends(0, &["run"]);
    (0..1100).for_each(|id| remote.put(&format!("in/{id:04}.csv"), format!("id,name\n{id},x\n")));
    remote.ends(0, &["run"]);
    assert_eq!(remote.project.query("SELECT count(*), count(DISTINCT id) FROM dw.t"), ["1100|1100"]);
    assert_eq!(remote.relay.downloads().len(), 1100);

    std::fs::remove_dir_all(remote.project.root().join("warehouse.starwright/s3")).unwrap();
    remote.put("in/0007.csv", "id,name\n7,x\n2000,grown\n");
    remote.put("in/1100.csv", "id,name\n1100,new\n");
    remote.delete("in/0008.csv");
    remote.ends(0, &["run"]);
    assert_eq!(remote.project.query("SELECT count(*), count(DISTINCT id) FROM dw.t"), ["1102|1102"]);
    assert_eq!(remote.relay.downloads(), ["0007.csv", "1100.csv"]);
}

#[test]
fn an_unchanged_object_is_not_fetched_again_and_an_old_copy_goes() {
    let remote = Remote::new();
    remote.interface("resource: s*.csv", "replace");
    remote.put("s1.csv", "id,name\n1,first-one\n");
    remote.put("s2.csv", "id,name\n2,first-two\n");
    remote.ends(0, &["run", "--rehearse"]);
    remote.ends(0, &["run"]);
    remote.ends(0, &["move", "moved.duckdb"]);
    remote.ends(0, &["reload", "t"]);
    assert_eq!(remote.relay.downloads(), ["s1.csv", "s2.csv"]);

    remote.put("s2.csv", "id,name\n2,later-two\n");
    remote.ends(0, &["run"]);
    assert_eq!(remote.rows(), ["1|first-one", "2|later-two"]);
    assert_eq!(remote.relay.downloads(), ["s2.csv"]);
    assert_eq!(remote.files_with("2,first-two"), [""; 0]);

    assert!(!said(&remote.command(&["undo"]).output().unwrap()).contains("s3://"));
    remote.delete("s1.csv");
    assert_has(
        &said(&remote.command(&["undo"]).output().unwrap()),
        &[&format!("{}/s1.csv, which run 4 read, is gone", remote.url())],
    );
    assert_eq!(remote.files_with("1,first-one"), [""; 0]);
    remote.ends(0, &["backup", "backup.zip"]);
    assert_eq!(remote.files_with("2,later-two").len(), 1, "a backup has no copy");
    assert_eq!(remote.files_with("s3cret"), [""; 0]);
}

#[test]
fn parquet_loads_also_in_a_rehearsal() {
    let remote = Remote::new();
    remote.project.write("data/s.csv", "id,name\n1,a\n");
    remote.ends(0, &["reverse", "src", "s"]);
    remote.ends(0, &["export", "src.s", &format!("{}/s.parquet", remote.url())]);
    remote.interface("", "replace");
    remote.ends(0, &["run", "--rehearse"]);
    remote.ends(0, &["run"]);
    assert_eq!(remote.rows(), ["1|a"]);
}

#[test]
fn after_an_erasure_no_copy_has_the_person() {
    let remote = Remote::new();
    remote.interface("", "dimension");
    let columns = "key: {type: BIGINT, role: surrogate_key}, id: {type: INTEGER, role: natural_key}";
    remote
        .project
        .write("models/dw/t.yaml", format!("columns: {{{columns}, name: {{type: VARCHAR, personal: true}}}}"));
    remote.put("s.csv", "id,name\n1,Forgotten\n2,b\n");
    remote.ends(0, &["run"]);
    assert!(remote.files_with("Forgotten").iter().any(|file| file.starts_with("warehouse.starwright/s3/")));
    assert_has(&remote.ends(0, &["erase", "dw.t", "--key", "id=1", "--yes"]), &[&remote.url()]);
    assert_eq!(remote.files_with("Forgotten"), [""; 0]);

    remote.put("s.csv", "id,name\n1,Forgotten\n2,c\n");
    remote.ends(0, &["run"]);
    assert_eq!(remote.project.query("SELECT name FROM dw.t WHERE id = 2"), ["c"]);
    assert_eq!(remote.files_with("Forgotten"), [""; 0]);
    remote.relay.requests();
    remote.ends(0, &["run"]);
    assert_eq!(remote.relay.downloads(), [""; 0]);

    // A killed run leaves its copy, which the next removes.
    remote.put("s.csv", many_rows("Forgotten"));
    let ((begun, _go), mut run) = (remote.relay.hold(), remote.command(&["run"]).spawn().unwrap());
    begun.recv().unwrap();
    run.kill().and_then(|()| run.wait()).unwrap();
    remote.put("s.csv", "id,name\n1,Forgotten\n2,d\n");
    remote.ends(0, &["run"]);
    assert_eq!(remote.files_with("Forgotten"), [""; 0]);
}
