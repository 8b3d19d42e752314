//! Source databases: their rows are brought into temporary tables, once for a step, and read from there.

use std::time::Instant;

use starwright_core::api::{Executed, Heading, Phase, Statement};
use starwright_core::compile::read::ResolvedSource;
use starwright_core::flow::{Flow, Read};
use starwright_core::load::IncrementalScope;
use starwright_core::project::{Database, Location, System, same_name};
use starwright_core::source::{Pushdown, Since, SourceColumn, SourceQuery, SourceTable, fetched_table};
use starwright_core::types::DataType;
use starwright_core::words::did_you_mean;

use super::connection::{SourceConnection, connect, secret};
use super::viewer::discreetly;
use crate::error::{Context, Error, Result};
use crate::files::match_columns;
use crate::warehouse::Session;

const MAX_SNAPSHOTS: u32 = 5;

pub fn database(read: &Read) -> Option<&Database> {
    if let Location::Database(database) = &read.location { Some(database) } else { None }
}

/// What a datastore's `resource` says for a table: with its schema, if that isn't the model's.
pub fn resource(table: &SourceTable, schema: &str) -> String {
    if same_name(&table.schema, schema) { table.name.clone() } else { format!("{}.{}", table.schema, table.name) }
}

/// The tables and views of a model.
pub struct Catalogue {
    pub schema: String,
    pub tables: Vec<SourceTable>,
}

impl Catalogue {
    pub fn find(&self, wanted: &str) -> Result<&SourceTable> {
        let named = |is_it: &dyn Fn(&str) -> bool| {
            self.tables.iter().filter(|table| is_it(&resource(table, &self.schema))).collect::<Vec<_>>()
        };
        match (&named(&|name| name == wanted)[..], &named(&|name| same_name(name, wanted))[..]) {
            ([only], _) | (_, [only]) => Ok(only),
            _ => {
                let near = did_you_mean(wanted, self.tables.iter().map(|table| resource(table, &self.schema)));
                Err(Error::NotFound(format!("there is no table or view `{wanted}` in `{}`{near}", self.schema)))
            }
        }
    }
}

impl SourceConnection {
    /// The model's, or else the one that the connection starts in.
    pub fn schema(&self, database: &Database) -> Result<String> {
        let schema = match database.schema.as_str() {
            "" => self.rows(self.link.about())?.concat().into_iter().next().flatten(),
            named => Some(named.to_owned()),
        };
        schema.ok_or_else(|| Error::Failed("the connection starts in no schema: give the model one".into()))
    }

    pub fn catalogue(&self, database: &Database) -> Result<Catalogue> {
        let schema = self.schema(database)?;
        Ok(Catalogue {
            tables: self.rows(self.link.tables(&schema))?.iter().map(SourceTable::from_row).collect(),
            schema,
        })
    }

    pub fn columns(&self, table: &SourceTable) -> Result<Vec<SourceColumn>> {
        Ok(self.rows(self.link.columns(table))?.iter().map(SourceColumn::from_row).collect())
    }

    /// The read's table, and its column for each that is used. Every declared column must be present.
    fn locate(&self, read: &Read, database: &Database) -> Result<(SourceTable, Vec<SourceColumn>)> {
        let table = self.catalogue(database)?.find(read.datastore.resource(&read.reference))?.clone();
        let found = self.columns(&table)?;
        let names: Vec<String> = found.iter().map(|column| column.name.clone()).collect();
        let positions = match_columns(&read.datastore, &names).at(&table.name)?;
        let used = read.columns.iter().filter_map(|name| read.datastore.columns.get_index_of(name));
        Ok((table, used.map(|index| found[positions[index]].clone()).collect()))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// Only looks.
    Nothing,
    First(usize),
    All,
}

/// One read of a database: its position among the flow's, and what the database may leave out.
pub struct FetchRequest<'a> {
    pub index: usize,
    pub read: &'a Read,
    pub pushdown: Pushdown,
    /// The bound of the pushdown's watermark.
    pub since: Option<Since>,
}

impl<'a> FetchRequest<'a> {
    pub(super) fn whole(index: usize, read: &'a Read) -> Self {
        Self { index, read, pushdown: Pushdown::default(), since: None }
    }

    fn located<T>(&self, outcome: Result<T>) -> Result<T, ReadError> {
        let (reference, system) =
            (&self.read.reference, database(self.read).map(|it| it.system.title()).unwrap_or_default());
        let place = format!("model `{}` ({system}), reading {reference}", reference.model);
        let located = match outcome {
            Err(Error::Busy(why)) => Err(Error::Busy(format!("{place}: {why}"))),
            outcome => outcome.at(place),
        };
        located.map_err(|error| ReadError { read: self.index, error })
    }

    /// What a load of the flow needs.
    pub fn by_load(flow: &'a Flow, scope: &IncrementalScope) -> Vec<Self> {
        let wanted =
            |(index, read)| Self { index, read, pushdown: Pushdown::of(flow, index), since: scope.pushed_bound(flow) };
        flow.reads.iter().enumerate().filter(|(_, read)| database(read).is_some()).map(wanted).collect()
    }
}

pub struct Fetched {
    pub index: usize,
    pub resolved: ResolvedSource,
    pub statement: Statement,
    /// With [`Extent::First`], all that the table has.
    pub rows: u64,
    seconds: f64,
}

impl Fetched {
    pub fn executed(&self) -> Executed {
        Executed { rows: Some(self.rows), ..Executed::of(&self.statement, self.seconds) }
    }
}

/// An error, and the position of the read that it is about.
pub struct ReadError {
    pub read: usize,
    pub error: Error,
}

impl From<ReadError> for Error {
    fn from(ReadError { error, .. }: ReadError) -> Self {
        error
    }
}

/// All that is read of one database, through any of its models, is read in one transaction.
pub fn fetch(session: &Session, wanted: &[FetchRequest], extent: Extent) -> Result<Vec<Fetched>, ReadError> {
    let mut groups: Vec<(&Database, String, Vec<&FetchRequest>)> = Vec::new();
    for (one, own) in wanted.iter().filter_map(|one| Some((one, database(one.read)?))) {
        let address = one.located(secret(&session.context, own))?.address;
        match groups
            .iter_mut()
            .find(|(other, known, _)| (other.system, &other.catalog, known) == (own.system, &own.catalog, &address))
        {
            Some((.., group)) => group.push(one),
            None => groups.push((own, address, vec![one])),
        }
    }
    let mut all = Vec::new();
    for (database, _, group) in groups {
        match fetch_in_one_state(session, database, &group, extent) {
            Ok(fetched) => all.extend(fetched),
            Err(ReadError { read, error }) => {
                let one = group.iter().find(|one| one.index == read).unwrap_or(&group[0]);
                return discreetly(session, one.read, Err(error)).map_err(|error| ReadError { read, error });
            }
        }
    }
    Ok(all)
}

/// Starts again, with a new transaction, where the quick way meets an unfit value or a table has been replaced.
fn fetch_in_one_state(
    session: &Session,
    database: &Database,
    group: &[&FetchRequest],
    extent: Extent,
) -> Result<Vec<Fetched>, ReadError> {
    let (mut expects_unfit, mut snapshots) = (false, 1);
    let has_quick_way = matches!(database.system, System::Postgres | System::Sqlite);
    loop {
        match fetch_together(session, database, group, extent, expects_unfit) {
            Err(ReadError { error: Error::BadData(_), .. }) if has_quick_way && !expects_unfit => expects_unfit = true,
            Err(ReadError { error: Error::Busy(_), .. }) if snapshots < MAX_SNAPSHOTS => snapshots += 1,
            outcome => return outcome,
        }
    }
}

/// Without any filter.
pub fn fetch_one(session: &Session, index: usize, read: &Read, extent: Extent) -> Result<Option<Fetched>> {
    Ok(fetch(session, &[FetchRequest::whole(index, read)], extent)?.pop())
}

fn fetch_together<'a>(
    session: &Session,
    first: &Database,
    group: &[&'a FetchRequest],
    extent: Extent,
    expects_unfit: bool,
) -> Result<Vec<Fetched>, ReadError> {
    let mut start = Instant::now();
    let mut source = group[0].located(connect(&session.context, first, group.len() > 1))?;
    let locate = |one: &&FetchRequest| one.located(source.locate(one.read, database(one.read).unwrap_or(first)));
    let (tables, columns): (Vec<_>, Vec<_>) = group.iter().map(locate).collect::<Result<_, _>>()?;
    group[0].located(source.begin(&tables).and_then(|()| source.check_snapshot()))?;
    let (link, ask) = (&source.link, |sql: &str| session.list(sql).ok()?.pop());
    let limit = if let Extent::First(rows) = extent { Some(rows) } else { None };
    let select = |((one, table), columns): ((&&'a FetchRequest, _), _)| SourceQuery {
        link,
        table,
        read: one.read,
        columns,
        conditions: Vec::new(),
        changed: None,
        limit,
        expects_unfit,
    };
    let mut selections: Vec<SourceQuery> = group.iter().zip(&tables).zip(columns).map(select).collect();
    let mut all = Vec::new();
    for (position, FetchRequest { index, read, pushdown, since }) in group.iter().enumerate() {
        let changed = pushdown.watermark.as_ref().zip(since.as_ref()).and_then(|(watermark, since)| {
            let partner = watermark.partner.as_ref().and_then(|it| group.iter().position(|one| one.index == it.read));
            selections[position].changed_since(watermark, since, partner.map(|at| &selections[at]), &ask)
        });
        let selection = &mut selections[position];
        selection.changed = changed;
        selection.push(pushdown, &ask);
        let (arriving, rows) = group[position].located(bring(session, &source, *index, selection, extent))?;
        let name = format!("Read {} from {} into {}", read.reference, first.system.title(), fetched_table(*index));
        all.push(Fetched {
            index: *index,
            statement: Phase::Read.statement("read.database", name, selection.shown()),
            resolved: ResolvedSource::Table(fetched_table(*index), arriving),
            rows,
            seconds: std::mem::replace(&mut start, Instant::now()).elapsed().as_secs_f64(),
        });
    }
    // A view's function may have reached further tables.
    group[0].located(source.check_snapshot().map(|()| all))
}

fn bring(
    session: &Session,
    source: &SourceConnection,
    index: usize,
    selection: &SourceQuery,
    extent: Extent,
) -> Result<(Vec<Heading>, u64)> {
    let types = source.rows(selection.describe())?.concat().into_iter().flatten();
    let heading = |(name, own): (String, String)| Heading { name, data_type: DataType::reported(&own) };
    let arriving: Vec<Heading> = selection.names().into_iter().zip(types).map(heading).collect();
    if extent == Extent::Nothing {
        return Ok((arriving, 0));
    }
    session.execute(&SourceQuery::create(index, &arriving))?;
    let (mut appender, mut rows) =
        (session.connection.appender_to_catalog_and_db(&fetched_table(index).name, "temp", "main")?, 0);
    source.stream(selection.fetch(&arriving), |batch| {
        rows += batch.num_rows();
        Ok(appender.append_record_batch(batch)?)
    })?;
    appender.flush()?;
    let total = (extent == Extent::First(rows)).then(|| source.rows(source.link.count(selection.table))).transpose()?;
    Ok((arriving, total.and_then(|total| total.concat().pop()??.parse().ok()).unwrap_or(rows as u64)))
}
