//! The member that is asked for: its subject, and what will be kept of it.

use starwright_core::api::AskErase;
use starwright_core::flow::erasure::{Design, Subject};
use starwright_core::project::same_name;
use starwright_core::warehouse::duckdb::erase::members::{self, Applies, Member};
use starwright_core::words::{did_you_mean, listed};

use super::Job;
use crate::engine::Engine;
use crate::error::{Context, Error, Result};
use crate::warehouse::{Erased, Session};

/// A short column has few tokens, of which some may be taken.
const TOKEN_TRIES: usize = 100;

fn random() -> Result<u128> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| Error::Failed(format!("no random number: {error}")))?;
    Ok(u128::from_le_bytes(bytes))
}

pub fn random_text() -> Result<String> {
    random().map(|number| format!("{number:032x}"))
}

/// The subject as it is now, and the values of its key in their order.
pub fn asked(
    engine: &Engine,
    design: &Design,
    AskErase { datastore: name, key, .. }: &AskErase,
) -> Result<(Subject, Vec<String>)> {
    let project = &engine.project;
    let datastore = project.datastores.get(name).ok_or_else(|| {
        let near = did_you_mean(&name.to_string(), project.datastores.keys().map(ToString::to_string));
        Error::Usage(format!("there is no datastore `{name}`{near}"))
    })?;
    let subject = design.subject(name).ok_or_else(|| match project.table(name) {
        None => Error::Usage(format!("`{name}` is a source: name the table of the warehouse that has the member")),
        Some(_) => Error::Usage(format!("`{name}` has no natural key or primary key to name a member by")),
    })?;
    let columns = datastore.member_key();
    let value = |column: &&str| key.iter().find(|(given, _)| same_name(given, column)).map(|(_, value)| value.clone());
    let values = columns.iter().map(value).collect::<Option<Vec<_>>>().filter(|_| key.len() == columns.len());
    let values = values.ok_or_else(|| {
        Error::Usage(format!("a member of `{name}` is named by {}, and no other column", listed(&columns)))
    })?;
    if design.reach(subject.clone()).holdings.values().flatten().all(|it| it.personal().next().is_none()) {
        return Err(Error::Failed(format!("`{name}` has nothing to erase: mark its columns with `personal: true`")));
    }
    Ok((subject, values))
}

pub struct Found<'a> {
    pub job: Job<'a>,
    /// The files of the record that change.
    pub records: Vec<Erased>,
    /// It has been erased before.
    pub is_known: bool,
}

/// A key's digest, and its parts as DuckDB writes them. `None` if one is no value of its type.
pub fn described(session: &Session, erased: &Erased, key: &[String]) -> Result<Option<(String, Vec<String>)>> {
    session.execute(&members::set_secret(&erased.subject, &erased.secret))?;
    let row: Option<Vec<String>> =
        session.rows(&members::describe_key(&erased.subject, key))?.into_iter().flatten().collect();
    Ok(row.and_then(|row| row.split_first().map(|(digest, parts)| (digest.clone(), parts.to_vec()))))
}

pub fn is_stored(job: &Job, session: &Session) -> Result<bool> {
    let query = members::find_in_own_table((&job.engine.project, &job.reach), session).map_err(Error::Failed)?;
    query.map_or(Ok(false), |query| session.rows(&query).map(|rows| !rows.is_empty()))
}

pub fn find<'a>(
    engine: &'a Engine,
    design: &'a Design<'a>,
    session: &Session,
    subject: Subject,
    key: &[String],
) -> Result<Found<'a>> {
    let job = |erased: &Erased, members: Vec<Member>| Job::new(engine, design, Erased { members, ..erased.clone() });
    let (all, mut records, mut earlier_id) = (engine.warehouse.erasures()?, Vec::new(), None);
    let is_alike = |it: &&Erased| it.subject.table == subject.table && it.subject.key.len() == key.len();
    for erased in all.iter().filter(is_alike) {
        let Some((digest, _)) = described(session, erased, key)? else { continue };
        let is_it = |member: &&Member| member.applies != Applies::ToStoredRows && member.digests.contains(&digest);
        let Some(member) = erased.members.iter().find(is_it) else { continue };
        let again = job(erased, vec![member.clone()]);
        let has_own_key = again.reach.root.as_ref().is_some_and(|root| {
            let own = engine.project.datastores[root].member_key();
            again.reach.at(&root.to_string()).iter().flat_map(|it| &it.ties).any(|tie| tie.is(&own))
        });
        if has_own_key
            && erased.subject.key.iter().zip(&subject.key).all(|(then, now)| then.is_personal || !now.is_personal)
        {
            return Ok(Found { job: again, records, is_known: true });
        } else if has_own_key {
            // Its key has been marked since, so the record may no longer show it.
            earlier_id = Some(member.id.clone());
            records.push(Erased {
                members: erased.members.iter().filter(|it| *it != member).cloned().collect(),
                ..erased.clone()
            });
        }
    }

    let mut erased = match all.iter().find(|it| Subject { id: String::new(), ..it.subject.clone() } == subject) {
        Some(erased) => erased.clone(),
        None => Erased {
            subject: Subject { id: random_text()?, ..subject },
            secret: random_text()? + &random_text()?,
            members: Vec::new(),
        },
    };
    let (digest, key) = described(session, &erased, key)?.ok_or_else(|| {
        let types = listed(erased.subject.key.iter().map(|part| part.data_type.to_string()));
        Error::Usage(format!("that is no key of {}, which is of type {types}", erased.subject.table))
    })?;
    let (mut job, is_known) = (job(&erased, Vec::new()), earlier_id.is_some());
    let mut member = with_tokens(&job, session, &erased, key)?;
    member.id = earlier_id.map_or_else(random_text, Ok)?;
    member.digests.insert(digest);
    for query in members::computed_digests((&engine.project, &job.reach), &member.key) {
        member.digests.extend(session.list(&query).at("a computed key")?);
    }
    job.erased.members = vec![member.clone()];
    erased.members.push(member);
    // The new record comes first, so that a kill between the two loses no member.
    records.insert(0, erased);
    Ok(Found { job, records, is_known })
}

/// A member, still without an id, whose key has a token for each personal part and is nobody else's.
fn with_tokens(job: &Job, session: &Session, others: &Erased, key: Vec<String>) -> Result<Member> {
    let subject = &others.subject;
    if !subject.has_personal_key() {
        return Ok(Member { key, ..Member::default() });
    }
    for _ in 0..TOKEN_TRIES {
        let mut tokens = key.clone();
        for (position, _) in subject.key.iter().enumerate().filter(|(_, part)| part.is_personal) {
            tokens[position] =
                members::token((&job.engine.project, &job.reach), position, random()?).unwrap_or_default();
        }
        let is_made = tokens.iter().zip(&subject.key).all(|(token, part)| !part.is_personal || !token.is_empty());
        let Some((digest, key)) = described(session, others, &tokens)?.filter(|_| is_made) else { break };
        let member = Member { digests: [digest.clone()].into(), key, ..Member::default() };
        session.execute(&members::set_natural_keys(subject, std::slice::from_ref(&member)))?;
        if !is_stored(job, session)? && others.members.iter().all(|other| !other.digests.contains(&digest)) {
            return Ok(member);
        }
    }
    Err(Error::Failed(format!(
        "the key of {} is personal, and has no room for a token: make it a longer VARCHAR, or a wider integer",
        subject.table
    )))
}
