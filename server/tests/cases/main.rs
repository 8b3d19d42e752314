//! Makes a test of each `.case` file in this folder, for each variant. `player/script.rs` gives their syntax.
//!
//! It takes the arguments of any Rust test, or those of `./x cases`: `--play SETTINGS [PATH…]`. In the settings,
//! `{case}` stands for a number that each case has to itself, from 0 on.

#[path = "../player/mod.rs"]
mod player;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, io};

use libtest_mimic::{Arguments, Failed, Trial};
use player::{NEW_PROJECT, Player};
use tempfile::TempDir;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");
/// Its cases are about the shortcuts themselves, so they are never played without.
const ABOUT_SHORTCUTS: &str = "shortcuts";
/// A case with a line that starts so is played on no other kind of warehouse. The rest of the line says why.
const ONLY_ON_FILE: &str = "## Only on a DuckDB file: ";

#[derive(Clone, Copy)]
struct Variant {
    takes_shortcuts: bool,
    /// Reads every file as it would a large one.
    takes_files_as_large: bool,
}

impl Variant {
    const DEFAULT: Self = Self { takes_shortcuts: true, takes_files_as_large: false };
    const LARGE_FILES: Self = Self { takes_shortcuts: true, takes_files_as_large: true };
    const OPPOSITE: Self = Self { takes_shortcuts: false, takes_files_as_large: true };

    fn suffix(self) -> String {
        let shortcuts = if self.takes_shortcuts { "" } else { "+no-shortcuts" };
        let reader = if self.takes_files_as_large { "+large-files" } else { "" };
        format!("{shortcuts}{reader}")
    }

    fn play(self, settings: &str, script: &str) -> Result<(), Failed> {
        let folder = TempDir::new()?;
        let settings = format!("{settings}{}", if self.takes_shortcuts { "" } else { "shortcuts: false\n" });
        let env: &[_] = if self.takes_files_as_large { &[("STARWRIGHT_LARGE_BYTES", "0")] } else { &[] };
        let player = Player { settings: &settings, env, ..Player::new(folder.path()) };
        for (path, text) in NEW_PROJECT {
            player.write(path, text.as_bytes())?;
        }
        Ok(player.play(script)?)
    }

    fn test(self, settings: &str, name: &Path, case: &Path) -> Trial {
        let name = format!("{}{}", name.with_extension("").display(), self.suffix());
        let settings = settings.to_owned();
        let case = case.to_owned();
        Trial::test(name, move || self.play(&settings, &fs::read_to_string(case)?))
    }

    /// Fails if the binary doesn't do what the variant's name says.
    fn self_test(self) -> Trial {
        let script = format!(
            "--- data/s.csv\nid\n1\n2\n3\n4\n\
             --- models/src/s.yaml\ncolumns: {{id: INTEGER}}\n\
             --- models/dw/t.yaml\ncolumns: {{id: INTEGER}}\n\
             --- interfaces/t.yaml\ntarget: dw.t\nsources: {{s: src.s}}\nmappings: {{id: s.id}}\nload: {{strategy: replace}}\n\
             $ run --json\n= t inserted=4\n\
             $ runs 1\n{} convert its plain values\n\
             $ run --json\n= t status=succeeded is_passed_over={}\n",
            if self.takes_files_as_large { "?" } else { "~" },
            if self.takes_shortcuts { "true" } else { "null" },
        );
        Trial::test(format!("the-variant-takes-effect{}", self.suffix()), move || self.play("", &script))
    }
}

/// The file itself, or the cases anywhere under the folder.
fn cases_at(path: &Path) -> io::Result<Vec<PathBuf>> {
    let named = |error: io::Error| io::Error::other(format!("{}: {error}", path.display()));
    if !fs::metadata(path).map_err(named)?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut cases = Vec::new();
    for entry in fs::read_dir(path).map_err(named)? {
        let entry = entry?.path();
        if entry.is_dir() || entry.extension().is_some_and(|it| it == "case") {
            cases.extend(cases_at(&entry)?);
        }
    }
    cases.sort();
    Ok(cases)
}

fn own_tests() -> io::Result<Vec<Trial>> {
    let mut tests = Vec::new();
    for case in cases_at(Path::new(FOLDER))? {
        let name = case.strip_prefix(FOLDER).unwrap_or(&case);
        let second = if name.starts_with(ABOUT_SHORTCUTS) { Variant::LARGE_FILES } else { Variant::OPPOSITE };
        tests.extend([Variant::DEFAULT, second].map(|variant| variant.test("", name, &case)));
    }
    Ok(tests)
}

/// Each once. Also gives how many are left out.
fn given_tests(settings: &str, paths: &[String]) -> io::Result<(Vec<Trial>, usize)> {
    let (mut tests, mut seen) = (Vec::new(), HashSet::new());
    for path in paths {
        for case in cases_at(Path::new(path))? {
            let is_only_on_file = fs::read_to_string(&case)?.lines().any(|line| line.starts_with(ONLY_ON_FILE));
            if seen.insert(case.canonicalize()?) && (settings.is_empty() || !is_only_on_file) {
                let settings = settings.replace("{case}", &tests.len().to_string());
                tests.push(Variant::DEFAULT.test(&settings, case.strip_prefix(FOLDER).unwrap_or(&case), &case));
            }
        }
    }
    let left_out = seen.len() - tests.len();
    Ok((tests, left_out))
}

fn play(settings: &str, paths: &[String]) -> io::Result<ExitCode> {
    let (tests, left_out) = match paths {
        [] if settings.is_empty() => (own_tests()?, 0),
        [] => given_tests(settings, &[FOLDER.to_owned()])?,
        _ => given_tests(settings, paths)?,
    };
    let count = tests.len() as u64;
    let passed = libtest_mimic::run(&Arguments::default(), tests).num_passed;
    if left_out > 0 {
        println!("left out, as only for a DuckDB file: {left_out}");
    }
    println!("{passed} of {count} pass");
    Ok(if passed == count && count > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn test() -> io::Result<ExitCode> {
    let mut tests = own_tests()?;
    tests.extend([Variant::DEFAULT, Variant::LARGE_FILES, Variant::OPPOSITE].map(Variant::self_test));
    Ok(libtest_mimic::run(&Arguments::from_args(), tests).exit_code())
}

fn main() -> ExitCode {
    let outcome = match env::args().skip(1).collect::<Vec<_>>().as_slice() {
        [flag, settings, paths @ ..] if flag == "--play" => play(settings, paths),
        _ => test(),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::FAILURE
    })
}
