//! A hierarchy's shared members. They have a table of their own, so that the hierarchy has each member once.

use std::sync::Arc;

use super::{Datastore, DatastoreRef, Project, Role, Strategy, Table};

#[derive(Clone, Debug, PartialEq)]
pub struct SharedMembers {
    pub reference: DatastoreRef,
    pub table: Table,
    pub datastore: Arc<Datastore>,
    /// The two columns of its key.
    pub member: String,
    pub parent: String,
}

impl SharedMembers {
    /// The error says what the datastore needs in order to serve this hierarchy.
    pub fn new(project: &Project, reference: &DatastoreRef, hierarchy: &Datastore) -> Result<Self, &'static str> {
        let found = project.table(reference).zip(project.datastores.get(reference));
        let (table, datastore) = found.ok_or("to be a table of the warehouse")?;
        let (parent, _) = datastore.with_role(Role::Parent).ok_or("a column with the role parent")?;
        let member = match datastore.load_key()[..] {
            [member, other] | [other, member] if other == parent => member,
            _ => return Err("a primary key of the member and its parent, and no other key"),
        };
        let wanted = hierarchy.with_role(Role::Parent).map(|(_, column)| column.data_type.stored());
        if [member, parent].iter().any(|name| Some(datastore.columns[*name].data_type.stored()) != wanted) {
            return Err("its member and its parent in the type of the hierarchy's");
        }
        let (member, parent) = (member.to_owned(), parent.clone());
        Ok(Self { reference: reference.clone(), table, datastore: Arc::clone(datastore), member, parent })
    }
}

impl Project {
    /// Those that the interface of this hierarchy names, if they suit it.
    pub fn shared_members(&self, hierarchy: &DatastoreRef) -> Option<SharedMembers> {
        let loader = self.interfaces.values().find(|it| it.target.as_ref() == Some(hierarchy))?;
        let reference = loader.load.shared.as_ref().filter(|_| loader.load.strategy == Some(Strategy::Hierarchy))?;
        SharedMembers::new(self, reference, self.datastores.get(hierarchy)?).ok()
    }
}
