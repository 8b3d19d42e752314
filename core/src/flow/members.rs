//! What the strategies `dimension` and `hierarchy` need of their target, and the columns that a load keeps for itself.

use super::analyse::Analyser;
use super::{Body, Level, Requirement, Target, Test};
use crate::diagnostic::Place;
use crate::project::{
    Column, Datastore, DatastoreRef, Interface, OnChange, Role, SetOperator, SiblingOrder, Strategy, find,
};
use crate::sql::DataType;

/// When the row changed. It is in the work table only.
pub const CHANGED_ON: &str = "_changed_on";
/// The times at which the source showed this version, which is how a late change finds its place.
pub const SEEN: &str = "_seen";
/// A member's place among its siblings, in the order of the input.
pub const ORDER: &str = "_order";
/// For a fact that a lookup keyed to -99: what it takes to look it up again.
pub const PENDING: &str = "_pending";

pub fn is_bookkeeping(column: &str) -> bool {
    [CHANGED_ON, SEEN, ORDER, PENDING].iter().any(|own| own.eq_ignore_ascii_case(column))
}

impl Target {
    pub fn strategy(&self) -> Strategy {
        self.load.strategy.unwrap_or_default()
    }

    /// The target's table: the declared columns, and the load's own.
    pub fn stored(&self) -> Datastore {
        let mut stored = Datastore::clone(&self.datastore);
        stored.columns.shift_remove(CHANGED_ON);
        stored
    }

    pub(super) fn add_column(&mut self, name: &str, data_type: &str) {
        std::sync::Arc::make_mut(&mut self.datastore)
            .columns
            .insert(name.to_owned(), Column::new(DataType::reported(data_type)));
    }
}

/// Whether the load fills this column, so that it can't be mapped or checked.
pub(crate) fn is_filled(interface: &Interface, name: &str, column: &Column) -> bool {
    match (column.role, interface.load.strategy.unwrap_or_default()) {
        (Some(Role::Deleted), _) => true,
        (Some(Role::SurrogateKey), strategy) => {
            strategy.has_members() && interface.datasets.iter().all(|d| find(&d.mappings, name).is_none())
        }
        (Some(role), Strategy::Dimension) => role.is_filled() && !role.is_of_hierarchy(),
        (Some(role), Strategy::Hierarchy) => role.is_filled(),
        _ => false,
    }
}

/// Why the target doesn't suit a strategy with members.
pub(super) fn unsuited(reference: &DatastoreRef, datastore: &Datastore, interface: &Interface) -> Option<String> {
    let is_hierarchy = interface.load.strategy == Some(Strategy::Hierarchy);
    let (key, has) = (datastore.load_key(), |role: Role| datastore.with_role(role));
    let is_key_filled = datastore
        .columns
        .iter()
        .any(|(name, column)| key.contains(&name.as_str()) && is_filled(interface, name, column));
    let is_surrogate_mapped = has(Role::SurrogateKey).is_some_and(|(name, column)| !is_filled(interface, name, column));
    let has_history = datastore.columns.values().any(|column| column.on_change == OnChange::AddRow);
    let parent = has(Role::Parent).map(|(_, column)| column.data_type.stored());
    let validity = [Role::ValidFrom, Role::ValidTo].map(|role| has(role).map(|(_, column)| &column.data_type));
    let ancestors_suit = datastore
        .columns
        .values()
        .filter(|column| column.role == Some(Role::Ancestor))
        .all(|column| column.data_type.is_text() || Some(column.data_type.stored()) == parent);
    let tells_versions_apart =
        |name: &str| matches!(datastore.columns[name].role, Some(Role::SurrogateKey | Role::ValidFrom | Role::ValidTo));
    let refuses_versions = datastore.active_constraints().any(|(_, constraint)| {
        constraint.in_database
            && constraint.rule.is_key()
            && !datastore.declared(constraint.rule.columns()).into_iter().any(tells_versions_apart)
    });
    let needs = [
        (key.is_empty() || is_key_filled, "columns with the role natural_key"),
        (!is_hierarchy && !datastore.is_dimension(), "a column with the role surrogate_key"),
        (is_hierarchy && key.len() > 1, "a natural key of one column"),
        (is_hierarchy && parent.is_none(), "a column with the role parent"),
        (
            is_hierarchy && parent != key.first().map(|key| datastore.columns[*key].data_type.stored()),
            "a parent of the same type as its natural key",
        ),
        (
            is_hierarchy && (has_history || validity != [None, None]),
            "to be without versions: no add_row, valid_from or valid_to",
        ),
        (is_hierarchy && !ancestors_suit, "each ancestor column to be a VARCHAR, or of its natural key's type"),
        (
            refuses_versions && datastore.validity().is_some(),
            "valid_from in each key that is `in_database`, or the index would refuse a member's second version",
        ),
        (has_history && datastore.validity().is_none(), "columns with the roles valid_from and valid_to, for add_row"),
        (validity[0] != validity[1], "both valid_from and valid_to, of one type"),
        (
            is_surrogate_mapped && datastore.validity().is_some(),
            "its surrogate key left unmapped, since each version gets its own",
        ),
    ];
    let word = interface.load.strategy.unwrap_or_default().word();
    needs
        .into_iter()
        .find(|(is_unmet, _)| *is_unmet)
        .map(|(_, need)| format!("as a {word}, `{reference}` needs {need}"))
}

impl Analyser<'_> {
    /// Adds the load's own columns and requirements to a target with members.
    pub(super) fn equip(&mut self, target: &mut Target, interface: &Interface) {
        let (datastore, load) = (std::sync::Arc::clone(&target.datastore), &interface.load);
        if load.changed_on.is_some() {
            target.add_column(CHANGED_ON, "TIMESTAMP");
        }
        if load.changed_on.is_some() || datastore.validity().is_some() {
            target.add_column(SEEN, "TIMESTAMP[]");
        }
        if load.order == SiblingOrder::Input {
            target.add_column(ORDER, "BIGINT");
        }
        let own = |name: &str, role: Role, test: Test| {
            let (column, _) =
                datastore.with_role(role).filter(|(column, declared)| !is_filled(interface, column, declared))?;
            Some(Requirement { name: name.to_owned(), columns: vec![column.clone()], test })
        };
        let keys = [Test::Required, Test::NoDefaultKey, Test::Unique]
            .map(|test| own("surrogate key", Role::SurrogateKey, test));
        let tree = [
            own("operator", Role::Operator, Test::Operator),
            own("orphan", Role::Parent, Test::Rooted),
            own("cycle", Role::Parent, Test::Acyclic),
        ];
        let tree = tree.into_iter().filter(|_| load.strategy == Some(Strategy::Hierarchy));
        self.flow.requirements.extend(keys.into_iter().chain(tree).flatten());
        self.flow.requirements.sort_by_key(Requirement::depends_on_other_rows);
    }

    /// A fact can be looked up again without its source only if each of its rows is one row of a dataset.
    pub(super) fn allow_repair(&mut self, body: &mut Body) {
        let Some(target) =
            self.flow.target.as_mut().filter(|target| matches!(target.strategy(), Strategy::Append | Strategy::Merge))
        else {
            return;
        };
        let keeps_rows =
            !body.distinct && body.branches.iter().skip(1).all(|branch| branch.operator == SetOperator::UnionAll);
        for branch in &mut body.branches {
            let has_dimension =
                branch.lookups.iter().any(|lookup| self.flow.reads[lookup.read].datastore.is_dimension());
            let is_by_row = !branch.is_grouped && branch.looked_up().all(|mapping| mapping.value.level() == Level::Row);
            branch.is_repairable = keeps_rows && has_dimension && is_by_row && branch.looked_up().next().is_some();
        }
        if body.branches.iter().any(|branch| branch.is_repairable) {
            target.add_column(PENDING, "VARCHAR");
            body.columns.push(PENDING.to_owned());
        }
    }

    pub(super) fn check_member_settings(&mut self, place: &Place, interface: &Interface) {
        let (load, strategy) = (&interface.load, interface.load.strategy.unwrap_or_default());
        if load.changed_on.is_some() && !strategy.has_members() {
            self.report(place.at("changed_on").error("`changed_on` is for a dimension or hierarchy"));
        }
        if load.order != SiblingOrder::default() && strategy != Strategy::Hierarchy {
            self.report(place.at("order").error("`order` is for a hierarchy"));
        }
    }
}
