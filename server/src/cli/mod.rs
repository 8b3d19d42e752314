//! The command line. Results go to standard output, and the rest to standard error.

mod args;
mod backup;
mod erase;
mod export;
mod help;
mod import;
mod json;
mod lineage;
mod moving;
mod output;
mod progress;
mod project;
mod publish;
mod quality;
mod query;
mod runs;
mod serve;
mod setup;
mod share;
mod test;
mod trace;
mod undo;

use std::process::ExitCode;

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::step;
use crate::store::Store;
use crate::warehouse::LockTimeout;
use args::{Cli, Command};
use json::or_failure;
use output::{print, say};

/// Whether the command's work succeeded. What went wrong has been reported.
type Outcome = Result<bool>;

pub fn main() -> ExitCode {
    // The usual hook prints a stack trace wherever RUST_BACKTRACE happens to be set.
    std::panic::set_hook(Box::new(|fault| say(&format!("error: a fault in Starwright itself: it {fault}"))));
    match execute(help::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            // Diagnostics say for themselves that they are errors.
            say(&if matches!(error, Error::Invalid(_)) { error.to_string() } else { format!("error: {error}") });
            ExitCode::from(if matches!(error, Error::Usage(_)) { 2 } else { 1 })
        }
    }
}

fn execute(Cli { project, context, command }: Cli) -> Outcome {
    let store = || -> Result<Store> {
        Ok(Store::find(project.as_deref().unwrap_or(".".as_ref()))?.started_in(context.clone()))
    };
    let engine = || store().and_then(|store| Ok(Engine::new(&store, store.project()?, LockTimeout::Never(say))));
    match command {
        Command::Init { dir, example } => {
            project::init(dir.as_deref().or(project.as_deref()).unwrap_or(".".as_ref()), example)
        }
        Command::Advance => {
            say(&format!(
                "The shop's files now end on {}. `starwright run` loads what is new.",
                crate::example::advance(&store()?)?
            ));
            Ok(true)
        }
        Command::Serve(args) => serve::serve(store()?, args),
        Command::Reverse { model, names } => project::reverse(&store()?, &engine()?, &model, names),
        Command::Import(args) => import::import(&store()?, &engine()?, &args),
        Command::Tables { model, search } => project::tables(&engine()?, &model, &search.join(" ")),
        Command::Check { json } => or_failure(json, || project::check(&engine()?, json)),
        Command::Test(args) => or_failure(args.json, || test::test(&store()?, &engine()?, &args)),
        Command::Sql { name, flow: true, .. } => {
            let select = starwright_core::design::select::select(&crate::check::flow_of(&engine()?, &name)?);
            print(&(select.ok_or_else(|| Error::Failed(format!("`{name}` maps no column yet")))? + "\n")).map(|()| true)
        }
        Command::Sql { name, values, .. } => {
            let engine = engine()?;
            let (sentences, statements) = step::explain(&engine, &name, &values.resolve(&engine)?)?;
            let words: String =
                sentences.iter().map(|line| format!("-- {}\n\n", line.replace(char::is_control, " "))).collect();
            print(&(words + &starwright_core::api::script(&statements))).map(|()| true)
        }
        Command::Run(args) => runs::run(store(), &args),
        Command::Reload(args) => runs::run(store(), &args.into()),
        Command::Rejects(args) => or_failure(args.json, || quality::rejects(&engine()?, args)),
        Command::Files { datastore, format } => quality::files(&engine()?, &datastore, format),
        Command::Verify { names, values, json } => {
            or_failure(json, || quality::verify(&engine()?, &names, &values, json))
        }
        Command::Erase(args) => or_failure(args.json, || erase::erase(&engine()?, &args)),
        Command::Lineage { column } => lineage::lineage(&store()?.project()?, &column),
        Command::Setup { from, to, fiscal_year_starts } => setup::setup(&store()?, from, to, fiscal_year_starts),
        Command::Export(args) => export::export(&engine()?, args),
        Command::Backup { file } => backup::backup(&store()?, &engine()?, &file),
        Command::Restore { file, yes } => backup::restore(&store()?, &engine()?, &file, yes),
        Command::Move(args) => or_failure(args.json, || moving::move_warehouse(&store()?, &engine()?, args)),
        Command::Trace(args) => or_failure(args.json, || trace::trace(&engine()?, args)),
        Command::Query(args) => query::query(&engine()?, args),
        Command::Undo(args) => undo::undo(&engine()?, &args),
        Command::Cancel { id } => runs::cancel(&engine()?, id),
        Command::Publish(args) => publish::publish(&store()?, args),
        Command::Versions(args) => publish::versions(&store()?, &args),
        Command::Schedules(args) => publish::schedules(&store()?, args),
        Command::Runs { id, json } => or_failure(json, || runs::history(&engine()?, id, json)),
        Command::Share(args) => share::share(&engine()?, &args),
        Command::Schemas => project::schemas(&store()?),
        Command::Completions { shell } => print(&help::completions(shell)).map(|()| true),
    }
}
