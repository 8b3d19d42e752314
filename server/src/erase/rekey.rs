//! Follows erased members to their new keys, once the mapping of the key has changed. The source's rows say what became
//! of each key: a row that gives a member's key in the earlier way is that member's.

use std::collections::BTreeSet;

use starwright_core::compile::OnError;
use starwright_core::flow::erasure::{Design, Rekeying, Subject};
use starwright_core::flow::{Flow, Values};
use starwright_core::warehouse::duckdb::erase::members::{self, Applies, Member};

use super::member::{described, random_text};
use crate::engine::Engine;
use crate::error::{Context, Result};
use crate::source;
use crate::warehouse::Erased;

/// For the sources that these flows read. The warehouse's lock is held.
pub fn follow_keys(engine: &Engine, flows: &[Flow]) -> Result<()> {
    let all = engine.warehouse.erasures()?;
    if all.is_empty() {
        return Ok(());
    }
    let design = Design::new(&engine.project);
    for Erased { subject, .. } in all {
        for rekeying in design.rekeyings(&subject) {
            let reader = flows.iter().find(|flow| flow.reads.iter().any(|read| read.reference == rekeying.source));
            let Some((flow, successor)) = reader.zip(design.successor(&subject)) else { continue };
            let why = format!("finding the new keys of those who were erased from {}", subject.table);
            follow((engine, &design), flow, [&subject, &successor], &rekeying).at(why)?;
        }
    }
    Ok(())
}

/// A member that the source lacks keeps its key, and is looked for again by the next run.
fn follow(
    (engine, design): (&Engine, &Design),
    reader: &Flow,
    [subject, successor]: [&Subject; 2],
    rekeying: &Rekeying,
) -> Result<()> {
    let (all, mapping) = (engine.warehouse.erasures()?, Some(serde_json::json!(rekeying.after.parts).to_string()));
    let Some(mut old) = all.iter().find(|it| it.subject.id == subject.id).cloned() else { return Ok(()) };
    let is_due = |member: &Member| member.applies != Applies::ToStoredRows && member.followed != mapping;
    let due: Vec<Member> = old.members.iter().filter(|it| is_due(it)).cloned().collect();
    if due.is_empty() {
        return Ok(());
    }
    let mut new = match all.iter().find(|it| Subject { id: String::new(), ..it.subject.clone() } == *successor) {
        Some(new) => new.clone(),
        None => Erased {
            subject: Subject { id: random_text()?, ..successor.clone() },
            secret: old.secret.clone(),
            members: Vec::new(),
        },
    };

    let variables = reader.variables.iter().filter_map(|it| Some((it.name.clone(), it.value.clone()?)));
    let values = Values { variables: variables.collect(), instant: reader.instant, ..Values::default() };
    let [before, after] = [&rekeying.before, &rekeying.after].map(|tie| BTreeSet::from_iter(tie.columns().cloned()));
    let flow = Flow::of_columns(&engine.project, &rekeying.source, &Vec::from_iter(&before | &after), &values);
    // The step that reads the source says what is wrong with it. Until then, both keys count as the member's.
    let Ok((mut session, sources)) = source::open_with_data(engine, &flow) else { return Ok(()) };
    session.execute(&members::set_secret(subject, &old.secret))?;
    session.execute(&members::set_natural_keys(subject, &due))?;
    let query = members::new_keys(&session.compile(OnError::Null, &flow, &sources), [subject, successor], rekeying);
    let rows = query.map(|query| session.rows(&query)).transpose()?.unwrap_or_default();

    let (reach, unchanged) = (design.reach(new.subject.clone()), (old.members.clone(), new.members.len()));
    let mut moved = BTreeSet::new();
    for row in rows.into_iter().filter_map(|row| row.into_iter().collect::<Option<Vec<String>>>()) {
        let Some((digest, given)) = row.split_first() else { continue };
        let is_it = |it: &&mut Member| it.applies != Applies::ToStoredRows && it.digests.contains(digest);
        let Some(member) = old.members.iter_mut().find(is_it) else { continue };
        member.followed.clone_from(&mapping);
        if described(
            &session,
            &Erased { subject: subject.clone(), secret: old.secret.clone(), members: Vec::new() },
            given,
        )?
        .is_some_and(|(now, _)| now == *digest)
        {
            continue;
        }
        let parts = given.iter().zip(&member.key).zip(&subject.key);
        let key =
            Vec::from_iter(parts.map(|((given, token), part)| if part.is_personal { token } else { given }.clone()));
        let mut digests = BTreeSet::new();
        for key in [given, &key[..]] {
            digests.extend(described(&session, &new, key)?.map(|(digest, _)| digest));
        }
        for query in members::computed_digests((&engine.project, &reach), &key) {
            digests.extend(session.list(&query)?);
        }
        let follower = Member { id: member.id.clone(), digests, key, applies: Applies::ToLoads, followed: None };
        new.members.extend((!new.members.contains(&follower)).then_some(follower));
        moved.insert(member.key.clone());
    }
    // A personal key is nobody else's. Where the key comes from other columns, the source may have renumbered its rows.
    if !subject.has_personal_key() && before == after {
        old.members.retain(|it| !moved.contains(&it.key) || it.applies != Applies::ToLoads);
        old.members.iter_mut().filter(|it| moved.contains(&it.key)).for_each(|it| it.applies = Applies::ToStoredRows);
    }
    // The new record comes first, so that a kill between the two loses no member.
    if new.members.len() > unchanged.1 {
        engine.warehouse.save_erasures(&new)?;
    }
    if old.members == unchanged.0 { Ok(()) } else { engine.warehouse.save_erasures(&old) }
}
