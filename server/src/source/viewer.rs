//! What the read-only token is told of a source that isn't as declared. A reader's own words may quote a whole line, or
//! the columns that it found.

use starwright_core::api::MALFORMED_ROW;
use starwright_core::flow::Read;
use starwright_core::project::Object;

use crate::error::{Error, Result};
use crate::warehouse::Session;

/// For the outcome of reading a source.
pub(super) fn discreetly<T>(session: &Session, read: &Read, outcome: Result<T>) -> Result<T> {
    match outcome {
        Err(_) if session.context.is_for_viewer => {
            session.check_stopped()?;
            Err(Error::Failed(format!("{} can't be read as it is declared: the full token shows why", read.reference)))
        }
        outcome => outcome.map_err(|error| error.of_file(Object::Datastore(read.reference.clone()).file())),
    }
}

/// Why a line is no row.
pub(super) fn reason(is_for_viewer: bool, own: Option<&str>) -> Option<&str> {
    own.map(|own| if is_for_viewer { MALFORMED_ROW } else { own })
}
