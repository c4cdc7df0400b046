//! Cancelling a scheduled message, or moving it to another time.

use futures_util::FutureExt;
use futures_util::future::try_join_all;

use super::dead_letters::envelope_id;
use super::scheduled::{self, IS_SCHEDULED, ScheduledMessage, Shelf};
use crate::base::clock::Timestamp;
use crate::base::{Code, Failure, Result};
use crate::critter::Service;
use crate::critter::postgres::Filter;
use crate::critter::site::Site;
use crate::critter::sites::{Subject, ambiguous, require_all_answered};
use crate::gate::Permit;
use crate::health::Place;

pub struct Located {
    pub message: ScheduledMessage,
    site: Site,
    shelf: Shelf,
}

impl Located {
    /// A row of a queue's table moves only if some node listens to that queue.
    pub fn is_in_a_queue(&self) -> bool {
        self.shelf.queue.is_some()
    }
}

impl Service {
    pub async fn locate_scheduled(&self, place: &Place, id: &str) -> Result<Located> {
        let mut filter = Filter::default();
        filter.compare("id =", Some(envelope_id(id)?));
        filter.require(IS_SCHEDULED);
        let sites = self.sites(place, Subject::Messages).await?;
        let (found, coverage) = sites.ask(|site| find(site, &filter).boxed()).await?;
        let mut found: Vec<_> = found.into_iter().flatten().collect();
        if found.len() > 1 {
            return Err(ambiguous(
                "scheduled message",
                "databaseIdentifier or storeUri",
                found.iter().map(|each| &each.message),
            ));
        }
        if let Some(located) = found.pop() {
            return Ok(located);
        }
        require_all_answered(&coverage)?;
        Err(Failure::not_found(
            "No message with that id is scheduled there. It may have run: see query_scheduled_messages.",
        ))
    }

    /// With no new time, cancels it. False if it is no longer scheduled.
    pub async fn reschedule(&self, permit: &Permit, located: &Located, time: Option<Timestamp>) -> Result<bool> {
        self.check_reach(permit, located.site.tenant.as_deref())?;
        let id = envelope_id(permit.target()?.id())?;
        (id == located.message.id).then_some(()).ok_or(Code::NotAuthorized)?;
        let (table, mut filter) = (&located.shelf.table, Filter::default());
        filter.compare("id =", Some(id));
        filter.require(located.shelf.condition());
        let change = match time {
            Some(time) => format!("update {table} set execution_time = {}", filter.bind(time)),
            None => format!("delete from {table}"),
        };
        Ok(located.site.entry.database.change(permit, &format!("{change} where {filter}"), &filter).await? > 0)
    }
}

/// A change goes by id, so a table in which another tenant has that id too is passed over.
async fn find(site: &Site, filter: &Filter) -> Result<Vec<Located>> {
    let (session, columns) = (&site.read().await?, &scheduled::columns());
    let read = |shelf: Shelf| async move {
        let rows = session.rows(&format!("select {columns} from {} e where {filter}", shelf.rows()), filter).await?;
        let messages = rows.iter().map(|row| scheduled::message(row, site)).collect::<Result<Option<Vec<_>>>>()?;
        let message = messages.and_then(|mut all| all.pop());
        Ok::<_, Failure>(message.map(|message| Located { message, site: site.clone(), shelf }))
    };
    Ok(try_join_all(Shelf::all(site).into_iter().map(read)).await?.into_iter().flatten().collect())
}
