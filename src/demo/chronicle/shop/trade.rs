//! The bookshop's events. Every five positions hold one reader and their purchase.

use std::ops::Range;
use std::time::Duration;

use super::{CANCELLED, CHARGED, DISPATCHED, REGISTERED, STARTED, WRAPPED, id};
use crate::base::clock::Timestamp;
use crate::chronicle::wire::{Causation, Identity};
use crate::demo::chronicle::Event;
use crate::demo::chronicle::sequence::{Script, Sequence};
use crate::demo::chronicle::world::dotnet_time;

const PER_PURCHASE: u64 = 5;
/// One purchase in this many is cancelled instead of dispatched.
const CANCELLED_EVERY: u64 = 10;
const FIRST_NUMBER: u64 = 1000;
const SECONDS_APART: u64 = 30;
const TITLES: [&str; 3] = ["A Field Guide to Locks and Weirs", "The Patient Gardener", "Tides for Beginners"];

struct Trade {
    opened: Timestamp,
}

/// An event log of this length, which ends two minutes ago.
pub fn log(length: u64) -> Sequence {
    Sequence::scripted(
        Trade { opened: Timestamp::now().minus(Duration::from_secs(length * SECONDS_APART + 120)) },
        length,
    )
}

impl Script for Trade {
    fn period(&self) -> u64 {
        PER_PURCHASE * CANCELLED_EVERY
    }

    fn event_type(&self, position: u64) -> &'static str {
        match position % PER_PURCHASE {
            0 => REGISTERED,
            1 => STARTED,
            2 => CHARGED,
            3 => WRAPPED,
            _ if position % self.period() == self.period() - 1 => CANCELLED,
            _ => DISPATCHED,
        }
    }

    fn source(&self, position: u64) -> String {
        let kind = if position.is_multiple_of(PER_PURCHASE) { "reader" } else { "purchase" };
        format!("{kind}-{}", FIRST_NUMBER + position / PER_PURCHASE)
    }

    fn span(&self, source: &str) -> Range<u64> {
        let number = source.rsplit('-').next().and_then(|number| number.parse::<u32>().ok());
        let purchase = number.and_then(|number| u64::from(number).checked_sub(FIRST_NUMBER));
        purchase.map_or(0..0, |purchase| purchase * PER_PURCHASE..(purchase + 1) * PER_PURCHASE)
    }

    fn event(&self, position: u64) -> Event {
        let (purchase, event_type) = (position / PER_PURCHASE, self.event_type(position));
        let occurred = dotnet_time(self.opened.plus(Duration::from_secs(position * SECONDS_APART)));
        let (request, program, route) = match event_type {
            REGISTERED => (0, "web-shop", "/readers"),
            STARTED | CHARGED => (1, "web-shop", "/checkout"),
            WRAPPED => (2, "packing-station", "/wrap"),
            CANCELLED => (3, "web-shop", "/cancel"),
            _ => (3, "packing-station", "/dispatch"),
        };
        let cause = |kind: &str, key: &str, value: &str| Causation {
            occurred: Some(occurred.clone()),
            kind: kind.to_owned(),
            properties: [(key.to_owned(), value.to_owned())].into(),
        };
        Event {
            event_type: event_type.to_owned(),
            generation: if event_type == REGISTERED { 2 } else { 1 },
            source: self.source(position),
            content: content(event_type, purchase, &occurred.value),
            correlation_id: id(1 << 32 | (purchase * 4 + request)),
            caused_by: Some(Identity {
                subject: program.into(),
                name: program.into(),
                user_name: program.into(),
                on_behalf_of: None,
            }),
            causation: vec![cause("Root", "programIdentifier", program), cause("ASP.NET Request", "route", route)],
            revisions: Vec::new(),
            tags: Vec::new(),
            occurred,
        }
    }
}

fn content(event_type: &str, purchase: u64, now: &str) -> String {
    let pick = |choices: [&'static str; 3]| choices.into_iter().cycle().nth(purchase as usize % 3).unwrap_or_default();
    // Chronicle passes decimals through a double, so 12.90 has seventeen digits here.
    let total = format!("{:.15}", 12.9 + (purchase % 40) as f64);
    match event_type {
        REGISTERED => format!(r#"{{"Alias":"bookworm{purchase}","Language":"{}"}}"#, pick(["en", "fr", "pt"])),
        STARTED => format!(
            r#"{{"ReaderId":"{}","Total":{total},"StartedAt":"{now}","Receipt":{},"Delivery":{},"Books":[{{"Title":"{}","Copies":1}}],"Voucher":null}}"#,
            id(2 << 32 | purchase),
            (1 << 60) + purchase,
            purchase % 3,
            pick(TITLES)
        ),
        CHARGED => format!(r#"{{"Charged":{total},"Method":"{}"}}"#, pick(["card", "transfer", "gift card"])),
        WRAPPED => format!(r#"{{"Paper":"{}"}}"#, pick(["plain", "marbled", "striped"])),
        CANCELLED => r#"{"Why":"Ordered twice"}"#.to_owned(),
        _ => format!(
            r#"{{"Courier":"{}","Grams":{},"Transit":"3.00:00:00"}}"#,
            pick(["bicycle", "van", "rail"]),
            300 + purchase % 500
        ),
    }
}
