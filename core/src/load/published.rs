//! Which changes of a design can be tried on a table that the published design goes on loading.

use super::scope::design;
use super::state::LoadState;
use crate::flow::Flow;
use crate::project::{Column, Strategy, find, fold, same_name};

/// What `own` changes of their one target, such that `published` couldn't load it afterwards without consent or loss.
/// New columns, other mappings and other constraints are no such change, and nor is a filter on rows that can be read again.
pub fn conflict(published: &Flow, own: &Flow) -> Option<String> {
    let (theirs, ours) = published.target.as_ref().zip(own.target.as_ref())?;
    let [then, now] = [(published, theirs), (own, ours)].map(|(flow, it)| design::of(flow, it, &LoadState::default()));
    let of_column = theirs.declared().find_map(|(name, column)| {
        let namesake = find(&ours.datastore.columns, name);
        let is_it = |(own_name, own): &(&String, &Column)| same_name(own.first_name(own_name), column.first_name(name));
        let is_renamed = match ours.declared().find(is_it) {
            Some((own_name, _)) => !same_name(own_name, name),
            None => namesake.is_none() && ours.datastore.column_names().any(|old| same_name(old, name)),
        };
        if is_renamed {
            return Some(format!("the name of {name}"));
        }
        let (own_name, own) = namesake?;
        let key = fold(own_name);
        let has_other_dimension = then.dimensions.get(&key).is_some_and(|it| Some(it) != now.dimensions.get(&key));
        [
            (own.data_type.stored() != column.data_type.stored(), "type"),
            (then.history.contains(&key) != now.history.contains(&key), "history"),
            (has_other_dimension && then.strategy != Strategy::Replace, "dimension"),
        ]
        .into_iter()
        .find_map(|(differs, what)| differs.then(|| format!("the {what} of {name}")))
    });
    let keeps_rows = then.strategy != Strategy::Replace;
    // A file that has loaded isn't read again, so the rows that this leaves out would never come.
    let is_narrower = !own.restrictions().is_subset(&published.restrictions())
        || own.body.branches.len() < published.body.branches.len()
        || (own.body.distinct && !published.body.distinct);
    let of_table = [
        (
            own.records_files() && published.records_files() && is_narrower,
            "which rows it takes from files that are read once",
        ),
        (then.strategy != now.strategy, "its strategy"),
        (keeps_rows && then.key != now.key, "its key"),
        (theirs.load.grain != ours.load.grain, "its grain"),
        (keeps_rows && then.time_zone != now.time_zone, "its time zone"),
    ];
    of_column.or_else(|| of_table.into_iter().find_map(|(differs, what)| differs.then(|| what.to_owned())))
}
