//! `erase`.

use clap::Args;
use comfy_table::CellAlignment::{Left, Right};
use serde_json::json;
use starwright_core::api::{AskErase, ErasedTable, Erasure, UnreachedTable};
use starwright_core::project::DatastoreRef;

use super::Outcome;
use super::args::assignment;
use super::json::print_json;
use super::output::{harmless, plural, print, say, table};
use crate::engine::Engine;
use crate::error::Error;

#[derive(Args)]
pub struct EraseArgs {
    #[arg(value_name = "MODEL.DATASTORE")]
    datastore: DatastoreRef,
    /// The member, with one of these for each column of its key
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = assignment, required = true)]
    key: Vec<(String, String)>,
    /// Erase it permanently. Without this, do a dry run that lists what would be erased
    #[arg(long)]
    yes: bool,
    /// Print the outcome as one JSON object
    #[arg(long)]
    pub json: bool,
}

pub fn erase(engine: &Engine, args: &EraseArgs) -> Outcome {
    let ask = AskErase { datastore: args.datastore.clone(), key: args.key.iter().cloned().collect(), yes: args.yes };
    if ask.key.len() < args.key.len() {
        return Err(Error::Usage("a column is given twice: erase one member at a time".to_owned()));
    }
    let erasure = crate::erase::erase(engine, &ask)?;
    let is_whole = erasure.unreached.is_empty();
    if args.json {
        let mut object = json!(erasure);
        object["status"] = json!(match (args.yes, is_whole) {
            (_, false) => "failed",
            (false, true) => "preview",
            (true, true) => "succeeded",
        });
        return print_json(&object).map(|()| is_whole);
    }
    print(&harmless(&text(&erasure)))?;
    say(match (args.yes, is_whole) {
        (false, _) => "Nothing has changed. Add --yes to erase the member, which can't be undone.",
        (true, true) => "The member is erased, and no later load brings its values back.",
        (true, false) => "The member is erased, apart from the values that were not reached.",
    });
    Ok(is_whole)
}

fn text(Erasure { is_done, tables, carried_rows, unreached, out_of_reach }: &Erasure) -> String {
    let row = |ErasedTable { datastore, rows, blanked, replaced }: &ErasedTable| {
        vec![datastore.to_string(), rows.to_string(), blanked.join(", "), replaced.join(", ")]
    };
    let mut text = if *is_done { "Erased:\n" } else { "It would erase:\n" }.to_owned();
    if !tables.is_empty() {
        text += &table(
            &[("table", Left), ("rows", Right), ("blanked", Left), ("replaced by a token", Left)],
            tables.iter().map(row),
        );
    }
    text += &format!(
        "  {} among the rejects and other carried rows\n  the member's values in undo data, the run history and the file's free blocks\n",
        plural(*carried_rows, "row")
    );
    text.extend(unreached.first().map(|_| "\nNot reached:\n"));
    for UnreachedTable { datastore, columns, reason } in unreached {
        text += &format!("  {datastore} ({}): {reason}\n", columns.join(", "));
    }
    text += "\nOut of reach:\n";
    text.extend(out_of_reach.iter().map(|place| format!("  {place}\n")));
    text
}
