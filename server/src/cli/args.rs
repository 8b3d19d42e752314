//! The commands and their options, which are also the text of `--help`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use chrono::NaiveDate;
use clap::{Args, Parser, Subcommand, ValueEnum};
use starwright_core::flow::Values;
use starwright_core::project::{Calendar, Settings, fold};

use crate::engine::Engine;
use crate::files::read_parameters;

/// Design and run the loads of a data warehouse in DuckDB or DuckLake.
#[derive(Parser)]
#[command(name = "starwright", version)]
pub struct Cli {
    /// The project's folder [default: the project that holds the current folder]
    #[arg(long, global = true, value_name = "DIR")]
    pub project: Option<PathBuf>,
    /// Work in this context, with its warehouse, variables and sources
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make an empty project, or the example
    Init {
        /// [default: the current folder]
        dir: Option<PathBuf>,
        /// Make a small retailer's project, with data
        #[arg(long)]
        example: bool,
    },
    /// Add a day to the example's data: new orders, shipments, a move and a stock count
    Advance,
    /// Serve the designer, the API and the scheduler, and print the URL
    Serve(super::serve::ServeArgs),
    /// Generate datastores from a model's files, tables and views
    Reverse {
        model: String,
        /// [default: all of them]
        names: Vec<String>,
    },
    /// Make interfaces from a query, a dbt project or an export from ODI
    Import(super::import::ImportArgs),
    /// Test a model's connection, and list its tables and views, or its data files
    Tables {
        model: String,
        /// Words that must all be in the name or comment
        search: Vec<String>,
    },
    /// Report every error in the project, and change nothing
    Check {
        /// Print the outcome as one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Run the unit tests under tests/ in memory, without touching a source or the warehouse
    Test(super::test::TestArgs),
    /// Print the statements that a run of an interface would execute
    Sql {
        name: String,
        /// Print only its flow, as one SELECT to read
        #[arg(long)]
        flow: bool,
        #[command(flatten)]
        values: ValueArgs,
    },
    /// Add and load the dimensions dw.dim_date and dw.dim_time, and give every dimension its default rows
    Setup {
        /// The first day, as 2005-01-01 or 20050101
        #[arg(long, value_name = "DATE", value_parser = Calendar::date)]
        from: NaiveDate,
        /// The last day [default: 2050-12-31]
        #[arg(long, value_name = "DATE", value_parser = Calendar::date)]
        to: Option<NaiveDate>,
        /// The month in which a fiscal year starts [default: 1]
        #[arg(long, value_name = "MONTH")]
        fiscal_year_starts: Option<u32>,
    },
    /// Load the warehouse
    Run(RunArgs),
    /// Do a full refresh of one interface: read its sources from the start, and make its target agree with them
    Reload(ReloadArgs),
    /// List, correct or dismiss the rows that an interface's loads rejected
    Rejects(RejectArgs),
    /// List the files of an inbox, and which of them each interface has loaded
    Files {
        #[arg(value_name = "MODEL.DATASTORE")]
        datastore: String,
        #[arg(long, value_enum, default_value_t = Format::Table)]
        format: Format,
    },
    /// Reconcile targets with their sources, check their constraints, and change nothing
    Verify {
        /// Interfaces, for their targets, or any MODEL.DATASTORE [default: every table of the warehouse]
        names: Vec<String>,
        #[command(flatten)]
        values: ValueArgs,
        /// Print the outcome as one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Erase one person's values throughout the warehouse, permanently
    Erase(super::erase::EraseArgs),
    /// List the columns upstream and downstream of a column
    Lineage {
        #[arg(value_name = "MODEL.DATASTORE.COLUMN")]
        column: String,
    },
    /// Show where a row came from and where it went, or which filter or join dropped it
    Trace(super::trace::TraceArgs),
    /// Read the warehouse with one SELECT
    Query(super::query::QueryArgs),
    /// Write a datastore or a model to a file, or deliver a model to PostgreSQL
    Export(super::export::ExportArgs),
    /// Back up the warehouse, its history and the published versions to one file
    Backup { file: PathBuf },
    /// Restore the warehouse, its history and the published versions from a backup
    Restore {
        file: PathBuf,
        /// Replace the warehouse that is there
        #[arg(long)]
        yes: bool,
    },
    /// Copy the warehouse to a lake or from one, compare the two, and use the new one
    Move(super::moving::MoveArgs),
    /// List the latest runs, or show one run's steps, SQL and counts
    Runs {
        id: Option<i64>,
        /// Print the runs as a JSON list, or the one as an object
        #[arg(long)]
        json: bool,
    },
    /// Undo the latest run that changed anything, or go back to before a run
    Undo(super::undo::UndoArgs),
    /// Stop a run, in whichever process it is, and roll back its steps in progress
    Cancel { id: i64 },
    /// Deploy the project to the scheduler, as the next numbered version
    Publish(super::publish::PublishArgs),
    /// List the published versions, show what differs from one, or restore it
    Versions(super::publish::VersionArgs),
    /// List the published schedules with their next times, or pause one
    Schedules(super::publish::ScheduleArgs),
    /// Print a link that contains an interface
    Share(super::share::ShareArgs),
    /// Write the JSON Schemas of the project's files again, as after an upgrade, and tell editors of them
    Schemas,
    /// Print a script that completes commands and options in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args, Default)]
pub struct RunArgs {
    /// NAME, NAME+ with everything downstream, or +NAME with everything upstream [default: everything]
    pub selectors: Vec<String>,
    /// For a reload: whether it may drop rows.
    #[arg(skip)]
    pub reload: Option<bool>,
    #[command(flatten)]
    pub values: ValueArgs,
    /// Let a change to a table lose the stored values of this column
    #[arg(long, value_name = "MODEL.DATASTORE.COLUMN")]
    pub discard: Vec<String>,
    /// Confirm a design change that a failed step asked about, such as dw.customer:key
    #[arg(long, value_name = "SUBJECT")]
    pub accept: Vec<String>,
    /// Let this interface delete more rows than its max_deletes allows
    #[arg(long, value_name = "NAME")]
    pub allow_deletes: Vec<String>,
    /// Run this plan's selection, with its retries, exports and webhook
    #[arg(long, value_name = "NAME", conflicts_with = "selectors")]
    pub plan: Option<String>,
    /// Continue the last run that didn't finish, or this one, without repeating what committed
    #[arg(long, value_name = "ID", num_args = 0..=1, conflicts_with = "selectors")]
    pub resume: Option<Option<i64>>,
    /// Do a dry run on a copy of the warehouse, and show what would change
    #[arg(long)]
    pub rehearse: bool,
    /// Run the last published version, as the scheduler does
    #[arg(long)]
    pub published: bool,
    /// Show each statement's SQL as it starts
    #[arg(short, long)]
    pub verbose: bool,
    /// Print the outcome as one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct ReloadArgs {
    name: String,
    /// Drop the stored rows that its flow no longer gives, and overwrite those of a dimension
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    values: ValueArgs,
    /// Let a change to the table lose the stored values of this column
    #[arg(long, value_name = "MODEL.DATASTORE.COLUMN")]
    discard: Vec<String>,
    /// Confirm a design change that a failed step asked about
    #[arg(long, value_name = "SUBJECT")]
    accept: Vec<String>,
    /// Let it close more rows than its max_deletes allows
    #[arg(long, value_name = "NAME")]
    allow_deletes: Vec<String>,
    /// Do a dry run on a copy of the warehouse, and show what would change
    #[arg(long)]
    rehearse: bool,
    /// Show each statement's SQL as it starts
    #[arg(short, long)]
    verbose: bool,
    /// Print the outcome as one JSON object
    #[arg(long)]
    json: bool,
}

impl From<ReloadArgs> for RunArgs {
    fn from(
        ReloadArgs { name, yes, values, discard, accept, allow_deletes, rehearse, verbose, json }: ReloadArgs,
    ) -> Self {
        // A rehearsal keeps nothing, so it needs no consent.
        let reload = Some(yes || rehearse);
        Self {
            selectors: vec![name],
            reload,
            values,
            discard,
            accept,
            allow_deletes,
            rehearse,
            verbose,
            json,
            ..Self::default()
        }
    }
}

#[derive(Args)]
pub struct RejectArgs {
    pub name: String,
    #[arg(long, value_enum, default_value_t = Format::Table)]
    pub format: Format,
    /// Print the rejects as --format json does, or the outcome of a decision as a JSON object
    #[arg(long, conflicts_with = "format")]
    pub json: bool,
    /// List those that were corrected or dismissed too
    #[arg(long)]
    pub all: bool,
    /// List only those of this constraint
    #[arg(long, value_name = "NAME")]
    pub constraint: Option<String>,
    /// Have the next run load this reject with the values of --set
    #[arg(long, value_name = "ID", group = "decision")]
    pub correct: Option<i64>,
    /// A source's value for --correct, written as its file would; an empty one is NULL
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = assignment, requires = "correct")]
    pub set: Vec<(String, String)>,
    /// For a group: the source's line that --set is for, as 7 or data/orders.csv:7
    #[arg(long, value_name = "LINE", requires = "correct")]
    pub line: Option<String>,
    /// Leave these rows out, for as long as the source sends them unchanged
    #[arg(long, value_name = "ID", num_args = 1.., group = "decision")]
    pub dismiss: Option<Vec<i64>>,
    /// Undo a correction or dismissal
    #[arg(long, value_name = "ID", num_args = 1.., group = "decision")]
    pub reopen: Option<Vec<i64>>,
}

#[derive(Args, Default)]
pub struct ValueArgs {
    /// Give a variable its value
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Take variables from a CSV file of name,value
    #[arg(long, value_name = "FILE")]
    parameters: Option<PathBuf>,
    /// The time that the run treats as now, in the project's time zone unless it has an offset [default: now]
    #[arg(long, value_name = "TIME")]
    pub as_of: Option<String>,
}

impl ValueArgs {
    /// The last value given for a name counts, in any letter case, and `--set` comes after the parameter file.
    pub fn variables(&self, settings: &Settings) -> crate::error::Result<BTreeMap<String, String>> {
        let mut values =
            self.parameters.as_ref().map(|file| read_parameters(file, settings)).transpose()?.unwrap_or_default();
        values.extend(self.set.iter().map(|(name, value)| (fold(name), value.clone())));
        Ok(values)
    }

    pub fn resolve(&self, engine: &Engine) -> crate::error::Result<Values> {
        engine.values(&self.variables(&engine.project.settings)?, self.as_of.as_deref())
    }
}

pub(super) fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("write it as NAME=VALUE")
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Json,
}
