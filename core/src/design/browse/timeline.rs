//! A member's versions side by side.

use crate::api::Rows;
use crate::project::{Datastore, Role};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timeline {
    pub attributes: Vec<String>,
    pub periods: Vec<Period>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Period {
    /// `None` for an open end, as is `to`.
    pub from: Option<String>,
    pub to: Option<String>,
    pub surrogate_key: Option<String>,
    /// One for each attribute. `None` for a time in which the member had left.
    pub values: Option<Vec<VersionValue>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct VersionValue {
    pub text: Option<String>,
    /// From the version before.
    pub has_changed: bool,
}

impl Timeline {
    /// `rows` are the versions, the oldest first.
    pub fn of(datastore: &Datastore, Rows { columns, rows, .. }: &Rows) -> Self {
        let (key, role) = (datastore.load_key(), |index: usize| datastore.columns.get(&columns[index].name)?.role);
        let is_attribute = |index: &usize| {
            !key.contains(&columns[*index].name.as_str())
                && role(*index).is_none_or(|role| !role.is_filled() || role.is_of_hierarchy())
        };
        let attributes: Vec<usize> = (0..columns.len()).filter(is_attribute).collect();
        let mut periods: Vec<Period> = Vec::new();
        for (number, row) in rows.iter().enumerate() {
            let with_role = |wanted| row.get((0..columns.len()).find(|index| role(*index) == Some(wanted))?)?.clone();
            let end = |role, open: &str| with_role(role).map(shortened).filter(|time| !time.starts_with(open));
            let (from, to) = (end(Role::ValidFrom, "1900-01-01"), end(Role::ValidTo, "9999-12-31"));
            if let Some(left) = periods.last().map(|last| last.to.clone()).filter(|left| *left != from) {
                periods.push(Period { from: left, to: from.clone(), surrogate_key: None, values: None });
            }
            let value = |index: &usize| VersionValue {
                text: row.get(*index).cloned().flatten(),
                has_changed: number > 0 && rows[number - 1].get(*index) != row.get(*index),
            };
            let values = Some(attributes.iter().map(value).collect());
            periods.push(Period { from, to, surrogate_key: with_role(Role::SurrogateKey), values });
        }
        if let Some(left) = periods.last().and_then(|last| last.to.clone()) {
            periods.push(Period { from: Some(left), to: None, surrogate_key: None, values: None });
        }
        Self { attributes: attributes.into_iter().map(|index| columns[index].name.clone()).collect(), periods }
    }
}

fn shortened(time: String) -> String {
    time.strip_suffix(" 00:00:00").unwrap_or(&time).to_owned()
}
