//! An interface's `load` settings with their variables filled in, and whether they go together.

use chrono::{NaiveDate, NaiveDateTime};

use super::analyse::Analyser;
use super::own::{FilledQuery, Filling, OwnChanges, PLACEHOLDERS, strategy_errors, unsuited};
use super::{ResolvedConstraint, Target, Test, dataset_place};
use crate::diagnostic::{Diagnostic, Place};
use crate::expr::Word;
use crate::fix::Control;
use crate::project::{
    Datastore, DatastoreRef, Filtered, Interface, Load, Lookback, Missing, Object, OptionKind, OptionValue, Period,
    Role, RowLimit, Setting, SiblingOrder, Span, Spelt, Strategy, StrategyOption, find, same_name,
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

impl Analyser<'_> {
    /// Gives the target its strategy, if that is one of the project's own. `mapped` are the columns of the flow.
    pub(super) fn own_strategy(&mut self, name: &str, interface: &Interface, mapped: &[String]) {
        let (project, place) = (self.project, dataset_place(name, 0).at("load"));
        let (Some(own), Some(target)) = (interface.load.own_strategy(), self.flow.target.clone()) else { return };
        let Some(strategy) = project.strategies.get(own) else {
            let known =
                || Strategy::BUILT_IN.iter().map(|it| it.word()).chain(project.strategies.keys().map(String::as_str));
            let unknown = place.at("strategy").error(format!("there is no strategy `{own}`"));
            let unknown = unknown.hint(format!("use one of {}", listed(known()))).suggest(own, known());
            return self.missing(Object::Strategy(own.to_owned()), unknown);
        };
        self.flow.uses.insert(Object::Strategy(own.to_owned()));
        let names = |test: &dyn Fn(&String) -> bool| {
            Vec::from_iter(target.declared().map(|(name, _)| name.clone()).filter(test))
        };
        let (key, reported) = (target.key_columns(), self.flow.diagnostics.len());
        let is_written = |name: &String| !target.datastore.columns[name].role.is_some_and(Role::is_audit);
        let lists = [key.to_vec(), names(&|name| mapped.contains(name) && !key.contains(name)), names(&is_written)];
        let mut fillings: Vec<_> =
            PLACEHOLDERS.iter().zip(lists).map(|((name, _), it)| ((*name).to_owned(), Filling::Columns(it))).collect();
        let mut values = Vec::new();
        for name in interface.load.options.keys().filter(|name| find(&strategy.options, name).is_none()) {
            let unknown = place.at("options").at(name).error(format!("`{own}` has no option `{name}`"));
            self.report(unknown.suggest(name, strategy.options.keys()));
        }
        for (name, option) in &strategy.options {
            let (place, value) = match (find(&interface.load.options, name), &option.default) {
                (Some((key, value)), _) => (place.at("options").at(key), value),
                (None, Some(value)) => (place.at("strategy"), value),
                (None, None) => {
                    self.report(place.at("strategy").error(format!("`{own}` needs a value for its option `{name}`")));
                    continue;
                }
            };
            self.flow.diagnostics.extend(unsuited(option, name, value).map(|why| place.error(why)));
            let filling = self.filling(&target, (name, option), value, &place);
            if let Filling::Value(Some(text), data_type) = &filling {
                values.push((place, text.clone(), data_type.clone()));
            }
            fillings.push((name.clone(), filling));
        }
        let (text, _) = FilledQuery::new(own, strategy, &fillings);
        let is_sound =
            self.flow.diagnostics.len() == reported && !key.is_empty() && strategy_errors(project, own).is_empty();
        let select =
            is_sound.then(|| text.admit(project).map_err(|errors| self.flow.diagnostics.extend(errors)).ok()).flatten();
        for word in select.iter().flat_map(|it| &it.variables) {
            self.variable(word, &text.place);
        }
        self.flow.varies |= select.as_ref().is_some_and(|it| it.varies);
        self.flow.functions.extend(select.iter().flat_map(|it| it.functions.clone()));

        let (incoming, stored) = (names(&|name| mapped.contains(name)), names(&|_| true));
        let constraints = self.flow.constraints.clone();
        for constraint in self.flow.constraints.iter_mut().filter(|it| it.test == Test::Required) {
            constraint.columns.retain(|column| incoming.contains(column));
        }
        let is_incoming = |it: &ResolvedConstraint| it.columns.iter().all(|column| incoming.contains(column));
        self.flow.constraints.retain(|it| is_incoming(it) && (it.test != Test::Required || !it.columns.is_empty()));
        let own = OwnChanges { name: own.to_owned(), text, select, incoming, stored, values, constraints };
        self.flow.target = Some(Target { own: Some(Box::new(own)), ..target });
    }

    fn filling(
        &mut self,
        target: &Target,
        (name, option): (&str, &StrategyOption),
        value: &OptionValue,
        place: &Place,
    ) -> Filling {
        if let OptionKind::Value(data_type) = &option.kind {
            let text = match value.variable() {
                Some(text) => {
                    let index = self.variable(&Word { name: text[1..].to_owned(), range: 0..text.len() }, place);
                    index.and_then(|index| self.flow.variables[index].value.clone())
                }
                None => value.items().first().cloned(),
            };
            return Filling::Value(text, data_type.clone());
        }
        let (declared, mut columns) = (Vec::from_iter(target.declared().map(|(name, _)| name)), Vec::new());
        for column in value.items() {
            match declared.iter().find(|own| same_name(own, column)) {
                Some(own) => columns.push((*own).clone()),
                None => {
                    let unknown =
                        format!("the option `{name}` names `{column}`, and `{}` has no such column", target.reference);
                    self.report(place.error(unknown).suggest(column, &declared));
                }
            }
        }
        Filling::Columns(columns)
    }
}
