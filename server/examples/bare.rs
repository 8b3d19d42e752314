//! `bare FILE SQL` runs SQL on a DuckDB file and nothing else: what the benchmarks measure a load against.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, file, sql] = &std::env::args().collect::<Vec<_>>()[..] else { return Err("usage: bare FILE SQL".into()) };
    Ok(duckdb::Connection::open(file)?.execute_batch(sql)?)
}
