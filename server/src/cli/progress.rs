//! What the terminal shows while a run goes: a line for each step that ends and, if a person is watching, bars.

use std::collections::BTreeMap;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use starwright_core::api::{Run, Status};

use super::output::{harmless, say};
use super::runs::step_text;
use crate::run::Event;

pub struct Display {
    shows_sql: bool,
    /// It draws nothing unless standard error is a terminal.
    bars: MultiProgress,
    whole: ProgressBar,
    steps: BTreeMap<String, ProgressBar>,
}

fn styled(bar: ProgressBar, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_style(style.progress_chars("━╸ "))
}

impl Display {
    pub fn new(run: &Run, shows_sql: bool) -> Self {
        let bars = MultiProgress::new();
        let whole = ProgressBar::new(run.steps.len() as u64);
        let whole = bars.add(styled(whole, "{bar:30.cyan} {pos} of {len} steps, {elapsed}"));
        Self { shows_sql, bars, whole, steps: BTreeMap::new() }
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::Statement(interface, statement) if self.shows_sql => {
                self.say(&format!("-- {interface}: {}\n{};\n", statement.name, statement.sql));
            }
            Event::Statement(..) => {}
            Event::Waiting(reason) => self.say(&format!("Waiting: {reason}.")),
            Event::Over(step) => {
                self.steps.remove(&step.interface).iter().for_each(ProgressBar::finish_and_clear);
                self.say(&step_text(step));
            }
            Event::Going(run) if !self.bars.is_hidden() => self.draw(run),
            Event::Going(_) => {}
        }
    }

    fn draw(&mut self, run: &Run) {
        for step in run.steps.iter().filter(|step| step.status == Status::Running) {
            let bar = self.steps.entry(step.interface.clone()).or_insert_with(|| {
                let bar = styled(ProgressBar::new_spinner(), "{spinner:.cyan} {prefix} {elapsed:.dim} {wide_msg:.dim}");
                self.bars.insert_before(&self.whole, bar.with_prefix(step.interface.clone()))
            });
            bar.set_message(harmless(step.doing.as_deref().unwrap_or_default()));
            bar.tick();
        }
        self.whole.set_position(run.steps.iter().filter(|step| step.status.is_over()).count() as u64);
    }

    fn say(&self, text: &str) {
        self.bars.suspend(|| say(text));
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.steps.values().chain([&self.whole]).for_each(ProgressBar::finish_and_clear);
    }
}
