//! A large file has its plain values converted as it is read, and a clean one is read on all cores. Whatever a file holds,
//! the load must be that of a small one, which is read as text.

use std::io::Write;

use fastrand::Rng;
use flate2::Compression;
use flate2::write::GzEncoder;
use starwright::files::clean::read_clean;
use starwright::{check, source};

use crate::support::{Sandbox, is_thorough};

const FILLER: &str = "<filler>";
/// This many rows have a filler.
const ROWS: usize = 40;
/// For each column: its type, values that a clean file may have, good or bad, and values that make it unclean or nearly so.
const COLUMNS: [(&str, &[&str], &[&str]); 12] = [
    (
        "INTEGER",
        &["0", "-7", "007", "-0", "2147483647", "", "2.6", "0x10", "1e3", "2147483648", "+3", " 4", "x", "3.0"],
        &["1 000", "5-", "1.000", "\"1,000\""],
    ),
    ("UTINYINT", &["0", "255", "256", "-1", "-0"], &[]),
    (
        "DECIMAL(9,2)",
        &["1.5", "-0.01", "-0.00", "9999999.99", "3", "\"2.25\"", "1.50", "01.50", "12345678", ".5", "1.", "n/a"],
        &["1.005", "\"1,5\"", "(2.50)"],
    ),
    ("DECIMAL(38,20)", &["999999999999999999.5", "1000000000000000000", "0.00000000000000000001", "-1.25"], &[]),
    (
        "DOUBLE",
        &["0.1", "-12.25", "12345678901234567890", "1e999", "1e-999", "nan", "1_0", "-0.0", "2.5E-3", "1e"],
        &["1.234"],
    ),
    ("FLOAT", &["0.1", "16777217", "1e39", "1.00000005960464477539062500000001"], &[]),
    (
        "DATE",
        &["2024-02-29", "9999-12-31", "1969-12-31", "", "1900-02-29", "2024-01-01 09:00", "epoch", "2024-1-2"],
        &["25/03/2024", "01/02/2024"],
    ),
    (
        "TIMESTAMP",
        &[
            "2024-03-25 14:30:59",
            "2024-03-25T00:00:00.123456",
            "1969-12-31 23:59:59.50",
            "2024-03-25 14:30:00+09",
            "2024-03-25 14:30:00.1234567",
            "2024-03-25 24:00:00",
            "2024-03-25 23:59:60",
        ],
        &["2024-03-25 2:30 PM"],
    ),
    (
        "TIMESTAMPTZ",
        &["2024-03-25T14:30:59Z", "2024-03-25 14:30:59.5-03:30", "2024-03-25 14:30:59+16", "2024-03-25 14:30:59"],
        &[],
    ),
    ("BOOLEAN", &["true", "false", "\"\"", "yes", "2", "TRUE ", "1", "False"], &[]),
    ("TIME", &["14:30", "01:02:03", "2:30 PM", "x"], &[]),
    (
        "VARCHAR(9)",
        &[
            "Zoë",
            " a ",
            "\"a,;|\"\"b\"",
            "\"\"",
            "",
            "NULL",
            "'",
            "\"a\nb\"",
            "\"a\r\nb\"",
            "a\"b",
            " \"a\"",
            "far too long",
        ],
        &["\"a\"b", "\"a\" ", "a\0", "a\rb", "\"a\rb\"", "\"a", "\"1,5\"", "1.200"],
    ),
];
/// Lines that are empty, or are no row.
const LINES: [&str; 6] = ["", " ", ",,,,,,,,,,,,,", "\"\",,,,,,,\u{a0},,", "1,2", "1,,,,,,,,,,,,1,,,"];

const BOTH_MARKS: &str = r#"{"c11": "1.200", "x": "1,5"}"#;

type Oddity<'a> = Option<(usize, &'a str)>;

/// Every value is in some row, among good ones. The last field of a row is its filler.
fn rows(rng: &mut Rng, oddity: Oddity) -> Vec<Vec<String>> {
    let all = COLUMNS.iter().enumerate().flat_map(|(at, (_, values, _))| values.iter().map(move |value| (at, *value)));
    let mut special: Vec<(usize, &str)> = all.chain(oddity).collect();
    rng.shuffle(&mut special);
    let row = |(id, (at, value)): (usize, (usize, &str))| {
        let mut fields: Vec<String> = COLUMNS.iter().map(|(_, values, _)| values[id % 2].to_owned()).collect();
        fields[3].clear();
        fields[at] = value.to_owned();
        fields.into_iter().chain([id.to_string(), if id < ROWS { FILLER } else { "" }.to_owned()]).collect()
    };
    special.into_iter().enumerate().map(row).collect()
}

fn names() -> Vec<String> {
    (0..COLUMNS.len()).map(|at| format!("c{at}")).chain(["id".into(), "filler".into()]).collect()
}

fn delimited(rng: &mut Rng, oddity: Oddity) -> String {
    let (delimiter, end) = (rng.choice([",", ",", ";", "\t", "|"]).unwrap(), rng.choice(["\n", "\r\n"]).unwrap());
    let top = rng.choice(["", "", "\u{feff}", "A title\n", "\"Sales,\nMay\"\n\n"]).unwrap().replace('\n', end);
    let mut lines: Vec<String> = rows(rng, oddity).iter().map(|fields| fields.join(delimiter)).collect();
    // The first rows tell the delimiter and the width.
    LINES.iter().for_each(|line| lines.insert(rng.usize(ROWS..lines.len()), line.replace(',', delimiter)));
    format!("{top}{}{end}{}{}", names().join(delimiter), lines.join(end), end.repeat(rng.usize(..3)))
}

fn json_lines(rng: &mut Rng, odd_line: &str) -> String {
    let object = |fields: Vec<String>| {
        let member =
            |(name, field): (String, String)| match serde_json::from_str::<&serde_json::value::RawValue>(&field) {
                Ok(_) if rng.bool() => format!("\"{name}\": {field}"),
                _ => format!("\"{name}\":{}", serde_json::Value::from(field)),
            };
        let mut members: Vec<String> = names().into_iter().zip(fields).map(member).collect();
        members.rotate_left(rng.usize(..3));
        format!("{{{}}}", members.join(","))
    };
    let mut lines: Vec<String> = rows(&mut Rng::with_seed(0), None).into_iter().map(object).collect();
    let others = ["", "{}", "[1]", "{\"id\": 1", r#"{"\u0069d": 201, "c0": null, "c11": [1], "more": {"a": 1e2}}"#];
    others.into_iter().chain([odd_line]).for_each(|line| lines.insert(rng.usize(..lines.len()), line.to_owned()));
    lines.join(rng.choice(["\n", "\r\n"]).unwrap())
}

/// The rows and the rejects, or the error; and whether the files are clean.
fn outcome(files: &[(&str, String)], csv: &str, is_large: bool) -> (Result<Vec<String>, String>, bool) {
    let sandbox = Sandbox::new();
    let mut rng = Rng::with_seed(0);
    let filler: String = (0..if is_large { 7_000 } else { 1 }).map(|_| rng.alphabetic()).collect();
    for (name, text) in files {
        let mut bytes = text.replace(FILLER, &filler).into_bytes();
        if name.ends_with(".gz") {
            let mut packed = GzEncoder::new(Vec::new(), Compression::none());
            packed.write_all(&bytes).unwrap();
            bytes = packed.finish().unwrap();
        }
        sandbox.write(&format!("data/{name}"), bytes);
    }
    let columns: String =
        COLUMNS.iter().enumerate().map(|(at, (data_type, ..))| format!("c{at}: '{data_type}', ")).collect();
    let columns = format!("columns: {{{columns}id: INTEGER, rowid: VARCHAR}}");
    let own =
        columns.replace("'TIME'", "{type: TIME, null_if: [x]}").replace("'BOOLEAN'", "{type: BOOLEAN, null_if: ['1']}");
    sandbox.write("models/src/s.yaml", format!("resource: s*\ncsv: {{{csv}}}\nfile_name: rowid\n{own}"));
    sandbox.write("models/dw/t.yaml", format!("{columns}\nconstraints: {{most: {{check: id % 3 > 0}}}}"));
    let mappings: String = (0..COLUMNS.len()).map(|at| format!("c{at}: c{at}, ")).collect();
    let load = "load: {strategy: replace, max_rejects: unlimited}";
    let interface =
        format!("target: dw.t\nsources: {{s: src.s}}\nmappings: {{{mappings}id: id, rowid: rowid}}\n{load}");
    sandbox.write("interfaces/t.yaml", interface);
    let all = |run: starwright_core::api::Run| {
        assert_eq!(run.steps[0].statements.iter().any(|it| it.id == "read.typed"), is_large);
        let mut all = sandbox.query("FROM dw.t");
        all.extend(
            sandbox.query("SELECT id, origin, reason, identity, cells::VARCHAR, source FROM _starwright.carried"),
        );
        all.sort();
        all
    };
    (sandbox.run().map(all), is_clean(&sandbox))
}

fn is_clean(sandbox: &Sandbox) -> bool {
    let engine = sandbox.engine();
    let read = &check::flow_of(&engine, "t").unwrap().reads[0];
    read_clean(read, &source::files_of(&engine, read).unwrap(), &mut |_| Ok(())).unwrap().is_some()
}

/// Gives whether they are clean.
fn assert_size_changes_nothing(files: &[(&str, String)], csv: &str) -> bool {
    let ((large, is_clean), (small, _)) = (outcome(files, csv, true), outcome(files, csv, false));
    assert_eq!(large, small, "{files:?}");
    assert!(large.is_ok() || !is_clean, "{large:?}");
    is_clean
}

#[test]
fn clean_files_give_the_same_rows_lines_and_rejects() {
    let mut rng = Rng::with_seed(1);
    for csv in ["", "", "decimal: ',', date_format: '%d.%m.%Y'", "encoding: windows-1252, decimal: '.'"] {
        let files = ["s1.csv", "s2.csv.gz", "s3.csv"].map(|name| (name, delimited(&mut rng, None)));
        assert!(assert_size_changes_nothing(&files, csv), "{files:?}");
    }
    let files = ["s1.jsonl", "s2.jsonl.gz"].map(|name| (name, json_lines(&mut rng, "")));
    assert!(assert_size_changes_nothing(&files, ""));
}

#[test]
fn one_odd_value_changes_nothing_between_the_readers() {
    let values = COLUMNS.iter().enumerate().flat_map(|(at, (_, _, odd))| odd.iter().map(move |value| (at, *value)));
    let mut rng = Rng::with_seed(2);
    for oddity in values.step_by(if is_thorough() { 1 } else { 2 }) {
        assert_size_changes_nothing(&[("s.csv", delimited(&mut rng, Some(oddity)))], "");
    }
}

#[test]
fn an_object_that_only_the_general_reader_can_judge_is_left_to_it() {
    let mut rng = Rng::with_seed(3);
    for line in [r#"{"id": 301, "id": 302}"#, r#"{"ID": 301}"#, r#"{"id": 301, "x": "\ud800"}"#, BOTH_MARKS] {
        assert!(!assert_size_changes_nothing(&[("s.jsonl", json_lines(&mut rng, line))], ""), "{line}");
    }
}

#[test]
fn a_decimal_comma_in_text_leaves_a_file_clean_unless_a_point_is_open() {
    for (more, is_clean) in [("10.100.200.123", true), ("1.200", false)] {
        let rows =
            (1..ROWS).map(|id| format!(",,,,,,,,,,,\"{}\",{id},{FILLER}\n", if id == 1 { more } else { "3,17" }));
        let file = ("s.csv", format!("{}\n{}", names().join(","), rows.collect::<String>()));
        assert_eq!(assert_size_changes_nothing(&[file], ""), is_clean, "{more}");
    }
}

#[test]
fn a_declared_format_gives_the_same_dates() {
    let dates = "13.02.2024|1.2.2024|01.02.24|31.02.2024|13.02.2024 0:00|13.02.2024 9:05:07|13.02.2024 24:00|2024-02-13|\
        13.02.20245|2024.13.02|2024-13-02|13022024|1322024|13.02.2024 9:05";
    let fields = dates.split('|').flat_map(|date| [format!("{date},,"), format!(",{date},"), format!(",,{date}")]);
    let row = |(id, fields)| format!(",,,,,,{fields},,,,{id},{FILLER}\n");
    let rows: String = (1..).step_by(3).zip(fields).map(row).collect();
    for format in ["%d.%m.%Y", "%d%m%Y", "%Y-%d-%m", "%d.%m.%Y %H:%M"] {
        let file = ("s.csv", format!("{}\n{rows}", names().join(",")));
        assert!(assert_size_changes_nothing(&[file], &format!("date_format: '{format}'")));
    }
}

#[test]
fn lines_are_right_across_the_pieces_of_a_long_file() {
    let sandbox = Sandbox::new();
    // Each row takes two lines, so a piece often ends inside one.
    let row = |line| format!("{line},{},\"a\r\n,\"\"\"\r\n", if line % 99_992 == 0 { "x" } else { "1" });
    sandbox.write("data/s.csv", format!("line,n,note\r\n{}", (2..300_000).step_by(2).map(row).collect::<String>()));
    sandbox.map("line: INTEGER, n: INTEGER", &[("INTEGER", "line"), ("INTEGER", "n")]);
    sandbox.write("interfaces/t.yaml", sandbox.read("interfaces/t.yaml").replace("replace", "replace, max_rejects: 3"));
    let step = sandbox.run().unwrap().steps.remove(0);
    assert!(is_clean(&sandbox) && step.statements.iter().any(|it| it.id == "read.typed" && it.rows == Some(149_999)));
    let origins = sandbox.query("SELECT origin FROM _starwright.carried ORDER BY id");
    assert_eq!(origins, ["data/s.csv:99992", "data/s.csv:199984", "data/s.csv:299976"]);
}
