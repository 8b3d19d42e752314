//! Splits a module, which must have been linked with `--emit-relocs`, at the point that `app/src/later.rs` marks.
//! It writes `main.wasm`, which still needs its bindings, `split_later.wasm`, and the script that loads the latter.

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

use wasm_encoder::{Module, RawSection, SectionId};
use wasm_split_cli_support::{Options, transform};
use wasmparser::Parser;

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [module, folder] = args.as_slice() else {
        eprintln!("Usage: starwright-split MODULE.wasm OUTPUT_FOLDER");
        return ExitCode::FAILURE;
    };
    match split(module, Path::new(folder)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("Could not split {module}: {error:?}");
            ExitCode::FAILURE
        }
    }
}

fn split(module: &str, folder: &Path) -> Result<(), Box<dyn Error>> {
    let (bytes, main) = (std::fs::read(module)?, folder.join("main.wasm"));
    let mut options = Options::new(&bytes);
    options.output_dir = folder;
    options.main_out_path = &main;
    options.main_module = "./app.js";
    for path in transform(options)?.split_modules {
        std::fs::write(&path, without_names(&std::fs::read(&path)?)?)?;
    }
    Ok(())
}

fn without_names(module: &[u8]) -> Result<Vec<u8>, Box<dyn Error>> {
    let mut stripped = Module::new();
    for payload in Parser::new(0).parse_all(module) {
        if let Some((id, range)) = payload?.as_section().filter(|(id, _)| *id != SectionId::Custom as u8) {
            stripped.section(&RawSection { id, data: &module[range.start as usize..range.end as usize] });
        }
    }
    Ok(stripped.finish())
}
