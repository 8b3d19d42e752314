//! Joins and lookups that a datastore just added to a dataset probably wants.

pub(crate) mod holders;
mod lookup;
pub(crate) mod side;

pub(crate) use holders::to_the_minute;
pub(crate) use lookup::fitted;
pub use lookup::{Clue, band_ends, key_column, lookup};
use side::{KEY_WORDS, Side, SideColumn};

use crate::expr::column_text;
use crate::project::{Dataset, Join, JoinKind, Project, Rule, find, same_name};

/// Unrelated tables have columns of these names, so that sharing one says nothing even where it is a key.
const COMMON: &str = "name title description type status value date time timestamp last_update created_at updated_at";

/// Strongest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    Reference,
    DeclaredKey,
    LikelyKey,
    /// `original_language_id` for `language_id`.
    KeyInARole,
    /// Both point to some third thing, so the join may multiply rows.
    SharedName,
}

/// Each column of one side, with the one of the other side that it should equal.
type Pairs<'a> = Vec<(&'a str, &'a str)>;

/// Inner joins that have `alias` on the right, best first. They are alternatives: after one is accepted, ask again.
pub fn joins(project: &Project, dataset: &Dataset, alias: &str) -> Vec<Join> {
    let Some((alias, source)) = find(&dataset.sources, alias) else { return Vec::new() };
    let (new, joined) = (Side::new(project, source), joined_to(dataset, alias));
    let is_hidden = |other: &str| {
        let hiding = dataset.joins.iter().filter(|join| matches!(join.kind, JoinKind::Semi | JoinKind::Anti));
        hiding.into_iter().any(|join| same_name(&join.right, other))
    };
    let mut found = Vec::new();
    for (other, source) in &dataset.sources {
        if joined.iter().any(|known| same_name(known, other)) || is_hidden(other) {
            continue;
        }
        let old = Side::new(project, source);
        let flip =
            |(evidence, pairs): (_, Pairs<'_>)| (evidence, condition(alias, other, pairs.iter().map(|p| (p.1, p.0))));
        let keep = |(evidence, pairs): (_, Pairs<'_>)| (evidence, condition(alias, other, pairs.into_iter()));
        let towards_new = links(&old, &new).into_iter().map(flip);
        let all = towards_new.chain(links(&new, &old).into_iter().chain(shared(&new, &old)).map(keep));
        found.extend(all.map(|(evidence, condition)| (evidence, other, condition)));
    }
    found.sort_by_key(|(evidence, ..)| *evidence);
    let has_better = found.first().is_some_and(|(best, ..)| *best < Evidence::SharedName);
    let mut joins: Vec<Join> = Vec::new();
    for (evidence, other, condition) in found {
        let is_needless = has_better && evidence == Evidence::SharedName;
        if !is_needless && joins.iter().all(|join| join.condition != condition) {
            let (left, right) = (other.clone(), alias.clone());
            joins.push(Join { left, right, kind: JoinKind::Inner, condition, description: String::new() });
        }
    }
    joins
}

fn condition<'a>(new: &str, old: &str, pairs: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let equations = pairs.map(|(own, theirs)| format!("{} = {}", column_text(new, own), column_text(old, theirs)));
    equations.collect::<Vec<_>>().join(" AND ")
}

/// The alias, and those that joins already connect it with.
fn joined_to<'a>(dataset: &'a Dataset, alias: &'a str) -> Vec<&'a str> {
    let mut reached = vec![alias];
    loop {
        let has = |name: &str| reached.iter().any(|known| same_name(known, name));
        let Some(join) = dataset.joins.iter().find(|join| has(&join.left) != has(&join.right)) else { return reached };
        reached.extend([&*join.left, &*join.right]);
    }
}

/// The ways in which rows of `child` may point to a row of `parent`.
fn links<'a>(child: &Side<'a>, parent: &Side<'a>) -> Vec<(Evidence, Pairs<'a>)> {
    let rules = |side: &Side<'a>| side.datastore.into_iter().flat_map(|d| d.constraints.values()).map(|c| &c.rule);
    let paired = |own: &[&SideColumn<'a>], key: &[&SideColumn<'a>]| {
        let pair = |(a, b): (&&SideColumn<'a>, &&SideColumn<'a>)| a.compares_with(b).then_some((a.name, b.name));
        let pairs: Pairs = own.iter().zip(key).map(pair).collect::<Option<_>>()?;
        let is_itself = child.source == parent.source && pairs.iter().all(|(a, b)| a == b);
        (own.len() == key.len() && !is_itself).then_some(pairs)
    };
    let (mut found, mut spoken_for) = (Vec::new(), Vec::new());
    for rule in rules(child) {
        let Rule::Reference { columns, to } = rule else { continue };
        if to.to_string() == parent.source {
            let sides = child.named(columns).zip(parent.datastore.and_then(|d| parent.named(&d.referenced_key())));
            found.extend(sides.and_then(|(own, key)| paired(&own, &key)).map(|pairs| (Evidence::Reference, pairs)));
            spoken_for.extend(columns);
        }
    }
    let unique = rules(parent).filter(|rule| matches!(rule, Rule::PrimaryKey(_) | Rule::AlternateKey(_)));
    let declared = unique.filter_map(|rule| parent.named(rule.columns()));
    let declared = declared.chain(parent.datastore.and_then(|datastore| parent.named(&datastore.load_key())));
    let mut keys: Vec<_> = declared.map(|key| (Evidence::DeclaredKey, key)).collect();
    // One part of a composite key tells no row apart, however it is named.
    let is_declared = |field: &SideColumn| keys.iter().flat_map(|(_, key)| key).any(|part| part.name == field.name);
    let likely: Vec<_> = parent.likely_keys().filter(|field| !is_declared(field)).collect();
    keys.extend(likely.into_iter().map(|field| (Evidence::LikelyKey, vec![field])));

    let free = || child.fields.iter().filter(|field| !spoken_for.iter().any(|name| same_name(name, field.name)));
    for (evidence, key) in keys {
        let says_little = key.iter().all(|part| is_common(&part.words));
        let names = |part: &SideColumn| {
            let is_telling = !says_little && !KEY_WORDS.contains(&&*part.words);
            let prefixed = parent.nouns.iter().map(|noun| format!("{noun}_{}", part.words));
            prefixed.chain(is_telling.then(|| part.words.clone())).collect::<Vec<_>>()
        };
        let holder =
            |part: &&SideColumn| names(part).iter().find_map(|name| free().find(|field| field.is_called(name)));
        let own: Option<Vec<_>> = key.iter().map(holder).collect();
        found.extend(own.and_then(|own| paired(&own, &key)).map(|pairs| (evidence, pairs)));
        if let [part] = key[..] {
            let endings: Vec<_> =
                names(part).iter().filter(|name| name.contains('_')).map(|name| format!("_{name}")).collect();
            let roles = free().filter(|field| endings.iter().any(|ending| field.words.ends_with(ending)));
            found.extend(roles.filter_map(|own| paired(&[own], &key)).map(|pairs| (Evidence::KeyInARole, pairs)));
        }
    }
    found
}

pub(crate) fn is_common(words: &str) -> bool {
    KEY_WORDS.into_iter().chain(COMMON.split(' ')).any(|common| common == words)
}

/// Each identifier that both sides have.
fn shared<'a>(a: &Side<'a>, b: &Side<'a>) -> Vec<(Evidence, Pairs<'a>)> {
    let identifiers = a.fields.iter().filter(|field| ["_id", "_key"].iter().any(|end| field.words.ends_with(end)));
    let twin = |own: &SideColumn<'a>| {
        let twin = b.fields.iter().find(|other| other.is_called(&own.words) && other.compares_with(own))?;
        (a.source != b.source).then(|| (Evidence::SharedName, vec![(own.name, twin.name)]))
    };
    identifiers.filter_map(twin).collect()
}
