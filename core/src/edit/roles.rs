//! Gives columns their roles, and a datastore the columns that a role or setting calls for.

use crate::project::{Column, Datastore, OnChange, Role, Rule, same_name, unique_name};
use crate::types::DataType;

impl Datastore {
    pub(crate) fn free_name(&self, wanted: &str) -> String {
        unique_name(wanted, |name| self.column_names().any(|taken| same_name(taken, name)))
    }

    /// Unless a column has the role already.
    pub(super) fn add_filled(&mut self, role: Role, wanted: &str, data_type: DataType) {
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
    pub(super) fn set_role(&mut self, name: &str, role: Option<Role>) {
        if self.columns[name].role == role {
            return;
        }
        let deepest = self.columns.values().filter_map(|column| column.level).max().unwrap_or(0);
        let rivals = self.columns.values_mut().filter(|it| it.role == role && role.is_some_and(|it| !it.can_repeat()));
        rivals.for_each(|rival| rival.role = None);
        self.columns[name].role = role;
        self.columns[name].level = (role == Some(Role::Ancestor)).then(|| deepest.saturating_add(1));
        if !self.can_change(name) {
            self.columns[name].on_change = OnChange::default();
        }
    }
}
