//! Plays a case on the real binary.

mod script;

use std::fs;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use script::{Action, Call, Field};
use serde_json::Value;

/// What every case starts from.
pub const NEW_PROJECT: [(&str, &str); 3] = [
    ("starwright.yaml", "format: 1\nname: case\n"),
    ("models/src.yaml", "files: data\n"),
    ("models/dw.yaml", "schema: dw\n"),
];

const TIME_LIMIT: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(2);

/// The binary under test, in a project's folder.
pub fn starwright(root: &Path) -> Command {
    let binary = std::env::var_os("STARWRIGHT_BINARY").unwrap_or(env!("CARGO_BIN_EXE_starwright").into());
    let mut command = Command::new(binary);
    command.current_dir(root).stdin(Stdio::null());
    command
}

/// Standard output, then standard error.
pub fn said(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr[..]].concat()).into_owned()
}

pub struct Player<'a> {
    pub root: &'a Path,
    /// Lines that are added to `starwright.yaml` whenever it is written.
    pub settings: &'a str,
    pub env: &'a [(&'a str, &'a str)],
    /// For each command.
    pub time_limit: Duration,
}

impl<'a> Player<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, settings: "", env: &[], time_limit: TIME_LIMIT }
    }

    pub fn write(&self, path: &str, content: &[u8]) -> io::Result<()> {
        let settings = if path == "starwright.yaml" { self.settings } else { "" };
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap_or(self.root))?;
        fs::write(path, [content, settings.as_bytes()].concat())
    }

    /// Gives the first line that is not understood, or else the first expectation that is not met.
    pub fn play(&self, script: &str) -> Result<(), String> {
        for block in script::parse(script)? {
            let outcome = match &block.action {
                Action::Write { path, lines } => {
                    let text = lines.join("\n").trim_end_matches('\n').to_owned() + "\n";
                    self.write(path, text.as_bytes()).map_err(|error| error.to_string())
                }
                Action::Remove { path } => fs::remove_file(self.root.join(path)).map_err(|error| error.to_string()),
                Action::Call(call) => self.call(call),
            };
            outcome.map_err(|why| format!("line {}: {}\n{why}", block.line_number, block.head))?;
        }
        Ok(())
    }

    fn call(&self, call: &Call) -> Result<(), String> {
        let mut command = starwright(self.root);
        command.envs(self.env.iter().copied()).envs(call.env.iter().cloned()).args(&call.args);
        let output = output_within(&mut command, self.time_limit).map_err(|error| error.to_string())?;
        check(call, &output).map_err(|what| format!("expected {what}\ngot {}:\n{}", output.status, said(&output)))
    }
}

fn output_within(command: &mut Command, time_limit: Duration) -> io::Result<Output> {
    // Unlike a pipe, a file never fills up, so nothing has to read while this waits.
    let mut stdout = tempfile::tempfile()?;
    let mut stderr = tempfile::tempfile()?;
    command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut child = command
        .spawn()
        .map_err(|error| io::Error::other(format!("cannot start {}: {error}", command.get_program().display())))?;
    let deadline = Instant::now() + time_limit;
    while child.try_wait()?.is_none() && Instant::now() < deadline {
        std::thread::sleep(POLL);
    }
    let is_late = child.try_wait()?.is_none();
    if is_late {
        child.kill()?;
    }
    let output = Output { status: child.wait()?, stdout: content(&mut stdout)?, stderr: content(&mut stderr)? };
    if is_late {
        return Err(io::Error::other(format!("it did not end within {time_limit:?}:\n{}", said(&output))));
    }
    Ok(output)
}

fn content(file: &mut fs::File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Gives what was expected and not found.
fn check(call: &Call, output: &Output) -> Result<(), String> {
    let all = said(output);
    let stdout = String::from_utf8_lossy(&output.stdout);
    let exits = call.exits.clone().unwrap_or(0..=0);
    if !output.status.code().is_some_and(|code| exits.contains(&code)) {
        return Err(format!("exit {}", exits.map(|code| code.to_string()).collect::<Vec<_>>().join(" or ")));
    }
    if !call.rows.is_empty() && !stdout.lines().eq(call.rows.iter().copied()) {
        return Err(format!("the lines\n{}", call.rows.join("\n")));
    }
    if let Some(text) = call.present.iter().find(|text| !all.to_lowercase().contains(&text.to_lowercase())) {
        return Err(format!("the text {text:?}"));
    }
    if let Some(text) = call.absent.iter().find(|text| all.contains(**text)) {
        return Err(format!("no text {text:?}"));
    }
    for Field { step, name, value } in &call.fields {
        let run: Value = serde_json::from_str(&stdout).unwrap_or_default();
        let steps = run["steps"].as_array().ok_or("a run as JSON")?;
        let found = &steps.iter().rfind(|it| it["interface"] == *step).unwrap_or(&Value::Null)[name];
        if !is_spelt(found, value) {
            return Err(format!("{step} {name}={value}, not {found}"));
        }
    }
    Ok(())
}

/// As in JSON or in Python, and text without its quotes. What is missing is null.
fn is_spelt(value: &Value, word: &str) -> bool {
    match (value, word) {
        (Value::String(text), _) => text == word,
        (Value::Null, "None") | (Value::Bool(true), "True") | (Value::Bool(false), "False") => true,
        _ => serde_json::from_str::<Value>(word).is_ok_and(|spelt| spelt == *value),
    }
}
