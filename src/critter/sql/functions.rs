//! The functions that a statement may call: those that compute a value from their arguments or the clock.
//!
//! Left out are those that read files, settings or catalogs, run SQL given as text, take locks or signal processes,
//! and those whose one purpose is to make a long value (`repeat`, `lpad`, `array_fill`).

use std::collections::HashSet;
use std::sync::LazyLock;

const AGGREGATES_AND_WINDOWS: &str = "array_agg avg bit_and bit_or bool_and bool_or corr count covar_pop covar_samp \
    cube cume_dist dense_rank every first_value grouping json_agg json_object_agg jsonb_agg jsonb_object_agg lag \
    last_value lead max min mode nth_value ntile percent_rank percentile_cont percentile_disc rank rollup row_number \
    stddev stddev_pop stddev_samp string_agg sum var_pop var_samp variance";

const NUMBERS: &str = "abs cbrt ceil ceiling div exp floor ln log log10 mod power round sign sqrt trunc width_bucket";

const TEXT: &str = "ascii bit_length btrim char_length character_length chr concat concat_ws convert_from convert_to \
    decode encode get_byte initcap left length lower ltrim md5 octet_length overlay position regexp_count \
    regexp_like regexp_match regexp_matches regexp_replace regexp_split_to_array regexp_split_to_table \
    regexp_substr replace reverse right rtrim sha256 split_part starts_with string_to_array string_to_table strpos \
    substr substring to_char to_hex to_number translate trim upper";

const TIME: &str = "age clock_timestamp current_date current_time current_timestamp date_bin date_part date_trunc \
    extract isfinite justify_days justify_hours justify_interval localtime localtimestamp make_date make_interval \
    make_time make_timestamp make_timestamptz now overlaps timezone to_date to_timestamp";

const JSON: &str = "array_to_json json_array_elements json_array_elements_text json_array_length json_build_array \
    json_build_object json_each json_each_text json_extract_path json_extract_path_text json_object_keys json_typeof \
    jsonb_array_elements jsonb_array_elements_text jsonb_array_length jsonb_build_array jsonb_build_object \
    jsonb_each jsonb_each_text jsonb_exists jsonb_extract_path jsonb_extract_path_text jsonb_object_keys \
    jsonb_path_exists jsonb_path_match jsonb_path_query jsonb_path_query_array jsonb_path_query_first jsonb_pretty \
    jsonb_set jsonb_strip_nulls jsonb_to_record jsonb_to_recordset jsonb_typeof row_to_json to_json to_jsonb";

const ARRAYS: &str = "array array_append array_cat array_length array_lower array_position array_prepend array_remove \
    array_to_string array_upper cardinality generate_series generate_subscripts unnest";

/// Syntax and type names that look like calls.
const CALL_LIKE: &str = "all any bit char coalesce date greatest interval least like name nullif num_nonnulls \
    num_nulls numeric pg_column_size pg_typeof row some text time timestamp timestamptz varchar";

pub fn is_allowed(name: &str) -> bool {
    static ALLOWED: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        [AGGREGATES_AND_WINDOWS, JSON, TIME, TEXT, NUMBERS, ARRAYS, CALL_LIKE]
            .iter()
            .flat_map(|family| family.split(' '))
            .collect()
    });
    ALLOWED.contains(name)
}
