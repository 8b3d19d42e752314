//! The datastores of a `calendar` model.

use super::{Column, Datastore, words};
use crate::types::DataType;

words!(CalendarUnit {
    #[default]
    Days = "days",
    Minutes = "minutes",
});

impl CalendarUnit {
    /// Each column's name and type. The key comes first, and then what it stands for.
    pub(crate) fn columns(self) -> &'static [[&'static str; 2]] {
        match self {
            Self::Days => &[
                ["date_key", "INTEGER"],
                ["date", "DATE"],
                ["year", "INTEGER"],
                ["quarter", "INTEGER"],
                ["month", "INTEGER"],
                ["month_name", "VARCHAR"],
                ["month_start", "DATE"],
                ["day", "INTEGER"],
                ["day_of_year", "INTEGER"],
                ["day_of_week", "INTEGER"],
                ["day_name", "VARCHAR"],
                ["is_weekend", "BOOLEAN"],
                ["iso_year", "INTEGER"],
                ["iso_week", "INTEGER"],
                ["week_start", "DATE"],
                ["fiscal_year", "INTEGER"],
                ["fiscal_quarter", "INTEGER"],
                ["fiscal_month", "INTEGER"],
            ],
            Self::Minutes => &[
                ["time_key", "INTEGER"],
                ["time", "TIME"],
                ["hour", "INTEGER"],
                ["minute", "INTEGER"],
                ["label", "VARCHAR"],
                ["am_pm", "VARCHAR"],
            ],
        }
    }

    pub fn datastore(self) -> Datastore {
        let columns = self
            .columns()
            .iter()
            .map(|[name, data_type]| ((*name).to_owned(), Column::new(DataType::reported(data_type))));
        Datastore { columns: columns.collect(), ..Datastore::default() }
    }
}
