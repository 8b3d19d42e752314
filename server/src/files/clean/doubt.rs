//! Whether a file has both a `1.200` and a decimal comma. Either alone changes nothing, but what they mean together
//! depends on all of its columns.

use crate::files::numbers::{has_decimal_comma, holds_doubtful_point};

#[derive(Clone, Copy, Default)]
pub struct Doubt {
    has_point: bool,
    has_comma: bool,
}

impl Doubt {
    /// For a value of a used column that is, or may become, a number.
    #[inline]
    pub fn see_point(&mut self, text: &str) {
        self.has_point = self.has_point || (text.as_bytes().contains(&b'.') && holds_doubtful_point(text));
    }

    /// For any field, used or not.
    #[inline]
    pub fn see_comma(&mut self, field: &str) {
        self.has_comma = self.has_comma || has_decimal_comma(field);
    }

    pub fn add(&mut self, other: Self) {
        self.has_point |= other.has_point;
        self.has_comma |= other.has_comma;
    }

    pub fn is_raised(self) -> bool {
        self.has_point && self.has_comma
    }
}
