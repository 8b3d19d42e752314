//! The SQL with which dbt builds a model from nothing. It is not always the one that dbt has last compiled.

use super::Importer;
use super::manifest::Node;
use super::models::{Notes, refused};
use super::text::{Tokens, created_from, injected_sql, is_same_sql, own_sql, relation};

impl<'a> Importer<'a> {
    /// With dbt's names for its tables, and without the ephemeral models that it reads.
    pub(super) fn sql_of_first_run(&self, id: &'a str, node: &Node, notes: &mut Notes) -> Result<String, String> {
        if node.language.as_deref() == Some("python") {
            return Err("It is written in Python.".to_owned());
        }
        let unread = |why: String| refused(&why);
        let compiled = own_sql(node.compiled_code.as_deref().ok_or("dbt didn't compile it.")?).map_err(unread)?;
        if Tokens::of(&compiled).map_err(unread)?.find(&relation(node)?).next().is_some() {
            return Err(
                "It reads its own target, which a step can't. If only later runs of dbt do, compile with a full \
                refresh."
                    .to_owned(),
            );
        }
        if self.is_compiled_for_later_run(node) && self.as_run(id, node).is_none_or(|run| !is_same_sql(&run, &compiled))
        {
            return Err(
                "dbt compiled it for a later run, which gives only some of its rows. Compile with a full refresh."
                    .to_owned(),
            );
        }
        if !self.manifest.asks_for_command(node) {
            return Ok(compiled);
        }
        let run = self.as_run(id, node).ok_or(
            "Its SQL depends on dbt's command, so the compiled one may not be what dbt runs. Have dbt build it with a \
            full refresh, and compile again.",
        )?;
        if !is_same_sql(&run, &compiled) {
            notes.push(
                "Its SQL depends on dbt's command, so it is the one that dbt last ran, not the compiled one."
                    .to_owned(),
            );
        }
        Ok(run)
    }

    fn is_compiled_for_later_run(&self, node: &Node) -> bool {
        let is_full_refresh =
            node.config.get("full_refresh").and_then(|it| it.as_bool()).unwrap_or(self.is_full_refresh);
        (!is_full_refresh && node.setting("materialized") == Some("incremental"))
            && self.manifest.filters_later_runs(node)
            && self.table(node).is_ok()
    }

    /// `None` unless dbt's last statement for it built it from nothing, and its file is unchanged since.
    fn as_run(&self, id: &'a str, node: &Node) -> Option<String> {
        let sources = self.manifest.paths_of(node);
        let query_of = |model: &Node| {
            let path = format!("run/{}/{}", model.package_name, model.original_file_path);
            let statement = self.disk.output(&path, &sources).filter(|_| model.resource_type == "model")?;
            created_from(&statement).map(str::to_owned)
        };
        if node.setting("materialized") != Some("ephemeral") {
            return own_sql(&query_of(node)?).ok();
        }
        // It ran within the models that read it, maybe through other ephemeral ones.
        let (mut open, mut seen) = (vec![id], vec![id]);
        while let Some(read) = open.pop() {
            for (id, reader) in self.readers(read) {
                if reader.setting("materialized") != Some("ephemeral") {
                    if let Some(sql) = query_of(reader).as_deref().and_then(|query| injected_sql(query, node)) {
                        return Some(sql.to_owned());
                    }
                } else if !seen.contains(&id) {
                    seen.push(id);
                    open.push(id);
                }
            }
        }
        None
    }
}
