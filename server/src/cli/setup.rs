//! `setup`.

use chrono::NaiveDate;
use starwright_core::design::setup;
use starwright_core::format;
use starwright_core::project::Calendar;

use super::args::RunArgs;
use super::output::say;
use super::{Outcome, runs};
use crate::engine::Engine;
use crate::error::Error;
use crate::run;
use crate::store::Store;
use crate::warehouse::LockTimeout;

/// What isn't given stays as an earlier `setup` made it.
pub fn setup(store: &Store, from: NaiveDate, to: Option<NaiveDate>, fiscal_year_starts: Option<u32>) -> Outcome {
    let saved = store.project()?;
    let earlier = setup::calendar_of(&saved).map_or(Calendar::starting(from), |(_, calendar)| calendar);
    let calendar = Calendar {
        from,
        to: to.unwrap_or(earlier.to),
        fiscal_year_starts: fiscal_year_starts.unwrap_or(earlier.fiscal_year_starts),
    };
    calendar.check().map_err(Error::Usage)?;
    let mut project = saved.clone();
    let selectors = setup::add_calendar(&mut project, calendar).map_err(Error::Failed)?;
    store.save(&format::changes(&project, &saved).map_err(Error::Failed)?)?;
    let engine = Engine::new(store, store.project()?, LockTimeout::Never(say));
    for refusal in run::prepare_dimensions(&engine)? {
        say(&format!("warning: {refusal}"));
    }
    runs::run(Ok(store.clone()), &RunArgs { selectors, ..RunArgs::default() })
}
