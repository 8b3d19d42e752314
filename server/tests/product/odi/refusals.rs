//! Files that can't be read are refused whole, and rows that make no sense end in a report.

use std::io::{Cursor, Write};

use fastrand::Rng;
use starwright::service;
use starwright_core::api::OdiFile;
use starwright_core::design::import::add;
use starwright_core::format;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::sample::Sample;
use super::{REPLACE, cli, has, shop};
use crate::support::{said, seeds};

fn export() -> Sample {
    let (_, mut sample) = shop();
    sample.table("DW.A", "ID NUMBER 9 pk");
    sample.table("DW.B", "ID NUMBER 9");
    (sample.interface("Café", "DW.A", REPLACE).source("C", "FILES.CUSTOMERS").source("O", "FILES.ORDERS"))
        .join(["C", "O"], "C.ID = O.CUSTOMER", &[])
        .maps("ID = O.ID");
    (sample.mapping("M", false).source("A", "DW.A").source("O", "FILES.ORDERS"))
        .add("JOIN J", &["A", "O"], &[("JOIN_CONDITION", "A.ID = O.ID")], "")
        .add("AGGREGATE G", &["J"], &[], "N = COUNT(*)")
        .add("SET S", &["G", "O"], &[], "N = G.N | O.ID")
        .target("DW.B", "S", "ID = S.N");
    sample
}

fn zipped(name: &str, content: &[u8]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file(name, SimpleFileOptions::default()).unwrap();
    archive.write_all(content).unwrap();
    archive.finish().unwrap().into_inner()
}

/// Sets the unpacked size that its directory states for its one file.
fn stating(mut archive: Vec<u8>, size: u32) -> Vec<u8> {
    let entry = archive.windows(4).rposition(|it| it == b"PK\x01\x02").unwrap();
    archive[entry + 24..entry + 28].copy_from_slice(&size.to_le_bytes());
    archive
}

#[test]
fn a_zip_is_read_in_the_encoding_that_each_file_declares() {
    let (sandbox, _) = shop();
    let latin: Vec<u8> = export().xml().replace("UTF-8", "ISO-8859-1").chars().map(|c| c as u8).collect();
    sandbox.write("smart.zip", zipped("in/a folder/export.xml", &latin));
    has(&cli(&sandbox, &["import", "odi", "smart.zip", "--rehearse"]), &["interfaces/Café.yaml", "It would change"]);
    assert!(!sandbox.root().join("odi-import.txt").exists() && sandbox.engine().project.interfaces.is_empty());
}

#[test]
fn a_bad_file_among_good_ones_leaves_nothing_written() {
    let (sandbox, xml) = (shop().0, export().xml());
    sandbox.write("good.xml", &xml);
    let declared = xml.replace("<SunopsisExport>", "<!DOCTYPE a [<!ENTITY e SYSTEM \"good.xml\">]>\n<SunopsisExport>");
    let archive = zipped("a.xml", xml.as_bytes());
    for (name, content, message) in [
        ("a.xml", xml[..xml.rfind("<Object").unwrap()].into(), "the file is cut off"),
        ("a.xml", xml[..xml.rfind("]]>").unwrap()].into(), "the file is cut off"),
        ("a.xml", Vec::new(), "a.xml:1: the file is cut off"),
        ("a.xml", declared.into(), "a.xml:2: a DOCTYPE"),
        ("a.xml", xml.replacen(">null<", ">&e;<", 1).into(), "an entity"),
        ("a.xml", xml.replacen("</Field>", "</Other>", 1).into(), "not well-formed"),
        ("a.xml", xml.chars().map(|c| c as u8).collect(), "not in the encoding"),
        ("a.xml", "<project/>".into(), "no export of ODI's"),
        ("a.zip", archive[..archive.len() / 2].into(), "cut off or damaged"),
        ("a.zip", stating(archive.clone(), 2 << 30), "over 1 GB"),
        ("a.zip", stating(archive.clone(), 2000), "a.zip/a.xml"),
        ("a.zip", zipped("inner.zip", &archive), "within an archive"),
    ] {
        sandbox.write(name, content);
        let output = sandbox.cli(&["import", "odi", "good.xml", name]);
        assert!(!output.status.success(), "{message}");
        has(&said(&output), &[name, message]);
        assert!(!sandbox.root().join("odi-import.txt").exists() && sandbox.engine().project.datastores.is_empty());
    }
}

/// Ids that point elsewhere make circles and loose ends.
#[test]
fn an_export_with_wrong_links_still_gives_files_that_can_be_read() {
    let (sandbox, xml) = (shop().0, export().xml());
    let engine = sandbox.engine();
    for seed in seeds(true) {
        let mut rng = Rng::with_seed(seed);
        for _ in 0..10 {
            let mut damage = |line: &str| match line.split_once("<![CDATA[") {
                Some((start, _)) if rng.u8(..25) == 0 => format!("{start}<![CDATA[{}]]></Field>\n", rng.u8(..90)),
                Some(_) if rng.u8(..50) == 0 => String::new(),
                _ => format!("{line}\n"),
            };
            let damaged: String = xml.lines().map(&mut damage).collect();
            let export = service::odi_export_in(&[OdiFile::new("a.xml", damaged.as_bytes())]).unwrap();
            let mut project = engine.project.clone();
            add(&mut project, service::import_odi(&engine, &export, false).unwrap()).unwrap();
            let changes = format::changes(&project, &engine.project).unwrap();
            let read = format::read(changes.into_iter().filter_map(|it| Some((it.path, it.text?.into()))).collect());
            assert!(read.faults.is_empty(), "seed {seed}: {:?}", read.faults);
        }
    }
}

#[test]
fn the_report_replaces_no_file_of_the_project_or_the_export() {
    let sandbox = shop().0;
    sandbox.write("a.xml", export().xml());
    for file in ["starwright.yaml", "a.xml"] {
        let before = sandbox.read(file);
        has(&said(&sandbox.cli(&["import", "odi", "a.xml", "--report", file])), &["the report can't be written"]);
        assert!(sandbox.read(file) == before && sandbox.engine().project.interfaces.is_empty());
    }
}
