//! A file as people save it gives the clean file's rows, or a message that names the line and the cause.

use crate::support::{Sandbox, said};

const COLUMNS: &str = "id: INTEGER, full name: VARCHAR, day: DATE, amount: 'DECIMAL(9,2)'";
const MAPPINGS: &[(&str, &str)] =
    &[("INTEGER", "id"), ("VARCHAR", "\"full name\""), ("DATE", "day"), ("DECIMAL(9,2)", "amount")];
const CLEAN: &str = "id,full name,day,amount\n1,Zoë,2024-03-25,1234.50\n2,\"say \"\"hi\"\"\",2024-04-03,0.10\n";
const ROWS: [&str; 2] = ["1|Zoë|2024-03-25|1234.50", "2|say \"hi\"|2024-04-03|0.10"];

fn loaded(content: impl AsRef<[u8]>, csv: &str) -> Result<Vec<String>, String> {
    let sandbox = Sandbox::new();
    sandbox.write("data/s.csv", content);
    sandbox.map(COLUMNS, MAPPINGS);
    sandbox.write("models/src/s.yaml", format!("csv: {{{csv}}}\ncolumns: {{{COLUMNS}}}\n"));
    sandbox.run().map(|_| sandbox.query("FROM dw.t ORDER BY 1"))
}

fn variants() -> Vec<Vec<u8>> {
    let dated = |first: &str, second: &str| CLEAN.replace("2024-03-25", first).replace("2024-04-03", second);
    let semicolons = CLEAN.replace(',', ";");
    let texts = [
        CLEAN.to_owned(),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replacen('\n', "\r\n", 2),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace('\n', "\n\n  \n,,,\n"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ", "),
        CLEAN.replacen(',', ", ", 5).replace("full name", "\"full name\""),
        CLEAN.replace("full name", "\"Full\nName\"").replace("50\n", "50\r\n"),
        CLEAN.replace("id,", " ID ,").replace(",1234.50", ", 1234.50 "),
        CLEAN.replace("1234.50", "\"1,234.50\""),
        format!("Sales, by day\nExported,2024-05-01,,\n\n{CLEAN}"),
        format!("sep=;\n{semicolons}"),
        semicolons.replace("1234.50", "1.234,50").replace("0.10", "0,1"),
        semicolons.replace("1234.50", "1\u{a0}234,5").replace("0.10", ",10"),
        dated("25/03/2024", "03/04/2024"),
        dated("3/25/2024", "4/3/2024"),
        dated("25.03.2024", "3.4.2024"),
        dated("25-Mar-2024", "3 April 2024"),
        dated("\"Mar 25, 2024\"", "2024/04/03"),
    ];
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    texts.map(String::into_bytes).into_iter().chain([utf16]).collect()
}

#[test]
fn each_way_of_saving_gives_the_same_rows() {
    for content in variants() {
        assert_eq!(loaded(&content, ""), Ok(ROWS.map(String::from).to_vec()), "{}", String::from_utf8_lossy(&content));
    }
}

#[test]
fn each_way_of_saving_reverses_to_the_same_types() {
    let (sandbox, variants) = (Sandbox::new(), variants());
    variants.iter().enumerate().for_each(|(index, content)| sandbox.write(&format!("data/v{index}.csv"), content));
    let output = sandbox.cli(&["reverse", "src"]);
    assert!(output.status.success(), "{}", said(&output));
    let project = sandbox.store().project().unwrap();
    assert_eq!(project.datastores.len(), variants.len());
    for (reference, datastore) in &project.datastores {
        let columns: Vec<_> =
            datastore.columns.iter().map(|(name, c)| format!("{} {}", name.to_lowercase(), c.data_type)).collect();
        assert_eq!(columns, ["id INTEGER", "full name VARCHAR", "day DATE", "amount DECIMAL(18,2)"], "{reference}");
    }
}

#[test]
fn settings_settle_what_a_file_leaves_open() {
    let windows = encoding_rs::WINDOWS_1252.encode(CLEAN).0.into_owned();
    let body = CLEAN.split_once('\n').unwrap().1;
    for (content, csv) in [
        (windows, "encoding: windows-1252"),
        (CLEAN.replace(',', "~|~").into(), "delimiter: '~|~'"),
        (CLEAN.replace(',', "§").into(), "delimiter: §"),
        (body.into(), "header: false"),
        (format!("A title\n\n{}", body.replace(',', "^")).into(), "header: false, skip: 2, delimiter: ^"),
        (CLEAN.replace("2024-03-25", "25.03.24").replace("2024-04-03", "03.04.24").into(), "date_format: '%d.%m.%y'"),
    ] {
        assert_eq!(loaded(content, csv), Ok(ROWS.map(String::from).to_vec()), "{csv}");
    }
}

#[test]
fn a_fault_is_named_with_its_line() {
    let head = "id,full name,day,amount\r\n\r\n1,\"two\r\nlines\",2024-01-01,1\r\n";
    for (rest, message) in [
        (&b"2.6,b,2024-01-01,1"[..], "s.csv:5: id: \"2.6\""),
        (b"0x10,b,2024-01-01,1", "s.csv:5: id: \"0x10\""),
        (b"2,b,2024-01-01,1.005", "s.csv:5: amount: \"1.005\""),
        (b"2,b,2024-02-30,1", "s.csv:5: day: \"2024-02-30\""),
        (b"2,b,24-01-01,1", "s.csv:5: day: \"24-01-01\""),
        (b"2,b,2024-01-01 09:00,1", "s.csv:5: day: \"2024-01-01 09:00\""),
        (
            b"2,b,03/04/2024,1",
            "s.csv:5: day: \"03/04/2024\" could have the day or the month first: on src.s, set csv.date_format",
        ),
        (
            b"2,b,2024-01-01,\"1,234\"",
            "s.csv:5: amount: \"1,234\" could be thousands or a fraction: on src.s, set csv.decimal",
        ),
        (b"2,b,2024-01-01", "s.csv:5: this row has 3 fields where 4 are expected"),
        (b"2,b,c,2024-01-01,", "s.csv:5: this row has 5 fields where 4 are expected"),
        (b"2,b,2024-01-01,\"1\n3,c,2024-01-01,1\n", "s.csv:5: a quoted value isn't closed"),
        (b"2,\"b,2024-01-01,1\n3,\"c\",2024-01-01,1\n", "s.csv:5: a quoted value isn't closed"),
        (b"2,Zo\xeb,2024-01-01,1", "s.csv:5: this is not UTF-8 text: set the datastore's csv.encoding"),
    ] {
        let error = loaded([head.as_bytes(), rest].concat(), "").unwrap_err();
        assert!(error.contains(message), "{message} in {error}");
    }
    for (content, message) in [
        ("", "s.csv: the file is empty"),
        ("id,name,day,amount\n", "s.csv:1: there is no column `full name`"),
        ("id,full name,day,amount,Amount\n", "s.csv:1: more than one column could be `amount`"),
    ] {
        let error = loaded(content, "").unwrap_err();
        assert!(error.contains(message), "{message} in {error}");
    }
}

#[test]
fn a_row_past_the_limit_is_refused() {
    let error = loaded(format!("id,full name,day,amount\n1,\"{}", "x".repeat(17 << 20)), "").unwrap_err();
    assert!(error.contains("a row can't be over 16 MB"), "{error}");
    let wide: String = (0..6000).map(|n| format!(",c{n}")).collect();
    let error = loaded(format!("id,full name,day,amount{wide}\n"), "").unwrap_err();
    assert!(error.contains("s.csv:1: a file can't have over 5000 columns"), "{error}");
}

#[test]
fn an_offset_is_converted_to_the_project_s_zone() {
    let sandbox = Sandbox::new();
    sandbox.write("starwright.yaml", "format: 1\nname: case\ntime_zone: Europe/Berlin\n");
    sandbox.write("data/s.csv", "t\n2024-07-01T12:00:00Z\n2024-07-01 21:00:00 +09:00\n2024-07-01T07:00-05\n2024-07-01 14:00\n2024-07-01 2:00 PM\n");
    sandbox.map("t: TIMESTAMP", &[("TIMESTAMP", "t")]);
    sandbox.run().unwrap();
    assert_eq!(sandbox.query("SELECT c0, count(*) FROM dw.t GROUP BY 1"), ["2024-07-01 14:00:00|5"]);
}
