//! `move`.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;
use starwright_core::api::{AskMove, Status};
use starwright_core::project::{Database, Lake, S3Access, S3Credentials, System, WarehouseSetting};

use super::Outcome;
use super::json::print_json;
use super::output::say;
use crate::engine::Engine;
use crate::service;
use crate::store::Store;

#[derive(Args)]
#[command(group = clap::ArgGroup::new("kind").required(true))]
pub struct MoveArgs {
    /// The new .duckdb file, from the project's folder
    #[arg(group = "kind", conflicts_with_all = ["files", "profile", "credentials"])]
    file: Option<String>,
    /// The SQLite file for the new lake's catalogue, from the project's folder
    #[arg(long, value_name = "FILE", group = "kind", requires = "files")]
    catalog: Option<String>,
    /// The variable with the URL of a PostgreSQL database for the new lake's catalogue
    #[arg(long, value_name = "VARIABLE", group = "kind", requires = "files")]
    catalog_from: Option<String>,
    /// The folder for the new lake's files, or s3://BUCKET/PREFIX
    #[arg(long, value_name = "PLACE")]
    files: Option<String>,
    /// The AWS profile for files in S3
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// With `metadata`, the machine's metadata service may be asked for S3's credentials
    #[arg(long, value_parser = credentials())]
    credentials: Option<S3Credentials>,
    /// Print the outcome as a JSON object
    #[arg(long)]
    pub json: bool,
}

fn credentials() -> impl TypedValueParser<Value = S3Credentials> {
    let all = || S3Credentials::ALL.iter().copied();
    PossibleValuesParser::new(all().map(S3Credentials::word))
        .map(move |word| all().find(|it| it.word() == word).unwrap_or_default())
}

pub fn move_warehouse(store: &Store, engine: &Engine, args: MoveArgs) -> Outcome {
    let MoveArgs { file, catalog, catalog_from, files, profile, credentials, json } = args;
    let system = if catalog.is_some() { System::Sqlite } else { System::Postgres };
    let lake = Lake {
        catalog: Database {
            system,
            address: catalog.or(catalog_from).unwrap_or_default(),
            catalog: String::new(),
            schema: String::new(),
        },
        files: files.unwrap_or_default(),
        s3: S3Access { profile: profile.unwrap_or_default(), credentials: credentials.unwrap_or_default() },
    };
    let to = file.map_or(WarehouseSetting::Lake(lake), WarehouseSetting::File);
    let moved = service::move_warehouse(store, engine, &AskMove { to })?;
    if json {
        let mut object = json!(moved);
        object["status"] = json!(Status::Succeeded);
        return print_json(&object).map(|()| true);
    }
    moved.sentences().iter().for_each(|sentence| say(sentence));
    Ok(true)
}
