//! The promises of a load for dimensions and the facts that look them up, against a plain model of the rules: again
//! changes nothing, batches don't matter, no row vanishes, and keys last.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use starwright::run;
use starwright_core::api::{AskRun, Counts};

use crate::support::{Sandbox, both_ways};

/// Times are days of January 2024, between the first version's start and the open one's end.
const MIN_VALID_FROM: u32 = 0;
const MAX_VALID_TO: u32 = 99;
const MEMBERS: [char; 8] = ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h'];

/// What the source showed of a member. `tier` has history and may be NULL, and `name` is both overwritten and kept.
#[derive(Clone, Copy, Debug)]
struct Seen {
    tier: Option<u8>,
    name: u8,
}

#[derive(Clone, Debug, PartialEq)]
struct Version {
    member: char,
    since: u32,
    until: u32,
    /// The tier, the latest name and the first name.
    values: String,
}

/// By member and day, all that was ever read. `None` is a day on which the member was missing.
#[derive(Debug, Default)]
struct Model(BTreeMap<char, BTreeMap<u32, Option<Seen>>>);

impl Model {
    fn versions(&self) -> Vec<Version> {
        let mut versions = Vec::new();
        for (&member, days) in &self.0 {
            let names: Vec<u8> = days.values().flatten().map(|seen| seen.name).collect();
            let mut starts: Vec<_> = days.iter().map(|(day, seen)| (*day, seen.map(|seen| seen.tier))).collect();
            starts.dedup_by_key(|(_, tier)| *tier);
            starts[0].0 = MIN_VALID_FROM;
            let ends = starts.iter().skip(1).map(|(day, _)| *day).chain([MAX_VALID_TO]);
            for (&(since, tier), until) in starts.iter().zip(ends) {
                let values = |tier| format!("{}|{}|{}", text(tier), names[names.len() - 1], names[0]);
                versions.extend(tier.map(|tier| Version { member, since, until, values: values(tier) }));
            }
        }
        versions
    }
}

fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn date(day: u32) -> String {
    format!("2024-01-{day:02}")
}

fn seen(random: &mut Rng) -> Seen {
    Seen { tier: Some(random.u8(..3)).filter(|tier| *tier > 0), name: random.u8(..3) }
}

struct Star {
    sandbox: Sandbox,
    model: Model,
    /// By id: the member that a fact names, and its day.
    facts: Vec<(Option<char>, u32)>,
    /// Each key ever given, with its member and tier.
    meanings: BTreeMap<i64, String>,
}

impl Star {
    fn new(random: &mut Rng, validity: &str, load: &str, fact_strategy: &str, shortcuts: bool) -> Self {
        let sandbox = Sandbox::taking_shortcuts(shortcuts);
        sandbox.write("models/src/c.yaml", "columns: {id: VARCHAR, tier: INTEGER, name: INTEGER, changed: DATE}\n");
        sandbox.write("models/src/s.yaml", "columns: {id: INTEGER, member: VARCHAR, sold: DATE}\n");
        sandbox.write(
            "models/dw/c.yaml",
            format!(
                "columns:
  sk: {{type: BIGINT, role: surrogate_key}}
  id: {{type: VARCHAR, role: natural_key}}
  tier: {{type: INTEGER, on_change: add_row}}
  name: INTEGER
  first_name: {{type: INTEGER, on_change: keep}}
  since: {{type: {validity}, role: valid_from}}
  until: {{type: {validity}, role: valid_to}}
  is_current: {{type: BOOLEAN, role: current}}
"
            ),
        );
        sandbox.write("models/dw/s.yaml", "columns: {id: {type: INTEGER, role: natural_key}, sk: BIGINT}\n");
        let mappings = "mappings: {id: c.id, tier: c.tier, name: c.name, first_name: c.name}";
        sandbox.write(
            "interfaces/c.yaml",
            format!("target: dw.c\nsources: {{c: src.c}}\n{mappings}\nload: {{strategy: dimension, {load}}}\n"),
        );
        let lookups = "lookups: {c: {datastore: dw.c, match: {id: s.member}, at: s.sold}}";
        sandbox.write(
            "interfaces/s.yaml",
            format!(
                "target: dw.s\nsources: {{s: src.s}}\n{lookups}\nmappings: {{id: s.id, sk: c.sk}}\nload: {{strategy: {fact_strategy}}}\n"
            ),
        );
        let facts: Vec<_> = (0..60).map(|_| (MEMBERS.get(random.usize(..9)).copied(), random.u32(1..14))).collect();
        let lines =
            facts.iter().enumerate().map(|(id, (member, day))| format!("{id},{},{}\n", text(*member), date(*day)));
        sandbox.write("data/s.csv", format!("id,member,sold\n{}", lines.collect::<String>()));
        Self { sandbox, model: Model::default(), facts, meanings: BTreeMap::new() }
    }

    fn run(&self, day: u32) -> Vec<Counts> {
        let engine = self.sandbox.engine();
        let run =
            run::execute(&engine, run::prepare(&engine, &AskRun::default(), Some(&date(day))).unwrap(), &mut |_| ())
                .unwrap();
        assert!(run.steps.iter().all(|step| step.error.is_none()), "{run:?}");
        run.steps.into_iter().map(|step| step.counts).collect()
    }

    /// The versions by their keys, and the key of each fact.
    fn stored(&self) -> (Vec<(i64, Version)>, Vec<i64>) {
        let day = |column: &str| {
            format!(
                "CASE year({column}) WHEN 1900 THEN {MIN_VALID_FROM} WHEN 9999 THEN {MAX_VALID_TO} ELSE day({column}) END"
            )
        };
        let rows = self.sandbox.query(&format!(
            "SELECT sk, id, {}, {}, is_current, concat(tier, '|', name, '|', first_name) FROM dw.c WHERE sk > 0 ORDER BY id, since",
            day("since"),
            day("until")
        ));
        let version = |row: &String| {
            let cells: Vec<&str> = row.splitn(6, '|').collect();
            let (member, since, until) =
                (cells[1].parse().unwrap(), cells[2].parse().unwrap(), cells[3].parse().unwrap());
            assert_eq!(cells[4] == "true", until == MAX_VALID_TO, "{row}");
            (cells[0].parse().unwrap(), Version { member, since, until, values: cells[5].to_owned() })
        };
        let keys = self.sandbox.query("SELECT sk FROM dw.s ORDER BY id");
        (rows.iter().map(version).collect(), keys.iter().map(|key| key.parse().unwrap()).collect())
    }

    /// Loads these rows twice on that day. The model has them already.
    fn load(&mut self, rows: &[(char, u32, Seen)], day: u32, seed: u64) {
        let line = |(member, day, seen): &(char, u32, Seen)| {
            format!("{member},{},{},{}\n", text(seen.tier), seen.name, date(*day))
        };
        self.sandbox
            .write("data/c.csv", format!("id,tier,name,changed\n{}", rows.iter().map(line).collect::<String>()));
        let story = format!("seed {seed}, day {day}: {rows:?} gave {:?}", self.model);
        let counts = self.run(day);
        let (versions, keys) = self.stored();

        let plain: Vec<Version> = versions.iter().map(|(_, version)| version.clone()).collect();
        assert!(plain.iter().all(|version| version.since < version.until), "zero length: {story}");
        assert!(plain.windows(2).all(|v| v[0].member != v[1].member || v[0].until <= v[1].since), "overlap: {story}");
        assert_eq!(plain, self.model.versions(), "{story}");

        let key_of = |(member, day): &(Option<char>, u32)| {
            let holds = |v: &Version| Some(v.member) == *member && (v.since..v.until).contains(day);
            versions.iter().find(|(_, version)| holds(version)).map_or(member.map_or(0, |_| -99), |(key, _)| *key)
        };
        assert_eq!(keys, self.facts.iter().map(key_of).collect::<Vec<_>>(), "{story}");

        let (known, largest) = (self.meanings.len(), self.meanings.keys().max().copied().unwrap_or(0));
        for (key, version) in &versions {
            let meaning = format!("{} {:?}", version.member, version.values.split('|').next());
            assert!(self.meanings.contains_key(key) || *key > largest, "{key} is reused: {story}");
            assert_eq!(*self.meanings.entry(*key).or_insert(meaning.clone()), meaning, "{story}");
        }
        let present: BTreeSet<&i64> = versions.iter().map(|(key, _)| key).collect();
        assert!(present.len() == versions.len() && present.into_iter().eq(self.meanings.keys()), "{story}");

        for (counts, read) in counts.iter().zip([rows.len(), self.facts.len()]) {
            let counted = counts.inserted + counts.updated + counts.unchanged + counts.superseded;
            assert_eq!((counts.read, counted), (read as u64, read as u64), "{counts:?}: {story}");
        }
        assert!(counts[0].inserted as usize <= self.meanings.len() - known, "{story}");

        for again in self.run(day) {
            assert_eq!((again.inserted, again.updated, again.deleted), (0, 0, 0), "the second run wrote: {story}");
        }
        assert_eq!(self.stored(), (versions, keys), "the second run changed a table: {story}");
    }
}

fn dated_changes(shortcuts: bool) {
    for (seed, (validity, facts)) in (0..).zip([("TIMESTAMP", "merge"), ("DATE", "append")]) {
        let mut random = Rng::with_seed(seed);
        let mut star = Star::new(&mut random, validity, "changed_on: c.changed", facts, shortcuts);
        let days = MEMBERS.into_iter().flat_map(|member| (1..13).map(move |day| (member, day)));
        let mut changes: Vec<_> = days.map(|(member, day)| (member, day, seen(&mut random))).collect();
        random.shuffle(&mut changes);
        let mut done = 0;
        for size in [6, 14, 20, 30] {
            // Some rows come again, in this batch or from an earlier one.
            let mut batch = changes[done..done + size].to_vec();
            done += size;
            batch.extend((0..4).map(|_| changes[random.usize(..done)]));
            for (member, day, seen) in &batch {
                star.model.0.entry(*member).or_default().insert(*day, Some(*seen));
            }
            star.load(&batch, 20, seed);
        }
    }
}

fn whole_extracts(shortcuts: bool) {
    for (seed, (dating, facts)) in (0..).zip([("", "append"), (", changed_on: c.changed", "merge")]) {
        let mut random = Rng::with_seed(seed);
        let mut star = Star::new(&mut random, "TIMESTAMP", &format!("missing: close{dating}"), facts, shortcuts);
        for day in [2, 4, 6, 8, 10] {
            let mut rows: Vec<_> = MEMBERS.into_iter().map(|member| (member, day, seen(&mut random))).collect();
            random.shuffle(&mut rows);
            rows.truncate(5);
            for days in star.model.0.values_mut() {
                days.insert(day, None);
            }
            for (member, _, seen) in &rows {
                star.model.0.entry(*member).or_default().insert(day, Some(*seen));
            }
            star.load(&rows, day, seed);
        }
    }
}

/// Each even day has every member, and the odd days' changes come late.
fn daily_deliveries(shortcuts: bool) {
    for (seed, validity) in (0..).zip(["TIMESTAMP", "DATE"]) {
        let mut random = Rng::with_seed(seed);
        let mut star = Star::new(&mut random, validity, "changed_on: c.changed", "merge", shortcuts);
        let mut load = |rows: Vec<(char, u32, Seen)>| {
            for (member, day, seen) in &rows {
                star.model.0.entry(*member).or_default().insert(*day, Some(*seen));
            }
            star.load(&rows, 28, seed);
            star.sandbox.query("SELECT max(len(_seen)) FROM _starwright.\"bookkeeping dw.c\"")
        };
        let usual = Seen { tier: Some(1), name: 0 };
        for days in [&[2, 4, 6][..], &[8], &[10, 12], &[14]] {
            let listed = load(days.iter().flat_map(|day| MEMBERS.map(|member| (member, *day, usual))).collect());
            assert_eq!(listed, ["2"], "a version lists only its first and its last day");
        }
        let mut late: Vec<_> =
            MEMBERS.into_iter().flat_map(|member| [3, 5, 7, 9, 11].map(|day| (member, day))).collect();
        random.shuffle(&mut late);
        for batch in late.chunks(6).take(3) {
            load(batch.iter().map(|&(member, day)| (member, day, seen(&mut random))).collect());
        }
    }
}

both_ways! {
    late_changes_among_deliveries_that_are_stored_once: daily_deliveries,
    dated_changes_in_any_order_and_any_batches: dated_changes,
    whole_extracts_whose_members_leave_and_return: whole_extracts,
}
