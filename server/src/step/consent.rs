//! What the user has agreed to lose in one step. Consent covers just what was shown.

use starwright_core::api::{AskRun, Question, QuestionKind};
use starwright_core::load::deletions::DeletingSettings;
use starwright_core::project::same_name;

use crate::error::{Error, Result};

#[derive(Clone, Default)]
pub struct Consent {
    /// Each is a question's subject, with `=` and its digest if the caller knows that.
    answers: Vec<String>,
    to_reload: bool,
    to_delete: bool,
    /// The questions that the interface last put to the user, and that haven't been acted on.
    shown: Vec<Question>,
    pub settings: DeletingSettings,
    /// Whether the step asks before it deletes rows under those of them that are new.
    pub(super) confirms_deletions: bool,
}

impl Consent {
    pub fn new(ask: &AskRun, interface: &str, shown: Vec<Question>, settings: DeletingSettings) -> Self {
        Self {
            answers: [&ask.discard[..], &ask.accept].concat(),
            to_reload: ask.drop_rows,
            to_delete: ask.allow_deletes.iter().any(|name| same_name(name, interface)),
            shown,
            settings,
            confirms_deletions: ask.confirm_deletions && !ask.rehearse && !ask.reload,
        }
    }

    /// The digests to which consent to a subject is limited. `None` without consent.
    fn limits<'a>(&'a self, kind: QuestionKind, subject: &str) -> Option<Vec<&'a str>> {
        let with_digest =
            self.answers.iter().filter_map(|it| it.rsplit_once('=')).filter(|(own, _)| same_name(own, subject));
        let digests: Vec<&str> = with_digest.map(|(_, digest)| digest).collect();
        if !digests.is_empty() {
            return Some(digests);
        }
        let is_named = self.answers.iter().any(|it| same_name(it, subject))
            || (kind == QuestionKind::Reload && self.to_reload)
            || (kind == QuestionKind::Deletes && self.to_delete);
        is_named.then(|| self.shown.iter().filter(|it| it.subject == subject).map(|it| it.digest.as_str()).collect())
    }

    pub(super) fn covers(&self, kind: QuestionKind, subject: &str, digest: &str) -> bool {
        self.limits(kind, subject).is_some_and(|digests| digests.is_empty() || digests.contains(&digest))
    }

    /// Fails with the questions that are open, and how to answer them.
    pub(super) fn require(&self, interface: &str, questions: &[Question]) -> Result<()> {
        let line = |Question { kind, subject, message, .. }: &Question| {
            let again = if self.limits(*kind, subject).is_some() { ". That is not what was shown before" } else { "" };
            match kind {
                QuestionKind::Column => {
                    format!("{message}{again}: undo the change, or run once with --discard {subject}")
                }
                QuestionKind::Design | QuestionKind::NewSetting => {
                    format!("{message}{again}. To go ahead, run once with --accept {subject}")
                }
                QuestionKind::Deletes => {
                    format!("{message}{again}. If that is meant, run once with --allow-deletes {interface}")
                }
                QuestionKind::Reload => format!("{message}{again}: reload {interface} with --yes if that is meant"),
            }
        };
        let open: Vec<String> = questions.iter().filter(|it| !it.is_accepted).map(line).collect();
        if open.is_empty() { Ok(()) } else { Err(Error::Failed(open.join("\n"))) }
    }
}
