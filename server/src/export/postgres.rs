//! Delivers a model's tables to PostgreSQL, in one transaction there.
//!
//! The hashes of a table's delivered rows are in a file that is named by a token, and the token commits with the rows. So
//! whatever has failed, the file that PostgreSQL names is true of it. Without that file, all rows are sent.

use std::fs::{self, File};
use std::path::PathBuf;

use duckdb::arrow::array::RecordBatch;
use starwright_core::export::ExportedTable;
use starwright_core::export::postgres::{
    Comparison, Definition, Destination, OUTGOING, Registered, source_name, stage_name,
};
use starwright_core::project::{Location, System};
use starwright_core::warehouse::duckdb::session::COMMIT;
use starwright_core::words::{listed, plural};

use super::model::Model;
use crate::engine::Engine;
use crate::error::{Context, Error, Result};
use crate::files::mark::digest;
use crate::source::{Preloading, SourceConnection, connect_for_writing};
use crate::warehouse::Session;

/// In the state folder.
pub const DELIVERED: &str = "delivered";
/// So much of a table is in memory at a time.
const BATCH_BYTES: usize = 32 << 20;

/// Says what was sent.
pub fn deliver(engine: &Engine, model: &str, to: &str) -> Result<String> {
    let database = match engine.location(to)? {
        Location::Database(database) if database.system == System::Postgres => database,
        _ => return Err(Error::Usage(format!("`{to}` is not a `postgres` model, so nothing can be delivered to it"))),
    };
    let _preloading = Preloading::start([System::Postgres].into());
    let folder = engine.warehouse.state_folder().join(DELIVERED).join(digest(format!("{model}/{to}")).split_off(48));
    let (session, model) = Model::open(engine, model, &folder)?;
    fs::create_dir_all(&folder).at(folder.display())?;
    let work = || {
        let mut postgres = connect_for_writing(&session.context, database)?;
        let destination = Destination { schema: postgres.schema(database)?, link: postgres.link.clone() };
        let contents = postgres.rows(destination.contents())?.concat();
        postgres.begin_with(destination.begin(&contents))?;
        let registered =
            postgres.rows(destination.registered())?.into_iter().filter_map(Registered::from_row).collect();
        let version = session.list(Comparison::HASH_VERSION)?.concat();
        Delivery { session: &session, postgres, destination, folder, version, contents, registered }.of(&model)
    };
    session.atomically(work).at(format_args!("model `{to}` (PostgreSQL)"))
}

struct Delivery<'a> {
    session: &'a Session,
    postgres: SourceConnection,
    destination: Destination,
    /// Has the files of hashes.
    folder: PathBuf,
    version: String,
    /// The names of all that is in the schema, and those tables that Starwright has made.
    contents: Vec<Option<String>>,
    registered: Vec<Registered>,
}

/// What is to be done for one table.
struct Plan<'a> {
    table: &'a ExportedTable,
    position: usize,
    definition: Definition,
    before: Option<&'a Definition>,
    /// Whether all rows are sent, in place of those that are there.
    is_whole: bool,
    sent: u64,
    deleted: u64,
    token: String,
    /// Where the hashes of its rows are written. That file stays only if rows change.
    path: String,
}

impl Plan<'_> {
    fn comparison(&self) -> Comparison<'_> {
        Comparison { table: self.table, definition: &self.definition, position: self.position, path: &self.path }
    }

    fn changes_rows(&self) -> bool {
        self.is_whole || self.sent + self.deleted > 0
    }

    /// `None` if no rows are sent, or they go straight into a new table.
    fn stage(&self) -> Option<String> {
        let is_direct = self.before.is_none() && self.definition.needs_no_cast();
        ((self.is_whole || self.sent > 0) && !is_direct).then(|| stage_name(self.position))
    }
}

impl Delivery<'_> {
    fn of(&self, model: &Model) -> Result<String> {
        let plan = |(position, table): (usize, _)| self.plan(table, position).at(&model.tables[position].table);
        let plans = model.tables.iter().enumerate().map(plan).collect::<Result<Vec<_>>>()?;
        plans.iter().try_for_each(|plan| self.prepare(plan).at(&plan.table.table))?;
        plans.iter().try_for_each(|plan| self.write(plan).at(&plan.table.table))?;
        self.session.failpoint()?;
        self.postgres.execute(COMMIT.to_owned())?;
        self.session.failpoint()?;
        for file in fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if plans.iter().all(|plan| self.hashes(&plan.token) != file) {
                // One that stays is in nobody's way.
                let _ = fs::remove_file(file);
            }
        }
        Ok(self.outcome(&plans, model))
    }

    fn outcome(&self, plans: &[Plan], model: &Model) -> String {
        let (sent, deleted): (u64, u64) =
            (plans.iter().map(|it| it.sent).sum(), plans.iter().map(|it| it.deleted).sum());
        let mut text =
            format!("{} sent and {deleted} deleted, in {}", plural(sent, "row"), plural(plans.len(), "table"));
        let again: Vec<_> = plans.iter().filter(|it| it.is_whole && it.before.is_some()).collect();
        if !again.is_empty() {
            text += &format!("; sent whole again: {}", listed(again.iter().map(|it| &it.definition.name)));
        }
        let schema = plans.first().map(|it| it.table.table.identity().schema + ".").unwrap_or_default();
        let is_left = |it: &&Registered| {
            it.source.starts_with(&schema) && plans.iter().all(|plan| plan.definition.name != it.name)
        };
        let left: Vec<_> = self.registered.iter().filter(is_left).map(|it| &it.name).collect();
        if !left.is_empty() {
            text += &format!("; no longer delivered, and still there: {}", listed(left));
        }
        text + &model.left_out()
    }

    /// The token may be any text that PostgreSQL has.
    fn hashes(&self, token: &str) -> PathBuf {
        self.folder.join(digest(format!("{token} {}", self.version))).with_extension("parquet")
    }

    /// `None` if there is no such table yet.
    fn registration(&self, table: &ExportedTable) -> Result<Option<(&Definition, &str)>> {
        let (name, schema) = (&table.table.name, &self.destination.schema);
        let why = match self.registered.iter().find(|it| it.name == *name) {
            Some(known) if known.source != source_name(&table.table) => {
                format!("is where {} is delivered", known.source)
            }
            Some(Registered { definition: Some(definition), token, .. }) => return Ok(Some((definition, token))),
            Some(_) => "was made by a newer Starwright".to_owned(),
            None if self.contents.iter().flatten().any(|it| it == name) => "was not made by Starwright".to_owned(),
            None => return Ok(None),
        };
        Err(Error::Failed(format!("{schema}.{name} {why}: drop it, or give the model another `schema`")))
    }

    fn plan<'p>(&'p self, table: &'p ExportedTable, position: usize) -> Result<Plan<'p>> {
        let (before, token) = self.registration(table)?.unzip();
        let has_nulls = self.session.count(&Comparison::find_null_key(table))? > 0;
        let definition = Definition::of(table, has_nulls).map_err(Error::Failed)?;
        let token = token.unwrap_or_default().to_owned();
        let mut next = [0; 16];
        getrandom::fill(&mut next).map_err(|error| Error::Failed(error.to_string()))?;
        let next = hex::encode(next);
        let path = self.hashes(&next).to_string_lossy().into_owned();
        let mut plan = Plan { table, position, definition, before, is_whole: true, sent: 0, deleted: 0, token, path };
        let has_row_ids = self.session.count(&plan.comparison().find_row_ids())? > 0;
        plan.sent = self.session.execute(&plan.comparison().save_hashes(has_row_ids))?;
        if before.is_some_and(|before| before.has_rows_like(&plan.definition))
            && let Some([sent, deleted]) = self.changes(&plan)?
        {
            (plan.is_whole, plan.sent, plan.deleted) = (false, sent, deleted);
        }
        if plan.changes_rows() {
            plan.token = next;
            File::open(&plan.path).and_then(|file| file.sync_all()).at(&plan.path)?;
        }
        Ok(plan)
    }

    /// How many rows are to be sent, and how many deleted. `None` if the hashes aren't there, or don't fit the table.
    fn changes(&self, plan: &Plan) -> Result<Option<[u64; 2]>> {
        let (session, comparison, path) = (self.session, plan.comparison(), self.hashes(&plan.token));
        if !path.exists() {
            return Ok(None);
        }
        let path = path.to_string_lossy();
        let delivered = session.count(&Comparison::count_saved(&path))?;
        let there = self.postgres.rows(self.destination.count(&plan.definition))?.concat();
        if there != [Some(delivered.to_string())] {
            return Ok(None);
        }
        session.execute(&comparison.compare_with(&path))?;
        let [sent, new, gone] = comparison.counts().map(|sql| session.count(&sql));
        let (sent, new, gone) = (sent?, new?, gone?);
        if delivered + new != plan.sent + gone || (sent > 0 && session.count(&comparison.find_repeated_key())? > 0) {
            return Ok(None);
        }
        Ok((gone == 0 || self.find_gone(plan)? == gone).then_some([sent, gone]))
    }

    /// No key is kept, so those of the rows that have gone are found by their hashes among PostgreSQL's.
    fn find_gone(&self, plan: &Plan) -> Result<u64> {
        self.session.execute(&Comparison::create_places())?;
        let mut appender = self.session.connection.appender_to_catalog_and_db(Comparison::PLACES, "temp", "main")?;
        let query = self.destination.read_back(&plan.definition);
        self.postgres.stream(query, |batch| Ok(appender.append_record_batch(batch)?))?;
        appender.flush()?;
        self.session.execute(&plan.comparison().find_gone())
    }

    fn execute(&self, statements: impl IntoIterator<Item = String>) -> Result<()> {
        statements.into_iter().try_for_each(|sql| self.session.failpoint().and_then(|()| self.postgres.execute(sql)))
    }

    fn prepare(&self, plan @ Plan { definition, before, .. }: &Plan) -> Result<()> {
        if plan.deleted > 0 {
            let places = self.session.list(&plan.comparison().gone())?;
            self.execute(places.iter().map(|places| self.destination.delete(definition, places)))?;
        }
        self.execute(self.destination.prepare(*before, definition))?;
        self.execute(plan.stage().map(|stage| self.destination.create_stage(definition, &stage)))
    }

    fn write(&self, plan @ Plan { definition, before, .. }: &Plan) -> Result<()> {
        let (destination, stage) = (&self.destination, plan.stage());
        if plan.sent > 0 {
            let rows = if plan.is_whole { plan.comparison().all_rows() } else { plan.comparison().changed_rows() };
            self.send(&rows, definition, stage.as_ref().unwrap_or(&definition.name))?;
        }
        self.execute(stage.map(|stage| destination.apply(*before, definition, &stage, plan.is_whole)))?;
        self.execute(destination.complete(*before, definition))?;
        let has_changed = plan.changes_rows() || *before != Some(definition);
        self.execute(has_changed.then(|| destination.register(&plan.table.table, definition, &plan.token)))
    }

    fn send(&self, query: &str, definition: &Definition, table: &str) -> Result<()> {
        self.execute([self.destination.create_outgoing(definition)])?;
        let mut statement = self.session.connection.prepare(query)?;
        // Its iterator would panic on an error.
        drop(statement.stream_arrow([])?);
        let (mut batches, mut bytes) = (Vec::new(), 0);
        loop {
            let batch = statement.step()?.map(RecordBatch::from);
            let is_last = batch.is_none();
            bytes += batch.as_ref().map_or(0, RecordBatch::get_array_memory_size);
            batches.extend(batch);
            if is_last || bytes >= BATCH_BYTES {
                self.postgres.append(OUTGOING, std::mem::take(&mut batches))?;
                self.execute([self.destination.send(definition, table)])?;
                bytes = 0;
            }
            if is_last {
                return Ok(());
            }
        }
    }
}
