//! What a column is for, and what a dimension does when its value changes.

use super::{Column, Datastore, Rule, same_name, unique_name, words};
use crate::types::{DataType, Kind};

words!(Role {
    #[default]
    NaturalKey = "natural_key",
    Parent = "parent",
    /// `+`, `-`, `*`, `/`, `%`, `~` or `^`: how a member goes into its parent.
    Operator = "operator",
    SurrogateKey = "surrogate_key",
    ValidFrom = "valid_from",
    ValidTo = "valid_to",
    Current = "current",
    /// Set for a key that the source no longer has: to true, or to the run's as-of time.
    Deleted = "deleted",
    /// The first day of a snapshot's or an aggregate's period.
    Period = "period",
    Level = "level",
    Path = "path",
    Leaf = "leaf",
    Position = "position",
    /// The member's ancestor at the column's `level`.
    Ancestor = "ancestor",
    /// The as-of time of the run that inserted the row.
    InsertedAt = "inserted_at",
    /// The as-of time of the run that last inserted or changed the row, and its number.
    UpdatedAt = "updated_at",
    RunId = "run_id",
});

impl Role {
    /// Whether a load fills the column. A surrogate key may be mapped instead.
    pub fn is_filled(self) -> bool {
        !matches!(self, Self::NaturalKey | Self::Parent | Self::Operator)
    }

    /// Whether it tells which run wrote the row, and so is no value of the row's own.
    pub fn is_audit(self) -> bool {
        matches!(self, Self::InsertedAt | Self::UpdatedAt | Self::RunId)
    }

    pub fn is_of_hierarchy(self) -> bool {
        matches!(
            self,
            Self::Parent | Self::Operator | Self::Level | Self::Path | Self::Leaf | Self::Position | Self::Ancestor
        )
    }

    pub fn can_repeat(self) -> bool {
        matches!(self, Self::NaturalKey | Self::Ancestor)
    }

    /// The types that suit the role, if this one doesn't.
    pub fn wants(self, data_type: &DataType) -> Option<&'static str> {
        let kind = data_type.kind();
        let is_time = kind.is_time();
        let is_whole = data_type.exact().is_some_and(|(_, scale)| scale == 0);
        let (suits, wanted) = match self {
            Self::NaturalKey | Self::Parent | Self::Ancestor => return None,
            Self::SurrogateKey => (is_whole && !data_type.is_unsigned(), "a signed integer"),
            Self::InsertedAt | Self::UpdatedAt => (is_time, "a TIMESTAMP or DATE"),
            Self::Level | Self::Position | Self::RunId => (is_whole, "an integer"),
            Self::Operator | Self::Path => (data_type.is_text(), "a VARCHAR"),
            Self::Current | Self::Leaf => (kind == Kind::Boolean, "a BOOLEAN"),
            Self::Deleted => (kind == Kind::Boolean || is_time, "a BOOLEAN, DATE or TIMESTAMP"),
            // `TIMESTAMP_NS` ends before the year 9999, and the others of its family would round a change's time.
            Self::ValidFrom | Self::ValidTo | Self::Period => {
                (is_time && data_type.unusual_second_places().is_none(), "a TIMESTAMP or DATE")
            }
        };
        (!suits).then_some(wanted)
    }
}

words!(OnChange {
    /// In every version of the member.
    #[default]
    Overwrite = "overwrite",
    /// Starts a version.
    AddRow = "add_row",
    /// Holds the first value.
    Keep = "keep",
});

impl Datastore {
    pub(crate) fn free_name(&self, wanted: &str) -> String {
        unique_name(wanted, |name| self.column_names().any(|taken| same_name(taken, name)))
    }

    /// Unless a column has the role already.
    pub(crate) fn add_filled(&mut self, role: Role, wanted: &str, data_type: DataType) {
        if self.with_role(role).is_none() {
            self.columns.insert(self.free_name(wanted), Column { role: Some(role), ..Column::new(data_type) });
        }
    }

    /// As the first column.
    pub(crate) fn add_surrogate_key(&mut self, noun: &str) {
        if !self.is_dimension() {
            let usual = format!("{noun}_key");
            let wanted = if self.free_name(&usual) == usual { usual } else { format!("{noun}_sk") };
            self.add_filled(Role::SurrogateKey, &wanted, DataType::reported("BIGINT"));
            self.columns.move_index(self.columns.len() - 1, 0);
        }
    }

    /// Versions share their member's key, so a primary key that served as that becomes the natural key.
    pub(crate) fn add_versions(&mut self) {
        if self.validity().is_some() {
            return;
        }
        let key: Vec<String> = self.primary_key().into_iter().map(str::to_owned).collect();
        if self.load_key() == key && key.iter().all(|name| self.columns[name].role != Some(Role::SurrogateKey)) {
            key.iter().for_each(|name| self.columns[name].role = Some(Role::NaturalKey));
            self.constraints.retain(|_, it| !(it.active && matches!(it.rule, Rule::PrimaryKey(_))));
        }
        let end = self.with_role(Role::ValidFrom).or(self.with_role(Role::ValidTo));
        let time = end.map_or(DataType::reported("TIMESTAMP"), |(_, column)| column.data_type.clone());
        self.add_filled(Role::ValidFrom, "valid_from", time.clone());
        self.add_filled(Role::ValidTo, "valid_to", time);
        self.add_filled(Role::Current, "is_current", DataType::reported("BOOLEAN"));
    }

    /// Whether `on_change` means anything for this column.
    pub fn can_change(&self, name: &str) -> bool {
        !self.load_key().contains(&name)
            && self.columns.get(name).is_some_and(|it| !it.role.is_some_and(Role::is_filled))
    }

    /// A role that only one column can have is taken from the one that had it.
    pub(crate) fn set_role(&mut self, name: &str, role: Option<Role>) {
        if self.columns[name].role == role {
            return;
        }
        let deepest = self.columns.values().filter_map(|column| column.level).max().unwrap_or(0);
        let holders = self.columns.values_mut().filter(|it| it.role == role && role.is_some_and(|it| !it.can_repeat()));
        holders.for_each(|holder| holder.role = None);
        self.columns[name].role = role;
        self.columns[name].level = (role == Some(Role::Ancestor)).then(|| deepest.saturating_add(1));
        if !self.can_change(name) {
            self.columns[name].on_change = OnChange::default();
        }
    }
}
