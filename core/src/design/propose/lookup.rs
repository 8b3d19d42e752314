//! How a datastore is probably looked up, and which column of the target wants its key.

use super::holders::{Offer, event, fits, flag_behind, flag_text, holders, is_other_time, is_time_of_day};
use super::side::{KEY_WORDS, Side, SideColumn};
use crate::expr::column_text;
use crate::project::{
    Dataset, Datastore, DatastoreRef, Location, Lookup, Project, QUERY_ALIAS, Range, Role, Rule, find, object_name,
};
use crate::types::{DataType, Kind};

const BAND_WORDS: [[&str; 2]; 6] =
    [["from", "to"], ["min", "max"], ["low", "high"], ["lo", "hi"], ["lower", "upper"], ["start", "end"]];

/// What the user has pointed at.
#[derive(Clone, Copy)]
pub enum Clue<'a> {
    None,
    /// The alias and the column whose value is looked up.
    Value(&'a str, &'a str),
    /// The target's column that the lookup is to fill.
    Fills(&'a str),
}

/// A value that can't be guessed is left empty, which is an error until it is written.
pub fn lookup(project: &Project, dataset: &Dataset, reference: &DatastoreRef, clue: Clue) -> Lookup {
    let (name, mut lookup) = (reference.to_string(), Lookup::new(reference.clone()));
    let table = Side::new(project, &name);
    let Some(datastore) = table.datastore else { return lookup };
    let inputs: Vec<_> = dataset.inputs().collect();
    let sides = inputs.iter().map(|(alias, name)| (alias.as_str(), Side::new(project, name)));
    let sides: Vec<_> = dataset.sql.iter().map(|it| (QUERY_ALIAS, Side::of_query(project, it))).chain(sides).collect();
    let all = sides.iter().flat_map(|(alias, side)| side.fields.iter().map(move |field| (*alias, field)));
    let (given, role) = match clue {
        Clue::Value(alias, column) => (all.clone().find(|(own, field)| *own == alias && field.name == column), None),
        Clue::Fills(column) => (None, Some(stem(&object_name(column)).to_owned())),
        Clue::None => (None, None),
    };
    let mut offers: Vec<Offer> = all.filter(|(alias, _)| !dataset.lookups.contains_key(*alias)).collect();
    offers.sort_by_key(|(alias, _)| given.is_some_and(|(own, _)| own != *alias));

    let is_calendar =
        project.models.get(&reference.model).is_some_and(|it| matches!(it.location, Location::Calendar(_)));
    // A calendar's second column is the day or minute that its key stands for.
    let undeclared = || if is_calendar { table.fields.get(1) } else { table.likely_keys().next() };
    let key = table.named(&datastore.load_key()).unwrap_or_else(|| undeclared().into_iter().collect());
    let sole_role = role.as_deref().filter(|_| key.len() == 1);
    let namesake = |part: &SideColumn| holders(project, &table, part, sole_role, &offers).first().copied();
    let meant = given.and_then(|own| key.iter().position(|it| !holders(project, &table, it, None, &[own]).is_empty()));

    let is_keyed = if given.is_some() { meant.is_some() } else { key.iter().any(|part| namesake(part).is_some()) };
    let band = band_ends(datastore).and_then(|ends| table.named(&ends)?.try_into().ok());
    let band = band.filter(|[from, _]: &[&SideColumn; 2]| !is_keyed && given.is_none_or(|(_, own)| fits(own, from)));

    if let Some([from, to]) = band {
        let subjects = role.iter().chain(&table.nouns).chain([&from.words]).flat_map(|name| name.split('_'));
        let value = given.or_else(|| sharing(&offers, subjects.collect(), from));
        lookup.range = Some(Range { value: text(value, from), from: from.name.to_owned(), to: to.name.to_owned() });
    } else {
        let key = match given.filter(|_| key.is_empty()) {
            Some((_, own)) => {
                let fitting = table.fields.iter().filter(|field| fits(own, field));
                Vec::from_iter(fitting.min_by_key(|field| !field.is_called(&own.words)))
            }
            None => key.clone(),
        };
        let meant = given.map(|(_, own)| meant.or_else(|| key.iter().position(|it| fits(own, it))).unwrap_or(0));
        for (index, part) in key.into_iter().enumerate() {
            let by_type = || {
                let words = role.iter().flat_map(|role| role.split('_')).collect();
                sharing(&offers, words, part).or_else(|| first_time(&offers, part))
            };
            let is_moment = matches!(part.data_type.map(DataType::kind), Some(Kind::Date | Kind::Time));
            let value = given.filter(|_| meant == Some(index)).or_else(|| namesake(part));
            let value = match value.or_else(|| is_moment.then(by_type)?) {
                Some((alias, flag)) if flag_behind(project, reference, part.name).is_some() => {
                    flag_text(alias, flag.name, flag.data_type)
                }
                value => text(value, part),
            };
            lookup.matches.insert(part.name.to_owned(), value);
        }
    }
    if datastore.validity().is_some() {
        lookup.at = event(&offers).map(|(alias, field)| column_text(alias, field.name));
    }
    lookup
}

/// The first that has a word which starts with one of these: `shipped_on` for `ship`.
fn sharing<'a>(offers: &[Offer<'a>], words: Vec<&str>, part: &SideColumn) -> Option<Offer<'a>> {
    words.into_iter().filter(|word| word.len() > 2).find_map(|word| {
        let has = |field: &SideColumn| field.words.split('_').any(|own| own.starts_with(word));
        offers.iter().copied().find(|(_, field)| has(field) && fits(field, part) && stem(&field.words) == field.words)
    })
}

fn first_time<'a>(offers: &[Offer<'a>], part: &SideColumn) -> Option<Offer<'a>> {
    offers.iter().copied().find(|(_, field)| field.data_type.is_some() && fits(field, part) && !is_other_time(field))
}

fn text(value: Option<Offer>, part: &SideColumn) -> String {
    let Some((alias, field)) = value else { return String::new() };
    match column_text(alias, field.name) {
        text if is_time_of_day(field, part) => super::to_the_minute(&text),
        text => fitted(text, field.data_type, part.data_type),
    }
}

/// `customer` for `customer_key`.
fn stem(words: &str) -> &str {
    words.rsplit_once('_').filter(|(_, last)| *last == "sk" || KEY_WORDS.contains(last)).map_or(words, |(stem, _)| stem)
}

/// Two columns that are named as the start and the end of a band.
pub fn band_ends(datastore: &Datastore) -> Option<[&str; 2]> {
    let ordered = datastore.columns.iter().filter(|(_, column)| {
        let is_ordered = column.data_type.is_number()
            || matches!(column.data_type.kind(), Kind::Date | Kind::Time | Kind::Timestamp);
        is_ordered && column.role.is_none_or(|role| !role.is_filled())
    });
    let ordered: Vec<_> = ordered.map(|(name, _)| (name.as_str(), object_name(name))).collect();
    ordered.iter().find_map(|(from, words)| {
        let [low, high] = BAND_WORDS.iter().find(|[low, _]| words.split('_').any(|word| word == *low))?;
        let wanted: Vec<_> = words.split('_').map(|word| if word == *low { *high } else { word }).collect();
        ordered.iter().find(|(_, words)| *words == wanted.join("_")).map(|(to, _)| [*from, *to])
    })
}

/// The column of `target` that `dataset` leaves empty, and that is declared or named to hold a dimension's surrogate
/// key. `value` is the column that is looked up, which tells `order_date_key` from `ship_date_key`.
pub fn key_column<'a>(
    project: &Project,
    dataset: &Dataset,
    target: &'a Datastore,
    dimension: &DatastoreRef,
    value: Option<&str>,
) -> Option<&'a str> {
    let (name, value) = (dimension.to_string(), value.map(object_name).unwrap_or_default());
    let table = Side::new(project, &name);
    let key = object_name(table.datastore?.with_role(Role::SurrogateKey)?.0);
    let is_declared = |column: &String| {
        target.constraints.values().any(|constraint| {
            matches!(&constraint.rule, Rule::Reference { columns, to } if to == dimension && target.declared(columns) == [column])
        })
    };
    let empty = target.columns.iter().filter(|(name, column)| {
        let is_whole = column.data_type.exact().is_some_and(|(_, scale)| scale == 0);
        is_whole && column.role.is_none_or(|role| !role.is_filled()) && find(&dataset.mappings, name).is_none()
    });
    let ranked = empty.filter_map(|(name, _)| {
        let words = object_name(name);
        let subject = words.strip_suffix("_key").or_else(|| words.strip_suffix("_sk"));
        let is_of = |noun: &String| subject.is_some_and(|it| it == noun || it.ends_with(&format!("_{noun}")));
        let is_its = is_declared(name) || words == key || table.nouns.iter().any(is_of);
        let has_role = words.split('_').next().is_some_and(|role| value.starts_with(role));
        let is_values = subject == Some(stem(&value));
        (is_its || is_values).then_some((!is_values, !has_role, name.as_str()))
    });
    ranked.min_by_key(|(other_value, other_role, _)| (*other_value, *other_role)).map(|(.., name)| name)
}

/// A column's text, with the cast that a timestamp needs to meet a date.
pub(crate) fn fitted(text: String, given: Option<&DataType>, wanted: Option<&DataType>) -> String {
    match (given.map(DataType::kind), wanted.map(DataType::kind)) {
        (Some(Kind::Timestamp | Kind::TimestampWithZone), Some(Kind::Date)) => text + "::DATE",
        _ => text,
    }
}
