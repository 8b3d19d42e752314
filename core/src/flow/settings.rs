//! An interface's `load` settings with their variables filled in, and whether they go together.

use chrono::{NaiveDate, NaiveDateTime};

use super::analyse::Analyser;
use crate::diagnostic::{Diagnostic, Place};
use crate::expr::Word;
use crate::fix::Control;
use crate::project::{
    Datastore, DatastoreRef, Filtered, Load, Lookback, Missing, Period, Role, RowLimit, Setting, SiblingOrder, Span,
    Spelt, Strategy,
};
use crate::words::listed;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loading {
    pub strategy: Strategy,
    /// Whether there is a `changed_on`, how many expressions `sequence` has, and whether there is a `delete_when`.
    pub is_timed: bool,
    pub sequence: usize,
    pub deletes: bool,
    /// How far back it reads from the largest `changed_on`, or else from the largest value of `watermark`.
    pub lookback: Option<Lookback>,
    pub watermark: Option<Lookback>,
    /// Whether a run leaves out rows that earlier ones loaded, and can put those right by reading them again.
    pub is_incremental: bool,
    pub from: Option<NaiveDateTime>,
    pub slice: Option<Period>,
    pub grain: Option<Period>,
    pub refresh: Option<Periods>,
    pub keep: Option<Periods>,
    pub order: SiblingOrder,
    pub missing: Missing,
    pub filtered: Filtered,
    pub max_rejects: RowLimit,
    pub max_deletes: Option<RowLimit>,
    pub allow_empty: bool,
    pub analyze: bool,
}

impl Loading {
    /// An aggregate rebuilds the periods from this day on in every run.
    pub fn refreshed_from(&self, today: NaiveDate) -> NaiveDate {
        self.refresh.map_or(today, |refresh| refresh.start(today))
    }

    /// The time before which rows are left out. A snapshot's `from` is only its first period, into which they carry.
    pub fn earliest(&self) -> Option<NaiveDateTime> {
        self.from.filter(|_| self.strategy != Strategy::Snapshot)
    }
}

/// The current period and `count` before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Periods {
    pub period: Period,
    pub count: u32,
}

impl Periods {
    pub fn start(self, today: NaiveDate) -> NaiveDate {
        self.period.back(today, self.count)
    }
}

impl Analyser<'_> {
    /// `None` for a variable that has no value, or a wrong one.
    fn setting<T: Spelt + Clone>(&mut self, place: &Place, setting: &Setting<T>) -> Option<T> {
        let text = match setting {
            Setting::Is(value) => return Some(value.clone()),
            Setting::Variable(text) => text,
        };
        let index = self.variable(&Word { name: text[1..].to_owned(), range: 0..text.len() }, place)?;
        let value = self.flow.variables[index].value.clone()?;
        let refusal = |why: serde::de::value::Error| self.report(place.error(format!("{text} is `{value}`: {why}")));
        T::read(value.trim()).map_err(refusal).ok()
    }

    fn periods(&mut self, place: &Place, span: &Span) -> Option<Periods> {
        let (period, count) =
            (self.setting(&place.at("period"), &span.period), self.setting(&place.at("count"), &span.count));
        Some(Periods { period: period?, count: count? })
    }

    pub(super) fn loading(&mut self, place: &Place, load: &Load) -> Loading {
        let lookback = load.lookback.as_ref().and_then(|it| self.setting(&place.at("lookback"), it));
        Loading {
            strategy: load.strategy.unwrap_or_default(),
            is_timed: load.changed_on.is_some(),
            sequence: load.sequence.len(),
            deletes: load.delete_when.is_some(),
            lookback: lookback.filter(|_| load.watermark.is_none()),
            watermark: load.watermark.as_ref().map(|_| lookback.unwrap_or_default()),
            is_incremental: lookback.is_some() || load.watermark.is_some(),
            from: load.from.as_ref().and_then(|it| self.setting(&place.at("from"), it)).map(|from| from.0),
            slice: load.slice.as_ref().and_then(|it| self.setting(&place.at("slice"), it)),
            grain: load.grain.as_ref().and_then(|it| self.setting(&place.at("grain"), it)),
            refresh: load.refresh.as_ref().and_then(|span| self.periods(&place.at("refresh"), span)),
            keep: load.keep.as_ref().and_then(|span| self.periods(&place.at("keep"), span)),
            order: self.setting(&place.at("order"), &load.order).unwrap_or_default(),
            missing: self.setting(&place.at("missing"), &load.missing).unwrap_or_default(),
            filtered: self.setting(&place.at("filtered"), &load.filtered).unwrap_or_default(),
            max_rejects: self.setting(&place.at("max_rejects"), &load.max_rejects).unwrap_or_default(),
            max_deletes: load.max_deletes.as_ref().and_then(|it| self.setting(&place.at("max_deletes"), it)),
            allow_empty: self.setting(&place.at("allow_empty"), &load.allow_empty).unwrap_or_default(),
            analyze: self.setting(&place.at("analyze"), &load.analyze).unwrap_or(true),
        }
    }

    pub(super) fn check_load(
        &mut self,
        place: &Place,
        (target, datastore): (&DatastoreRef, &Datastore),
        written: &Load,
        load: &Loading,
    ) {
        let Some(strategy) = written.strategy else {
            if !self.project.faults.keys().any(|object| object.file() == place.file) {
                let strategies = listed(Strategy::BUILT_IN.iter().map(|strategy| strategy.word()));
                self.report(place.error("`load` needs a `strategy`").hint(format!("use one of {strategies}")));
            }
            return;
        };
        // That is reported with its options.
        if written.own_strategy().is_some_and(|name| !self.project.strategies.contains_key(name)) {
            return;
        }
        let mut refuse = |is_wrong: bool, key: &str, message: &str, hint: Option<&str>| {
            let was_accepted = (key, strategy) == ("slice", Strategy::Hierarchy);
            let error = is_wrong.then(|| Diagnostic { was_accepted, ..place.at(key).error(message) });
            let error = error.map(|error| hint.into_iter().fold(error, |error, h| error.hint(h)));
            self.flow.diagnostics.extend(error.map(|error| error.naming(Control::ALL)));
        };
        let word = written.strategy_name().unwrap_or_default();
        let has_options = !written.options.is_empty() && !strategy.takes("options");
        refuse(has_options, "options", &format!("`{word}` is built in, and has no options"), None);
        for key in written.keys().into_iter().filter(|key| !strategy.takes(key) && *key != "options") {
            let takers = Strategy::BUILT_IN.iter().filter(|other| other.takes(key)).map(|other| other.word());
            refuse(true, key, &format!("`{key}` is for {}, not for `{word}`", listed(takers)), None);
        }
        let has = |role: Role| datastore.with_role(role).is_some();
        let is_keyless = datastore.load_key().into_iter().all(|key| datastore.columns[key].role == Some(Role::Period));
        let key_hint = Some("give it a primary key, or columns with the role natural_key");
        let needs_key = matches!(strategy, Strategy::Merge | Strategy::Snapshot | Strategy::Own);
        let subject = if strategy == Strategy::Own { format!("`{word}`") } else { format!("a {word}") };
        refuse(
            needs_key && is_keyless,
            "strategy",
            &format!("{subject} needs a key, and `{target}` has none"),
            key_hint,
        );
        let ends_versions = strategy == Strategy::Dimension && datastore.validity().is_some();
        refuse(
            load.missing == Missing::Close && strategy.takes("missing") && !ends_versions && !has(Role::Deleted),
            "missing",
            &format!("`missing: close` needs a column of `{target}` with the role `deleted`"),
            None,
        );
        refuse(
            load.deletes && strategy == Strategy::Hierarchy && !has(Role::Deleted),
            "delete_when",
            &format!("in a hierarchy, `delete_when` needs a column of `{target}` with the role `deleted`"),
            Some("removing a member would leave those below it without a parent"),
        );
        refuse(
            load.filtered == Filtered::Keep && load.missing != Missing::Keep && strategy.takes("filtered"),
            "filtered",
            &format!(
                "under `missing: {}`, a row that fails a filter is missing, so it can't be kept",
                load.missing.word()
            ),
            None,
        );
        let is_dated = written.changed_on.is_some() || strategy == Strategy::Aggregate;
        for key in written.keys().into_iter().filter(|key| ["lookback", "from", "slice"].contains(key)) {
            let needs_time = strategy.takes(key) && (key, strategy) != ("from", Strategy::Snapshot);
            let is_of_watermark = key == "lookback" && written.watermark.is_some();
            refuse(needs_time && !is_dated && !is_of_watermark, key, &format!("`{key}` needs `changed_on`"), None);
        }
        let is_blind = strategy == Strategy::Append && is_keyless;
        let message = "`lookback` reads some rows twice, and an append without a key would store them twice";
        refuse(is_blind && written.lookback.is_some(), "lookback", message, key_hint);
        let message = "`watermark` reads its last rows again, and an append without a key would store them twice";
        refuse(is_blind && written.watermark.is_some() && written.lookback.is_none(), "watermark", message, key_hint);
        let is_count = load.lookback.and_then(Lookback::count).is_some_and(|count| count > 0);
        let hint = Some("give it a unit, as in 3 days, or name a `watermark`");
        refuse(is_count, "lookback", "a `lookback` from `changed_on` is a span of time", hint);
        refuse(is_keyless && !needs_key && load.sequence > 0, "sequence", "`sequence` needs a key", key_hint);
        if strategy.has_periods() {
            let message = format!("`{target}` needs a column with the role `period`, for the strategy `{word}`");
            refuse(!has(Role::Period), "strategy", &message, None);
            refuse(written.grain.is_none(), "strategy", &format!("`{word}` needs a `grain`, such as month"), None);
        }
        if strategy == Strategy::Aggregate {
            refuse(written.date.is_none(), "strategy", "`aggregate` needs a `date`, such as x.sold", None);
        }
        let Some(grain) = load.grain.filter(|_| strategy == Strategy::Aggregate) else { return };
        if let Some(Periods { period, .. }) = load.refresh {
            let message = format!("`refresh.period` is {}, and must be the grain, {}", period.word(), grain.word());
            refuse(period != grain, "refresh", &message, None);
        }
        if let Some(Periods { period, .. }) = load.keep {
            let message =
                format!("`keep.period` is {}, and can't be shorter than the grain, {}", period.word(), grain.word());
            refuse(period < grain, "keep", &message, None);
        }
    }
}
