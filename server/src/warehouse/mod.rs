//! The warehouse's file or lake, the queue for it, and sessions on it. It knows nothing of sources, steps or runs.

mod cancel;
mod catalogue;
mod erasures;
mod external_writes;
mod failpoint;
mod file;
mod instance;
mod journal;
pub mod lake;
mod replacement;
mod session;
mod tally;
mod watchdog;

pub use cancel::{Cancel, POLL};
pub use erasures::Erased;
pub use external_writes::ExternalWrites;
pub use file::{Acquired, FileLock, LockTimeout, Warehouse, WarehouseLock};
pub use instance::{AccessScope, Attachment, Lease};
pub use journal::{Journal, RunJournal};
pub use replacement::Replacement;
pub use session::{Access, Session, SessionContext, TextRows, new_duckdb, text_rows};
pub use watchdog::Watchdog;
