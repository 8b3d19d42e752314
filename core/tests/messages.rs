//! No message that the designer can show names a flag or a YAML key.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use starwright_core::fix::{Control, Fix, Part, reworded, reworded_text};
use starwright_core::flow::{Flow, Values};
use starwright_core::{check, format};

/// Their texts are no messages, are for the terminal or for whoever starts a server, or stand beside a file's own text.
const NEVER_IN_A_FORM: [&str; 16] = [
    "core/src/design/propose/mod.rs",
    "core/src/fix",
    "core/src/format",
    "core/src/check/mod.rs",
    "core/src/project/constraint.rs",
    "core/src/project/model.rs",
    "core/src/project/names.rs",
    "core/src/project/schema.rs",
    "core/src/project/warehouse.rs",
    "server/src/cli",
    "server/src/example.rs",
    "server/src/http/gate.rs",
    "server/src/http/guard.rs",
    "server/src/http/openapi.rs",
    "server/src/store/editors.rs",
    "server/src/store/init.rs",
];

fn rust_files(folder: &str) -> Vec<PathBuf> {
    let (mut pending, mut files) = (vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder)], Vec::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if !path.ends_with("tests.rs") {
            files.push(path);
        }
    }
    files
}

fn code(path: &Path) -> String {
    fs::read_to_string(path).unwrap().split("#[cfg(test)]").next().unwrap().to_owned()
}

/// Without those of attributes, which comments are.
fn strings(tokens: TokenStream, found: &mut Vec<String>) {
    let mut is_attribute = false;
    for token in tokens {
        match &token {
            TokenTree::Group(group) if !is_attribute => strings(group.stream(), found),
            TokenTree::Literal(literal) if literal.to_string().starts_with('"') => {
                let lines: Vec<String> =
                    literal.to_string().split("\\\n").map(|it| it.trim_start().to_owned()).collect();
                found.push(lines.concat().trim_matches('"').to_owned());
            }
            _ => {}
        }
        is_attribute =
            matches!(&token, TokenTree::Punct(it) if it.as_char() == '#' || (is_attribute && it.as_char() == '!'));
    }
}

/// The fields of the project's objects, and the values that are spelt as no word is.
fn keys() -> BTreeSet<String> {
    let mut keys = BTreeSet::from(["match".to_owned(), "combine".to_owned()]);
    for text in rust_files("core/src/project").iter().map(|path| code(path)) {
        let fields = text.lines().filter_map(|line| line.trim().strip_prefix("pub ")?.split_once(':')).map(|it| it.0);
        let values = text.lines().filter_map(|line| line.split_once(" = \"")?.1.strip_suffix("\","));
        let words = fields.chain(values.filter(|it| it.contains('_')));
        keys.extend(words.filter(|it| it.chars().all(|c| c.is_ascii_lowercase() || c == '_')).map(str::to_owned));
    }
    keys
}

fn key_in(text: &str, keys: &BTreeSet<String>) -> Option<String> {
    let is_sql = ["SELECT", " AS ", " AND ", " = ", "OVER ("].iter().any(|it| text.contains(it));
    let prose: Vec<&str> = if is_sql { text.split('\'').skip(1).step_by(2).collect() } else { vec![text] };
    let is_key = |word: &&str| {
        let bare = word.trim_matches(['`', ',', '.', ':', '(', ')']);
        let is_marked = word.starts_with('`') || bare.contains(['_', '.']);
        let is_flag =
            word.strip_prefix("--").is_some_and(|it| it.starts_with(char::is_alphabetic) && !it.ends_with(':'));
        is_flag || (is_marked && bare.split('.').all(|part| keys.contains(part)))
    };
    let is_sentence =
        |text: &&str| text.split(' ').filter(|it| it.chars().all(char::is_alphabetic) && !it.is_empty()).count() > 1;
    prose.into_iter().filter(is_sentence).flat_map(str::split_whitespace).find(is_key).map(str::to_owned)
}

#[test]
fn every_text_that_names_a_flag_or_a_key_has_the_designer_s_words() {
    let (keys, mut found, mut reworded) = (keys(), Vec::new(), 0);
    for path in ["core/src", "server/src", "app/src"].into_iter().flat_map(rust_files) {
        if NEVER_IN_A_FORM.iter().any(|it| path.to_string_lossy().contains(it)) {
            continue;
        }
        let (code, mut texts) = (code(&path), Vec::new());
        strings(code.parse().unwrap(), &mut texts);
        // A bare key is reworded only where its error says that it is one. A target's check says so for its members'.
        let has_fixes = code.contains(".naming(") || path.ends_with("flow/members.rs");
        let fixes: Vec<Fix> = Control::ALL.iter().filter(|_| has_fixes).map(|control| (*control).into()).collect();
        for text in texts.iter().filter(|text| key_in(text, &keys).is_some()) {
            reworded += 1;
            let left = key_in(&reworded_text(text, &fixes), &keys);
            found.extend(left.map(|key| format!("{}: {key} in: {text}", path.display())));
        }
    }
    assert!(found.is_empty(), "give these a control in core/src/fix/controls.rs:\n{}", found.join("\n"));
    assert!(reworded > 50, "only {reworded} texts were looked at");
}

/// In `[t FOR t IN list IF …]`, DuckDB 1.5 takes the first `t` for a column of that name, which a user's table may have.
#[test]
fn no_text_filters_a_list_by_a_comprehension() {
    for path in rust_files("core/src") {
        let mut texts = Vec::new();
        strings(code(&path).parse().unwrap(), &mut texts);
        for name in 'a'..='z' {
            let found = texts.iter().find(|text| text.contains(&format!("[{name} FOR {name} IN ")));
            assert_eq!(found, None, "{}: use list_filter", path.display());
        }
    }
}

/// In the designer's words.
fn errors(columns: &str, interface: &str) -> Vec<String> {
    let files = [
        ("starwright.yaml", "format: 1\nname: t\n".to_owned()),
        ("models/dw.yaml", "schema: dw\n".to_owned()),
        ("models/dw/s.yaml", "columns: {id: INTEGER, sold: DATE}\n".to_owned()),
        ("models/dw/t.yaml", format!("columns: {{{columns}}}\n")),
        ("interfaces/t.yaml", format!("target: dw.t\nsources: {{s: dw.s}}\n{interface}\n")),
    ];
    let project = format::read(files.into_iter().map(|(path, text)| (path.to_owned(), text.into())).collect());
    let found = [check::structure(&project), Flow::analyse(&project, "t", &Values::default()).diagnostics].concat();
    found.iter().map(|it| reworded_text(&it.to_string(), &it.fixes)).collect()
}

#[test]
fn a_check_s_errors_come_with_their_fixes() {
    let (keys, history) = (keys(), "id: {type: INTEGER, role: natural_key}, n: {type: DATE, on_change: add_row}");
    for (columns, load, expected) in [
        ("id: INTEGER", "strategy: append, lookback: 3 days", "“Lookback” needs “Changed on”"),
        ("id: INTEGER", "strategy: replace, delete_when: s.id > 1, slice: day", "“Delete when” is for"),
        (
            "id: INTEGER",
            "strategy: aggregate, grain: year, keep: {period: day, count: 1}",
            "“Of the detail, keep” is day",
        ),
        (history, "strategy: merge", "has “Add a version”, which"),
        (history, "strategy: dimension", "the “Role” surrogate key"),
    ] {
        let found = errors(columns, &format!("mappings: {{id: s.id}}\nload: {{{load}}}"));
        assert!(found.iter().any(|it| it.contains(expected)), "{found:#?}");
        assert!(found.iter().all(|it| key_in(it, &keys).is_none()), "{found:#?}");
    }
}

#[test]
fn a_column_that_is_named_like_a_key_keeps_its_name() {
    let found = errors("id: INTEGER", "mappings: {changed_on: s.id, valid_from: s.id}\nload: {strategy: replace}");
    for name in ["`changed_on`", "`valid_from`"] {
        assert!(found.iter().any(|it| it.contains(&format!("has no column {name}"))), "{found:#?}");
    }
}

#[test]
fn a_message_that_was_reworded_still_leads_to_its_controls() {
    let text = reworded_text("é: set `from: 2024-02-01`, or set csv.skip", &[]);
    assert_eq!(text, "é: set “From” to 2024-02-01, or set “Lines to skip”");
    let controls: Vec<Part> = reworded(&text, &[]).into_iter().filter(|it| matches!(it, Part::Control(_))).collect();
    assert_eq!(controls, [Control::From, Control::Skip].map(Part::Control));
}
