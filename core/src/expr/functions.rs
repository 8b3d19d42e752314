//! What must be known of DuckDB's functions before DuckDB is asked. A test holds these lists against its catalogue.

/// Those that make a mapping group its rows, with the macros that are built on them.
pub const AGGREGATES: &str = "any_value approx_count_distinct approx_quantile approx_top_k arbitrary arg_max \
    arg_max_null arg_max_nulls_last arg_min arg_min_null arg_min_nulls_last argmax argmin array_agg avg bit_and bit_or \
    bit_xor bitstring_agg bool_and bool_or corr count count_if count_star countif covar_pop covar_samp entropy favg \
    first fsum geomean geometric_mean group_concat histogram histogram_exact json_group_array json_group_object \
    json_group_structure kahan_sum kurtosis kurtosis_pop last list listagg mad max max_by mean median min min_by mode \
    percentile_cont percentile_disc product quantile quantile_cont quantile_disc regr_avgx regr_avgy regr_count \
    regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy reservoir_quantile sem skewness stddev stddev_pop \
    stddev_samp string_agg sum sum_no_overflow sumkahan var_pop var_samp variance wavg weighted_avg";

/// Those that give several rows or columns.
const SPREADING: &str = "columns generate_subscripts regexp_split_to_table unlist unnest unpack";

/// Those that read the catalogue.
const OF_CATALOGUE: &str = "format_type get_block_size pg_get_constraintdef pg_get_viewdef";

/// Those that read the engine's own state or its environment, bind other SQL, or have an effect.
const PRIVATE: &str = "current_query current_setting currval getenv getvariable json_serialize_plan nextval pg_sleep \
    setseed sleep_ms write_log";

/// The extensions for source databases have functions that connect to one.
const PRIVATE_PREFIXES: [&str; 4] = ["mysql_", "odbc_", "postgres_", "sqlite_"];

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed.eq_ignore_ascii_case(name))
}

pub fn is_aggregate(name: &str) -> bool {
    is_among(AGGREGATES, name)
}

pub fn is_refused(name: &str) -> bool {
    is_among(SPREADING, name) || is_refused_in_step(name)
}

/// In a step that is written in SQL.
pub fn is_refused_in_step(name: &str) -> bool {
    is_among(OF_CATALOGUE, name) || is_private(name)
}

/// There, the clock may also be asked for in a way that isn't given the run's instant, such as `"now"()`.
pub fn varies_in_step(name: &str) -> bool {
    varies(name) || super::scan::clock(name).is_some()
}

/// Refused in a query too.
pub fn is_private(name: &str) -> bool {
    is_among(PRIVATE, name) || PRIVATE_PREFIXES.iter().any(|prefix| name.to_ascii_lowercase().starts_with(prefix))
}

/// Whether two runs can get different values from it for the same arguments.
pub fn varies(name: &str) -> bool {
    let clocks = "age ago current_localtime current_time get_current_time localtime pg_conf_load_time \
        pg_postmaster_start_time txid_current current_connection_id current_query_id current_transaction_id";
    is_among(clocks, name) || (is_volatile(name) && !name.eq_ignore_ascii_case("error"))
}

pub fn is_volatile(name: &str) -> bool {
    is_among("error gen_random_uuid random stats uuid uuidv4 uuidv7", name)
}
