//! The changes of one key in order: by `changed_on`, and then by `sequence`.

use crate::compile::value_error::named;
use crate::flow::{CHANGED_ON, sequence_column};
use crate::load::sql::span::is_untold;
use crate::load::sql::work::{EXPIRED, FAULTY, MARK, REMOVING, SUPERSEDED, WORK, Work};
use crate::sql::{joined, names, time};

impl Work<'_> {
    pub(crate) fn sequence(&self) -> Vec<String> {
        (0..self.target.load.sequence).map(sequence_column).collect()
    }

    /// The columns of the work table that order its rows.
    pub(crate) fn ordering(&self) -> Vec<String> {
        self.target.load.is_timed.then(|| CHANGED_ON.to_owned()).into_iter().chain(self.sequence()).collect()
    }

    fn time_of(&self, row: &str) -> String {
        match self.target.load.is_timed {
            true => format!("coalesce({row}.{CHANGED_ON}, {})", self.instant()),
            false => self.instant(),
        }
    }

    /// When a row of the work table changed.
    pub(crate) fn time(&self) -> String {
        self.time_of("new")
    }

    fn place(&self, row: &str, time: String) -> String {
        let sequence = self.sequence();
        let parts = sequence.iter().map(|column| format!(", '{column}': coalesce({row}.{column}, ''::BLOB)"));
        if sequence.is_empty() { time } else { format!("{{'time': {time}{}}}", joined(parts, "")) }
    }

    /// One value by which a row of the work table sorts among the changes of its key.
    pub(crate) fn order(&self, row: &str) -> String {
        self.place(row, self.time_of(row))
    }

    /// The same for a stored row. One that doesn't say when it changed is older than any other.
    pub(crate) fn stored_order(&self, row: &str) -> String {
        self.place(row, format!("coalesce({row}.{CHANGED_ON}, TIMESTAMP '-infinity')"))
    }

    fn is_ordered(&self) -> bool {
        !self.key.is_empty() && !self.ordering().is_empty()
    }

    /// On a row of the work table: it is good, or a deletion that takes its key's row away.
    pub(crate) fn decides(&self) -> String {
        if self.removes_rows() { format!("({MARK} IS NULL OR {MARK} = {REMOVING})") } else { format!("{MARK} IS NULL") }
    }

    /// On a good row of the work table. `None` if there can be only one for each key.
    pub fn is_latest(&self) -> Option<String> {
        self.is_ordered().then(|| {
            format!(
                "EXISTS (FROM (SELECT {}, max({}) AS \"#sw latest\" FROM {WORK} AS new WHERE {} GROUP BY {0}) AS old\n  \
                 WHERE {} AND old.\"#sw latest\" = {1})",
                names(self.key),
                self.order("new"),
                self.decides(),
                self.on_key()
            )
        })
    }

    pub(crate) fn supersede(&self, by: &str, condition: &str) -> String {
        format!(
            "UPDATE {WORK} AS new SET {MARK} = {SUPERSEDED}\nFROM {by} AS old\nWHERE {} AND {condition}",
            self.on_key()
        )
    }

    pub(crate) fn is_bad(&self) -> String {
        format!("({MARK} >= {FAULTY} AND NOT {})", is_untold())
    }

    pub fn supersede_earlier(&self) -> Option<String> {
        let (keys, order) = (names(self.key), self.order("new"));
        let latest = format!(
            "(\n  SELECT {keys}, max({order}) FILTER (WHERE {} OR {MARK} = {EXPIRED}) AS \"#sw values\", max({order}) AS \"#sw any\"\n  \
             FROM {WORK} AS new SEMI JOIN temp.repeated AS old ON {}\n  WHERE {MARK} IS NULL OR {MARK} IN ({REMOVING}, {EXPIRED})\n  GROUP BY {keys}\n)",
            self.decides(),
            self.on_key()
        );
        let is_earlier = format!(
            "(({MARK} IS NULL AND {order} < old.\"#sw values\") OR ({MARK} = {REMOVING} AND {order} < old.\"#sw any\"))"
        );
        self.is_ordered().then(|| self.supersede(&latest, &is_earlier))
    }

    /// The newer row may be in a later slice, so that slicing changes no outcome.
    pub fn supersede_rejects(&self) -> Option<String> {
        let (keys, order) = (names(self.key), self.order("new"));
        let is_due = match self.target.load.is_timed {
            true => format!("\n  WHERE coalesce({CHANGED_ON} <= {}, true)", time(self.course.bound)),
            false => String::new(),
        };
        let latest = format!(
            "(\n  SELECT {keys}, max({order}) AS \"#sw any\"\n  \
             FROM {} AS new SEMI JOIN (FROM {WORK} WHERE {MARK} >= {FAULTY}) AS old ON {}{is_due}\n  GROUP BY {keys}\n)",
            self.all_rows(),
            self.on_key()
        );
        self.is_ordered().then(|| self.supersede(&latest, &format!("{} AND {order} < old.\"#sw any\"", self.is_bad())))
    }

    pub fn supersede_by_stored(&self) -> Option<String> {
        let is_older = format!(
            "{} < {}\n  AND ({MARK} IS NULL OR {MARK} = {REMOVING} OR {})",
            self.order("new"),
            self.stored_order("old"),
            self.is_bad()
        );
        (self.target.stores_order() && !self.course.overrides()).then(|| self.supersede(&self.table(), &is_older))
    }

    /// What an update sets the columns of a stored row's order to. A row without a time leaves the stored one.
    pub(crate) fn new_order(&self) -> Vec<(String, String)> {
        let value = |column: String| {
            let value = format!("if(new.{CHANGED_ON} IS NULL, old.{column}, new.{column})");
            (column, value)
        };
        named(&self.ordering()).filter(|_| self.target.stores_order()).map(value).collect()
    }

    /// A later change to the same values is no update, but an older one must not pass it afterwards.
    pub fn update_order(&self) -> Option<String> {
        let columns = Some(self.new_order()).filter(|columns| !columns.is_empty())?;
        Some(format!(
            "UPDATE {} AS old\nSET {}\nFROM {WORK} AS new\nWHERE {MARK} IS NULL AND {} AND ({})",
            self.table(),
            joined(columns.iter().map(|(column, value)| format!("{column} = {value}")), ", "),
            self.on_key(),
            joined(columns.iter().map(|(column, value)| format!("old.{column} IS DISTINCT FROM {value}")), " OR "),
        ))
    }
}
