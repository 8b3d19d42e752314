//! Brings the rows of a flow's sources into a session: from files, from the warehouse, or from a database.

mod connection;
mod database;
mod objects;
mod parquet;
mod relay;
mod resolve;
mod sqlite;
mod trino;
mod typed;
mod viewer;

pub use connection::{Preloading, SourceConnection, connect, connect_for_writing, secret};
pub use database::{Catalogue, Extent, FetchRequest, ReadError, database, fetch, resource};
pub use objects::{Versions, access_to, bucket, folder};
pub use resolve::{
    access_for, files_of, files_of_flow, is_in_s3, is_text, load, load_all, load_first_rows, open_with_data,
    read_files, resolve,
};
