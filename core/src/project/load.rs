//! An interface's `load` settings.

use std::fmt;
use std::str::FromStr;

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{DatastoreRef, Lookback, Moment, OnChange, OptionValue, Period, Setting, is_default, words};

words!(Strategy {
    #[default]
    Replace = "replace",
    Append = "append",
    Merge = "merge",
    Dimension = "dimension",
    Hierarchy = "hierarchy",
    Snapshot = "snapshot",
    Aggregate = "aggregate",
    /// One of the project's, which [`Load::own`] names.
    Own = "own",
});

impl Strategy {
    pub const BUILT_IN: &[Self] =
        &[Self::Replace, Self::Append, Self::Merge, Self::Dimension, Self::Hierarchy, Self::Snapshot, Self::Aggregate];

    pub fn built_in(name: &str) -> Option<Self> {
        Self::BUILT_IN.iter().copied().find(|strategy| strategy.word().eq_ignore_ascii_case(name))
    }

    pub fn has_members(self) -> bool {
        matches!(self, Self::Dimension | Self::Hierarchy)
    }

    /// Whether its table holds only what the flow gives now, so that a row which goes isn't lost for good.
    pub fn is_rebuilt(self) -> bool {
        matches!(self, Self::Replace | Self::Aggregate)
    }

    pub fn has_periods(self) -> bool {
        matches!(self, Self::Snapshot | Self::Aggregate)
    }

    /// Whether it does what a column with this `on_change` asks for.
    pub fn honours(self, on_change: OnChange) -> bool {
        match on_change {
            OnChange::Overwrite => true,
            OnChange::AddRow => self == Self::Dimension,
            OnChange::Keep => self.has_members() || matches!(self, Self::Merge | Self::Append),
        }
    }

    /// Whether it has a use for this key of `load`.
    pub fn takes(self, key: &str) -> bool {
        match key {
            "changed_on" | "sequence" => self != Self::Aggregate,
            "lookback" | "watermark" => !matches!(self, Self::Replace | Self::Aggregate),
            // A member may need a parent from any later slice, and a query takes its rows for all that there are.
            "slice" => self.takes("lookback") && !matches!(self, Self::Hierarchy | Self::Own),
            "delete_when" | "missing" | "filtered" => {
                self.has_members() || matches!(self, Self::Merge | Self::Snapshot)
            }
            "max_deletes" => self != Self::Append,
            "grain" => self.has_periods(),
            "date" | "refresh" | "keep" => self == Self::Aggregate,
            "order" | "shared" => self == Self::Hierarchy,
            "options" => self == Self::Own,
            _ => true,
        }
    }
}

words!(SiblingOrder {
    #[default]
    Name = "name",
    Input = "input",
});

words!(
    /// What a load does with a stored key that the source no longer has.
    Missing {
        #[default]
        Keep = "keep",
        Delete = "delete",
        /// Sets the column with the role `deleted`.
        Close = "close",
    }
);

words!(
    /// What becomes of a stored row whose source row stops passing a filter.
    Filtered {
        /// It is deleted, or closed where the table keeps history.
        #[default]
        Remove = "remove",
        Keep = "keep",
    }
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(rename = "Load"))]
#[serde(remote = "Self", default, deny_unknown_fields)]
pub struct Load {
    /// An interface with a target must name one: no strategy is harmless enough to be assumed.
    #[serde(skip)]
    pub strategy: Option<Strategy>,
    /// A built-in strategy, or the name of a file in strategies/.
    // Outside a file, it is set only for `Strategy::Own`.
    #[serde(rename = "strategy", skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "super::schema::strategy_name"))]
    pub own: Option<String>,
    /// Those that a strategy of the project's own declares.
    #[serde(skip_serializing_if = "is_default")]
    pub options: IndexMap<String, OptionValue>,
    /// An expression for when a row changed. The default is the run's as-of time.
    #[serde(skip_serializing_if = "is_default")]
    pub changed_on: Option<String>,
    /// Expressions that order the changes of a key that have one `changed_on`.
    #[serde(skip_serializing_if = "is_default")]
    pub sequence: Vec<String>,
    /// An expression whose value rises with each new or changed row, such as a log's id. A run reads on from the largest.
    #[serde(skip_serializing_if = "is_default")]
    pub watermark: Option<String>,
    /// A condition on a row that says its key was deleted.
    #[serde(skip_serializing_if = "is_default")]
    pub delete_when: Option<String>,
    /// An aggregate's expression for the day that a row of its detail belongs to.
    #[serde(skip_serializing_if = "is_default")]
    pub date: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub grain: Option<Setting<Period>>,
    #[serde(skip_serializing_if = "is_default")]
    pub lookback: Option<Setting<Lookback>>,
    #[serde(skip_serializing_if = "is_default")]
    pub from: Option<Setting<Moment>>,
    #[serde(skip_serializing_if = "is_default")]
    pub slice: Option<Setting<Period>>,
    #[serde(skip_serializing_if = "is_default")]
    pub refresh: Option<Span>,
    #[serde(skip_serializing_if = "is_default")]
    pub keep: Option<Span>,
    #[serde(skip_serializing_if = "is_default")]
    pub order: Setting<SiblingOrder>,
    /// The table of a hierarchy's shared members: a row for each further parent of a member.
    #[serde(skip_serializing_if = "is_default")]
    pub shared: Option<DatastoreRef>,
    #[serde(skip_serializing_if = "is_default")]
    pub missing: Setting<Missing>,
    #[serde(skip_serializing_if = "is_default")]
    pub filtered: Setting<Filtered>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_rejects: Setting<RowLimit>,
    /// How many of the current keys a step may delete or close.
    #[serde(skip_serializing_if = "is_default")]
    pub max_deletes: Option<Setting<RowLimit>>,
    #[serde(skip_serializing_if = "is_default")]
    pub allow_empty: Setting<bool>,
    #[serde(skip_serializing_if = "is_on")]
    pub analyze: Setting<bool>,
    /// A run of this interface also runs those that read its target.
    #[serde(skip_serializing_if = "is_default")]
    pub refresh_dependents: bool,
}

impl Serialize for Load {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(&Self { own: self.strategy_name().map(str::to_owned), ..self.clone() }, serializer)
    }
}

impl<'de> Deserialize<'de> for Load {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let load = Self::deserialize(deserializer)?;
        let strategy = load.own.as_deref().map(|name| Strategy::built_in(name).unwrap_or(Strategy::Own));
        Ok(Self { strategy, own: load.own.filter(|_| strategy == Some(Strategy::Own)), ..load })
    }
}

fn is_on(setting: &Setting<bool>) -> bool {
    *setting == true
}

impl Default for Load {
    fn default() -> Self {
        Self {
            strategy: None,
            own: None,
            options: IndexMap::new(),
            changed_on: None,
            sequence: Vec::new(),
            watermark: None,
            delete_when: None,
            date: None,
            grain: None,
            lookback: None,
            from: None,
            slice: None,
            refresh: None,
            keep: None,
            order: Setting::default(),
            shared: None,
            missing: Setting::default(),
            filtered: Setting::default(),
            max_rejects: Setting::default(),
            max_deletes: None,
            allow_empty: Setting::default(),
            analyze: true.into(),
            refresh_dependents: false,
        }
    }
}

/// The current period and `count` before it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Span {
    pub period: Setting<Period>,
    pub count: Setting<u32>,
}

/// The settings that are variables, shared or mutable.
macro_rules! variables {
    ($load:ident, $iter:ident, $variable:ident) => {{
        let spans = $load.refresh.$iter().chain($load.keep.$iter());
        let spans = spans.flat_map(|Span { period, count }| [period.$variable(), count.$variable()]);
        let periods = $load.grain.$iter().chain($load.slice.$iter()).map(Setting::$variable);
        let times = $load.lookback.$iter().map(Setting::$variable).chain($load.from.$iter().map(Setting::$variable));
        let others = [
            $load.order.$variable(),
            $load.missing.$variable(),
            $load.filtered.$variable(),
            $load.max_rejects.$variable(),
            $load.allow_empty.$variable(),
            $load.analyze.$variable(),
        ];
        let limit = $load.max_deletes.$iter().map(Setting::$variable);
        let options = $load.options.$iter().map(|(_, value)| value.$variable());
        spans.chain(periods).chain(times).chain(limit).chain(others).chain(options).flatten()
    }};
}

impl Load {
    /// As a file has it.
    pub fn strategy_name(&self) -> Option<&str> {
        self.own_strategy().or(self.strategy.map(Strategy::word))
    }

    /// The name of its strategy, if that is one of the project's own.
    pub fn own_strategy(&self) -> Option<&str> {
        self.own.as_deref().filter(|_| self.strategy == Some(Strategy::Own))
    }

    /// Each with its key, and its position if that has a list.
    pub fn expressions(&self) -> impl Iterator<Item = (&'static str, Option<usize>, &String)> {
        let single = [
            ("changed_on", &self.changed_on),
            ("delete_when", &self.delete_when),
            ("watermark", &self.watermark),
            ("date", &self.date),
        ];
        let single = single.into_iter().filter_map(|(key, text)| Some((key, None, text.as_ref()?)));
        single.chain(self.sequence.iter().enumerate().map(|(position, text)| ("sequence", Some(position), text)))
    }

    /// The settings that are variables, each as `$name`.
    pub fn variables(&self) -> impl Iterator<Item = &String> {
        variables!(self, iter, variable)
    }

    /// Those of [`Load::expressions`], and then those of [`Load::variables`].
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let single =
            [&mut self.changed_on, &mut self.delete_when, &mut self.watermark, &mut self.date].into_iter().flatten();
        single.chain(&mut self.sequence).chain(variables!(self, iter_mut, variable_mut))
    }

    /// Those that are set, of the keys that only some strategies take.
    pub fn keys(&self) -> Vec<&'static str> {
        let keys = [
            ("changed_on", self.changed_on.is_some()),
            ("sequence", !self.sequence.is_empty()),
            ("watermark", self.watermark.is_some()),
            ("delete_when", self.delete_when.is_some()),
            ("date", self.date.is_some()),
            ("grain", self.grain.is_some()),
            ("lookback", self.lookback.is_some()),
            ("from", self.from.is_some()),
            ("slice", self.slice.is_some()),
            ("refresh", self.refresh.is_some()),
            ("keep", self.keep.is_some()),
            ("order", !is_default(&self.order)),
            ("shared", self.shared.is_some()),
            ("missing", !is_default(&self.missing)),
            ("filtered", !is_default(&self.filtered)),
            ("max_deletes", self.max_deletes.is_some()),
            ("options", !self.options.is_empty()),
        ];
        keys.into_iter().filter_map(|(key, is_set)| is_set.then_some(key)).collect()
    }

    pub fn unset(&mut self, key: &str) {
        match key {
            "changed_on" => self.changed_on = None,
            "sequence" => self.sequence.clear(),
            "watermark" => self.watermark = None,
            "delete_when" => self.delete_when = None,
            "date" => self.date = None,
            "grain" => self.grain = None,
            "lookback" => self.lookback = None,
            "from" => self.from = None,
            "slice" => self.slice = None,
            "refresh" => self.refresh = None,
            "keep" => self.keep = None,
            "order" => self.order = Setting::default(),
            "shared" => self.shared = None,
            "missing" => self.missing = Setting::default(),
            "filtered" => self.filtered = Setting::default(),
            "max_deletes" => self.max_deletes = None,
            "options" => self.options.clear(),
            _ => {}
        }
    }
}

/// How many rows a step may reject, or delete, before it fails.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowLimit {
    Count(u64),
    Percent(f64),
    Unlimited,
}

impl Default for RowLimit {
    fn default() -> Self {
        Self::Count(0)
    }
}

impl FromStr for RowLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let limit = match text.trim().strip_suffix('%') {
            Some(share) => share.trim().parse().ok().filter(|share| (0.0..=100.0).contains(share)).map(Self::Percent),
            None if text.trim().eq_ignore_ascii_case("unlimited") => Some(Self::Unlimited),
            None => text.trim().parse().ok().map(Self::Count),
        };
        limit.ok_or_else(|| format!("`{text}` is not a count, a share such as 1%, or `unlimited`"))
    }
}

impl fmt::Display for RowLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(share) => write!(f, "{share}%"),
            Self::Unlimited => f.write_str("unlimited"),
        }
    }
}

impl Serialize for RowLimit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Count(count) => serializer.serialize_u64(*count),
            other => serializer.collect_str(other),
        }
    }
}
