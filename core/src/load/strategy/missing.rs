//! What strategies share in dealing with stored keys that the source no longer has.

use crate::load::sql::state;
use crate::load::sql::work::Work;
use crate::load::{Counter, Phase, Skip, Statement};
use crate::project::Missing;

pub struct Removal {
    /// The condition on a stored row that stays as it is.
    pub kept: String,
    pub checks: Vec<Statement>,
    pub write: Option<Statement>,
}

pub fn emptiness(work: &Work) -> Option<Statement> {
    (!work.target.load.allow_empty).then(|| Statement::guard("Check that there are rows", work.would_empty(true)))
}

/// `is_spared` is a condition on a missing row that must stay all the same.
pub fn removal(work: &Work, is_spared: Option<String>) -> Removal {
    let (missing, mut checks) = (work.missing(), Vec::new());
    let is_spared = is_spared.or_else(|| work.is_still_referred_to());
    let unless_unread = || {
        Skip::With(
            Counter::UnreadKeys,
            "a reject's key can't be read, so no stored row is known to be missing".to_owned(),
        )
    };
    if missing != Missing::Keep {
        let count = Statement::new(Phase::Check, "Count the rejects whose key can't be read", work.count_unread_keys());
        checks.push(count.counting(Counter::UnreadKeys));
        checks.extend(emptiness(work));
    }
    if missing == Missing::Delete && work.needs_consent() {
        let consent = Statement::guard("Check what would be dropped", work.would_drop_keys(is_spared.as_deref()));
        checks.push(consent.skipping(unless_unread()));
    }
    let (write, kept) = match missing {
        Missing::Keep => (None, work.is_not_rewritten()),
        Missing::Close => (work.close_missing().map(|sql| ("Close the missing rows", sql)), work.is_not_rewritten()),
        Missing::Delete => (
            Some(("Delete the missing rows", work.delete_missing(is_spared.as_deref()))),
            work.survives_deletion(&state::has_counted(Counter::UnreadKeys)),
        ),
    };
    let write = write.map(|(name, sql)| Statement::write(name, sql, Counter::Deleted).skipping(unless_unread()));
    Removal { kept, checks, write }
}
