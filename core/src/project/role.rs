//! What a column is for, and what a dimension does when its value changes.

use super::words;
use crate::types::{DataType, Kind};

words!(Role {
    #[default]
    NaturalKey = "natural_key",
    Parent = "parent",
    /// `+`, `-` or `~`: how a member adds to its parent.
    Operator = "operator",
    SurrogateKey = "surrogate_key",
    ValidFrom = "valid_from",
    ValidTo = "valid_to",
    Current = "current",
    /// Set for a key that the source no longer has: to true, or to the run's instant.
    Deleted = "deleted",
    /// The first day of a snapshot's or an aggregate's period.
    Period = "period",
    Level = "level",
    Path = "path",
    Leaf = "leaf",
    Position = "position",
    /// The member's ancestor at the column's `level`.
    Ancestor = "ancestor",
});

impl Role {
    /// Whether a load fills the column. A surrogate key may be mapped instead.
    pub fn is_filled(self) -> bool {
        !matches!(self, Self::NaturalKey | Self::Parent | Self::Operator)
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
            Self::SurrogateKey => (is_whole && !data_type.to_string().starts_with('U'), "a signed integer"),
            Self::Level | Self::Position => (is_whole, "an integer"),
            Self::Operator | Self::Path => (data_type.is_text(), "a VARCHAR"),
            Self::Current | Self::Leaf => (kind == Kind::Boolean, "a BOOLEAN"),
            Self::Deleted => (kind == Kind::Boolean || is_time, "a BOOLEAN, DATE or TIMESTAMP"),
            // `TIMESTAMP_NS` ends before the year 9999, and the others of its family would round a change's time.
            Self::ValidFrom | Self::ValidTo | Self::Period => {
                (is_time && !data_type.to_string().contains('_'), "a TIMESTAMP or DATE")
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
