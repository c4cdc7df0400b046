//! Documents: their types, a page of one type, and one by its id.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::FutureExt;
use serde::Serialize;

use super::stored_data::{self, StoredData};
use super::tenancy;
use crate::base::bound::Bound;
use crate::base::clock::Timestamp;
use crate::base::page::Paging;
use crate::base::{Failure, Json, Result, names};
use crate::critter::Service;
use crate::critter::layout::{StoreKind, Table};
use crate::critter::listing::{Listing, Part, Select, Window};
use crate::critter::postgres::{Filter, Row};
use crate::critter::site::Site;
use crate::critter::sites::{Sites, Subject, ambiguous, require_all_answered};
use crate::health::{Coverage, Place};

#[derive(Clone, Debug, Default)]
pub struct DocumentFilter {
    /// An alias, a class name, or a table with its schema.
    pub document_type: String,
    pub id: Option<String>,
    pub subclass: Option<String>,
    /// JSON that the document must contain.
    pub containing: Option<Json>,
    pub include_deleted: bool,
    pub exact_count: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DocumentType {
    pub document_type: String,
    pub table: String,
    id_type: String,
    by_tenant: bool,
    soft_deleted: bool,
    has_subclasses: bool,
    /// From PostgreSQL's statistics, deleted documents included. Null if it has none yet.
    estimated_count: Option<u64>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Document {
    id: String,
    #[serde(flatten)]
    place: Place,
    #[serde(skip_serializing_if = "Option::is_none")]
    subclass: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_modified: Option<Timestamp>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    deleted: bool,
    #[serde(flatten)]
    data: StoredData,
}

impl Service {
    pub async fn document_types(&self, place: &Place) -> Result<(Vec<DocumentType>, Coverage)> {
        let sites = self.sites(place, Subject::Documents).await?;
        let (_, coverage) = sites.ask(|_| async { Ok(()) }.boxed()).await?;
        let mut types = BTreeMap::<String, DocumentType>::new();
        // Wolverine leaves an empty table of this name, which an application could also use.
        let is_real = |(alias, table): &(&str, &Table)| *alias != "envelope" || table.estimated_rows > Some(0);
        for (alias, table) in sites.open.iter().flat_map(tables).filter(is_real) {
            let described = types.entry(table.label()).or_insert_with(|| DocumentType {
                document_type: alias.to_owned(),
                table: table.label(),
                id_type: table.type_of("id").unwrap_or_default().replace("character varying", "text"),
                by_tenant: table.has("tenant_id"),
                soft_deleted: table.has("mt_deleted"),
                has_subclasses: table.has("mt_doc_type"),
                estimated_count: Some(0),
            });
            described.estimated_count =
                described.estimated_count.zip(table.estimated_rows).map(|(sum, rows)| sum + rows);
        }
        Ok((types.into_values().collect(), coverage))
    }

    pub async fn query_documents(
        &self,
        place: &Place,
        wanted: &DocumentFilter,
        paging: &Paging,
        bound: &Bound,
    ) -> Result<Listing> {
        let window = Window::new(paging, bound)?.counting_all(wanted.exact_count);
        let (sites, label) = self.locate(place, &wanted.document_type).await?;
        let listing = sites.list(&window, |site| read_page(site, &label, wanted, &window).boxed()).await?;
        if let Some(subclass) = wanted.subclass.as_ref().filter(|_| listing.is_surely_empty()) {
            let known = sites.ask(|site| subclasses(site, &label).boxed()).await?.0.concat();
            if !known.is_empty() && !known.contains(subclass) {
                return Err(names::not_found("subclass", subclass, BTreeSet::from_iter(known)));
            }
        }
        Ok(listing)
    }

    pub async fn get_document(&self, place: &Place, wanted: &DocumentFilter) -> Result<(Document, Coverage)> {
        let (sites, label) = self.locate(place, &wanted.document_type).await?;
        let (found, coverage) = sites.ask(|site| read_by_id(site, &label, wanted).boxed()).await?;
        let mut found: Vec<_> = found.into_iter().flatten().collect();
        if found.len() > 1 {
            return Err(ambiguous(
                "document",
                "tenantId or databaseIdentifier",
                found.iter().map(|document| &document.place),
            ));
        }
        if let Some(document) = found.pop() {
            return Ok((document, coverage));
        }
        require_all_answered(&coverage)?;
        Err(Failure::not_found(format!("{label} has no document with that id there. query_documents lists them.")))
    }

    /// The databases to ask, and the one table that the name means in them.
    async fn locate(&self, place: &Place, name: &str) -> Result<(Sites<'_>, String)> {
        let mut sites = self.sites(place, Subject::Documents).await?;
        if resolve(&sites.open, name).is_err() {
            self.forget();
            sites = self.sites(place, Subject::Documents).await?;
        }
        match resolve(&sites.open, name) {
            Ok(label) => Ok((sites, label)),
            // The type may be in a database that did not answer.
            Err(failure) => sites.all_or_failure().and(Err(failure)),
        }
    }
}

/// By alias. Marten's record of skipped events holds exception text, which the dead letter capability guards.
/// Nothing ties a document table to a store, except that another store's schema is not this one's.
pub fn tables(site: &Site) -> impl Iterator<Item = (&str, &Table)> {
    let (named, all) = (site.stores(StoreKind::Events), site.layout.stores(StoreKind::Events));
    let is_foreign = move |schema: &String| {
        all.iter().any(|store| store.schema == *schema) && !named.iter().any(|store| store.schema == *schema)
    };
    site.layout
        .prefixed("mt_doc_")
        .filter(move |(alias, table)| *alias != "deadletterevent" && table.has("data") && !is_foreign(&table.schema))
}

fn resolve(sites: &[Site], name: &str) -> Result<String> {
    let all: BTreeMap<String, &str> =
        sites.iter().flat_map(tables).map(|(alias, table)| (table.label(), alias)).collect();
    let class = name.rsplit('.').next().unwrap_or(name).to_lowercase().replace('+', "_");
    let class = class.trim_start_matches("mt_doc_");
    let is_version = |alias: &str| {
        alias.rsplit_once('_').is_some_and(|(base, version)| base == class && version.parse::<u32>().is_ok())
    };
    let meeting = |rule: &dyn Fn(&str, &str) -> bool| -> Vec<&String> {
        all.iter().filter(|(label, alias)| rule(label, alias)).map(|(label, _)| label).collect()
    };
    for labels in [
        meeting(&|label, _| label == name),
        meeting(&|_, alias| alias == class),
        meeting(&|_, alias| is_version(alias)),
    ] {
        match labels.as_slice() {
            [] => {}
            [label] => return Ok((*label).clone()),
            several => return Err(ambiguous("table", "documentType", several)),
        }
    }
    Err(names::not_found("document type", name, all.values()))
}

fn table_at<'a>(site: &'a Site, label: &str) -> Option<&'a Table> {
    tables(site).map(|(_, table)| table).find(|table| table.label() == label)
}

async fn read_page(site: &Site, label: &str, wanted: &DocumentFilter, window: &Window) -> Result<Vec<Part>> {
    let Some(table) = table_at(site, label) else { return Ok(Vec::new()) };
    let order: &[&str] = match (table.has("tenant_id"), tenancy::leads_with_tenant(table)) {
        (true, true) => &["e.tenant_id", "e.id"],
        (true, false) => &["e.id", "e.tenant_id"],
        (false, _) => &["e.id"],
    };
    let filter = conditions(site, table, wanted)?;
    let select = Select {
        source: "",
        columns: &columns(table),
        from: &table.to_string(),
        estimated_rows: table.estimated_rows,
        filter,
        order,
        is_descending: false,
    };
    let show = |row: &Row| Ok(Some(Json::of(&document(row, site)?)));
    Ok(vec![window.read(site, select, &show).await?])
}

async fn read_by_id(site: &Site, label: &str, wanted: &DocumentFilter) -> Result<Vec<Document>> {
    let Some(table) = table_at(site, label) else { return Ok(Vec::new()) };
    let filter = conditions(site, table, wanted)?;
    let statement = format!("select {} from {table} e where {filter} limit 3", columns(table));
    site.read().await?.rows(&statement, &filter).await?.iter().map(|row| document(row, site)).collect()
}

/// Marten indexes this column, so each is one step.
async fn subclasses(site: &Site, label: &str) -> Result<Vec<String>> {
    let Some(table) = table_at(site, label) else { return Ok(Vec::new()) };
    let statement = format!("{} limit 1000", table.distinct_by_index("mt_doc_type"));
    site.read().await?.rows(&statement, Filter::NONE).await?.iter().map(|row| row.get("mt_doc_type")).collect()
}

fn conditions(site: &Site, table: &Table, wanted: &DocumentFilter) -> Result<Filter> {
    let mut filter = Filter::default();
    tenancy::narrow_to_tenant(&mut filter, site, table.has("tenant_id"), &table.label())?;
    if wanted.id.is_some() {
        filter.compare("e.id =", wanted.id.as_ref());
        tenancy::name_every_tenant(&mut filter, site, table);
    }
    if wanted.subclass.is_some() && !table.has("mt_doc_type") {
        return Err(Failure::invalid_argument(format!("{} has no subclasses. Leave out subclass.", table.label())));
    }
    filter.compare("mt_doc_type =", wanted.subclass.as_ref());
    filter.compare("data @>", wanted.containing.as_ref());
    if table.has("mt_deleted") && !wanted.include_deleted {
        filter.require("mt_deleted is not true");
    }
    Ok(filter)
}

fn columns(table: &Table) -> String {
    let optional = [
        ("tenant_id", "text"),
        ("mt_doc_type", "text"),
        ("mt_version", "text"),
        ("mt_last_modified", "timestamptz"),
        ("mt_deleted", "boolean"),
    ];
    format!(
        "id::text, {}, {}",
        optional.map(|(column, kind)| table.optional(column, kind)).join(", "),
        stored_data::COLUMN
    )
}

fn document(row: &Row, site: &Site) -> Result<Document> {
    Ok(Document {
        id: row.get("id")?,
        place: Place { tenant_id: site.tenant_of(row.get("tenant_id")?), ..site.place() },
        subclass: row.get::<Option<String>>("mt_doc_type")?.filter(|subclass| subclass != "BASE"),
        version: row.get("mt_version")?,
        last_modified: row.time("mt_last_modified")?,
        deleted: row.get::<Option<bool>>("mt_deleted")?.unwrap_or_default(),
        data: StoredData::of(row)?,
    })
}
