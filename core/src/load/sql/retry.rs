//! Brings earlier rejects into the work table: the user's decisions on them, and those to be tried again.

use crate::compile::ROW_ERROR;
use crate::compile::constraint::{all_given, text_list};
use crate::compile::conversion::{Conversion, with_errors};
use crate::compile::convert::Manner;
use crate::compile::value_error::{self, ValueError};
use crate::flow::{CHANGED_ON, is_bookkeeping, is_lookup_time};
use crate::load::sql::collect::POSTDATED;
use crate::load::sql::state::{self, REJECTS};
use crate::load::sql::work::{AWAITING_CORRECTION, CARRIED, DISMISSED, MARK, REJECT, WORK, Work};
use crate::project::{Column, fold};
use crate::sql::{Name, Text, aliased, indented, joined, select, subquery, time};
use crate::types::DataType;

/// A reject's text for a column, under its present name or an earlier one.
pub(crate) fn cell(cells: &str, name: &str, column: &Column) -> String {
    let names = [name].into_iter().chain(column.also_named.iter().map(String::as_str));
    value_error::first(names.map(|name| format!("{cells}[{}]", Text(&fold(name))))).unwrap_or_default()
}

impl Work<'_> {
    /// The same for a row that the source gives again, and for no other.
    pub(crate) fn identity(&self) -> String {
        let own = self.mapped().iter().filter(|column| !is_lookup_time(column));
        let texts = joined(own.map(|column| format!("CAST(new.{} AS VARCHAR)", Name(column))), ", ");
        format!("concat(to_json([{texts}]), to_json({}))", self.bad_values())
    }

    /// A decision holds for as long as the source gives the very row that it was made on.
    pub fn recognise_decided(&self) -> String {
        format!(
            "UPDATE {WORK} AS new\nSET {REJECT} = old.id, {MARK} = if(old.status = 'dismissed', {DISMISSED}, {AWAITING_CORRECTION})\n\
             FROM {REJECTS} AS old\nWHERE old.{} AND (old.status = 'dismissed' OR old.correction IS NOT NULL)\n  AND old.identity = {}",
            state::of(&self.target.table),
            self.identity(),
        )
    }

    pub fn count_dismissed(&self) -> String {
        format!("SELECT count(*) FROM {WORK} WHERE {MARK} = {DISMISSED}")
    }

    /// Rows of the work table from the text of rejects, called `old` in `from`, with `extra` values and their names.
    fn revived(&self, from: &str, extra: &[(String, String)]) -> String {
        let (text, is_held) = (DataType::text(), "old.is_held AND old.correction IS NULL");
        let columns = self.mapped().iter().filter_map(|name| self.target.datastore.columns.get_key_value(name));
        let value = |(name, column): (&String, &Column)| {
            let given = cell("coalesce(old.correction, old.cells)", name, column);
            aliased(
                &format!(
                    "CASE WHEN NOT ({is_held} AND list_contains(old.bad_columns, {})) THEN {given} END",
                    Text(name)
                ),
                name,
            )
        };
        let held = ValueError { kind: "old.rule", reason: "old.reason", seen: Some("0"), ..ValueError::default() }
            .when(is_held);
        let items = columns
            .clone()
            .map(value)
            .chain([aliased(&held, ROW_ERROR)])
            .chain(extra.iter().map(|(sql, name)| aliased(sql, name)));
        let texts = subquery(&format!("{}\nFROM {from}", select(&items.collect::<Vec<_>>())));
        let conversions: Vec<_> = columns
            .map(|(column, c)| Conversion { column, from: &text, to: &c.data_type, manner: Manner::Exact })
            .collect();
        let carried: Vec<String> = extra.iter().map(|(_, name)| name.clone()).collect();
        let rows = with_errors(&conversions, false, &[(ROW_ERROR, Name(ROW_ERROR).to_string())], &carried, &texts);
        let items = [self.items(true), value_error::named(&carried).collect()].concat();
        format!("{}\nFROM (\n{}\n)", select(&items), indented(&rows))
    }

    pub fn insert_corrected(&self) -> String {
        let kept = self.origins.iter().map(String::as_str).chain([REJECT.0, CARRIED.0]);
        let extra: Vec<_> = kept.map(|name| (format!("new.{}", Name(name)), name.to_owned())).collect();
        let from = format!(
            "{WORK} AS new\nJOIN {REJECTS} AS old ON old.{} AND old.id = new.{REJECT}\nWHERE new.{MARK} = {AWAITING_CORRECTION}",
            state::of(&self.target.table)
        );
        format!("INSERT INTO {WORK} BY NAME\n{}", self.revived(&from, &extra))
    }

    pub fn remove_corrected(&self) -> String {
        format!("DELETE FROM {WORK} WHERE {MARK} = {AWAITING_CORRECTION}")
    }

    /// A reject has no value for a column that was mapped after it, so it must leave the stored one alone.
    pub fn complete_carried(&self) -> Option<String> {
        let columns = self.target.datastore.columns.iter();
        let columns = columns
            .filter(|(name, _)| self.mapped().contains(name) && !self.key.contains(name) && !is_bookkeeping(name));
        let values = columns.map(|(name, column)| {
            let known = text_list([name].into_iter().chain(&column.also_named).map(|name| fold(name)));
            let has_value = format!("list_has_any(map_keys(coalesce(reject.correction, reject.cells)), {known})");
            format!("{0} = if({has_value}, new.{0}, old.{0})", Name(name))
        });
        let values = Some(joined(values, ",\n  ")).filter(|values| !values.is_empty() && !self.key.is_empty())?;
        Some(format!(
            "UPDATE {WORK} AS new\nSET {values}\nFROM {REJECTS} AS reject, {} AS old\nWHERE new.{CARRIED} AND reject.{} AND reject.id = new.{REJECT} AND {}",
            self.table(),
            state::of(&self.target.table),
            self.current_members(&self.on_key()).kept.unwrap_or_default()
        ))
    }

    /// A row that waits supersedes no earlier one yet.
    fn supersedes(&self) -> String {
        if !self.target.load.is_timed {
            return self.on_key();
        }
        format!(
            "{} AND coalesce(new.{CHANGED_ON} <= {} OR new.{CHANGED_ON} = old.{CHANGED_ON}, true) AND {} >= {}",
            self.on_key(),
            time(self.course.bound),
            self.order("new"),
            self.stored_order("old")
        )
    }

    /// A newer row for its key supersedes a reject. One with no key ends when all its files are read again.
    pub fn insert_carried(&self) -> String {
        let labels = text_list(self.compiled.reads.iter().flat_map(|read| &read.origin_labels));
        let unread = format!(
            "list_reduce({labels}, lambda rest, label: replace(rest, ' with ' || label, ''), ' with ' || old.origin)"
        );
        // A group has no origin. Where a pattern picks the files, there is no telling whether they were its own.
        let has_pattern =
            self.flow.reads.iter().any(|read| read.datastore.resource(&read.reference).contains(['*', '?']));
        let without_origin = match has_pattern {
            true => format!("old.identity IN (SELECT {} FROM {WORK} AS new)", self.identity()),
            false => "true".to_owned(),
        };
        let was_read = format!("coalesce(regexp_full_match({unread}, '\\d*'), {without_origin})");
        let extra = [
            ("old.id".to_owned(), REJECT.0.to_owned()),
            (format!("old.correction IS NULL AND ({was_read})"), CARRIED.0.to_owned()),
        ];
        let from = format!(
            "{REJECTS} AS old\nWHERE old.{} AND (old.is_kept OR old.correction IS NOT NULL) AND old.status IN ('open', 'corrected', 'waiting')\n  \
             AND NOT EXISTS (FROM {WORK} AS new WHERE new.{REJECT} = old.id)",
            state::of(&self.target.table)
        );
        // Until this statement's end, the column that will say that a row is carried says that its file was read again.
        let is_unread =
            format!("({CARRIED} AND {}) IS NOT TRUE", self.is_in_span().unwrap_or_else(|| "true".to_owned()));
        // Its date may be a mistake, which would override every later change.
        let is_postdated = format!(
            "old.{REJECT} IN (SELECT id FROM {REJECTS} WHERE {} AND status = 'waiting' AND rule = {})",
            state::of(&self.target.table),
            Text(POSTDATED)
        );
        let stays = match self.key {
            [] => is_unread,
            key => format!(
                "({} OR {is_unread})\n  AND NOT EXISTS (FROM {WORK} AS new WHERE {})\n  \
                 AND NOT ({is_postdated} AND EXISTS (FROM {WORK} AS new WHERE {}))",
                all_given(key),
                self.supersedes(),
                self.on_key()
            ),
        };
        let rows = indented(&self.revived(&from, &extra));
        format!(
            "INSERT INTO {WORK} BY NAME\nSELECT * REPLACE (true AS {CARRIED})\nFROM (\n{rows}\n) AS old\nWHERE {stays}"
        )
    }
}
