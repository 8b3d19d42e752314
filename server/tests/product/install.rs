//! What surrounds a project: git, editors, the shell, and links. e2e/schemas.spec.ts tries the schemas themselves.

use std::process::Command;

use serde_json::{Value, json};
use starwright_core::design::share::SharedInterface;

use crate::support::{Sandbox, said};

#[test]
fn git_gets_the_project_and_neither_the_warehouse_nor_secrets() {
    let sandbox = Sandbox::new();
    sandbox.write("shop/.gitignore", "*.duckdb\r\nnotes.txt");
    assert!(sandbox.cli(&["init", "shop"]).status.success());
    for file in ["notes.txt", ".env", ".env.local", "prod.env", "warehouse-prod.duckdb.wal"] {
        sandbox.write(&format!("shop/{file}"), "");
    }
    for command in [&["setup", "--from", "2050-12-01"][..], &["publish"]] {
        let output = sandbox.command().args(command).args(["--project", "shop"]).output().unwrap();
        assert!(output.status.success(), "{}", said(&output));
    }
    let git = |args: &[&str]| {
        said(&Command::new("git").current_dir(sandbox.root().join("shop")).args(args).output().unwrap())
    };
    git(&["init"]);
    assert_eq!(
        git(&["ls-files", "--others", "--directory", "--no-empty-directory", "--exclude-per-directory=.gitignore"]),
        ".gitignore\n.schemas/\n.vscode/\ninterfaces/\nmodels/\nstarwright.yaml\n"
    );
    assert_eq!(sandbox.read("shop/.gitignore").matches("*.duckdb\r\nnotes.txt\n*.duckdb.wal\n").count(), 1);
}

#[test]
fn an_editor_s_own_settings_are_kept() {
    let sandbox = Sandbox::new();
    let commented = "{\n  // Mine\n  \"editor.tabSize\": 2\n}\n";
    sandbox.write(".vscode/settings.json", commented);
    assert!(said(&sandbox.cli(&["schemas"])).contains("\"./.schemas/plan.json\": \"plans/*.yaml\""));
    assert_eq!(sandbox.read(".vscode/settings.json"), commented);

    sandbox.write(".vscode/settings.json", json!({"editor.tabSize": 2, "yaml.schemas": {"a": "b"}}).to_string());
    assert!(sandbox.cli(&["schemas"]).status.success());
    let settings: Value = serde_json::from_str(&sandbox.read(".vscode/settings.json")).unwrap();
    assert_eq!((&settings["editor.tabSize"], &settings["yaml.schemas"]["a"]), (&json!(2), &json!("b")));
    assert_eq!(settings["yaml.schemas"]["./.schemas/plan.json"], "plans/*.yaml");
}

#[test]
fn bash_completes_commands_and_options() {
    let sandbox = Sandbox::new();
    sandbox.write("completions", sandbox.cli(&["completions", "bash"]).stdout);
    let complete = |before: &str, word: &str| {
        let script = format!(
            "source ./completions; COMP_WORDS=({before} {word}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _starwright starwright {word} \"${{COMP_WORDS[COMP_CWORD - 1]}}\"; echo \"${{COMPREPLY[@]}}\""
        );
        said(&Command::new("bash").current_dir(sandbox.root()).args(["-c", &script]).output().unwrap())
    };
    assert_eq!(complete("starwright", "pub"), "publish\n");
    assert_eq!(complete("starwright run", "--reh"), "--rehearse\n");
    assert_eq!(complete("starwright query --format", "j"), "json\n");
}

#[test]
fn a_link_has_rows_only_when_they_are_asked_for() {
    let sandbox = Sandbox::new();
    sandbox.write("data/s.csv", "n\n1\n2\n");
    sandbox.map("n: INTEGER", &[("INTEGER", "n")]);
    let shared = |args: &[&str], start: &str| {
        let link = String::from_utf8(sandbox.cli(args).stdout).unwrap();
        SharedInterface::decode(link.strip_prefix(start).unwrap()).unwrap()
    };
    assert!(shared(&["share", "t"], "http://127.0.0.1:4280/shared#").samples().is_empty());
    let with_rows = shared(&["share", "t", "--rows", "--site", "/site/"], "/site/shared#");
    assert_eq!(with_rows.samples()[0].rows.as_ref().unwrap().total, 2);
    assert!(said(&sandbox.cli(&["share", "u"])).contains("there is no interface `u`"));
    std::fs::remove_file(sandbox.root().join("data/s.csv")).unwrap();
    assert!(said(&sandbox.cli(&["share", "t", "--rows"])).contains("src.s can't be read"));
}
