//! `publish`, `versions` and `schedules`.

use chrono::Utc;
use comfy_table::CellAlignment::{Left, Right};
use starwright_core::api::{AskPause, AskPublish, FileChange, Scheduled, Version};
use starwright_core::design::edit::side_by_side;

use super::Outcome;
use super::output::{harmless, plural, print, say, table};
use super::runs::local;
use crate::schedule;
use crate::store::Store;

#[derive(clap::Args)]
pub struct PublishArgs {
    /// What has changed, for the list of versions
    #[arg(long, default_value = "", hide_default_value = true)]
    note: String,
    /// Go back: publish this earlier version again, and leave the project's files alone
    #[arg(long, value_name = "VERSION")]
    from: Option<u32>,
}

#[derive(clap::Args)]
pub struct VersionArgs {
    /// Show what differs between this version and the project's files
    version: Option<u32>,
    /// Make the project's files what they were in that version
    #[arg(long, requires = "version")]
    restore: bool,
}

#[derive(clap::Args)]
pub struct ScheduleArgs {
    /// Start no run of this plan until it is unpaused
    #[arg(long, value_name = "PLAN", conflicts_with = "unpause")]
    pause: Option<String>,
    #[arg(long, value_name = "PLAN")]
    unpause: Option<String>,
}

pub fn publish(store: &Store, PublishArgs { note, from }: PublishArgs) -> Outcome {
    let text = match schedule::publish(store, &AskPublish { note, from }, Utc::now())? {
        Some(version) => format!("Published version {}.\n", version.number),
        None => {
            format!("Nothing differs from version {}, so that stays the published one.\n", store.published()?.number)
        }
    };
    print(&text).map(|()| true)
}

pub fn versions(store: &Store, args: &VersionArgs) -> Outcome {
    let files = store.snapshot()?.files;
    let Some(number) = args.version else {
        let Some(last) = store.last_version()? else {
            say("Nothing is published yet.");
            return Ok(true);
        };
        let row = |version: Version| vec![version.number.to_string(), local(version.published), version.note];
        print(&table(
            &[("version", Right), ("published", Left), ("note", Left)],
            store.versions(usize::MAX)?.into_iter().map(row),
        ))?;
        say(&format!("Since version {}, {} changed.", last.number, plural(last.differences(&files).len(), "file")));
        return Ok(true);
    };
    let version = store.version(number)?;
    let differences = version.differences(&files);
    if !args.restore {
        return print(&harmless(
            &differences.into_iter().map(|(path, sides)| difference(path, sides)).collect::<String>(),
        ))
        .map(|()| true);
    }
    let change = |(path, [then, now]): (&str, [Option<&str>; 2])| FileChange {
        path: path.to_owned(),
        base: now.map(str::to_owned),
        text: then.map(str::to_owned),
    };
    let changes: Vec<_> = differences.into_iter().map(change).collect();
    let kept = store.set_aside(&changes)?;
    store.save(&changes)?;
    say(&format!("Restored {} from version {number}.", plural(changes.len(), "file")));
    kept.iter().for_each(|folder| say(&format!("What they held before is in {folder}.")));
    Ok(true)
}

fn difference(path: &str, [then, now]: [Option<&str>; 2]) -> String {
    let change = then.map_or("added", |_| now.map_or("removed", |_| "changed"));
    let pairs = side_by_side(then.unwrap_or_default(), now.unwrap_or_default());
    let lines = pairs.iter().filter(|pair| pair.differs).flat_map(|pair| pair.sides.iter().zip(['-', '+']));
    let lines = lines.filter_map(|(line, sign)| line.map(|line| format!("{:>4} {sign} {}\n", line.number, line.text)));
    format!("{path} ({change})\n{}", lines.collect::<String>())
}

pub fn schedules(store: &Store, ScheduleArgs { pause, unpause }: ScheduleArgs) -> Outcome {
    let is_paused = pause.is_some();
    let all = match pause.or(unpause) {
        Some(plan) => vec![schedule::pause(store, &AskPause { plan, is_paused }, Utc::now())?],
        None => schedule::list(store, Utc::now())?,
    };
    if all.is_empty() {
        say("No plan has a published schedule.");
        return Ok(true);
    }
    let row = |it: Scheduled| {
        let next = if it.is_paused { "paused".to_owned() } else { it.next.join("\n") };
        vec![it.plan, it.schedule, it.context.unwrap_or_default(), next]
    };
    let headings = [("plan", Left), ("schedule", Left), ("context", Left), ("next times", Left)];
    print(&table(&headings, all.into_iter().map(row))).map(|()| true)
}
