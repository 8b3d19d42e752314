//! The examples in `--help`, and completions.

use clap::{Command, CommandFactory, FromArgMatches};
use clap_complete::Shell;

use super::args::Cli;

/// What each is for, and its arguments.
type Usage = (&'static str, &'static str);

const FIRST_STEPS: &[Usage] = &[
    ("Make a project to try", "init shop --example"),
    ("Load its warehouse", "run --project shop"),
    ("Open it in the designer", "serve --project shop"),
];

/// Each is shown with the command that it starts with.
const EXAMPLES: &[Usage] = &[
    ("An empty project, here", "init"),
    ("A small retailer's, with data", "init shop --example"),
    ("Give the next run something new to load", "advance"),
    ("For yourself, on any free port", "serve --port 0"),
    ("For a team, behind a proxy", "serve --host 0.0.0.0 --public-url https://dw.example.com"),
    ("Every file of the model `files`", "reverse files"),
    ("Two tables of a database", "reverse crm customers orders"),
    ("A query, with a table for its rows", "import sql revenue.sql --target dw.revenue"),
    ("See what would come over from dbt", "import dbt ../shop --rehearse"),
    ("Again, over the files of the last import", "import dbt ../shop --replace"),
    ("An ODI project, with its models", "import odi PROJ_Sales.xml models/"),
    ("Those that have to do with orders", "tables crm order"),
    ("With the sources and variables of production", "check --context prod"),
    ("Every test", "test"),
    ("Those of one interface, with a report for CI", "test fact_sales --junit tests.xml"),
    ("Start one from the rows that it gives now", "test --make fact_sales"),
    ("What the next run would do", "sql fact_sales"),
    ("The flow alone, as one SELECT", "sql fact_sales --flow"),
    ("With a fiscal year from April", "setup --from 2020-01-01 --fiscal-year-starts 4"),
    ("Everything, in order", "run"),
    ("A fact, after everything upstream", "run +fact_sales"),
    ("A dry run with another value", "run large_orders --set large_order=100 --rehearse"),
    ("A plan, for another program to read", "run --plan nightly --json"),
    ("Go ahead with deletions that stopped a step", "run fact_sales --allow-deletes fact_sales"),
    ("Continue after a failure", "run --resume"),
    ("See what undoing the last run would change", "undo"),
    ("Go back to before run 41", "undo 41 --yes"),
    ("See what would change", "reload fact_sales --rehearse"),
    ("Do it, even if that drops rows", "reload fact_sales --yes"),
    ("The open ones", "rejects fact_sales"),
    ("Have the next run load one with another value", "rejects fact_sales --correct 3 --set amount=12.50"),
    ("Leave two out", "rejects fact_sales --dismiss 4 5"),
    ("Which files of an inbox have loaded", "files shop.orders"),
    ("Every table", "verify"),
    ("One target", "verify fact_sales"),
    ("See what it would touch", "erase dw.customer --key id=17"),
    ("Erase it permanently", "erase dw.customer --key id=17 --yes"),
    ("Where revenue comes from", "lineage dw.sales_by_month.revenue"),
    ("Why an order isn't in the warehouse", "trace shop.orders id=10248"),
    ("The source rows behind a fact", "trace dw.fact_sales order_id=10250 line=1"),
    ("Those behind a reject", "trace fact_sales --reject 3"),
    ("A few rows", "query \"from dw.fact_sales limit 5\""),
    ("For another program to read", "query \"select sku, sum(amount) from dw.fact_sales group by 1\" --format csv"),
    ("As a workbook", "export dw.sales_by_month sales.xlsx"),
    ("A copy for BI tools", "export dw out/bi.duckdb"),
    ("What has changed, to the `postgres` model `app`", "export dw --to app"),
    ("Also while the server runs", "backup /backups/shop.zip"),
    ("Over the existing warehouse", "restore /backups/shop.zip --yes"),
    ("To a lake on this machine", "move --catalog lake.sqlite --files lake"),
    ("Production's, to PostgreSQL and S3", "move --context prod --catalog-from LAKE_URL --files s3://company/dw"),
    ("From a lake to one file", "move shop.duckdb"),
    ("The latest", "runs"),
    ("One in full", "runs 12"),
    ("By its number in `starwright runs`", "cancel 12"),
    ("The files as they are", "publish --note \"Add the stock snapshot\""),
    ("Go back to version 3", "publish --from 3"),
    ("What has changed since version 3", "versions 3"),
    ("Start no run of a plan for now", "schedules --pause nightly"),
    ("The design alone", "share fact_sales"),
    ("With rows to preview, for a static site", "share fact_sales --rows --site https://example.com/starwright"),
    ("After an upgrade", "schemas"),
    ("Save what this prints where the shell looks for completions", "completions zsh"),
];

const EXIT_STATUS: &str = "Exit status: 0 done, 1 a load or check failed, 2 wrong usage.";

fn listed<'a>(examples: impl IntoIterator<Item = &'a Usage>) -> String {
    let shown = examples.into_iter().map(|(purpose, args)| format!("  # {purpose}\n  starwright {args}\n"));
    format!("Examples:\n{}", shown.collect::<String>())
}

fn command() -> Command {
    Cli::command().after_help(format!("{}\n{EXIT_STATUS}", listed(FIRST_STEPS))).mut_subcommands(|command| {
        let own = listed(EXAMPLES.iter().filter(|(_, args)| args.split(' ').next() == Some(command.get_name())));
        command.after_help(own)
    })
}

pub fn parse() -> Cli {
    Cli::from_arg_matches(&command().get_matches()).unwrap_or_else(|error| error.exit())
}

pub fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "starwright", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[test]
    fn every_help_page_has_examples_that_parse() {
        let mut count = 0;
        for mut page in command().get_subcommands().cloned().chain([command()]) {
            let help = page.render_long_help().to_string();
            let examples: Vec<&str> = help.lines().filter(|line| line.starts_with("  starwright ")).collect();
            assert!(!examples.is_empty(), "`{}` has no example", page.get_name());
            for example in examples {
                let refusal = Cli::try_parse_from(shlex::split(example).unwrap()).err();
                assert_eq!(refusal.map(|error| error.to_string()), None, "{example}");
                count += 1;
            }
        }
        assert_eq!(count, FIRST_STEPS.len() + EXAMPLES.len());
    }
}
