//! All that the terminal and the designer ask for, apart from checks, runs and exports. Each is a function of an engine.

mod backup;
mod browse;
mod deliveries;
mod detect;
mod import;
mod inspect;
mod moving;
mod odi;
mod query;
mod rejects;
mod reverse;
mod reverse_database;
mod sheet;
mod testing;
mod trace;
mod verify;
mod watched;

pub use backup::{Manifest, Restored, backup, describe_restore, restore, write_backup};
pub use browse::{branches, members, versions};
pub use deliveries::deliveries;
pub use detect::detected;
pub use import::{import, import_dbt, import_odi, import_sql};
pub use inspect::{check_expression, counts, preview, rows, samples, types};
pub use moving::move_warehouse;
pub use odi::{odi_export_at, odi_export_in};
pub use query::{QueryLimits, first_rows, whole, whole_query};
pub use rejects::{as_rows as rejects_as_rows, decide, each_page as each_page_of_rejects, rejects};
pub use reverse::{resources, reverse};
pub use reverse_database::connection;
pub use sheet::{save_sheet, sheet};
pub use testing::{make_test, run_test, tests_named};
pub use trace::trace;
pub use verify::{datastores_named, table_state, verify};
pub use watched::Watched;
