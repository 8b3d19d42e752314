//! Datastores that have no file: a calendar's days and minutes, and a hierarchy's closure.

use std::sync::Arc;

use super::{CalendarUnit, Column, Datastore, DatastoreRef, Location, Object, Project, Role, Rule, Strategy, Table};
use crate::types::DataType;

const CLOSURE: &str = "_closure";
pub const CLOSURE_PATH: &str = "path";

impl DatastoreRef {
    pub fn closure(&self) -> Self {
        Self::new(&self.model, format!("{}{CLOSURE}", self.name))
    }
}

impl Table {
    pub fn closure(&self) -> Self {
        Self { schema: self.schema.clone(), name: format!("{}{CLOSURE}", self.name) }
    }
}

impl Project {
    /// Brings them in line with the models and interfaces. Whatever changes those calls this afterwards.
    pub fn provide(&mut self) {
        for stale in std::mem::take(&mut self.provided) {
            self.datastores.remove(&stale);
        }
        let calendars = self.models.iter().filter(|(_, model)| matches!(model.location, Location::Calendar(_)));
        let units = calendars.flat_map(|(model, _)| {
            CalendarUnit::ALL.iter().map(move |unit| (DatastoreRef::new(model, unit.word()), unit.datastore()))
        });
        let hierarchies =
            self.interfaces.values().filter(|interface| interface.load.strategy == Some(Strategy::Hierarchy));
        let closures = hierarchies.filter_map(|interface| {
            let target = interface.target.as_ref()?;
            let has_shared = interface.load.shared.is_some();
            Some((target.closure(), closure(self.datastores.get(target)?, &self.table(target)?, has_shared)?))
        });
        for (reference, datastore) in units.chain(closures).collect::<Vec<_>>() {
            if !self.datastores.contains_key(&reference)
                && !self.faults.contains_key(&Object::Datastore(reference.clone()))
            {
                self.datastores.insert(reference.clone(), Arc::new(datastore));
                self.provided.insert(reference);
            }
        }
    }
}

/// `None` unless the hierarchy's key is one column. With shared members, a pair may have several paths.
pub fn closure(hierarchy: &Datastore, table: &Table, has_shared: bool) -> Option<Datastore> {
    let [member] = hierarchy.load_key()[..] else { return None };
    let (key, number) = (hierarchy.columns.get(member)?.data_type.stored(), DataType::reported("INTEGER"));
    let columns = [("ancestor", &key), ("descendant", &key), ("distance", &number), ("weight", &number)];
    let path = has_shared.then_some(CLOSURE_PATH);
    let pair = Rule::PrimaryKey(["ancestor", "descendant"].into_iter().chain(path).map(str::to_owned).collect());
    Some(Datastore {
        description: "Each member with itself and with each of its ancestors.".to_owned(),
        resource: Some(table.closure().name),
        columns: columns
            .into_iter()
            .chain(path.map(|name| (name, &number)))
            .map(|(name, data_type)| (name.to_owned(), Column::new(data_type.clone())))
            .collect(),
        constraints: [("pk".to_owned(), pair.into())].into(),
        ..Datastore::default()
    })
}

impl Datastore {
    /// A dimension has a surrogate key, and with it the default rows 0 and -99.
    pub fn is_dimension(&self) -> bool {
        self.with_role(Role::SurrogateKey).is_some()
    }

    /// Its `valid_from` and `valid_to` columns, if it keeps versions.
    pub fn validity(&self) -> Option<(&String, &String)> {
        Some((self.with_role(Role::ValidFrom)?.0, self.with_role(Role::ValidTo)?.0))
    }
}
