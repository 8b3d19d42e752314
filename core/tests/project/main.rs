//! Saving changes only the lines whose meaning changed, and what is saved reads back.
#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use starwright_core::format;
use starwright_core::project::{Dataset, Interface, Join, JoinKind, Object, Project};

const PATH: &str = "interfaces/t.yaml";
const TYPED: &str = "\
# The header.
target: dw.t
sources: {o: crm.orders, l: crm.lines}   # two of them

joins:
# Why we join.
- left: o   # the driver
  right: l
  kind: inner
  condition: >-
    l.order_id
    = o.id
filters:
    - o.status <> 'void'  # no voids
    # Tests go too.
    - \"o.status <> 'test'\"
mappings:
    id: 'o.id'
    # Net of tax.
    amount: l.quantity * l.price   # in cents
load: {strategy: merge}
# The end.
";

fn read(text: &str) -> Project {
    let project = format::read([(PATH.to_owned(), text.into())].into());
    assert_eq!(*project.faults, Default::default(), "{text}");
    project
}

fn saved(text: &str, edit: impl FnOnce(&mut Interface)) -> String {
    let (before, mut after) = (read(text), read(text));
    edit(Arc::make_mut(after.interfaces.get_mut("t").unwrap()));
    let text = format::changes(&after, &before).unwrap().pop().map_or(text.to_owned(), |change| change.text.unwrap());
    assert_eq!(read(&text).interfaces, after.interfaces, "{text}");
    text
}

fn assert_diff(edit: fn(&mut Dataset), old: &str, new: &str) {
    assert!(TYPED.contains(old));
    for line_end in ["\n", "\r\n"] {
        let text = saved(&TYPED.replace('\n', line_end), |interface| edit(&mut interface.datasets[0]));
        assert_eq!(text, TYPED.replace(old, new).replace('\n', line_end));
    }
}

#[test]
fn one_change_is_one_line() {
    assert_diff(|d| d.mappings["amount"] = "l.total".into(), "l.quantity * l.price   #", "l.total  #");
    assert_diff(|d| drop(d.mappings.insert("n".into(), "0".into())), "in cents\n", "in cents\n    n: \"0\"\n");
    assert_diff(|d| drop(d.mappings.shift_remove("id")), "    id: 'o.id'\n", "");
    assert_diff(|d| d.sources["l"] = "crm.items".into(), "crm.lines}   #", "crm.items}  #");
    assert_diff(|d| d.joins[0].kind = JoinKind::Left, "kind: inner", "kind: left");
    assert_diff(|d| d.joins[0].left = "x".into(), "- left: o   #", "- left: x  #");
    assert_diff(|d| d.joins[0].condition = "true".into(), ">-\n    l.order_id\n    = o.id", "\"true\"");
    assert_diff(|d| d.filters[1] = "o.id > 0".into(), "\"o.status <> 'test'\"", "o.id > 0");
    assert_diff(|d| drop(d.filters.remove(0)), "- o.status <> 'void'  # no voids", "# no voids");
}

#[test]
fn a_renamed_file_keeps_its_text() {
    let (before, mut after) = (read(TYPED), read(TYPED));
    let interface = after.interfaces.remove("t").unwrap();
    after.interfaces.insert("u".into(), interface);
    let texts: Vec<_> = format::changes(&after, &before).unwrap().into_iter().map(|change| change.text).collect();
    assert_eq!(texts, [None, Some(TYPED.to_owned())]);
}

#[test]
fn an_unchanged_project_has_nothing_to_save() {
    assert_eq!(format::changes(&read(TYPED), &read(TYPED)), Ok(Vec::new()));
}

#[test]
fn a_file_with_faults_is_not_written_over() {
    let before = format::read([(PATH.to_owned(), "distinct: true\nfuture_key: 1\n".into())].into());
    let mut after = before.clone();
    Arc::make_mut(after.interfaces.get_mut("t").unwrap()).distinct = false;
    assert!(format::changes(&after, &before).unwrap_err().contains(PATH));
}

#[test]
fn deep_and_large_files_are_refused() {
    for text in ["[".repeat(100_000), format!("description: {}", "x".repeat(3 << 20)), "- ".repeat(100)] {
        let project = format::read([(PATH.to_owned(), text.into())].into());
        assert!(project.faults.contains_key(&Object::Interface("t".into())) && project.interfaces.is_empty());
    }
}

/// `saved` asserts that each result reads back as the edited interface.
#[test]
fn any_series_of_edits_reads_back_and_keeps_every_comment() {
    let pieces = [
        "a", "b.c", " ", ": ", " #", "'", "\"", "\\", "\n", "- ", "{", "]", ",", "null", "1.0", "é", "\u{85}", "\t",
        "*", "&", "!", "|", "?", "~",
    ];
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let has_block_text = seed % 2 == 0;
        let mut text = if has_block_text { TYPED.to_owned() } else { TYPED.replace(">-\n    ", "") };
        for _ in 0..12 {
            let mut word = || (0..random.usize(1..4)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
            let (a, b, choice) = (word(), word(), random.usize(..9));
            text = saved(&text, |interface| {
                let dataset = interface.datasets.last_mut().unwrap();
                match choice {
                    0 => drop(dataset.mappings.insert(a, b)),
                    1 => drop(dataset.mappings.shift_remove_index(0)),
                    2 => dataset.mappings.reverse(),
                    3 => dataset.filters.insert(0, a),
                    4 => drop(dataset.filters.pop()),
                    5 => dataset.joins.insert(
                        0,
                        Join {
                            left: a,
                            right: b.clone(),
                            kind: JoinKind::Anti,
                            condition: b,
                            description: String::new(),
                        },
                    ),
                    6 => drop(dataset.joins.pop()),
                    7 => drop(dataset.sources.insert(a, b)),
                    _ => interface.datasets.push(Dataset { description: a, ..Dataset::default() }),
                }
            });
        }
        for comment in TYPED.lines().filter_map(|line| line.find('#').map(|start| &line[start..])) {
            assert!(text.contains(comment), "seed {seed} lost {comment}:\n{text}");
        }
        assert!(has_block_text || text.contains("load: {strategy: merge}"), "seed {seed} rewrote too much:\n{text}");
    }
}
