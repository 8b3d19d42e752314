//! Which designs the target's rows come from, for an erasure to follow.

use super::{IncrementalScope, target_of};
use crate::flow::{Flow, Read};
use crate::load::Catalog;
use crate::load::state::Fingerprint;
use crate::project::Strategy;

impl IncrementalScope {
    /// `id` is that of the flow's own lineage. The earlier ones stay unless the step writes every row anew.
    pub fn note_lineage(&mut self, flow: &Flow, id: &str, catalog: &dyn Catalog) -> Result<(), String> {
        let target = target_of(flow)?;
        let rewrites = match target.load.strategy {
            Strategy::Replace => true,
            Strategy::Append => self.is_reload(),
            _ => false,
        };
        let keeps_rows = !rewrites || target.load.slice.is_some();
        for table in flow.reads.iter().filter_map(Read::table).chain(keeps_rows.then(|| target.table.clone())) {
            let fingerprint = catalog.load_state(&table)?.fingerprint;
            self.fingerprint.lineages.extend(fingerprint.into_iter().flat_map(|it| it.lineages));
        }
        self.fingerprint.lineages.insert(id.to_owned());
        Ok(())
    }

    /// For a slice that leaves the earlier fingerprint in force: that with the new lineages, if there are any.
    pub fn unsettled_fingerprint(&self) -> Option<Fingerprint> {
        let (earlier, lineages) = (self.before.fingerprint.as_ref()?, &self.fingerprint.lineages);
        (!lineages.is_subset(&earlier.lineages)).then(|| Fingerprint { lineages: lineages.clone(), ..earlier.clone() })
    }
}
