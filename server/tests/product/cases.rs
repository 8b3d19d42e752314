//! Plays each script under `tests/cases` in a new project.
//!
//! ```text
//! ## text               a comment
//! --- PATH              write the lines that follow to PATH
//! --- PATH (removed)    delete PATH
//! $ [NAME=VALUE] ARGS   run starwright; it must exit 0 unless a ! line follows
//! ! N                   the exit status
//! | line                standard output is exactly these lines
//! ? text                the output or the error holds this text, in any letter case
//! ~ text                neither holds this text
//! = STEP name=value     fields of that interface's step in the --json output
//! ```

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::{Sandbox, both_ways, said};

macro_rules! areas {
    ($($area:ident),+) => {
        both_ways!($($area: |shortcuts| play_all(&stringify!($area).replace('_', "-"), shortcuts)),+);
    };
}

areas!(first_load, files, bad_input, checks, rejects, dimensions, operate, time, time_edges);

#[test]
fn shortcuts() {
    play_all("shortcuts", true);
}

fn play_all(area: &str, shortcuts: bool) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").join(area);
    let cases: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!cases.is_empty());
    let failure = |case: &Path| {
        let outcome = play(&Sandbox::taking_shortcuts(shortcuts), &fs::read_to_string(case).unwrap());
        outcome.err().map(|why| format!("{}\n{why}", case.display()))
    };
    let failures: Vec<String> = cases.iter().filter_map(|case| failure(case)).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

pub fn play(sandbox: &Sandbox, script: &str) -> Result<(), String> {
    let lines: Vec<&str> = script.lines().filter(|line| !line.starts_with("##")).collect();
    for block in lines.chunk_by(|_, next| !next.starts_with("--- ") && !next.starts_with("$ ")) {
        let (head, body) = (block[0], &block[1..]);
        match head.strip_prefix("--- ").map(|path| (path, path.strip_suffix(" (removed)"))) {
            Some((_, Some(path))) => fs::remove_file(sandbox.root().join(path)).unwrap(),
            Some((path, None)) => sandbox.write(path, body.join("\n").trim_end_matches('\n').to_owned() + "\n"),
            None => call(sandbox, &head[2..], body)?,
        }
    }
    Ok(())
}

fn call(sandbox: &Sandbox, line: &str, expected: &[&str]) -> Result<(), String> {
    let marked = |mark: char| {
        expected.iter().filter(move |line| line.starts_with(mark)).map(|line| line.get(2..).unwrap_or_default())
    };
    let words = shlex::split(line).unwrap();
    let (settings, args) = words.split_at(words.iter().position(|word| !word.contains('=')).unwrap());
    let mut command = sandbox.command();
    command.envs(settings.iter().filter_map(|setting| setting.split_once('='))).args(args);
    if args[0] == "query" && !line.contains("--format") {
        command.args(["--format", "csv"]);
    }
    let output = command.output().unwrap();
    let (all, stdout) = (said(&output), String::from_utf8_lossy(&output.stdout));
    let expect = |holds: bool, what: String| {
        holds.then_some(()).ok_or_else(|| format!("$ {line}\nexpected {what}\ngot {}:\n{all}", output.status))
    };

    let status = marked('!').next().map_or(0, |status| status.parse().unwrap());
    expect(output.status.code() == Some(status), format!("exit {status}"))?;
    let rows: Vec<&str> = marked('|').collect();
    expect(rows.is_empty() || stdout.lines().eq(rows.iter().copied()), format!("\n{}", rows.join("\n")))?;
    marked('?')
        .try_for_each(|text| expect(all.to_lowercase().contains(&text.to_lowercase()), format!("the text {text:?}")))?;
    marked('~').try_for_each(|text| expect(!all.contains(text), format!("no text {text:?}")))?;
    for (name, fields) in marked('=').filter_map(|line| line.split_once(' ')) {
        let run: Value = serde_json::from_str(&stdout).unwrap();
        let step =
            run["steps"].as_array().unwrap().iter().find(|step| step["interface"] == name).unwrap_or(&Value::Null);
        for (field, value) in fields.split(' ').filter_map(|field| field.split_once('=')) {
            expect(step[field].to_string().trim_matches('"') == value, format!("{name} {field}={value}"))?;
        }
    }
    Ok(())
}
