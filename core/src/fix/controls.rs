//! Each setting that a message can name, with what the terminal and the designer call it.

use super::{Description, Home};

/// `Name: Home "label" as "field", [keys], [phrases];`
macro_rules! controls {
    ($($name:ident: $home:ident $label:literal $(as $field:literal)?, $keys:tt, $phrases:tt;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        #[serde(rename_all = "snake_case")]
        pub enum Control {
            $($name),+
        }

        impl Control {
            pub const ALL: &[Self] = &[$(Self::$name),+];

            pub(super) fn description(self) -> Description {
                match self {
                    $(Self::$name => Description {
                        home: Home::$home,
                        label: $label,
                        field: [$($field,)? $label][0],
                        keys: &$keys,
                        phrases: &$phrases,
                    }),+
                }
            }
        }
    };
}

controls! {
    Strategy: Load "Strategy", [], [("`load` needs a `strategy`", "the load needs a {}")];
    ChangedOn: Load "Changed on", [("`changed_on`", "{}")], [];
    Sequence: Load "Sequence", [("`sequence`", "{}")], [];
    Watermark: Load "Watermark", [("`watermark`", "{}")], [];
    DeleteWhen: Load "Delete when", [("`delete_when`", "{}")], [];
    Date: Load "Date", [("`date`", "{}")], [("this `date`", "this {}"), ("aggregate's `date`", "aggregate's {}")];
    Grain: Load "Grain", [("`grain`", "{}")], [];
    Lookback: Load "Lookback", [("`lookback`", "{}")], [("since `lookback`", "since {}")];
    From: Load "From", [("`from`", "{}")],
        [("set `from: *`", "set {} to *"), ("before `from`", "before {}"), ("before its `from`", "before its {}")];
    Slice: Load "Slice", [("`slice`", "{}")], [];
    Refresh: Load "Always rebuild" as "Periods to refresh", [("`refresh`", "{}")],
        [("`refresh.period`", "the period of {}")];
    Keep: Load "Of the detail, keep" as "Periods to keep", [("`keep`", "{}")], [("`keep.period`", "the period of {}")];
    Order: Load "Order of siblings", [("`order`", "{}")], [];
    Shared: Load "Shared members", [("`shared`", "{}")], [];
    Missing: Load "Rows that the source no longer has", [("`missing`", "{}")],
        [("`missing: close`", "closing {}"), ("under `missing: *`", "as the load is to * {}")];
    Filtered: Load "Rows that stop passing a filter", [("`filtered`", "{}")],
        [("`filtered: keep`", "Leave in place under {}")];
    MaxRejects: Load "Most rejects", [], [("max_rejects is", "{} is"), ("against max_rejects", "against {}")];
    MaxDeletes: Load "Most deletions", [("`max_deletes`", "{}")],
        [("max_deletes allows", "{} allows"), ("against max_deletes", "against {}")];
    AllowEmpty: Load "Allow an empty load", [], [("set allow_empty", "tick {}")];
    Analyze: Load "Gather statistics", [], [("`analyze` is off", "{} is off")];
    RefreshDependents: Load "Refresh dependents", [], [];
    Load: Load "Load", [], [("under `load`", "on the tab {}")];

    Target: Canvas "Target", [], [
        ("`load` needs a `target`", "the settings of a load need a {}"),
        ("a `schema` model", "a model of the warehouse"),
    ];
    Filter: Canvas "Filter" as "Condition", [], [];
    Combine: Canvas "Combine", [("`combine`", "{}")], [];
    Match: Canvas "Match" as "Add a column to match", [],
        [("a `match` or a `range`", "a {}, or place a value in a band")];

    Role: Target "Role", [
        ("the role ", "the {} "),
        ("the role `period`", "the {} period"),
        ("natural_key", "natural key"),
        ("surrogate_key", "surrogate key"),
        ("valid_from", "valid from"),
        ("valid_to", "valid to"),
    ], [("a natural key, valid_from and valid_to", "columns with the {} natural key, valid from and valid to")];
    Level: Target "Level", [("`level`", "{}")], [];
    OnChange: Target "On change", [("`on_change`", "{}")], [("`on_change: keep`", "Keep the first under {}")];
    AddRow: Target "Add a version" as "On change", [("add_row", "{}")],
        [("without `add_row`", "without {}"), ("`on_change: add_row`", "{}")];
    AlsoNamed: Target "Also named", [], [("its `also_named`", "its {}")];
    Personal: Target "Personal", [], [("with `personal: true`", "as {}")];
    InDatabase: Target "In the database", [("`in_database`", "{}")], [];
    UniqueKey: Target "Add unique key", [], [("make this an `alternate_key`", "use {} for this one")];
    Table: Target "Table or view", [], [("set its `resource`", "set its {}"), ("another `schema`", "another schema")];

    Resource: Source "File or pattern", [], [("set `resource`", "set {}")];
    Encoding: Source "Encoding", [], [("csv.encoding", "{}")];
    Delimiter: Source "Delimiter", [], [("csv.delimiter", "{}")];
    Quoting: Source "Quoting", [], [("csv.quoting", "{}")];
    Decimal: Source "Decimal mark", [], [("csv.decimal", "{}")];
    DateFormat: Source "Date format", [], [("csv.date_format", "{}")];
    Skip: Source "Lines to skip", [], [("csv.skip", "{}")];
    Footer: Source "Totals and notes", [], [("csv.footer", "{}")];
    Sheet: Source "Sheet", [], [("excel.sheet", "{}")];
    Range: Source "Range", [], [("excel.range", "{}")];
    List: Source "List", [], [("json.path", "{}")];
    Optional: Source "Optional", [("`optional`", "{}")], [("give that `optional: true`", "tick its {}")];
    NullIf: Source "No value", [("`null_if`", "{}")], [];
    Width: Source "Columns have fixed widths", [("`width`", "{}"), ("a `width`", "a width under {}")], [];
    Unpivot: Source "Turn columns into rows", [("`unpivot`", "{}")], [];
    KeptColumns: Source "Columns to keep", [], [("add it to `keep`", "add it to {}")];

    Schedule: Plan "Starts", [], [("exactly one of `every` and `cron`", "either an interval or set times: choose under {}")];
    Webhook: Plan "URL, or a variable that holds it", [], [("exactly one of `url` and `url_from`", "one {}")];
    Export: Plan "Exports" as "File", [], [
        ("`outline` and `exact` are", "under {}, As an outline and Exact are"),
        (
            "an export has a `datastore` and a `file`, a `model` and a `file`, or a `model` and `to`",
            "each of the {} writes a datastore or a model to a file, or a model to a database",
        ),
    ];
    Variables: Settings "Variables" as "Add variable", [], [("`variables` in starwright.yaml", "{} in the settings")];
    VariableValue: Settings "Default", [],
        [("give it a default, or run with --set *", "type one above the preview, or give it a {}")];
    Publish: Publish "Publish", [], [("`starwright publish`", "{}")];

    // A question has a button beside it, and a reject a form.
    Answer: Load "Go ahead", [], [
        (": undo the change, or run once with --discard *", ""),
        (". To go ahead, run once with --accept *", ""),
        (". If that is meant, run once with --allow-deletes *", ""),
        (" with --yes if that is meant", " if that is meant"),
        ("say with --line in", "say in"),
    ];
}
