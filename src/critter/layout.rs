//! Which of Marten's and Wolverine's tables a database has. Features are told by columns, never by versions.

use std::fmt;
use std::sync::Arc;

use super::postgres::{Filter, Row, Session, quote_name};
use crate::base::{Failure, Result};

const TABLES: &str = r"
    select n.nspname::text as schema, c.relname::text as name, c.reltuples::bigint as rows, a.columns, a.types,
           array(select attname::text from pg_index i, unnest(i.indkey::int2[]) with ordinality k(number, place), pg_attribute
                 where i.indrelid = c.oid and i.indisprimary and attrelid = c.oid and attnum = k.number
                 order by k.place) as key
    from pg_class c join pg_namespace n on n.oid = c.relnamespace,
         lateral (select array_agg(attname::text) as columns, array_agg(format_type(atttypid, null)) as types
                  from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped) a
    where c.relkind in ('r', 'p') and not c.relispartition and c.relpersistence <> 't' and a.columns is not null
      and (c.relname ^@ 'mt_' or c.relname ^@ 'wolverine_')";

#[derive(Debug, Default)]
pub struct Layout {
    /// By schema, then name.
    pub tables: Vec<Table>,
}

/// Displays as its quoted name, with its schema.
#[derive(Clone, Debug)]
pub struct Table {
    pub schema: String,
    pub name: String,
    /// Each with its type.
    columns: Vec<(String, String)>,
    /// The columns of its primary key, in order.
    pub key: Vec<String>,
    /// As of the last ANALYZE.
    pub estimated_rows: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreKind {
    Events,
    Messages,
}

/// An event store or a message store: the tables of one library in one schema.
#[derive(Clone, Debug)]
pub struct Store {
    pub kind: StoreKind,
    pub schema: String,
    layout: Arc<Layout>,
}

impl Layout {
    /// With `schemas`, only what is in those.
    pub async fn read(session: &Session, schemas: &[String]) -> Result<Self> {
        let mut filter = Filter::default();
        if !schemas.is_empty() {
            filter.one_of("n.nspname", schemas);
        }
        let rows = session.rows(&format!("{TABLES} and {filter} order by n.nspname, c.relname"), &filter).await?;
        Ok(Self { tables: rows.iter().map(Table::of).collect::<Result<_>>()? })
    }

    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Table> {
        self.tables.iter().filter(move |table| table.name == name)
    }

    /// Each with the rest of its name.
    pub fn prefixed<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a Table)> {
        self.tables.iter().filter_map(move |table| Some((table.name.strip_prefix(prefix)?, table)))
    }

    pub fn stores(self: &Arc<Self>, kind: StoreKind) -> Vec<Store> {
        let store = |table: &Table| Store { kind, schema: table.schema.clone(), layout: self.clone() };
        self.named(kind.defining_table()).map(store).collect()
    }
}

impl Table {
    fn of(row: &Row) -> Result<Self> {
        let (columns, types): (Vec<String>, Vec<String>) = (row.get("columns")?, row.get("types")?);
        Ok(Self {
            schema: row.get("schema")?,
            name: row.get("name")?,
            columns: columns.into_iter().zip(types).collect(),
            key: row.get("key")?,
            estimated_rows: row.number("rows")?,
        })
    }

    pub fn has(&self, column: &str) -> bool {
        self.type_of(column).is_some()
    }

    pub fn type_of(&self, column: &str) -> Option<&str> {
        self.columns.iter().find(|(name, _)| name == column).map(|(_, kind)| kind.as_str())
    }

    pub fn is_keyed_by(&self, column: &str) -> bool {
        self.key.iter().any(|name| name == column)
    }

    /// Selects a column as `kind`, or null in its name if this table lacks it.
    pub fn optional(&self, column: &str, kind: &str) -> String {
        format!("{}::{kind} as {column}", if self.has(column) { column } else { "null" })
    }

    /// Selects a column's distinct values, with one step for each in an index that begins with it.
    pub fn distinct_by_index(&self, column: &str) -> String {
        format!(
            "(with recursive found(value) as (select min({column}) from {self} union all \
                select (select min(t.{column}) from {self} t where t.{column} > found.value) \
                from found where found.value is not null) \
              select value::text as {column} from found where value is not null)"
        )
    }

    /// Its name for a reader.
    pub fn label(&self) -> String {
        format!("{}.{}", self.schema, self.name)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", quote_name(&self.schema), quote_name(&self.name))
    }
}

impl StoreKind {
    fn defining_table(self) -> &'static str {
        match self {
            Self::Events => "mt_events",
            Self::Messages => "wolverine_incoming_envelopes",
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Events => "Marten event store",
            Self::Messages => "Wolverine message store",
        }
    }
}

impl Store {
    /// No table holds the name that the service gave the store, so its schema stands for it.
    pub fn uri(&self) -> String {
        format!("{}://{}", if self.kind == StoreKind::Events { "marten" } else { "wolverine" }, self.schema)
    }

    pub fn is_named(&self, uri: &str) -> bool {
        uri == self.schema || uri.trim_end_matches('/') == self.uri()
    }

    pub fn table(&self, name: &str) -> Option<&Table> {
        self.layout.tables.iter().find(|table| table.schema == self.schema && table.name == name)
    }

    pub fn require(&self, name: &str) -> Result<&Table> {
        self.table(name).ok_or_else(|| {
            Failure::unsupported(format!(
                "{} has no table {name}: its library is older, or does not use it.",
                self.uri()
            ))
        })
    }

    /// Each with the rest of its name.
    pub fn prefixed<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a Table)> {
        self.layout.prefixed(prefix).filter(|(_, table)| table.schema == self.schema)
    }
}
