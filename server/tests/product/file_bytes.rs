//! Bytes that are no text, names that are no UTF-8, and files that change while they are read.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, SystemTime};

use crate::support::{Sandbox, said};

#[test]
fn bytes_that_are_invalid_in_the_declared_encoding_are_a_reject() {
    for (name, bytes, settings) in [
        ("s.csv", &b"n\nok\n\x93\x8c\x8b\n"[..], "csv: {encoding: shift_jis}"),
        ("s.csv", b"n\nok\n\x93\x8c\x8b", "csv: {encoding: shift_jis}"),
        ("s.csv", b"n\nok\nZo\xeb\n", "csv: {encoding: utf-8}"),
        ("s.csv", b"\xff\xfen\0\n\0o\0k\0\n\0a\0\x3d\xd8b\0\n\0", ""),
        ("s.jsonl", b"{\"n\": \"ok\"}\n\n{\"n\": \"\x8b\"}\n", "csv: {encoding: shift_jis}"),
        ("s.json", b"[\n{\"n\": \"ok\"},\n{\"n\": \"\x8b\"}]", "csv: {encoding: shift_jis}"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(&format!("data/{name}"), bytes);
        let error = sandbox.copy(&format!("{settings}\ncolumns: {{n: VARCHAR}}")).unwrap_err();
        assert!(error.contains(&format!("{name}:3: this row has bytes that are not")), "{error}");
        sandbox.write(
            "interfaces/t.yaml",
            sandbox.read("interfaces/t.yaml").replace("\"replace\"", "replace, max_rejects: 1"),
        );
        assert_eq!(sandbox.run().unwrap().steps[0].counts.rejected, 1);
        assert_eq!(sandbox.query("FROM dw.t"), ["ok"]);
    }
}

#[test]
fn a_name_that_is_not_utf8_matters_only_to_a_pattern_that_matches_it() {
    let sandbox = Sandbox::new();
    sandbox.write("data/s1.csv", "id\n1\n");
    let place = |name: &[u8]| sandbox.root().join("data").join(OsStr::from_bytes(name));
    fs::write(place(b"notes \xfc.pdf"), "").unwrap();
    let datastore = "resource: '**/s*.csv'\ncolumns: {id: INTEGER}";
    assert_eq!(sandbox.copy(datastore).unwrap(), ["1"]);
    assert!(sandbox.cli(&["reverse", "src"]).status.success());
    fs::write(place(b"s M\xe4rz.csv"), "id\n2\n").unwrap();
    assert!(sandbox.copy(datastore).unwrap_err().contains("its name isn't UTF-8"));
}

#[test]
fn zeros_may_pad_a_packed_file() {
    let (sandbox, mut encoder) =
        (Sandbox::new(), flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    encoder.write_all(b"id\n1\n").unwrap();
    let padded = [encoder.finish().unwrap(), vec![0; 20_000]].concat();
    sandbox.write("data/s.csv.gz", &padded);
    assert_eq!(sandbox.copy("columns: {id: INTEGER}").unwrap(), ["1"]);
    sandbox.write("data/s.csv.gz", [&padded[..], b"more rows, but not packed"].concat());
    assert!(sandbox.copy("columns: {id: INTEGER}").unwrap_err().contains("s.csv.gz"));
}

#[test]
fn a_file_that_changes_while_it_is_read_fails_the_step_and_deletes_nothing() {
    let write = |sandbox: &Sandbox, name: &str, rows: u32| {
        sandbox.write(&format!("data/{name}"), "");
        let copy =
            format!("COPY (SELECT range AS id FROM range({rows})) TO '{}/data/{name}'", sandbox.root().display());
        duckdb::Connection::open_in_memory().unwrap().execute_batch(&copy).unwrap();
    };
    for (name, large_bytes) in [("s.csv", "0"), ("s.csv", "999999999"), ("s.parquet", "0")] {
        let sandbox = Sandbox::new();
        write(&sandbox, name, 60_000);
        sandbox.map("id: INTEGER", &[("INTEGER", "id")]);
        sandbox.run().unwrap();
        write(&sandbox, name, 50_000);
        let (file, is_over) =
            (File::options().write(true).open(sandbox.root().join("data").join(name)).unwrap(), AtomicBool::new(false));
        let output = thread::scope(|scope| {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    file.set_modified(SystemTime::now()).unwrap();
                    thread::sleep(Duration::from_micros(200));
                }
            });
            let output = sandbox.command().env("STARWRIGHT_LARGE_BYTES", large_bytes).arg("run").output();
            is_over.store(true, Relaxed);
            output.unwrap()
        });
        assert!(said(&output).contains(&format!("{name} changed while it was read")), "{}", said(&output));
        assert_eq!(sandbox.query("SELECT count(*) FROM dw.t"), ["60000"]);
    }
}
