//! Keeps undo steps through a change on disk.

use std::collections::BTreeMap;

use crate::project::Project;

/// Makes the change from `old` to `new` in each of the steps, of which the last is the nearest to `old`.
/// A step that has another version of a changed object would bring back what was replaced, so it goes, with all
/// those beyond it.
pub fn carry_over(steps: &mut Vec<Project>, old: &Project, new: &Project) {
    if old.settings != new.settings {
        keep_while(steps, |step| std::mem::replace(&mut step.settings, new.settings.clone()) == old.settings);
    }
    if old.provided != new.provided {
        keep_while(steps, |step| std::mem::replace(&mut step.provided, new.provided.clone()) == old.provided);
    }
    carry_objects(steps, &old.models, &new.models, |step| &mut step.models);
    carry_objects(steps, &old.datastores, &new.datastores, |step| &mut step.datastores);
    carry_objects(steps, &old.interfaces, &new.interfaces, |step| &mut step.interfaces);
    carry_objects(steps, &old.plans, &new.plans, |step| &mut step.plans);
    carry_objects(steps, &old.layouts, &new.layouts, |step| &mut step.layouts);
    // A file with faults is never written, so a step that changes what could be read of it could not be saved.
    if new.faults.keys().any(|object| !old.faults.contains_key(object)) {
        steps.clear();
    }
}

fn carry_objects<K: Ord + Clone, V: PartialEq + Clone>(
    steps: &mut Vec<Project>,
    old: &BTreeMap<K, V>,
    new: &BTreeMap<K, V>,
    objects: fn(&mut Project) -> &mut BTreeMap<K, V>,
) {
    let added = new.keys().filter(|key| !old.contains_key(key));
    for key in old.keys().filter(|key| old.get(key) != new.get(key)).chain(added) {
        keep_while(steps, |step| {
            let replaced = match new.get(key) {
                Some(object) => objects(step).insert(key.clone(), object.clone()),
                None => objects(step).remove(key),
            };
            replaced.as_ref() == old.get(key)
        });
    }
}

fn keep_while(steps: &mut Vec<Project>, mut follows: impl FnMut(&mut Project) -> bool) {
    if let Some(last) = steps.iter_mut().rposition(|step| !follows(step)) {
        steps.drain(..=last);
    }
}
