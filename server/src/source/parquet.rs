//! Looks at a Parquet file, which DuckDB then reads itself, and brings in the columns that it would round.

use duckdb::appender_params_from_iter;
use starwright_core::api::Heading;
use starwright_core::compile::read::{ParquetFile, create_exact_table, exact_table};
use starwright_core::flow::Read;
use starwright_core::project::Filling;
use starwright_core::types::DataType;
use starwright_core::warehouse::duckdb::session;

use crate::error::{Context, Result};
use crate::files::folder::DataFile;
use crate::files::parquet::{Parquet, Rounded};
use crate::files::{Mismatch, match_file_columns};
use crate::warehouse::Session;

pub fn resolve(session: &Session, read: &Read, file: &DataFile) -> Result<ParquetFile> {
    let mut found = session.headings(&session::parquet_columns(file.local_path()?)).at(&file.name)?;
    let (own, names) = (read.datastore.as_in_source(), found.iter().map(|it| it.name.clone()).collect::<Vec<_>>());
    let positions = match_file_columns(&own, &names).at(&file.name)?;
    let position = |name: &String| positions[own.columns.get_index_of(name)?];
    let others: Vec<usize> =
        (0..names.len()).filter(|at| own.unpivot.is_some() && !positions.contains(&Some(*at))).collect();
    if own.unpivot.is_some() && others.is_empty() {
        return Err(Mismatch::NothingToUnpivot).at(&file.name);
    }
    let (mut exact, mut rounded) = (Vec::new(), Vec::new());
    let mut used = read.columns.iter().filter_map(position).chain(others.iter().copied()).collect::<Vec<_>>();
    used.retain(|at| Parquet::may_round(&found[*at].data_type));
    if !used.is_empty() {
        let parquet = Parquet::open(file)?;
        for at in used {
            let is_spare = read.spare.iter().any(|name| position(name) == Some(at));
            // A column that isn't used can't fail the step.
            let column = parquet.rounded(at).or_else(|error| if is_spare { Ok(None) } else { Err(error) })?;
            if let Some(column) = column {
                found[at].data_type = DataType::text();
                exact.push(names[at].clone());
                rounded.push(column);
            }
        }
        if !rounded.is_empty() {
            fill(session, &exact_table(read, &file.short_name), &parquet, &rounded)?;
        }
    }
    let is_absent = |name: &String| read.datastore.filling(name) == Filling::Own && position(name).is_none();
    let heading = |name: &String| match position(name) {
        Some(at) => found[at].clone(),
        None => Heading { name: name.clone(), data_type: DataType::text() },
    };
    let DataFile { name, short_name, path, .. } = file.clone();
    Ok(ParquetFile {
        name,
        short_name,
        path,
        columns: read.columns.iter().map(heading).collect(),
        unpivoted: others.into_iter().map(|at| names[at].clone()).collect(),
        absent: read.columns.iter().filter(|name| is_absent(name)).cloned().collect(),
        exact,
    })
}

fn fill(session: &Session, table: &str, parquet: &Parquet, columns: &[Rounded]) -> Result<()> {
    session.execute(&create_exact_table(table, columns.len()))?;
    let mut appender = session.connection.appender_to_catalog_and_db(table, "temp", "main")?;
    for group in 0..parquet.groups() {
        session.check_stopped()?;
        let texts = columns.iter().map(|column| parquet.texts(column, group)).collect::<Result<Vec<_>>>()?;
        for row in 0..texts.iter().map(Vec::len).min().unwrap_or_default() {
            appender.append_row(appender_params_from_iter(texts.iter().map(|column| &column[row])))?;
        }
    }
    Ok(appender.flush()?)
}
