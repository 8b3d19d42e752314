//! The files of a datastore, and what each interface that keeps a record of them has loaded.

use std::collections::BTreeMap;

use starwright_core::api::{Heading, Rows};
use starwright_core::flow::Flow;
use starwright_core::load::Catalog;
use starwright_core::load::deliveries::{Record, records, unjoined};
use starwright_core::project::DatastoreRef;
use starwright_core::types::DataType;

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::source;
use crate::step::ledger::{Ledger, Standing, compare};
use crate::warehouse::{Access, Session};

const COLUMNS: [(&str, &str); 7] = [
    ("file", "VARCHAR"),
    ("interface", "VARCHAR"),
    ("state", "VARCHAR"),
    ("rows", "BIGINT"),
    ("waiting", "BIGINT"),
    ("run", "BIGINT"),
    ("loaded", "TIMESTAMP"),
];

/// The last file by name comes first.
pub fn deliveries(engine: &Engine, datastore: &DatastoreRef) -> Result<Rows> {
    if !engine.project.datastores.contains_key(datastore) {
        return Err(Error::NotFound(format!("there is no datastore `{datastore}`")));
    }
    let (values, mut rows) = (engine.current_values()?, Vec::new());
    let with_read = |name: &String| {
        let flow = Flow::analyse(&engine.project, name, &values);
        let read = flow.reads.iter().position(|read| read.reference == *datastore)?;
        flow.records_files_of(read).then_some((flow, read))
    };
    let readers: Vec<_> = engine.project.interfaces.keys().filter_map(with_read).collect();
    if !readers.is_empty() {
        let session = engine.open(Access::Read, [])?;
        for (flow, read) in &readers {
            rows.extend(of_interface(engine, &session, flow, *read)?);
        }
    }
    rows.sort_by(|a: &Vec<Option<String>>, b| b[0].cmp(&a[0]));
    let heading =
        |(name, data_type): (&str, _)| Heading { name: name.to_owned(), data_type: DataType::reported(data_type) };
    Ok(Rows { columns: COLUMNS.map(heading).into(), total: rows.len() as u64, rows })
}

fn of_interface(engine: &Engine, session: &Session, flow: &Flow, read: usize) -> Result<Vec<Vec<Option<String>>>> {
    let Some(target) = &flow.target else { return Ok(Vec::new()) };
    let has_loaded = session.load_state(&target.table).map_err(Error::Failed)?.fingerprint.is_some();
    let known = if has_loaded { records(&target.table, session).map_err(Error::Failed)? } else { Vec::new() };
    let (ledger, part, own) = (Ledger::new(known), flow.part_of_files(read), &flow.reads[read]);
    let is_own = |it: &&Record| it.part == part && it.source == own.reference.to_string();
    let mut all: BTreeMap<_, _> =
        ledger.all().filter(is_own).map(|it| (it.short_name.clone(), ("gone", Some(it)))).collect();
    // Objects that can't be listed aren't gone.
    let files = source::files_of(engine, own);
    for file in if source::is_in_s3(own) && own.is_inbox() { files? } else { files.unwrap_or_default() } {
        let known = ledger.find(&file, &part, |_| false);
        let state = match known.map(|_| compare((flow, read), &file, known, false)).transpose()? {
            None => "new",
            Some(Standing::Loaded(_)) => "loaded",
            Some(Standing::Due(due)) if known.is_some_and(|it| it.digest == due.record.digest) => "partly loaded",
            Some(Standing::Due(_)) => "changed",
        };
        all.insert(file.short_name, (state, known));
    }
    let waiting = has_loaded.then(|| unjoined::counts(flow, read, session)).transpose().map_err(Error::Failed)?;
    let row = |(file, (state, record)): (String, (&str, Option<&Record>))| {
        vec![
            Some(file.clone()),
            Some(flow.body.name.clone()),
            Some(state.to_owned()),
            record.map(|it| it.rows.to_string()),
            record.map(|_| waiting.as_ref().and_then(|it| it.get(&file)).map_or("0", String::as_str).to_owned()),
            record.map(|it| it.run.to_string()),
            record.map(|it| it.instant.format("%F %T").to_string()),
        ]
    };
    Ok(all.into_iter().map(row).collect())
}
