//! Links DuckDB's own build of its library, which DuckDB publishes through npm.
//!
//! The `duckdb` crate's `bundled` feature would compile C++ for many minutes, and leaves out time zones.

use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitCode};
use std::{env, fs};

/// Must be the release that the `duckdb` crate's bindings were made for.
const VERSION: &str = "1.5.5-r.5";

fn main() -> ExitCode {
    watch_designer();
    match link_duckdb() {
        Ok(()) => ExitCode::SUCCESS,
        Err(reason) => {
            eprintln!("Could not get DuckDB's library: {reason}");
            ExitCode::FAILURE
        }
    }
}

/// A release build embeds `public/dist`; a debug build reads it from disk and needs no rebuild.
fn watch_designer() {
    if env::var("PROFILE").is_ok_and(|profile| profile == "release") {
        // The parent, because Cargo rebuilds every time while a watched path is missing.
        println!("cargo::rerun-if-changed=../public");
    }
}

fn link_duckdb() -> Result<(), String> {
    let (platform, file) = platform()?;
    let folder = cache_folder()?.join(format!("duckdb-{VERSION}-{platform}"));
    let library = folder.join(file);
    if !library.exists() {
        fetch(&format!("@duckdb/node-bindings-{platform}@{VERSION}"), &folder, file)?;
        println!("cargo::warning=Downloaded DuckDB's library with npm to {}", library.display());
    }
    println!("cargo::rerun-if-changed={}", library.display());
    println!("cargo::rustc-link-search=native={}", folder.display());
    println!("cargo::rustc-link-arg=-Wl,-rpath,{}", folder.display());
    Ok(())
}

/// The target as npm names it, and the library's file name there.
fn platform() -> Result<(String, &'static str), String> {
    let target = |key| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    let arch = match target("ARCH").as_str() {
        "x86_64" => "x64",
        "aarch64" => "arm64",
        other => return Err(format!("DuckDB publishes none for {other} processors")),
    };
    match (target("OS").as_str(), target("ENV").as_str()) {
        ("linux", "gnu") => Ok((format!("linux-{arch}"), "libduckdb.so")),
        ("macos", _) => Ok((format!("darwin-{arch}"), "libduckdb.dylib")),
        _ => Err("Starwright builds on Linux with glibc and on macOS; on Windows, use WSL".into()),
    }
}

fn cache_folder() -> Result<PathBuf, String> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    absolute("XDG_CACHE_HOME")
        .or_else(|| Some(absolute("HOME")?.join(".cache")))
        .map(|cache| cache.join("starwright"))
        .ok_or_else(|| "there is no folder to keep it in; set HOME or XDG_CACHE_HOME".into())
}

/// Unpacks beside the final place and renames, so that no other build ever links half a library.
fn fetch(package: &str, folder: &Path, file: &str) -> Result<(), String> {
    let scratch = folder.join(format!("download-{}", process::id()));
    fs::create_dir_all(&scratch).map_err(|error| format!("cannot create {}: {error}", scratch.display()))?;
    let fetched = unpack(package, &scratch).and_then(|()| {
        fs::rename(scratch.join("package").join(file), folder.join(file))
            .map_err(|error| format!("cannot move {file} out of {package}: {error}"))
    });
    // Leftovers only cost disk space, and must not hide the outcome.
    let _ = fs::remove_dir_all(&scratch);
    fetched
}

fn unpack(package: &str, scratch: &Path) -> Result<(), String> {
    let listing = run("npm", &["pack", "--loglevel=error", package], scratch, "Install Node.js, which includes npm")?;
    let archive = listing.lines().last().ok_or("npm named no archive")?;
    run("tar", &["-xzf", archive], scratch, "Install tar").map(drop)
}

fn run(program: &str, args: &[&str], folder: &Path, if_missing: &str) -> Result<String, String> {
    let output = Command::new(program)
        .args(args)
        .current_dir(folder)
        .output()
        .map_err(|error| format!("cannot start {program} ({error}). {if_missing}, and build again."))?;
    if !output.status.success() {
        return Err(format!("`{program} {}` failed:\n{}", args.join(" "), String::from_utf8_lossy(&output.stderr)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
