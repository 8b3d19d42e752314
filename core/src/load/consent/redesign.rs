//! The questions that a change of the design asks before the table is touched.

use chrono::TimeZone;

use super::{digest, message, question};
use crate::api::{Heading, Phase, Statement, Written};
use crate::compile::default_rows::{MAX_VALID_TO, MIN_VALID_FROM, MISSING, NOT_ASSIGNED};
use crate::flow::{CHANGED_ON, Flow, Target, is_bookkeeping};
use crate::load::identity::Pairing;
use crate::load::scope::design;
use crate::load::state::{Design, Fingerprint, LoadState};
use crate::load::{Catalog, work};
use crate::project::{DatastoreRef, OnChange, Role, Strategy, Table, fold, same_name};
use crate::sql::{self, Name, Text, all, any, day, joined, names};
use crate::types::Kind;
use crate::words::listed;

const POSITION: Name = Name("#sw position");

/// The questions, and the statements that follow consent.
#[derive(Default)]
pub struct Redesign {
    pub questions: Vec<Statement>,
    pub consequences: Vec<Statement>,
}

/// A target, and how it is stored.
struct Change<'a> {
    flow: &'a Flow,
    target: &'a Target,
    stored: &'a [Heading],
    pairing: &'a Pairing,
    before: &'a LoadState,
    found: Redesign,
}

pub fn redesign(
    flow: &Flow,
    target: &Target,
    (stored, pairing): (&[Heading], &Pairing),
    zone: &impl TimeZone,
    catalog: &dyn Catalog,
) -> Result<Redesign, String> {
    let before = catalog.load_state(&target.table)?;
    let mut change = Change { flow, target, stored, pairing, before: &before, found: Redesign::default() };
    let Some(earlier) = &before.fingerprint else {
        return change.new_dimension(catalog).map(|()| change.found);
    };
    let (now, then) = (design::of(flow, target, &before), earlier.design.as_ref());
    if stored.is_empty() {
        return Ok(change.found);
    }
    if let Some(earlier_zone) = design::earlier_zone(flow, &before, zone) {
        change.time_zone(&earlier_zone);
    }
    if earlier.logic == flow.fingerprint() && then.is_none_or(|then| *then == now) {
        return Ok(change.found);
    }
    change.strategy(earlier);
    if then.is_none_or(|then| (then.strategy, &then.key) != (now.strategy, &now.key)) {
        change.key();
    }
    change.history(then);
    change.dimensions(earlier, catalog)?;
    Ok(change.found)
}

/// The table of another dimension than `now`, if a column has been loaded with the keys of one.
fn other_dimension(
    earlier: &Fingerprint,
    names: &[String],
    now: &Table,
    catalog: &dyn Catalog,
) -> Result<Option<String>, String> {
    let now = now.identity();
    if let Some(design) = &earlier.design {
        return Ok(names
            .iter()
            .find_map(|name| design.dimensions.get(&fold(name)))
            .filter(|then| **then != now.to_string())
            .cloned());
    }
    let Some((_, resource)) = names.iter().find_map(|name| earlier.mappings.get(&fold(name))?.source()) else {
        return Ok(None);
    };
    let then = Table { name: resource.to_owned(), ..now.clone() }.identity();
    Ok((then != now && catalog.load_state(&then)?.last_key.is_some()).then(|| then.to_string()))
}

impl Change<'_> {
    fn table(&self) -> String {
        sql::table(&self.target.table)
    }

    /// A column under the name that it is stored with.
    fn stored_name(&self, column: &str) -> Option<&str> {
        self.pairing.stored_name(column)
    }

    /// On a stored row: it is no default row.
    fn member_condition(&self) -> String {
        let key = self.target.datastore.with_role(Role::SurrogateKey).and_then(|(name, _)| self.stored_name(name));
        let key = key.filter(|_| self.target.load.strategy.has_members());
        all(key.map(|key| format!("coalesce({} NOT IN ({}, {}), true)", Name(key), NOT_ASSIGNED.0, MISSING.0)))
    }

    /// `rows` is a condition on the stored rows, `old`.
    fn ask(&mut self, word: &str, words: [&str; 2], rows: &str) {
        let digest = digest(&names(self.stored.iter().map(|it| &it.name).filter(|name| !is_bookkeeping(name))));
        let rows = format!("{} AS old WHERE {} AND {rows}", self.table(), self.member_condition());
        self.found.questions.push(question(
            Phase::Migrate,
            (&self.target.reference, word),
            [&message(words), &digest, &rows],
        ));
    }

    /// It follows consent to the last question, and finds nothing to do if that wasn't asked.
    fn then(&mut self, name: &str, sql: String) {
        let statement = Phase::Migrate.statement("migrate.agreed", name, sql);
        self.found.consequences.push(statement.writing(&self.target.table, Written::Everything));
    }

    fn strategy(&mut self, earlier: &Fingerprint) {
        let (Target { reference, load, .. }, Some(then)) =
            (self.target, design::earlier_strategy(self.flow, self.before))
        else {
            return;
        };
        let (then_word, word) = (then.word(), load.strategy.word());
        if then.has_members() && !load.strategy.has_members() {
            let start = format!(
                "{reference} is a {then_word}, and `{word}` would not keep the keys, default rows and history in its "
            );
            self.ask("strategy", [&start, ""], "true");
        }
        let Some(frozen) = self.before.frozen.filter(|_| then == Strategy::Aggregate) else { return };
        let change = match load.strategy {
            Strategy::Aggregate if earlier.grain == load.grain => return,
            Strategy::Aggregate => "would stay at their old grain, among totals of another".to_owned(),
            _ => format!("would no longer be safe from `{word}`"),
        };
        let period = self.target.datastore.with_role(Role::Period).and_then(|(name, _)| self.stored_name(name));
        let rows = all(period.map(|period| format!("{} < {}", Name(period), day(frozen))));
        let start =
            format!("the detail of {reference} was trimmed before {frozen}, so its totals are the only copy, and ");
        self.ask("frozen", [&start, &format!(" {change}")], &rows);
    }

    fn key(&mut self) {
        let (Target { reference, load, datastore, .. }, declared) = (self.target, self.target.row_key());
        if self.target.key.is_none() || load.strategy.is_rebuilt() {
            return;
        }
        let key: Vec<String> = declared
            .iter()
            .map(|it| self.stored_name(it).map_or("NULL".to_owned(), |it| Name(it).to_string()))
            .collect();
        let (table, listed, lacks) =
            (self.table(), listed(&declared), any(key.iter().map(|it| format!("{it} IS NULL"))));
        if load.strategy.has_members() {
            let rest =
                format!(" of {reference} would have no value in it, so the source's rows would become other members");
            self.ask("empty_key", [&format!("with the key {listed}, "), &rest], &lacks);
            self.close(&lacks);
        } else {
            let rest = format!(" of {reference} would have no value in it, and be deleted");
            self.ask("empty_key", [&format!("with the key {listed}, "), &rest], &lacks);
            self.then("Delete the rows that have no key", format!("DELETE FROM {table} WHERE {lacks}"));
        }
        if key.iter().any(|column| column == "NULL") {
            return;
        }
        let mut tests: Vec<String> = key.iter().map(|column| format!("new.{column} = old.{column}")).collect();
        let words = [
            format!("the key {listed} doesn't tell the stored rows of {reference} apart, so "),
            " would be deleted".to_owned(),
        ];
        let surrogate_key = datastore.with_role(Role::SurrogateKey).and_then(|(name, _)| self.stored_name(name));
        if let Some(surrogate_key) = surrogate_key.filter(|_| load.strategy.has_members()).map(Name) {
            if let Some((from, to)) =
                datastore.validity().and_then(|(from, to)| self.stored_name(from).zip(self.stored_name(to)))
            {
                let before = |a: &str, b: &str| {
                    format!(
                        "coalesce({a}.{}, {MIN_VALID_FROM}) < coalesce({b}.{}, {MAX_VALID_TO})",
                        Name(from),
                        Name(to)
                    )
                };
                tests.extend([before("new", "old"), before("old", "new")]);
            }
            let goes = format!(
                "EXISTS (SELECT 1 FROM {table} AS new WHERE {} AND new.{surrogate_key} > old.{surrogate_key})",
                all(tests)
            );
            self.ask("key", [&words[0], " would be deleted, though facts may hold their surrogate keys"], &goes);
            return self.then(
                "Delete the members that share a key with a later one",
                format!("DELETE FROM {table} AS old WHERE {goes}"),
            );
        }
        let (key, columns) = (key.join(", "), names(self.stored.iter().map(|it| &it.name)));
        // Rows are stored in the order in which they were loaded.
        let order = self.stored.iter().filter(|it| it.name == CHANGED_ON).map(|it| Name(&it.name)).chain([POSITION]);
        let number = format!(
            "row_number() OVER (PARTITION BY {key} ORDER BY {})",
            joined(order.map(|it| format!("{it} DESC")), ", ")
        );
        let keyed = format!(
            "SELECT {columns} FROM (SELECT *, row_number() OVER () AS {POSITION} FROM {table}) WHERE NOT {lacks}"
        );
        let rows = format!("({keyed} QUALIFY {number} > 1)");
        self.found.questions.push(question(
            Phase::Migrate,
            (reference, "key"),
            [&message([&words[0], &words[1]]), &digest(&columns), &rows],
        ));
        let twins =
            work::create("twins", &format!("{keyed} QUALIFY {number} = 1 AND count(*) OVER (PARTITION BY {key}) > 1"));
        let delete =
            format!("DELETE FROM {table} AS old WHERE EXISTS (SELECT 1 FROM temp.twins AS new WHERE {})", all(tests));
        self.then(
            "Keep one row for each key",
            format!("{twins};\n{delete};\nINSERT INTO {table} SELECT * FROM temp.twins"),
        );
    }

    /// Ends the open versions that meet a condition.
    fn close(&mut self, condition: &str) {
        let stored =
            |role| self.target.datastore.with_role(role).and_then(|(name, _)| self.stored_name(name)).map(Name);
        let (Some(from), Some(to)) = (stored(Role::ValidFrom), stored(Role::ValidTo)) else { return };
        let sql = format!(
            "UPDATE {} SET {to} = greatest({from}, {}){}\nWHERE {} AND {condition} AND {to} >= {MAX_VALID_TO}",
            self.table(),
            sql::time(self.flow.instant.naive_local()),
            stored(Role::Current).map(|current| format!(", {current} = false")).unwrap_or_default(),
            self.member_condition()
        );
        self.then("Close the members that have no key", sql);
    }

    fn history(&mut self, then: Option<&Design>) {
        let (Target { reference, load, datastore, .. }, table) = (self.target, self.table());
        let key: Option<Vec<_>> = self.target.key_columns().iter().map(|it| self.stored_name(it).map(Name)).collect();
        let Some(key) = key.filter(|_| load.strategy.has_members() && datastore.validity().is_some()) else { return };
        let same_member = all(key.iter().map(|column| format!("new.{column} = old.{column}")));
        for column in self.flow.body.columns.iter().filter(|it| !is_bookkeeping(it) && datastore.can_change(it)) {
            let Some(stored) = self.stored_name(column).map(str::to_owned) else { continue };
            let had_history = then.is_none_or(|then| then.history.contains(&fold(&stored)));
            if had_history && datastore.columns[column].on_change != OnChange::AddRow {
                let differs = format!(
                    "EXISTS (SELECT 1 FROM {table} AS new WHERE {same_member} AND new.{0} IS DISTINCT FROM old.{0})",
                    Name(&stored)
                );
                let start = format!("without `add_row`, the history of {reference}.{column} would be overwritten in ");
                self.ask(&format!("history.{column}"), [&start, ""], &differs);
            }
        }
    }

    fn time_zone(&mut self, then: &str) {
        let Target { reference, load, datastore, .. } = self.target;
        let has_zone = |kind: Kind| matches!(kind, Kind::Timestamp | Kind::TimestampWithZone);
        let reads_times =
            self.flow.reads.iter().flat_map(|read| read.typed_columns()).any(|(_, it)| has_zone(it.kind()));
        let stores_times = datastore.columns.values().any(|it| it.data_type.kind().is_time());
        let supplies_times = datastore.validity().is_some() || load.strategy == Strategy::Snapshot || self.flow.varies;
        let is_rebuilt = load.strategy == Strategy::Replace
            || (load.strategy == Strategy::Aggregate && self.before.frozen.is_none());
        if !is_rebuilt && stores_times && (reads_times || supplies_times) {
            let rest =
                format!(" of {reference} are in {}, and would be taken for times in {}", then, self.flow.time_zone);
            self.ask("time_zone", ["the times in ", &rest], "true");
        }
    }

    /// A fact that holds the keys of one dimension now looks up another.
    fn dimensions(&mut self, earlier: &Fingerprint, catalog: &dyn Catalog) -> Result<(), String> {
        if self.target.load.strategy == Strategy::Replace {
            return Ok(());
        }
        for (column, lookup) in self.flow.dimension_keys() {
            let read = &self.flow.reads[lookup.read];
            let (Some(stored), Some(now)) = (self.stored_name(column).map(str::to_owned), read.table()) else {
                continue;
            };
            let tables = self.flow.dimension_keys().into_iter().filter(|(other, _)| *other == column).count();
            let Some(then) =
                other_dimension(earlier, std::slice::from_ref(&stored), &now, catalog)?.filter(|_| tables == 1)
            else {
                continue;
            };
            let (holder, is_key) = (
                (&self.target.table, stored.as_str()),
                format!("{} NOT IN ({}, {})", Name(&stored), NOT_ASSIGNED.0, MISSING.0),
            );
            self.found.questions.push(other_keys(&read.reference, holder, &then));
            let sql = format!("UPDATE {} SET {} = {} WHERE {is_key}", self.table(), Name(&stored), MISSING.0);
            self.then("Take the other dimension's keys out", sql);
        }
        Ok(())
    }

    /// A dimension that has never been loaded takes the place of one whose keys facts hold.
    fn new_dimension(&mut self, catalog: &dyn Catalog) -> Result<(), String> {
        for referrer in self.target.referrers.iter().filter(|_| self.target.load.strategy.has_members()) {
            let (Some(earlier), [(_, names)]) =
                (catalog.load_state(&referrer.table)?.fingerprint, &referrer.columns[..])
            else {
                continue;
            };
            let Some(then) = other_dimension(&earlier, names, &self.target.table, catalog)? else { continue };
            let stored = catalog.columns(&referrer.table)?;
            let column = names.iter().find(|name| stored.iter().any(|it| same_name(&it.name, name)));
            self.found
                .questions
                .extend(column.map(|column| other_keys(&self.target.reference, (&referrer.table, column), &then)));
        }
        Ok(())
    }
}

/// The dimension's step and each fact's ask this alike, so that one answer does for all.
fn other_keys(dimension: &DatastoreRef, (table, column): (&Table, &str), then: &str) -> Statement {
    let rest = format!(
        " of {table} hold keys of {then}, which would mean other members in {dimension}. If that is its new name, set its `resource` \
         to the old table's. Otherwise {column} becomes -99 until the source gives those rows again"
    );
    let rows = format!("{} WHERE {} NOT IN ({}, {})", sql::table(table), Name(column), NOT_ASSIGNED.0, MISSING.0);
    question(
        Phase::Migrate,
        (dimension, "renamed"),
        [&message(["", &rest]), &format!("left(md5({}), 16)", Text(then)), &rows],
    )
}
