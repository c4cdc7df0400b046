//! What keeps a node's recovery pass from moving any flagged dead letter.

use uuid::Uuid;

use super::backlog::INBOX;
use super::dead_letters::TABLE;
use crate::base::Result;
use crate::critter::layout::Store;
use crate::critter::postgres::{Filter, Session};

/// The first few flagged letters that cannot be copied to the inbox, and unclaimed inbox rows with no listener.
pub async fn blockers(store: &Store, session: &Session) -> Result<Vec<Uuid>> {
    let (letters, inbox) = (store.require(TABLE)?, store.require(INBOX)?);
    let same_listener = if inbox.is_keyed_by("received_at") { "and i.received_at = d.received_at" } else { "" };
    let statement = format!(
        "select id from {letters} d \
         where replayable and (received_at is null or exists (select from {inbox} i where i.id = d.id {same_listener})) \
         union select id from {inbox} where status = 'Incoming' and owner_id = 0 and received_at is null \
         order by id limit 5"
    );
    session.rows(&statement, Filter::NONE).await?.iter().map(|row| row.get("id")).collect()
}
