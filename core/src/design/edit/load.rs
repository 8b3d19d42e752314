//! Edits to an interface's `load` settings.

use super::interface::open;
use super::strategy::option_value;
use super::{Refusal, datastore, gone};
use crate::project::{
    DatastoreRef, Filtered, Load, Missing, Period, Project, Role, Setting, SiblingOrder, Span, Spelt, Strategy, find,
};

/// Text is as the user wrote it, and may be a variable. Empty text takes the setting out.
#[derive(Clone, Debug, PartialEq)]
pub enum LoadEdit {
    /// Drops the settings that the strategy has no use for, and gives the target a period only if it needs one.
    Strategy(Strategy),
    /// The same for one of the project's own. The options that it declares too keep their values.
    OwnStrategy(String),
    Option(String, String),
    /// Closing gives the target a column for it, unless it has one, or versions that can end.
    Missing(Missing),
    Filtered(Filtered),
    ChangedOn(String),
    /// The position after the last adds an expression.
    Sequence(usize, String),
    Watermark(String),
    DeleteWhen(String),
    Date(String),
    /// The period of `refresh` follows it.
    Grain(String),
    Lookback(String),
    From(String),
    Slice(String),
    RefreshCount(String),
    KeepCount(String),
    KeepPeriod(String),
    OrderSiblings(SiblingOrder),
    Shared(Option<DatastoreRef>),
    RefreshDependents(bool),
    MaxRejects(String),
    MaxDeletes(String),
    Analyze(bool),
    AllowEmpty(bool),
}

fn given(text: String) -> Option<String> {
    Some(text).filter(|text| !text.trim().is_empty())
}

fn optional<T: Spelt>(text: String) -> Result<Option<Setting<T>>, Refusal> {
    given(text).map(|text| Setting::parse(&text)).transpose()
}

fn set_strategy(load: &mut Load, strategy: Strategy) {
    (load.strategy, load.own) = (Some(strategy), None);
    load.keys().into_iter().filter(|key| !strategy.takes(key)).for_each(|key| load.unset(key));
    if load.changed_on.is_none() && !strategy.has_periods() {
        load.from = None;
    }
    if strategy.has_periods() {
        load.grain.get_or_insert_default();
    }
}

pub(super) fn apply(project: &mut Project, name: &str, edit: LoadEdit) -> Result<(), Refusal> {
    let interface = open(project, name)?;
    let (load, target) = (&mut interface.load, interface.target.clone());
    match edit {
        LoadEdit::Strategy(strategy) => {
            set_strategy(load, strategy);
            let stored = target.as_ref().and_then(|target| project.datastores.get(target));
            let had_periods = stored.is_some_and(|it| it.with_role(Role::Period).is_some());
            let Some(target) = target.filter(|_| strategy.has_periods() || had_periods) else { return Ok(()) };
            let target = datastore::open(project, &target)?;
            if strategy.has_periods() {
                target.add_filled(Role::Period, "period", "DATE".parse()?);
            } else if let Some(period) = target.with_role(Role::Period).map(|(name, _)| name.clone()) {
                target.set_role(&period, None);
            }
        }
        LoadEdit::OwnStrategy(own) => {
            apply(project, name, LoadEdit::Strategy(Strategy::Own))?;
            let strategy = project.strategies.get(&own).cloned().ok_or_else(|| gone("the strategy"))?;
            let load = &mut open(project, name)?.load;
            load.options.retain(|name, _| find(&strategy.options, name).is_some());
            load.own = Some(own);
        }
        LoadEdit::Option(option, text) => {
            let own = load.own.clone().and_then(|own| project.strategies.get(&own).cloned());
            let (_, declared) =
                own.as_ref().and_then(|it| find(&it.options, &option)).ok_or_else(|| gone("the option"))?;
            let options = &mut open(project, name)?.load.options;
            let key = find(options, &option).map_or(option.clone(), |(key, _)| key.clone());
            match option_value(&declared.kind, &text) {
                Some(value) => drop(options.insert(key, value)),
                None => drop(options.shift_remove(&key)),
            }
        }
        LoadEdit::Missing(missing) => {
            load.missing = missing.into();
            if missing != Missing::Keep {
                load.unset("filtered");
            }
            let is_dimension = load.strategy == Some(Strategy::Dimension);
            if let Some(target) = target.filter(|_| missing == Missing::Close) {
                let target = datastore::open(project, &target)?;
                if !is_dimension || target.validity().is_none() {
                    target.add_filled(Role::Deleted, "is_deleted", "BOOLEAN".parse()?);
                }
            }
        }
        LoadEdit::Filtered(filtered) => load.filtered = filtered.into(),
        LoadEdit::ChangedOn(text) => load.changed_on = given(text),
        LoadEdit::Sequence(position, text) => {
            let end = load.sequence.len();
            load.sequence.splice(position.min(end)..end.min(position + 1), given(text));
        }
        LoadEdit::Watermark(text) => load.watermark = given(text),
        LoadEdit::DeleteWhen(text) => load.delete_when = given(text),
        LoadEdit::Date(text) => load.date = given(text),
        LoadEdit::Grain(text) => {
            let grain = load.grain.insert(Setting::parse(&text)?);
            load.refresh.iter_mut().for_each(|refresh| refresh.period = grain.clone());
        }
        LoadEdit::Lookback(text) => load.lookback = optional(text)?,
        LoadEdit::From(text) => load.from = optional(text)?,
        LoadEdit::Slice(text) => load.slice = optional(text)?,
        LoadEdit::RefreshCount(text) => {
            let period = load.refresh.as_ref().map(|span| &span.period).or(load.grain.as_ref()).cloned();
            load.refresh = optional(text)?.map(|count| Span { period: period.unwrap_or_default(), count });
        }
        LoadEdit::KeepCount(text) => {
            let period = load.keep.as_ref().map_or(Period::Year.into(), |span| span.period.clone());
            load.keep = optional(text)?.map(|count| Span { period, count });
        }
        LoadEdit::KeepPeriod(text) => {
            let period = Setting::parse(&text)?;
            load.keep.iter_mut().for_each(|keep| keep.period = period.clone());
        }
        LoadEdit::OrderSiblings(order) => load.order = order.into(),
        LoadEdit::Shared(shared) => load.shared = shared,
        LoadEdit::RefreshDependents(is_wanted) => load.refresh_dependents = is_wanted,
        LoadEdit::MaxRejects(text) => load.max_rejects = Setting::parse(&text)?,
        LoadEdit::MaxDeletes(text) => load.max_deletes = given(text).map(|text| Setting::parse(&text)).transpose()?,
        LoadEdit::Analyze(is_wanted) => load.analyze = is_wanted.into(),
        LoadEdit::AllowEmpty(is_allowed) => load.allow_empty = is_allowed.into(),
    }
    Ok(())
}
