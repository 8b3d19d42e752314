//! What the strategies `dimension` and `hierarchy` need of their target.

use super::{GENERATION, MEMBER_NOTES, NOTES, ORDER, ResolvedConstraint, SEEN, SPANS, Target, Test};
use crate::project::{Column, Datastore, DatastoreRef, Interface, OnChange, Role, SiblingOrder, Strategy, find};

/// Whether the load fills this column, so that it can't be mapped or checked.
pub(crate) fn is_filled(interface: &Interface, name: &str, column: &Column) -> bool {
    match (column.role, interface.load.strategy.unwrap_or_default()) {
        (Some(Role::Deleted), _) => true,
        (Some(role), _) if role.is_audit() => true,
        (Some(Role::SurrogateKey), strategy) => {
            strategy.has_members() && interface.datasets.iter().all(|d| find(&d.mappings, name).is_none())
        }
        (Some(Role::Period), strategy) => strategy == Strategy::Snapshot,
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

/// Adds the load's own columns and constraints to a target with members.
pub(super) fn equip(target: &mut Target, interface: &Interface, constraints: &mut Vec<ResolvedConstraint>) {
    let (datastore, load) = (std::sync::Arc::clone(&target.datastore), target.load.clone());
    if load.is_timed || load.deletes || datastore.validity().is_some() {
        target.keep_beside(SEEN, "TIMESTAMP[]");
    }
    if load.is_timed {
        target.keep_beside(NOTES, MEMBER_NOTES[0].1);
        target.keep_beside(SPANS, MEMBER_NOTES[2].1);
    }
    if !target.kept_beside.is_empty() || datastore.columns.values().any(|it| it.on_change == OnChange::Keep) {
        target.keep_beside(GENERATION, MEMBER_NOTES[1].1);
    }
    if load.order == SiblingOrder::Input {
        target.keep_beside(ORDER, "BIGINT");
    }
    let own = |name: &str, role: Role, test: Test| {
        let (column, _) =
            datastore.with_role(role).filter(|(column, declared)| !is_filled(interface, column, declared))?;
        Some(ResolvedConstraint::new(name, vec![column.clone()], test))
    };
    let keys =
        [Test::Required, Test::NoDefaultKey, Test::Unique].map(|test| own("surrogate key", Role::SurrogateKey, test));
    let tree = [
        own("operator", Role::Operator, Test::Operator),
        own("orphan", Role::Parent, Test::Rooted),
        own("cycle", Role::Parent, Test::Acyclic),
    ];
    let tree = tree.into_iter().filter(|_| load.strategy == Strategy::Hierarchy);
    constraints.extend(keys.into_iter().chain(tree).flatten());
    constraints.sort_by_key(ResolvedConstraint::depends_on_other_rows);
}
