//! What stands in for an interface's sources in a test. A datastore of files gets files, and any other a table.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use starwright_core::diagnostic::Place;
use starwright_core::flow::Flow;
use starwright_core::inspect::testing::given;
use starwright_core::project::{Datastore, DatastoreRef, FileFormat, Location, Strategy, Table, TestRow, find};

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::files::folder::DataFile;
use crate::warehouse::Session;

pub struct Sources<'a> {
    engine: &'a Engine,
    session: &'a Session,
    /// The interface's own, whose load state is left to its runs.
    target: Option<&'a DatastoreRef>,
    files: BTreeMap<DatastoreRef, Vec<DataFile>>,
    files_written: usize,
    tables: BTreeSet<Table>,
}

/// Where the tables of a database's model are. No model can have this schema.
fn schema_of(model: &str) -> String {
    format!("#sw {model}")
}

impl<'a> Sources<'a> {
    pub fn new(engine: &'a Engine, session: &'a Session, target: Option<&'a DatastoreRef>) -> Self {
        Self { engine, session, target, files: BTreeMap::new(), files_written: 0, tables: BTreeSet::new() }
    }

    /// The rows take the place of the datastore's earlier ones. For an inbox they are one more file.
    pub fn give(&mut self, reference: &DatastoreRef, rows: &[TestRow], place: &Place) -> Result<()> {
        let project = &self.engine.project;
        let Some(datastore) = project.datastores.get(reference) else { return Ok(()) };
        let name = datastore.resource(reference).to_owned();
        let statements = match self.engine.location(&reference.model)? {
            Location::Calendar(_) => Vec::new(),
            Location::Files(_) if datastore.inbox && rows.is_empty() => Vec::new(),
            Location::Files(_) => vec![given::write_file(&self.new_file(reference, datastore), datastore, rows)],
            Location::Database(_) => {
                given::write_text_table(&Table { schema: schema_of(&reference.model), name }, datastore, rows)
            }
            Location::Schema(schema) => {
                self.refuse_bad_values(datastore, rows, place)?;
                let table = Table { schema: schema.clone(), name };
                let mut statements = given::write_table(&table, datastore, rows);
                if self.target != Some(reference) {
                    let mut loaders = project.interfaces.values().filter(|it| it.target.as_ref() == Some(reference));
                    let has_members = loaders.any(|it| it.load.strategy.is_some_and(Strategy::has_members));
                    statements.extend(given::add_default_rows(&table, datastore).filter(|_| has_members));
                    statements.extend(given::mark_loaded(&table, self.tables.insert(table.identity())));
                }
                statements
            }
        };
        statements.iter().try_for_each(|sql| self.session.execute(sql).map(drop))
    }

    /// Gives its path.
    fn new_file(&mut self, reference: &DatastoreRef, datastore: &Datastore) -> String {
        self.files_written += 1;
        let path = self.engine.root.join(format!("{}.parquet", self.files_written)).to_string_lossy().into_owned();
        let files = self.files.entry(reference.clone()).or_default();
        let name = if datastore.inbox { format!("{reference} {:03}", files.len() + 1) } else { reference.to_string() };
        files.retain(|file| file.name != name);
        let (short_name, format) = (name.clone(), FileFormat::Parquet);
        files.push(DataFile { name, short_name, path: path.clone(), format, is_packed: false, object: None });
        path
    }

    /// A table of the warehouse can't hold one.
    fn refuse_bad_values(&self, datastore: &Datastore, rows: &[TestRow], place: &Place) -> Result<()> {
        let (columns, mut errors) = (given::headings(datastore), Vec::new());
        let respelt = if rows.is_empty() { Vec::new() } else { self.session.rows(&given::respelt(&columns, rows))? };
        for (position, (row, respelt)) in rows.iter().zip(respelt).enumerate() {
            for (column, _) in columns.iter().zip(respelt).filter(|(_, value)| value.is_none()) {
                let Some((name, text)) = find(row, &column.name).and_then(|(name, it)| Some((name, it.0.as_ref()?)))
                else {
                    continue;
                };
                let message = format!("`{text}` is no value of `{name}`, which is {}", column.data_type);
                errors.push(place.at(position).at(name).error(message));
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(Error::Invalid(errors)) }
    }

    /// Points the flow's reads here, and gives the files of each.
    pub fn serve(&self, flow: &mut Flow) -> Vec<Vec<DataFile>> {
        for read in &mut flow.reads {
            // The rows are given as they are once they have been read.
            let datastore = Arc::make_mut(&mut read.datastore);
            (datastore.unpivot, datastore.file_name) = (None, None);
            if let Location::Database(_) = read.location {
                read.location = Location::Schema(schema_of(&read.reference.model));
            }
        }
        flow.reads.iter().map(|read| self.files.get(&read.reference).cloned().unwrap_or_default()).collect()
    }
}
