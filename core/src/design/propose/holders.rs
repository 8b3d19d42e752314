//! Which columns probably hold the value that a lookup matches, and the time at which it looks.

use super::is_common;
use super::side::{KEY_WORDS, Side, SideColumn};
use crate::expr::column_text;
use crate::project::{DatastoreRef, Project, find, object_name, same_name};
use crate::types::{DataType, Kind};

/// What a junk dimension holds for a NULL flag, since NULL can be neither part of a key nor looked up.
const NO_FLAG: &str = "Not given";
/// In the name of a column that says when its row changed.
const CHANGE_WORDS: [&str; 6] = ["changed", "update", "modif", "effective", "valid_from", "as_of"];
/// These times say nothing of when a fact happened, either.
const OTHER_TIMES: [&str; 2] = ["birth", "load"];

/// A source's alias, and one of its columns.
pub type Offer<'a> = (&'a str, &'a SideColumn<'a>);

/// A flag as a junk dimension keeps it, and as a fact must look it up.
pub fn flag_text(alias: &str, column: &str, data_type: Option<&DataType>) -> String {
    let value = column_text(alias, column);
    let text = if data_type.is_some_and(DataType::is_text) { value } else { format!("CAST({value} AS VARCHAR)") };
    format!("coalesce({text}, '{NO_FLAG}')")
}

/// The source's column of which a column of a junk dimension is made.
pub fn flag_behind<'a>(project: &'a Project, dimension: &DatastoreRef, key: &str) -> Option<&'a String> {
    let loader = project.interfaces.values().find(|it| it.target.as_ref() == Some(dimension))?;
    let dataset = loader.datasets.first()?;
    let (_, mapping) = find(&dataset.mappings, key)?;
    dataset.sources.iter().find_map(|(alias, source)| {
        let mut columns = project.datastores.get(&source.parse::<DatastoreRef>().ok()?)?.columns.iter();
        columns.find(|(name, it)| flag_text(alias, name, Some(&it.data_type)) == *mapping).map(|(name, _)| name)
    })
}

/// The offers whose names say that they hold this part of the key of `table`, best first.
/// `role` is what the table is to whoever looks it up, such as `payer`.
pub fn holders<'a>(
    project: &Project,
    table: &Side,
    part: &SideColumn,
    role: Option<&str>,
    offers: &[Offer<'a>],
) -> Vec<Offer<'a>> {
    let having =
        |is_so: &dyn Fn(&SideColumn) -> bool| offers.iter().copied().filter(|it| is_so(it.1)).collect::<Vec<_>>();
    if let Some(flag) = table.source.parse().ok().and_then(|it| flag_behind(project, &it, part.name)) {
        return having(&|field| same_name(field.name, flag));
    }
    let called = |names: &[String], must_fit: bool| -> Vec<Offer<'a>> {
        names.iter().flat_map(|name| having(&|it| it.is_called(name) && (!must_fit || fits(it, part)))).collect()
    };
    // `customer_key` is left out, as it holds what a lookup gives rather than what it takes.
    let standing_for = |noun: &str| {
        let endings = KEY_WORDS.into_iter().filter(|word| *word != "key");
        endings.map(|word| format!("{noun}_{word}")).chain([noun.to_owned()]).collect::<Vec<_>>()
    };
    let of_role: Vec<_> =
        role.iter().flat_map(|role| [vec![format!("{role}_{}", part.words)], standing_for(role)].concat()).collect();
    let own = (!is_common(&part.words)).then(|| part.words.clone());
    let exact: Vec<_> =
        own.into_iter().chain(table.nouns.iter().map(|noun| format!("{noun}_{}", part.words))).collect();
    let is_sole = table.datastore.is_none_or(|it| it.load_key().len() < 2);
    let loose: Vec<_> = table.nouns.iter().filter(|_| is_sole).flat_map(|noun| standing_for(noun)).collect();

    let tiers = [called(&of_role, true), called(&exact, true), called(&loose, true), called(&exact, false)];
    let best = tiers.into_iter().find(|tier| !tier.is_empty()).unwrap_or_default();
    let in_roles = having(&|it| exact.iter().any(|name| name.contains('_') && it.words.ends_with(&format!("_{name}"))));
    let mut found: Vec<Offer> = Vec::new();
    for (alias, field) in best.into_iter().chain(in_roles) {
        if !found.iter().any(|known| known.0 == alias && known.1.name == field.name) {
            found.push((alias, field));
        }
    }
    found
}

pub fn tells_of_change(column: &str) -> bool {
    CHANGE_WORDS.iter().any(|word| object_name(column).contains(word))
}

pub fn is_other_time(field: &SideColumn) -> bool {
    tells_of_change(field.name) || OTHER_TIMES.iter().any(|word| field.words.contains(word))
}

/// When a fact happened, which chooses among a dimension's versions.
pub fn event<'a>(offers: &[Offer<'a>]) -> Option<Offer<'a>> {
    offers.iter().copied().find(|(_, field)| is_time(field) && !is_other_time(field))
}

fn is_time(field: &SideColumn) -> bool {
    field.data_type.is_some_and(|it| it.kind().is_time())
}

pub fn is_time_of_day(value: &SideColumn, part: &SideColumn) -> bool {
    let [value, part] = [value, part].map(|field| field.data_type.map(DataType::kind));
    matches!((value, part), (Some(Kind::Time | Kind::Timestamp | Kind::TimestampWithZone), Some(Kind::Time)))
}

/// A dimension of times has a row for each minute.
pub fn to_the_minute(time: &str) -> String {
    format!("make_time(hour({time}), minute({time}), 0)")
}

pub fn fits(value: &SideColumn, part: &SideColumn) -> bool {
    value.compares_with(part) || (is_time(value) && is_time(part)) || is_time_of_day(value, part)
}
