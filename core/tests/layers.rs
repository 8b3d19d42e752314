//! Modules form layers, and a type's methods stay in the folder that defines it. Tests may import anything.
#![allow(clippy::unwrap_used)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The modules under `root`, from the bottom. Each may import only those before it.
struct Layers {
    root: &'static [&'static str],
    order: &'static str,
}

const CORE: Layers = Layers {
    root: &[],
    order: "words types fix diagnostic query project expr flow order check api format sql compile source load warehouse inspect export design",
};
const DESIGN: Layers = Layers {
    root: &["design"],
    order: "part select query browse lineage diagram setup reverse propose make refactor share import edit canvas",
};
const SERVER: Layers = Layers {
    root: &[],
    order: "error extension net s3 trino secret files store example times warehouse history engine source check step export erase run service schedule http cli",
};

const MAX_IMPL_FILES: usize = 8;

/// What one file names, defines and implements.
#[derive(Default)]
struct SourceFile {
    path: String,
    module: Vec<String>,
    /// Each path that starts with `crate` or `super`, from the crate's root.
    imports: Vec<Vec<String>>,
    types: BTreeSet<String>,
    inherent_impls: BTreeSet<String>,
}

impl SourceFile {
    fn parse(path: &str, text: &str) -> Self {
        let segments = path.trim_end_matches(".rs").split('/');
        let module: Vec<String> = segments.filter(|it| !["mod", "lib", "main"].contains(it)).map(Into::into).collect();
        let mut file = Self { path: path.to_owned(), module: module.clone(), ..Self::default() };
        file.scan(text.parse().unwrap(), &module);
        file
    }

    fn scan(&mut self, stream: TokenStream, module: &[String]) {
        let tokens: Vec<TokenTree> = stream.into_iter().collect();
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let (before, after) = (&tokens[..at], &tokens[at + 1..]);
            match token {
                TokenTree::Group(group) if group.stream().to_string().replace(' ', "") == "cfg(test)" => {
                    at += after.iter().position(ends_item).map_or(0, |end| end + 1);
                }
                TokenTree::Group(group) => match before {
                    [.., keyword, name] if is(keyword, "mod") => {
                        self.scan(group.stream(), &[module, &[name.to_string()]].concat());
                    }
                    [.., name, _] if is(name, "words") => {
                        self.types.extend(group.stream().into_iter().find_map(|it| identifier(&it)));
                    }
                    _ => self.scan(group.stream(), module),
                },
                _ if is(token, "struct") || is(token, "enum") => self.types.extend(after.first().and_then(identifier)),
                _ if is(token, "impl") && before.last().is_none_or(|it| ends_item(it) || is_attribute(it)) => {
                    self.inherent_impls.extend(inherent_type(after));
                }
                _ if (is(token, "crate") || is(token, "super")) && after.first().is_some_and(|it| is(it, ":")) => {
                    at += self.follow_path(&tokens[at..], module.to_vec()) - 1;
                }
                _ => {}
            }
            at += 1;
        }
    }

    /// Notes the path that the tokens start with, or each of those in its braces. Gives the number of its tokens.
    fn follow_path(&mut self, tokens: &[TokenTree], mut path: Vec<String>) -> usize {
        match &tokens[0] {
            TokenTree::Group(group) => {
                let inner: Vec<TokenTree> = group.stream().into_iter().collect();
                for branch in inner.split(|it| is(it, ",")).filter(|branch| !branch.is_empty()) {
                    self.follow_path(branch, path.clone());
                }
                return 1;
            }
            token if is(token, "crate") => path.clear(),
            token if is(token, "super") => drop(path.pop()),
            token if is(token, "self") => {}
            token => path.push(token.to_string()),
        }
        match tokens {
            [_, first, second, _, ..] if is(first, ":") && is(second, ":") => 3 + self.follow_path(&tokens[3..], path),
            _ => {
                self.imports.push(path);
                1
            }
        }
    }

    /// A file directly under a root of layers is a folder of its own.
    fn folder(&self) -> &str {
        match self.path.rsplit_once('/') {
            Some((folder, _)) if DESIGN.root != [folder] => folder,
            _ => &self.path,
        }
    }
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

fn identifier(token: &TokenTree) -> Option<String> {
    matches!(token, TokenTree::Ident(_)).then(|| token.to_string())
}

fn is_attribute(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Bracket)
}

fn ends_item(token: &TokenTree) -> bool {
    is(token, ";") || matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

/// From the tokens after `impl`. `None` for a trait's implementation, or the type of a parameter.
fn inherent_type(tokens: &[TokenTree]) -> Option<String> {
    let header = &tokens[..tokens.iter().position(ends_item)?];
    let (mut depth, mut name) = (0, None);
    for token in header.iter().take_while(|it| !is(it, "where")) {
        match token.to_string().as_str() {
            "for" if depth == 0 => return None,
            // The `>` of an arrow closes nothing.
            "<" | "-" => depth += 1,
            ">" => depth -= 1,
            _ if depth == 0 => name = identifier(token).or(name),
            _ => {}
        }
    }
    name
}

fn read_crate(name: &str) -> Vec<SourceFile> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name).join("src");
    let (mut pending, mut files) = (vec![root.clone()], Vec::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|it| it == "rs") && !path.ends_with("tests.rs") {
            let name = path.strip_prefix(&root).unwrap().to_string_lossy().replace('\\', "/");
            files.push(SourceFile::parse(&name, &fs::read_to_string(&path).unwrap()));
        }
    }
    files
}

fn layer_violations(files: &[SourceFile], layers: &Layers) -> BTreeSet<String> {
    let order: Vec<&str> = layers.order.split(' ').collect();
    let position = |name: &str| order.iter().position(|layer| *layer == name);
    let is_inside = |path: &[String]| path.get(..layers.root.len()).is_some_and(|start| start == layers.root);
    let mut unseen: BTreeSet<&str> = order.iter().copied().collect();
    let mut found = BTreeSet::new();
    for file in files.iter().filter(|file| is_inside(&file.module)) {
        let Some(own) = file.module.get(layers.root.len()) else { continue };
        unseen.remove(own.as_str());
        let Some(level) = position(own) else {
            found.insert(format!("`{own}` is in no layer"));
            continue;
        };
        for import in file.imports.iter().filter(|import| is_inside(import)) {
            // Through the root itself, any layer could be reached.
            let other = import.get(layers.root.len()).map_or("*", String::as_str);
            if position(other).is_none_or(|it| it > level) {
                found.insert(format!("{} imports `{other}`, which is not below it", file.path));
            }
        }
    }
    found.extend(unseen.into_iter().map(|name| format!("there is no module `{name}`")));
    found
}

fn scattered_types(files: &[SourceFile]) -> BTreeSet<String> {
    let mut impl_files: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for file in files {
        for name in &file.inherent_impls {
            *impl_files.entry((file.folder(), name)).or_default() += 1;
        }
    }
    let mut found = BTreeSet::new();
    for ((folder, name), count) in impl_files {
        if !files.iter().any(|file| file.folder() == folder && file.types.contains(name)) {
            found.insert(format!("`{name}` has methods in {folder}, which doesn't define it"));
        } else if count > MAX_IMPL_FILES {
            found.insert(format!("`{name}` has methods in {count} files of {folder}"));
        }
    }
    found
}

#[test]
fn each_module_imports_only_those_below_it() {
    for (name, layers) in [("core", CORE), ("core", DESIGN), ("server", SERVER)] {
        let found = layer_violations(&read_crate(name), &layers);
        assert!(found.is_empty(), "in {name}: {found:#?}");
    }
}

#[test]
fn each_type_s_methods_are_in_one_small_folder() {
    for name in ["core", "server"] {
        let found = scattered_types(&read_crate(name));
        assert!(found.is_empty(), "in {name}: {found:#?}");
    }
}

#[test]
fn an_upward_import_is_found_however_it_is_written() {
    let layers = Layers { root: &[], order: "low high" };
    let violations = |path: &str, text: &str| {
        let files = [SourceFile::parse(path, text), SourceFile::parse("high.rs", "use crate::low::A;")];
        Vec::from_iter(layer_violations(&files, &layers))
    };
    for text in [
        "use crate::high::B;",
        "use crate::{low::{A, C}, high};",
        "use super::super::high::B;",
        "use super::{super::high::B, A};",
        "mod inner { use super::super::super::high; }",
        "fn f() { println!(\"{}\", crate::high::B); }",
        "#[cfg(test)] mod tests; pub use crate::high::*;",
    ] {
        assert_eq!(violations("low/a.rs", text), ["low/a.rs imports `high`, which is not below it"], "{text}");
    }
    for text in ["use super::high;", "/// [`crate::high`]\npub(crate) struct A;", "#[cfg(test)] use crate::high;"] {
        assert_eq!(violations("low/a.rs", text), [""; 0], "{text}");
    }
    assert_eq!(violations("low/mod.rs", "use super::*;"), ["low/mod.rs imports `*`, which is not below it"]);
    assert_eq!(violations("new.rs", ""), ["`new` is in no layer", "there is no module `low`"]);
}

#[test]
fn scattered_methods_are_found() {
    let scattered = |others: &[String], text: &str| {
        let mut files = vec![SourceFile::parse("a/mod.rs", "pub struct A<T>(T); impl<T> A<T> {}")];
        files.extend(others.iter().map(|path| SourceFile::parse(path, text)));
        Vec::from_iter(scattered_types(&files))
    };
    let (below, inherent) = (["a/b/c.rs".to_owned()], "impl<T: Fn() -> u8> crate::a::A<T> {}");
    assert_eq!(scattered(&below, inherent), ["`A` has methods in a/b, which doesn't define it"]);
    assert_eq!(scattered(&below, "impl Default for A<u8> {} fn f(_: impl Copy, _: &[impl Copy]) {}"), [""; 0]);
    let beside: Vec<String> = (0..MAX_IMPL_FILES).map(|number| format!("a/{number}.rs")).collect();
    assert_eq!(scattered(&beside[1..], inherent), [""; 0]);
    assert_eq!(scattered(&beside, inherent), ["`A` has methods in 9 files of a"]);
}
