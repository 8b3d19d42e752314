//! `wasm-bindgen --target web`, built from the lock file so that its version always matches the designer's.

use std::error::Error;
use std::process::ExitCode;

use wasm_bindgen_cli_support::Bindgen;

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [module, folder] = args.as_slice() else {
        eprintln!("Usage: starwright-bindgen MODULE.wasm OUTPUT_FOLDER");
        return ExitCode::FAILURE;
    };
    match generate(module, folder) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("Could not write the bindings of {module}: {error:?}");
            ExitCode::FAILURE
        }
    }
}

fn generate(module: &str, folder: &str) -> Result<(), Box<dyn Error>> {
    Ok(Bindgen::new().input_path(module).out_name("app").web(true)?.typescript(false).generate(folder)?)
}
