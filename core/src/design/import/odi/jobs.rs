//! What a package or a load plan runs.

use std::collections::{HashMap, HashSet};

use super::export::{Export, Row, ordered};
use super::report::Entry;
use super::{secrets, text};
use crate::api::ImportOutcome;

/// Packages and load plans that start each other.
const MAX_DEPTH: usize = 32;

pub struct Job {
    pub origin: String,
    pub name: String,
    pub description: String,
    /// The origins of its mappings, in order.
    pub mappings: Vec<String>,
    /// The steps that decide whether others run, which a plan can't.
    pub decisions: Vec<String>,
    pub retries: u32,
    pub retry_seconds: u32,
    pub entry: Entry,
}

/// What a scenario's name may stand for.
#[derive(Clone)]
pub enum Runnable<'a> {
    /// By its origin.
    Mapping(String),
    Package(String, &'a Row),
    LoadPlan(String, &'a Row),
}

pub struct Jobs<'a> {
    export: &'a Export,
    /// By the [`text::code`] of a name. ODI names a scenario after what it is generated from, unless told otherwise.
    named: HashMap<String, Runnable<'a>>,
}

impl Job {
    pub fn new(kind: &str, origin: &str, name: &str) -> Self {
        let (entry, origin, name) = (Entry::new(kind, origin), origin.to_owned(), name.to_owned());
        Self {
            origin,
            name,
            description: String::new(),
            mappings: Vec::new(),
            decisions: Vec::new(),
            retries: 0,
            retry_seconds: 0,
            entry,
        }
    }

    fn skip(&mut self, step: &str, what: &str, original: &str) {
        self.entry.note(ImportOutcome::Assumed, format!("The step `{step}` is left out: it {what}."), original);
    }

    fn decide(&mut self, step: &str, what: &str) {
        self.entry.note(
            ImportOutcome::Unfinished,
            format!("The step `{step}` {what}, and a plan runs each of its interfaces once."),
            "",
        );
        self.decisions.push(step.to_owned());
    }
}

impl<'a> Jobs<'a> {
    pub fn new(export: &'a Export) -> Self {
        let mut named = HashMap::new();
        let mut add = |class, field, runnable: fn(String, &'a Row) -> Runnable<'a>| {
            named.extend(
                export
                    .latest(class, field)
                    .into_iter()
                    .map(|(origin, row)| (text::code(row.get(field)), runnable(origin, row))),
            );
        };
        add("SnpPop", "PopName", |origin, _| Runnable::Mapping(origin));
        add("SnpMapping", "Name", |origin, _| Runnable::Mapping(origin));
        add("SnpPackage", "PackName", Runnable::Package);
        Self { export, named }
    }

    pub fn all(&self) -> Vec<Job> {
        let mut jobs = Vec::new();
        for (origin, row) in self.export.latest("SnpPackage", "PackName") {
            let mut job = Job::new("package", &origin, row.get("PackName"));
            job.description = secrets::description(self.export.text(row, "ITxtPack"));
            self.run(Runnable::Package(origin, row), &mut job, &mut HashSet::new(), 0);
            jobs.push(job);
        }
        for (origin, row) in self.export.latest("SnpLoadPlan", "LoadPlanName") {
            let mut job = Job::new("load plan", &origin, row.get("LoadPlanName"));
            self.run(Runnable::LoadPlan(origin, row), &mut job, &mut HashSet::new(), 0);
            jobs.push(job);
        }
        jobs
    }

    pub fn load_plan(&self, name: &str) -> Option<Runnable<'a>> {
        let row = self.export.find("SnpLoadPlan", "LoadPlanName", name)?;
        Some(Runnable::LoadPlan(self.export.origin(row, "SnpLoadPlan", "LoadPlanName"), row))
    }

    pub fn scenario(&self, name: &str) -> Option<Runnable<'a>> {
        let Some(row) = self.export.find("SnpScen", "ScenName", name) else {
            return self.named.get(&text::code(name)).cloned();
        };
        let package = self.export.linked(row, "IPackage", "SnpPackage", "IPackage");
        let package = package.map(|it| Runnable::Package(self.export.origin(it, "SnpPackage", "PackName"), it));
        package.or_else(|| self.mapping_of(row).map(Runnable::Mapping))
    }

    fn mapping_of(&self, row: &Row) -> Option<String> {
        let interface = self.export.linked_origin(row, "IPop", "SnpPop", "PopName");
        interface.or_else(|| self.export.linked_origin(row, "IMapping", "SnpMapping", "Name"))
    }

    /// `seen` has the packages and load plans that the job has been through.
    fn run(&self, runnable: Runnable<'a>, job: &mut Job, seen: &mut HashSet<*const Row>, depth: usize) {
        match runnable {
            Runnable::Mapping(origin) => job.mappings.push(origin),
            Runnable::Package(origin, row) | Runnable::LoadPlan(origin, row)
                if depth > MAX_DEPTH || !seen.insert(row) =>
            {
                job.decide(&origin, "is started more than once");
            }
            Runnable::Package(_, row) => self.package(row, job, seen, depth + 1),
            Runnable::LoadPlan(_, row) => self.steps(row, job, seen, depth + 1),
        }
    }

    fn start(
        &self,
        (step, name): (&str, &str),
        found: Option<Runnable<'a>>,
        job: &mut Job,
        seen: &mut HashSet<*const Row>,
        depth: usize,
    ) {
        match found {
            Some(runnable) => self.run(runnable, job, seen, depth),
            None => job.skip(step, &format!("starts {name}, which is no mapping or package of the export"), ""),
        }
    }

    fn package(&self, package: &Row, job: &mut Job, seen: &mut HashSet<*const Row>, depth: usize) {
        let steps = ordered(self.export.parts(package, "SnpStep", "IPackage"), "Nno");
        let (mut next, mut reached) = (steps.first().copied(), HashSet::new());
        while let Some(step) = next {
            let name = step.get("StepName");
            if !reached.insert(step.get("IStep")) {
                job.decide(name, "starts a loop");
                break;
            }
            self.step(step, job, seen, depth);
            let count = |field| step.number(field).and_then(|it| u32::try_from(it).ok()).unwrap_or(0);
            (job.retries, job.retry_seconds) =
                (job.retries.max(count("KoRetry")), job.retry_seconds.max(count("KoRetryInterv")));
            if step.has("KoNextStep") && step.get("StepType") != "VE" {
                job.entry.assume(format!(
                    "ODI goes on to another step when `{name}` fails. Here a failure skips what depends on it."
                ));
            }
            next = self.export.own(step, "OkNextStep", "SnpStep", "IStep");
        }
        for step in steps.iter().filter(|it| !reached.contains(it.get("IStep"))) {
            job.skip(step.get("StepName"), "runs only after a failure or a false test, or never", "");
        }
    }

    fn step(&self, step: &Row, job: &mut Job, seen: &mut HashSet<*const Row>, depth: usize) {
        let (name, command) = (step.get("StepName"), self.export.text(step, "ITxtAction"));
        // A tool's arguments may hold a login, so only its name is told.
        let tool =
            command.split_whitespace().next().filter(|it| it.chars().all(char::is_alphanumeric)).unwrap_or("a tool");
        let argument = |key: &str| {
            let rest = command.split_once(key).map_or("", |(_, rest)| rest);
            rest.split(if command.contains(&format!("\"{key}")) { '"' } else { ' ' }).next().unwrap_or_default().trim()
        };
        match step.get("StepType") {
            "F" | "M" => match self.mapping_of(step) {
                Some(origin) => job.mappings.push(origin),
                None => job.skip(name, "runs a mapping that the export lacks", ""),
            },
            "VD" => {}
            "VE" => job.decide(name, "tests a variable"),
            "V" | "VS" => job.skip(name, "gives a variable its value, which a run here is given or has by default", ""),
            "T" => job.skip(name, "runs a procedure", ""),
            "SE" if tool.ends_with("StartScen") => {
                let scenario = argument("-SCEN_NAME=");
                self.start((name, scenario), self.scenario(scenario), job, seen, depth);
            }
            "SE" if tool.ends_with("StartLoadPlan") => {
                let plan = argument("-LOAD_PLAN_NAME=");
                self.start((name, plan), self.load_plan(plan), job, seen, depth);
            }
            "SE" => job.skip(name, &format!("calls {tool}"), ""),
            "OE" => job.skip(name, "runs a command", ""),
            _ => job.skip(name, "checks, reverses or journalizes a model or datastore", ""),
        }
    }

    /// A load plan's tree, from the top.
    fn steps(&self, plan: &Row, job: &mut Job, seen: &mut HashSet<*const Row>, depth: usize) {
        let mut children = HashMap::<&str, Vec<&Row>>::new();
        for step in ordered(self.export.parts(plan, "SnpLpStep", "ILoadPlan"), "StepOrder").into_iter().rev() {
            children.entry(step.get("ParILpStep")).or_default().push(step);
        }
        let mut open = children.remove("").unwrap_or_default();
        while let Some(step) = open.pop() {
            let (name, scenario) = (step.get("LpStepName"), step.get("ScenName"));
            match step.get("LpStepType") {
                _ if !step.is_on("IndEnabled") => job.skip(name, "is disabled", ""),
                "SE" | "PA" | "CW" | "CE" => open.extend(children.remove(step.get("ILpStep")).unwrap_or_default()),
                "RS" => self.start((name, scenario), self.scenario(scenario), job, seen, depth),
                "EX" => job.skip(name, "runs only after a failure", ""),
                _ => {
                    job.decide(name, "chooses among steps");
                    open.extend(children.remove(step.get("ILpStep")).unwrap_or_default());
                }
            }
        }
    }
}
