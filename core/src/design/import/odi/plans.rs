//! Plans for packages and load plans, with their schedules.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use super::export::{Export, Row};
use super::jobs::{Job, Jobs, Runnable};
use super::report::Entry;
use super::stamp::{Names, Stamped, safe_name};
use crate::expr::UNTRANSLATED;
use crate::order::Graph;
use crate::project::{MAX_RETRIES, Object, Plan, Project, Schedule, find};

/// `loaders` has the interfaces for each mapping's origin.
pub fn add(
    export: &Export,
    (jobs, all): (&Jobs, Vec<Job>),
    loaders: &HashMap<String, Vec<String>>,
    project: &mut Project,
    replaces: bool,
) -> Vec<Entry> {
    let (graph, mut names) = (Graph::new(project), Names::new(project.plans.iter()));
    let (mut plans, mut entries) = (IndexMap::<String, (String, Plan)>::new(), Vec::new());
    // By a plan's origin, the entries that tell of it.
    let mut told = HashMap::<String, Vec<usize>>::new();
    for mut job in all {
        if let Some(plan) = plan(&mut job, loaders, &graph) {
            let name = names.claim(&job.origin, &safe_name(&job.name));
            job.entry.renamed(&job.name, &name);
            told.entry(job.origin.clone()).or_default().push(entries.len());
            plans.insert(job.origin, (name, plan));
        }
        entries.push(job.entry);
    }
    let mut rows: Vec<&Row> = export.all("SnpPlanAgent").iter().collect();
    rows.sort_by_key(|it| (it.get("ScenName"), it.number("IPlanAgent")));
    rows.dedup_by_key(|it| (it.get("ScenName"), it.number("IPlanAgent")));
    for row in rows {
        let (name, mut entry) = (row.get("ScenName"), Entry::new("schedule", row.get("ScenName")));
        let runnable = if row.get("IndJobType") == "L" {
            jobs.load_plan(name)
        } else {
            jobs.scenario(name).or_else(|| jobs.load_plan(name))
        };
        let scheduled = runnable.and_then(|runnable| match runnable {
            Runnable::Mapping(origin) => {
                let run = loaders.get(&origin).filter(|it| !it.is_empty())?.clone();
                Some((origin, Plan { run, ..Plan::default() }))
            }
            Runnable::Package(origin, _) | Runnable::LoadPlan(origin, _) => {
                Some((origin.clone(), plans.get(&origin)?.1.clone()))
            }
        });
        match schedule(row, project, &mut entry)
            .and_then(|it| Ok((it, scheduled.ok_or("What it starts is not imported.")?)))
        {
            Ok((schedule, (origin, plan))) => {
                // A plan has one schedule, so each further one takes a copy.
                let is_taken = |origin: &str| plans.get(origin).is_some_and(|(_, it)| it.schedule.is_some());
                let origin = crate::project::unique_name(&origin, is_taken);
                let retries = row
                    .number("RTimeError")
                    .and_then(|it| u32::try_from(it).ok())
                    .unwrap_or(0)
                    .max(plan.retries)
                    .min(MAX_RETRIES);
                told.entry(origin.clone()).or_default().push(entries.len());
                let name = names.claim(&origin, &safe_name(name));
                plans.insert(origin, (name, Plan { schedule: Some(schedule), retries, ..plan }));
            }
            Err(why) => entry.leave_out(why, ""),
        }
        entries.push(entry);
    }
    for (origin, (name, mut plan)) in plans {
        plan.stamp(&origin);
        let is_kept = !replaces && project.plans.get(&name).is_some_and(|it| !it.is_untouched());
        for at in told.remove(&origin).unwrap_or_default() {
            entries[at].became(&Object::Plan(name.clone()));
            if is_kept {
                entries[at].keep();
            }
        }
        if !is_kept {
            project.plans.insert(name, plan);
        }
    }
    entries
}

fn plan(job: &mut Job, loaders: &HashMap<String, Vec<String>>, graph: &Graph) -> Option<Plan> {
    let mut run = IndexSet::new();
    for origin in &job.mappings {
        match loaders.get(origin).filter(|it| !it.is_empty()) {
            Some(names) => run.extend(names.iter().cloned()),
            None => job.entry.assume(format!("It runs {origin}, which loads nothing here.")),
        }
    }
    // A plan that names nothing would run everything.
    if run.is_empty() {
        job.entry.leave_out("It runs no mapping that is imported.", "");
        return None;
    }
    for (at, name) in run.iter().enumerate() {
        for later in graph.before(name).filter(|it| run.get_index_of(*it).is_some_and(|its| its > at)) {
            job.entry.assume(format!(
                "`{name}` needs what `{later}` loads, so it runs after that, though ODI has it first."
            ));
        }
    }
    run.extend(job.decisions.iter().map(|step| format!("{UNTRANSLATED}: {step}")));
    let retry_after = format!("{} seconds", job.retry_seconds).parse().ok().filter(|_| job.retries > 0);
    let (description, retries) = (job.description.clone(), job.retries.min(MAX_RETRIES));
    Some(Plan { description, run: run.into_iter().collect(), retries, retry_after, ..Plan::default() })
}

fn schedule(row: &Row, project: &Project, entry: &mut Entry) -> Result<Schedule, &'static str> {
    match row.get("StatPlan") {
        "E" | "" => {}
        "D" => return Err("It is inactive."),
        _ => return Err("It is active only for a period, which a schedule here can't be."),
    }
    if ["SBeginHour", "SExceptBegHour", "SExceptDaysMonth", "SExceptDaysWeek"].iter().any(|field| row.has(field)) {
        return Err("It leaves out some hours or days.");
    }
    let part = |field: &str, most: i64| {
        row.number(field).or(Some(0)).filter(|it| (0..=most).contains(it)).ok_or("Its time can't be read.")
    };
    let (second, minute, hour) = (part("SSecond", 59)?, part("SMinute", 59)?, part("SHour", 23)?);
    let day = |field: &str, most: i64| {
        row.number(field).filter(|it| (1..=most).contains(it)).ok_or("Its day has no counterpart.")
    };
    let context = find(&project.settings.contexts, &safe_name(row.get("ContextCode"))).map(|(name, _)| name.clone());
    entry.assume("It goes by the project's time zone, and starts once the project is published.");
    if row.is("RCycle") || row.number("RTime").is_some_and(|times| times > 1) {
        let unit = [("S", "seconds"), ("M", "minutes"), ("H", "hours"), ("D", "days")]
            .into_iter()
            .find(|it| it.0 == row.get("RIntervalUnit"));
        let every = unit.and_then(|(_, unit)| format!("{} {unit}", row.get("RDurInterval")).parse().ok());
        let is_endless =
            row.get("SType") == "O" && ["RTime", "RDurCycle"].iter().all(|it| row.number(it).unwrap_or(0) == 0);
        let every = every
            .filter(|_| is_endless)
            .ok_or("It repeats for a time after each start, which a schedule here can't.")?;
        return Ok(Schedule { every: Some(every), cron: None, context });
    }
    let when = match row.get("SType") {
        "H" => "* * * *".to_owned(),
        "D" => format!("{hour} * * *"),
        "W" => {
            // ODI counts from Sunday.
            let number = |day: &str| {
                day.trim().parse::<u8>().ok().filter(|it| (1..=7).contains(it)).map(|it| (it - 1).to_string())
            };
            let days: Option<Vec<String>> = row.get("SWeekDay").split(',').map(number).collect();
            format!("{hour} * * {}", days.ok_or("Its day has no counterpart.")?.join(","))
        }
        "M" => format!("{hour} {} * *", day("SMonthDay", 31)?),
        "Y" => format!("{hour} {} {} *", day("SDay", 31)?, day("SMonth", 12)?),
        _ => return Err("It runs once, when an agent starts, or on a weekday of the month."),
    };
    let cron = if second == 0 { format!("{minute} {when}") } else { format!("{second} {minute} {when}") };
    Ok(Schedule { every: None, cron: Some(cron), context })
}
