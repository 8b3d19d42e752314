//! Gets the two things that Cargo can't: DuckDB's library and, for a release, the designer.
//!
//! The library is DuckDB's own build, which DuckDB publishes through npm. The `duckdb` crate's `bundled` feature would
//! compile C++ for many minutes, and leaves out time zones.

use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitCode};
use std::{env, fs};

/// Must be the release that the `duckdb` crate's bindings were made for.
const VERSION: &str = "1.5.5-r.5";

/// What the designer is made from.
const DESIGNER_SOURCES: [&str; 11] = [
    ".cargo",
    "app",
    "core",
    "public",
    "scripts",
    "tools",
    "x",
    "Cargo.toml",
    "Cargo.lock",
    "package.json",
    "package-lock.json",
];

/// Set for this build, and wrong for one that has another target and maybe another toolchain.
const NOT_FOR_WASM: [&str; 7] =
    ["CARGO", "CARGO_ENCODED_RUSTFLAGS", "CARGO_MAKEFLAGS", "RUSTC", "RUSTC_WORKSPACE_WRAPPER", "RUSTDOC", "RUSTFLAGS"];

fn main() -> ExitCode {
    let linked = link_duckdb().map_err(|why| format!("Could not get DuckDB's library: {why}"));
    match linked.and_then(|()| designer().map_err(|why| format!("Could not build the designer: {why}"))) {
        Ok(folder) => {
            println!("cargo::rustc-env=DESIGNER_FOLDER={}", folder.display());
            ExitCode::SUCCESS
        }
        Err(failure) => {
            eprintln!("{failure}");
            ExitCode::FAILURE
        }
    }
}

/// The folder that a release build embeds, and that a debug build reads from disk.
fn designer() -> Result<PathBuf, String> {
    let folder = |name| env::var_os(name).map(PathBuf::from).ok_or(format!("Cargo set no {name}"));
    let root = folder("CARGO_MANIFEST_DIR")?.join("..");
    if env::var("PROFILE").is_ok_and(|profile| profile != "release") {
        // Relative to this crate, since Cargo keeps the answer when the checkout moves or its build folder is copied.
        return Ok(PathBuf::from("../public/dist"));
    }
    println!("cargo::rerun-if-env-changed=STARWRIGHT_DESIGNER");
    if let Ok(built) = folder("STARWRIGHT_DESIGNER") {
        if !built.join("assets").is_dir() {
            return Err(format!("{} has no designer: `./x web --release` builds it", built.display()));
        }
        println!("cargo::rerun-if-changed={}", built.display());
        return Ok(built);
    }
    for source in DESIGNER_SOURCES {
        println!("cargo::rerun-if-changed={}", root.join(source).display());
    }
    // In a copy, so that npm and Cargo leave nothing in the sources.
    let copy = folder("OUT_DIR")?.join("sources");
    copy_sources(&root, &copy)?;
    let mut script = Command::new("sh");
    script.args(["x", "web", "--release"]).current_dir(&copy);
    for name in NOT_FOR_WASM {
        script.env_remove(name);
    }
    Ok(run(&mut script, "Install it")?.lines().last().ok_or("./x named no folder")?.into())
}

/// File times are kept, and what the last build made stays, so that only what changed is compiled again.
fn copy_sources(root: &Path, copy: &Path) -> Result<(), String> {
    let failed = |error: std::io::Error| format!("cannot copy the sources to {}: {error}", copy.display());
    fs::create_dir_all(copy).map_err(failed)?;
    let (root, real_copy) = (root.canonicalize().map_err(failed)?, copy.canonicalize().map_err(failed)?);
    for entry in fs::read_dir(root).map_err(failed)? {
        let entry = entry.map_err(failed)?;
        let is_made = [".git", "dist", "node_modules", "target"].iter().any(|name| entry.file_name() == *name);
        if !is_made && !real_copy.starts_with(entry.path()) {
            let old = copy.join(entry.file_name());
            if old.is_dir() {
                fs::remove_dir_all(old).map_err(failed)?;
            }
            run(Command::new("cp").arg("-Rp").arg(entry.path()).arg(copy), "Install it")?;
        }
    }
    Ok(())
}

/// The binary looks for the library in `lib` beside itself, as in a package, and then where it is kept here.
fn link_duckdb() -> Result<(), String> {
    let Platform { name, file, own_folder } = platform()?;
    let folder = data_folder()?.join(format!("duckdb-{VERSION}-{name}"));
    let library = folder.join(file);
    if !library.exists() {
        fetch(&format!("@duckdb/node-bindings-{name}@{VERSION}"), &folder, file)?;
        println!("cargo::warning=Downloaded DuckDB's library with npm to {}", library.display());
    }
    println!("cargo::rerun-if-changed={}", library.display());
    println!("cargo::rustc-link-search=native={}", folder.display());
    println!("cargo::rustc-link-arg=-Wl,-rpath,{own_folder}/lib");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{}", folder.display());
    Ok(())
}

struct Platform {
    /// As npm has it.
    name: String,
    file: &'static str,
    /// The loader's word for the folder that the binary is in.
    own_folder: &'static str,
}

fn platform() -> Result<Platform, String> {
    let target = |key| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    let arch = match target("ARCH").as_str() {
        "x86_64" => "x64",
        "aarch64" => "arm64",
        other => return Err(format!("DuckDB publishes none for {other} processors")),
    };
    match (target("OS").as_str(), target("ENV").as_str()) {
        ("linux", "gnu") => Ok(Platform { name: format!("linux-{arch}"), file: "libduckdb.so", own_folder: "$ORIGIN" }),
        ("macos", _) => {
            Ok(Platform { name: format!("darwin-{arch}"), file: "libduckdb.dylib", own_folder: "@loader_path" })
        }
        _ => Err("Starwright builds on Linux with glibc and on macOS; on Windows, use WSL".into()),
    }
}

/// Not a cache, which may be emptied: a binary from `cargo install` needs the library for as long as it is used.
fn data_folder() -> Result<PathBuf, String> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    absolute("XDG_DATA_HOME")
        .or_else(|| Some(absolute("HOME")?.join(".local").join("share")))
        .map(|data| data.join("starwright"))
        .ok_or_else(|| "there is no folder to keep it in; set HOME or XDG_DATA_HOME".into())
}

/// Unpacks beside the final place and renames, so that no other build ever links half a library.
fn fetch(package: &str, folder: &Path, file: &str) -> Result<(), String> {
    let scratch = folder.join(format!("download-{}", process::id()));
    fs::create_dir_all(&scratch).map_err(|error| format!("cannot create {}: {error}", scratch.display()))?;
    let fetched = unpack(package, &scratch).and_then(|()| {
        ["LICENSE", file].into_iter().try_for_each(|file| {
            fs::rename(scratch.join("package").join(file), folder.join(file))
                .map_err(|error| format!("cannot move {file} out of {package}: {error}"))
        })
    });
    // Leftovers only cost disk space, and must not hide the outcome.
    let _ = fs::remove_dir_all(&scratch);
    fetched
}

fn unpack(package: &str, scratch: &Path) -> Result<(), String> {
    let mut npm = Command::new("npm");
    npm.args(["pack", "--loglevel=error", package]).current_dir(scratch);
    let listing = run(&mut npm, "Install Node.js, which includes npm")?;
    let archive = listing.lines().last().ok_or("npm named no archive")?;
    run(Command::new("tar").args(["-xzf", archive]).current_dir(scratch), "Install it").map(drop)
}

fn run(command: &mut Command, if_missing: &str) -> Result<String, String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command
        .output()
        .map_err(|error| format!("cannot start {program} ({error}). {if_missing}, and build again."))?;
    if !output.status.success() {
        let args: Vec<_> = command.get_args().map(|arg| arg.to_string_lossy()).collect();
        return Err(format!("`{program} {}` failed:\n{}", args.join(" "), String::from_utf8_lossy(&output.stderr)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
