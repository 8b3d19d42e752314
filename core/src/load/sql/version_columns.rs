//! Each column of a dimension's row, from its version `this`, its `member`, and the stored row `old` that has its key.

use crate::compile::default_rows::MAX_VALID_TO;
use crate::flow::{ORDER, SEEN};
use crate::load::sql::versions::{INSERTED_BY, IS_CLOSED_NOW, IS_REMOVED_NOW, UPDATED_BY};
use crate::load::sql::work::{Work, live};
use crate::project::{OnChange, Role};
use crate::sql::{Name, joined};
use crate::types::Kind;

impl Work<'_> {
    pub(crate) fn version_items(&self, history: &[Name]) -> Vec<String> {
        let (overwritten, kept) = (self.attributes(OnChange::Overwrite), self.attributes(OnChange::Keep));
        let position = |list: &[Name], name: &str| list.iter().position(|column| column.0 == name);
        let is_versioned = self.target.datastore.validity().is_some();
        let is_closed = format!("this.is_last AND this.until < {MAX_VALID_TO}");
        let mut is_removed = "this.is_deleted AND old.until IS DISTINCT FROM this.until".to_owned();
        let (mut items, mut changes) = (Vec::new(), Vec::new());
        for (name, column) in
            self.target.datastore.columns.iter().filter(|(name, _)| !self.target.unstored.contains(name))
        {
            let (own, data_type) = (Name(name), column.data_type.stored());
            let chosen = |which: &str, when: &str| {
                format!("if(member.stored IS NULL OR {when}, member.{which}.{own}, member.stored.{own})")
            };
            let value = match (column.role, self.key.iter().position(|key| key == name), position(history, name)) {
                (_, Some(index), _) => format!("this.k.k{index}"),
                (.., Some(index)) => format!("this.v.c{index}"),
                _ if position(&overwritten, name).is_some() => chosen("latest", "member.last_t >= member.known_until"),
                _ if position(&kept, name).is_some() => {
                    let is_unfilled = format!("member.stored.{own} IS NULL AND {}", self.is_new_column(&own));
                    let is_corrected = format!("member.first_t IS NOT NULL AND {}", self.is_corrected(&own));
                    chosen(
                        "earliest",
                        &format!("member.first_t < member.first_seen OR ({is_unfilled}) OR ({is_corrected})"),
                    )
                }
                (Some(Role::SurrogateKey), ..) => {
                    let last = self.last_key(&own);
                    format!(
                        "coalesce(this.owner, {last} + row_number() OVER (PARTITION BY this.owner IS NULL ORDER BY this.k, this.run))"
                    )
                }
                (Some(Role::ValidFrom), ..) => "this.since".to_owned(),
                (Some(Role::ValidTo), ..) => "this.until".to_owned(),
                (Some(Role::Current), ..) => format!("this.until = {MAX_VALID_TO}"),
                (Some(Role::Deleted), ..) if !is_versioned => {
                    let open = format!(
                        "coalesce(if(member.last_id IS NULL, member.stored.{own}, NULL), {})",
                        live(&data_type)
                    );
                    is_removed =
                        format!("member.is_removed AND member.stored.{own} IS NOT DISTINCT FROM {}", live(&data_type));
                    let closed = self.closed("member.removed_at", &|name| format!("member.stored.{name}"));
                    closed.map_or(open.clone(), |(_, closed)| format!("if(member.is_removed, {closed}, {open})"))
                }
                (Some(Role::Deleted), ..) if data_type.kind() == Kind::Boolean => is_closed.clone(),
                (Some(Role::Deleted), ..) => format!("if({is_closed}, this.until, {})", live(&data_type)),
                // Without versions, only the first and the last time decide anything.
                _ if name == SEEN && !is_versioned => {
                    "list_sort(list_distinct([this.seen[1], this.seen[-1]]))".to_owned()
                }
                _ if name == SEEN => "this.seen".to_owned(),
                _ => format!("if(old.k IS NULL, member.stored.{own}, old.whole.{own})"),
            };
            let is_attribute = [&overwritten, &kept].iter().any(|list| position(list, name).is_some())
                || (column.role == Some(Role::Deleted) && !is_versioned);
            let cast = self.exact_cast(name);
            changes.extend(
                (is_attribute && name != ORDER)
                    .then(|| format!("{value}{cast} IS DISTINCT FROM member.stored.{own}{cast}")),
            );
            items.push(format!("CAST({value} AS {data_type}) AS {own}"));
        }
        let has_changed = changes.into_iter().map(|change| format!("({change})")).chain(["false".to_owned()]);
        let maker = if is_versioned { "this.first_id" } else { "member.last_id" };
        items.extend([
            format!("CASE WHEN this.owner IS NULL THEN {maker} END AS {INSERTED_BY}"),
            format!(
                "[CASE WHEN old.v IS DISTINCT FROM this.v OR old.since > this.since THEN if(old.k IS NULL, NULL, this.news) END,\n  \
                 CASE WHEN old.was IS DISTINCT FROM old.v THEN old.completed_by END,\n  \
                 CASE WHEN member.stored IS NOT NULL AND ({}) THEN member.last_id END] AS {UPDATED_BY}",
                joined(has_changed, "\n    OR ")
            ),
            format!("coalesce(old.is_leaving, false) AS {IS_CLOSED_NOW}"),
            format!("{is_removed} AS {IS_REMOVED_NOW}"),
        ]);
        items
    }
}
