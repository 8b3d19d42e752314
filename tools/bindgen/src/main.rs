//! `wasm-bindgen --target web`, built from the lock file so that its version always matches the designer's.

use std::error::Error;
use std::process::ExitCode;

use wasm_bindgen_cli_support::Bindgen;

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let (module, folder, strip) = match args.as_slice() {
        [module, folder] => (module, folder, false),
        [module, folder, flag] if flag == "--strip" => (module, folder, true),
        _ => {
            eprintln!("Usage: starwright-bindgen MODULE.wasm OUTPUT_FOLDER [--strip]");
            return ExitCode::FAILURE;
        }
    };
    match generate(module, folder, strip) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("Could not write the bindings of {module}: {error:?}");
            ExitCode::FAILURE
        }
    }
}

fn generate(module: &str, folder: &str, strip: bool) -> Result<(), Box<dyn Error>> {
    let mut bindgen = Bindgen::new();
    bindgen.input_path(module).out_name("app").web(true)?.typescript(false);
    bindgen.remove_name_section(strip).remove_producers_section(strip);
    // The second module of a split build imports the table and the memory from this one.
    bindgen.keep_lld_exports(true);
    Ok(bindgen.generate(folder)?)
}
