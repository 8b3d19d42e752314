//! Warns of sources whose rows are older than their `fresh` allows. It looks for itself, since a step may read only part
//! of a source, or nothing.

use std::os::unix::fs::MetadataExt;

use chrono::{NaiveDateTime, SubsecRound, TimeDelta, Utc};
use starwright_core::api::{Freshness, StepRun};
use starwright_core::compile::OnError;
use starwright_core::flow::{Flow, Read, Values};
use starwright_core::inspect::freshness;
use starwright_core::project::{Fresh, find};
use starwright_core::source::Pushdown;
use starwright_core::types::Kind;
use starwright_core::words::argument;

use crate::engine::{Engine, clock};
use crate::error::Result;
use crate::files::folder::DataFile;
use crate::files::mark::{digest, mark};
use crate::history::History;
use crate::source::{self, Extent, FetchRequest};
use crate::warehouse::Session;

/// A file's times may be this far behind the clock.
const FILE_CLOCK_SECONDS: i64 = 2;

/// It comes after the load, so it never fails the step. `files` has those of each of the flow's reads.
pub fn check_freshness(
    session: &Session,
    record: &mut StepRun,
    (engine, flow): (&Engine, &Flow),
    files: &[Vec<DataFile>],
    history: &History,
) {
    for (read, files) in flow.reads.iter().zip(files) {
        let Some(fresh @ Fresh { column, within }) = &read.datastore.fresh else { continue };
        let source = &read.reference;
        match (Source { session, engine, flow, read, files }).freshness(fresh, history) {
            Ok(found) => {
                record.warnings.extend(found.is_stale.then(|| match (found.newest_text(), found.arrived) {
                    (Some(time), None) => {
                        format!("{source} is stale: its latest `{column}` is {time}, and should be within {within}")
                    }
                    (Some(time), Some(arrived)) => format!(
                        "{source} is stale: its latest `{column}` is {time}, which was dated ahead when it came at \
                         {arrived}, and nothing has come within {within}"
                    ),
                    (None, _) => format!("{source} is stale: no row has a `{column}`"),
                }));
                record.freshness.push(found);
            }
            Err(_) if session.check_stopped().is_err() => {}
            // The cause may quote the source, and a warning is shown to every viewer.
            Err(_) => record.warnings.push(format!(
                "{source} may be stale: its `{column}` can't be read, and `starwright verify {}` says why",
                argument(&source.to_string())
            )),
        }
    }
}

struct Source<'a> {
    session: &'a Session,
    engine: &'a Engine,
    flow: &'a Flow,
    read: &'a Read,
    files: &'a [DataFile],
}

impl Source<'_> {
    fn freshness(&self, Fresh { column, within }: &Fresh, history: &History) -> Result<Freshness> {
        let Self { session, engine, flow, read, files } = *self;
        let (zone, checked, source) = (session.context.zone, Utc::now(), read.reference.to_string());
        let declared = find(&read.datastore.columns, column);
        let column = declared.map_or(column, |(name, _)| name);
        let limit =
            (flow.instant - TimeDelta::seconds(within.seconds().cast_signed())).with_timezone(&zone).naive_local();
        // A date stands for its whole day.
        let is_date = declared.is_some_and(|(_, it)| it.data_type.kind() == Kind::Date);
        let limit = if is_date { limit.date().into() } else { limit };

        let variables = flow.variables.iter().filter_map(|it| Some((it.name.clone(), it.value.clone()?)));
        let values = Values { variables: variables.collect(), instant: flow.instant, ..Values::default() };
        let own = Flow::of_columns(&engine.project, &read.reference, std::slice::from_ref(column), &values);
        let is_repeatable = !files.is_empty() && own.takes_shortcuts && !own.varies && !read.is_inbox();
        let digest = is_repeatable.then(|| mark(files)).flatten();
        let digest = digest.map(|files| self::digest(format!("{files} {zone} {:?} {:?}", own.reads, own.variables)));
        let earlier = history.last_freshness(&flow.body.name, &source)?.filter(|it| it.column == *column);
        // An inbox's files may be removed once they have loaded, so a row that was dated ahead must not count for ever.
        let now = clock().trunc_subsecs(0).with_timezone(&zone).naive_local();
        let found = |newest: Option<NaiveDateTime>| (newest, (read.is_inbox() && newest > Some(now)).then_some(now));
        let counts_from = |(newest, arrived): &(Option<NaiveDateTime>, Option<NaiveDateTime>)| arrived.or(*newest);
        let latest = match earlier {
            Some(earlier) if digest.is_some() && earlier.digest == digest => found(earlier.newest),
            Some(earlier) if read.is_inbox() => {
                let since = earlier.checked.timestamp() - FILE_CLOCK_SECONDS;
                let is_new = |file: &&DataFile| match &file.object {
                    Some(object) => object.was_read() || object.modified() >= since,
                    None => !std::fs::metadata(&file.path).is_ok_and(|it| it.ctime() < since),
                };
                let new: Vec<DataFile> = files.iter().filter(is_new).cloned().collect();
                let new = found(self.newest(&own, column, &new, None)?.filter(|it| Some(*it) != earlier.newest));
                std::cmp::max_by_key(new, (earlier.newest, earlier.arrived), counts_from)
            }
            // A database first gives only the rows that would make it fresh.
            _ if source::database(read).is_some() => match self.newest(&own, column, files, Some(limit))? {
                Some(newest) if newest >= limit => found(Some(newest)),
                _ => found(self.newest(&own, column, files, None)?),
            },
            _ => found(self.newest(&own, column, files, None)?),
        };
        let ((newest, arrived), is_stale) = (latest, counts_from(&latest) < Some(limit));
        Ok(Freshness { source, column: column.clone(), newest, arrived, is_stale, checked, digest })
    }

    /// `flow` reads the source alone.
    fn newest(
        &self,
        flow: &Flow,
        column: &str,
        files: &[DataFile],
        since: Option<NaiveDateTime>,
    ) -> Result<Option<NaiveDateTime>> {
        let (mut session, Some(read)) = (self.session.fork()?, flow.reads.first()) else { return Ok(None) };
        let sources = match since {
            Some(since) => {
                let request =
                    FetchRequest { index: 0, read, pushdown: Pushdown::since(read, column, since), since: None };
                source::fetch(&session, &[request], Extent::All)?.into_iter().map(|it| it.resolved).collect()
            }
            None => vec![source::load(&session, 0, read, files)?],
        };
        let Some(query) = freshness::newest(&session.compile(OnError::Null, flow, &sources), read, column) else {
            return Ok(None);
        };
        Ok(session.list(&query)?.first().and_then(|text| freshness::parse(text)))
    }
}
