//! Knowledge modules and procedures. Their code doesn't come over, so the report lists them.

use super::export::{Export, Row, ordered};
use super::graph::Module;
use super::report::Entry;
use super::{secrets, text};

/// All that the names of Oracle's own modules are made of.
const USUAL_WORDS: &str = "IKM LKM CKM RKM JKM SKM XKM EKM TO SQL ORACLE FILE HIVE SPARK PIG HBASE MSSQL MYSQL POSTGRESQL DB2 \
    UDB 400 SYBASE ASE IQ TERADATA NETEZZA INFORMIX HSQL ACCESS XML JMS TIMESTEN CONTROL APPEND INCREMENTAL UPDATE MERGE \
    INSERT SLOWLY CHANGING DIMENSION MULTI TABLE ROW BY PL DBLINK DB LINK PUSH PULL BUILT IN CONNECT GLOBAL EXTERNAL SQLLDR \
    DATAPUMP BULK BCP JYTHON SQOOP LOAD DATA DIRECT SPATIAL TTU";
/// Code in these is never shown: it is where connections are made.
const SCRIPTS: [&str; 7] =
    ["JYTHON", "GROOVY", "OPERATING_SYSTEM", "SUNOPSIS_API", "ODI_TOOLS", "JAVA_BEANSHELL", "JAVASCRIPT"];

pub fn is_customised(name: &str) -> bool {
    text::code(name).split('_').any(|word| !USUAL_WORDS.split_whitespace().any(|usual| usual == word))
}

/// `name` serves where the export lacks the module itself.
pub fn with_defaults(export: &Export, row: Option<&Row>, name: &str) -> Module {
    let Some(row) = row else { return Module { name: name.to_owned(), ..Module::default() } };
    let options = export.parts(row, "SnpUserExit", "ITrt").into_iter();
    Module {
        name: row.get("TrtName").to_owned(),
        integration_type: row.get("IntgType").to_owned(),
        defaults: options.map(|it| (text::code(it.get("UeName")), it.get("ShortValue").to_owned())).collect(),
        ..Module::default()
    }
}

pub fn list(export: &Export, entries: &mut Vec<Entry>) {
    for (origin, row) in export.latest("SnpTrt", "TrtName") {
        let is_module = row.get("TrtType").starts_with('K');
        let mut entry = Entry::new(if is_module { "knowledge module" } else { "procedure" }, &origin);
        match (is_module, is_customised(row.get("TrtName"))) {
            (true, true) => entry.leave_out(
                "Its name is not that of a usual module, so it may be customised. Its code is not imported.",
                "",
            ),
            (true, false) => {
                entry.assume("It is taken for Oracle's own, whose work is built in here. Its code is not read.")
            }
            (false, _) => procedure(export, row, &mut entry),
        }
        entries.push(entry);
    }
    for (origin, _) in export.latest("SnpSequence", "SeqName") {
        let mut entry = Entry::new("sequence", &origin);
        entry.assume("Each table that it feeds numbers its own rows, from 1.");
        entries.push(entry);
    }
    for (class, kind) in [("SnpDimension", "dimension"), ("SnpCube", "cube")] {
        for (origin, _) in export.latest(class, "Name") {
            let mut entry = Entry::new(kind, &origin);
            entry.leave_out("ODI's dimensions and cubes are not imported, only the datastores that hold them.", "");
            entries.push(entry);
        }
    }
}

fn procedure(export: &Export, row: &Row, entry: &mut Entry) {
    entry.leave_out("A procedure has no counterpart.", "");
    for task in ordered(export.parts(row, "SnpLineTrt", "ITrt"), "OrdTrt") {
        for (code, technology) in [("ColITxt", "ColTechno"), ("DefITxt", "DefTechno")] {
            let (code, technology, name) = (export.text(task, code), task.get(technology), task.get("SqlName"));
            let technology = if technology.is_empty() { row.get("KmTechno") } else { technology };
            let is_script = technology.is_empty() || SCRIPTS.contains(&technology);
            let language = if technology.is_empty() { String::new() } else { format!(", for {technology}") };
            if !code.is_empty() {
                entry.leave_out(
                    format!("It has the task `{name}`{language}."),
                    if is_script { secrets::WITHHELD } else { code },
                );
            }
        }
    }
}
