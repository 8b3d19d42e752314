//! Scheduled runs that ended with their server. Each is resumed, or else fails and says why, so that its webhook hears.

use starwright_core::api::{AskRun, Run, Version};
use starwright_core::format;

use super::entry::{Entry, scheduled_run};
use crate::engine::Engine;
use crate::error::Result;
use crate::history::{History, Recorder};
use crate::store::Store;
use crate::warehouse::LockTimeout;

/// A run may itself be what ends the server, as by taking all memory.
const MAX_RESUMES: usize = 3;

/// A run that is in the history, and has yet to be executed.
pub struct Begun {
    pub engine: Engine,
    pub recorder: Recorder,
    /// Why it is only to fail.
    pub refusal: Option<String>,
}

/// Of each context that a version has.
pub fn histories(store: &Store, version: &Version) -> Vec<History> {
    let contexts = format::read(version.files.clone()).settings.contexts.into_keys().map(Some).chain([None]);
    let engine = |context| Engine::of_version(&store.in_context(context), version, LockTimeout::Never(|_| ()));
    contexts.filter_map(|context| engine(context).and_then(|engine| engine.history()).ok()).collect()
}

/// `entry` is the plan's present one, if that has this history. `None` if another server has come first.
pub fn take_up(store: &Store, history: &History, cut_off: &Run, entry: Option<&Entry>) -> Result<Option<Begun>> {
    let earlier = |run: &Run| history.run(run.ask.resume?).ok();
    let resumes = std::iter::successors(earlier(cut_off), earlier).take(MAX_RESUMES).count();
    let obstacle = match entry {
        None => Some("its plan has been renamed, or has no such schedule any more".to_owned()),
        Some(entry) if entry.is_paused()? => Some("its schedule is paused".to_owned()),
        Some(_) if resumes == MAX_RESUMES => Some(format!("that has happened {} times in a row", resumes + 1)),
        Some(_) => None,
    };
    let engine = match entry {
        Some(entry) => entry.engine.clone(),
        None => {
            let version = store.version(cut_off.version.unwrap_or_default())?;
            Engine::of_version(&store.in_context(cut_off.context.clone()), &version, LockTimeout::Never(|_| ()))?
        }
    };
    let run = scheduled_run(&engine, cut_off.ask.plan.as_deref().unwrap_or_default());
    let run = Run { ask: AskRun { resume: Some(cut_off.id), ..run.ask.clone() }, ..run };
    let refusal =
        obstacle.map(|why| format!("the server stopped during run {}, which is not resumed, since {why}", cut_off.id));
    let recorder = history.begin_resuming(run, &|own| engine.next_run(own))?;
    Ok(recorder.map(|recorder| Begun { engine, recorder, refusal }))
}
