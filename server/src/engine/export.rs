//! A datastore as a file.

use std::io::Write;
use std::path::Path;

use starwright_core::api::{Heading, Rows};
use starwright_core::flow::{Flow, ORDER};
use starwright_core::project::DatastoreRef;
use starwright_core::sql::read::Observed;
use starwright_core::sql::{DataType, Mode, hierarchy};

use super::Engine;
use super::observe::access_for;
use super::session::Session;
use crate::error::{Context, Error, Result};
use crate::files::csv;
use crate::files::folder::{DataFile, Format};
use crate::store::temporary_beside;

impl Engine {
    /// Writes CSV or Parquet, by the file's ending. The file appears whole or not at all. Gives the number of rows.
    pub fn export(&self, datastore: &DatastoreRef, path: &Path, is_outline: bool) -> Result<u64> {
        let name = path.display();
        let format = match (Format::of(path), path.extension()) {
            (Some(Format::Parquet), _) if !is_outline => Format::Parquet,
            (_, Some(ending)) if ending.eq_ignore_ascii_case("csv") => Format::Text,
            _ => {
                return Err(Error::Usage(format!(
                    "{name}: the file's name must end in .csv{}",
                    if is_outline { "" } else { " or .parquet" }
                )));
            }
        };
        let mut flow = Flow::of_datastore(&self.project, datastore, &self.current_values()?);
        flow.uses.insert(starwright_core::project::Object::Datastore(datastore.clone()));
        self.refuse_errors(std::slice::from_ref(&flow), false)?;
        let (read, files) = (flow.reads.first(), self.files(&flow)?.concat());
        let read = read.ok_or_else(|| Error::Usage(format!("there is no datastore `{datastore}`")))?;

        let place = std::path::absolute(path).at(&name)?;
        let mut file = temporary_beside(&place).at(&name)?;
        let written = DataFile {
            name: name.to_string(),
            path: file.path().to_string_lossy().into_owned(),
            format: Format::Parquet,
        };
        let mut session = self.open(access_for(&flow), files.iter().chain([&written]))?;
        let observed = [session.load(0, read, &files)?];
        if observed[0] == Observed::Declared {
            return Err(Error::Failed(format!("{datastore} is not loaded yet")));
        }
        let careful = session.compile(Mode::Careful, &flow, &observed);
        if let Some((_, examples)) = careful.bad_values(0).map(|report| session.report(&report)).transpose()?.flatten()
        {
            return Err(Error::Failed(examples.join("\n")));
        }
        let count = if is_outline {
            let rows = outline(&session, read)?;
            file.write_all(csv(&rows)?.as_bytes()).at(&name)?;
            rows.total
        } else {
            let copy =
                session.compile(Mode::Lenient, &flow, &observed).copy_read(&written.path, format == Format::Parquet);
            session.execute(&copy.unwrap_or_default())?
        };
        file.as_file().sync_all().at(&name)?;
        file.persist(&place).at(&name).map(|_| count)
    }
}

fn outline(session: &Session, read: &starwright_core::flow::Read) -> Result<Rows> {
    let no_hierarchy =
        || Error::Usage(format!("{} is no hierarchy: it needs a natural key and a parent", read.reference));
    let table = read.table().ok_or_else(no_hierarchy)?;
    let is_ordered = session.columns(&table)?.iter().any(|column| column.name == ORDER);
    let (headings, query) =
        hierarchy::outline(&table, &read.datastore, &read.reference.name, is_ordered).ok_or_else(no_hierarchy)?;
    let rows = session.rows(&query)?;
    Ok(Rows {
        columns: headings.into_iter().map(|name| Heading { name, data_type: DataType::text() }).collect(),
        total: rows.len() as u64,
        rows,
    })
}
